// Sorts with a network in shared memory. A block fills its tile in one of three ways: with short lines of one length,
// with short ragged rows, or with the keys of a long line that could be among its first.
#include "exchange.cuh"
#include "items.cuh"

// The most items that a thread has in a tile, and the keys that it loads at a time from a long line.
constexpr unsigned MOST_OWN = 32, ROUND = 16;

// The level of a run that holds the keys that are kept of a line.
DEVICE unsigned run_level() {
    return max(VALUE(kept_level), VALUE(own_level));
}

DEVICE void sort_lines() {
    const Columns columns = find_columns();
    const unsigned level = VALUE(line_level), lines_level = tile_level() - level;
    const Count passed = Count(blockIdx.x) << lines_level, first = columns.first + passed;
    if (passed >= columns.count) return;
    const unsigned lines = min(columns.count - passed, Count(1 << lines_level));

    // Where lines lie side by side in memory, neighbouring threads take neighbouring lines.
    const auto index = [&](unsigned turn) {
        const unsigned count = turn * THREADS + threadIdx.x;
        return FLAG(reads_across) ? (count & ones(lines_level)) << level | count >> lines_level : count;
    };
    // A place that does not exist loads the nearest that does, which takes fewer instructions than a mask.
    Key keys[MOST_OWN];
    for_each<MOST_OWN>(1 << VALUE(own_level), [&](unsigned turn) {
        ENTER(Kept, first + min(index(turn) >> level, lines - 1));
        keys[turn] = load_key(min(index(turn) & ones(level), VALUE(length) - 1), 0, true);
    });
    for_each<MOST_OWN>(1 << VALUE(own_level), [&](unsigned turn) {
        const unsigned place = index(turn) & ones(level);
        const unsigned address = FLAG(reads_across) ? item_address(index(turn)) : item_address(turn * THREADS) + item_address(threadIdx.x) - shared_start();
        write_item_at(address, or_padding(place < VALUE(length), make_item(0, keys[turn], place)));
    });
    __syncthreads();

    const Tile tile = {lines << level, level};
    tile.sort_runs(run_level());
    tile.keep_least(run_level());
    write_out(FLAG(writes_across) ? VALUE(kept) << lines_level : lines << VALUE(kept_level), [&](unsigned count) {
        const unsigned line = FLAG(writes_across) ? count & ones(lines_level) : count >> VALUE(kept_level);
        const unsigned place = FLAG(writes_across) ? count >> lines_level : count & ones(VALUE(kept_level));
        const Item item = read_item(((line << level) + place) & ones(tile_level()));
        ENTER(Kept, first + line);
        return Move{line < lines && place < VALUE(kept), item, origin_of(item).place, place};
    });
}

// Leaves the least items of some places in the tile's first run. A key is added to the tile only if it is less than the
// last one that was kept when the tile last filled up, and soon few are.
DEVICE void select_from(Count begin, Count end) {
    const Count length = max(begin, end) - begin;
    Count done = 0;
    unsigned& filled = shared_at<unsigned>(after_items(), 0);
    // The room grows, in case the keys arrive in the worst order.
    unsigned room = min(8u << run_level(), 1u << tile_level()), waiting = ~0u, sorted = 0;
    Item bound = PADDING;
    if (threadIdx.x == 0) filled = 0;
    __syncthreads();
    ROLLED for (;; room = min(2 * room, 1u << tile_level())) {
        ROLLED for (; done < length; done += ROUND * THREADS, waiting = ~0u) {
            const unsigned left = min(length - done, Count(2 * ROUND * THREADS));
            // The last keys come first, so that the bound is soon good if the line is already in either order.
            const Count own = (done == 0 ? end - min(left, ROUND * THREADS) : begin + done - ROUND * THREADS) + threadIdx.x;
            Key keys[ROUND];
            if (left >= ROUND * THREADS) {
                for_each<ROUND>(ROUND, [&](unsigned turn) { keys[turn] = load_key(own, turn * THREADS, true); });
                prefetch_keys(begin + done, left - ROUND * THREADS);
            } else {
                waiting &= ones((left + THREADS - 1 - threadIdx.x) / THREADS);
                for_each<ROUND>(ROUND, [&](unsigned turn) { keys[turn] = load_key(own, turn * THREADS, waiting >> turn & 1); });
            }
            const auto item = [&](unsigned turn) { return make_item(0, keys[turn], own + turn * THREADS); };
            unsigned passing = 0;
            if (sorted == 0 && 2 << run_level() <= THREADS) {
                // The least key of each thread gives a first bound that is almost as good as all of them would.
                Item least = PADDING;
                for_each<ROUND>(ROUND, [&](unsigned turn) {
                    const Item next = item(turn);
                    if (is_less(next, least) & waiting >> turn) least = next, passing = 1 << turn;
                });
            } else {
                for_each<ROUND>(ROUND, [&](unsigned turn) { passing += is_less(item(turn), bound) ? 1 << turn : 0; });
                passing = waiting &= passing;
            }
            // Registers cannot be indexed, so each key that passes comes from the cache again.
            ROLLED for (; passing != 0; waiting ^= passing & -passing, passing &= passing - 1) {
                const Count found = own + (__ffs(passing) - 1) * THREADS;
                const Key key = load_key(found, 0, true);
                const unsigned index = atomicAdd(&filled, 1);
                if (index >= room) break;
                write_item(index, make_item(0, key, found));
            }
            if (__syncthreads_or(waiting)) break;
        }
        const unsigned count = min(filled, room), level = max(level_above(count), run_level());
        ROLLED for (unsigned index = count + threadIdx.x; index >> level == 0; index += THREADS) write_item(index, PADDING);
        __syncthreads();
        if (threadIdx.x == 0) filled = 1 << run_level();
        Tile{(count + ones(run_level())) & ~ones(run_level()), level, sorted}.sort_runs(run_level());
        Tile{1u << level, level}.keep_least(run_level());
        if (done >= length) return;
        sorted = 1 << run_level();
        bound = read_item(VALUE(kept) - 1);
    }
}

DEVICE void write_selected() {
    write_out(VALUE(kept), [&](unsigned place) {
        const Item item = read_item(min(place, VALUE(kept) - 1));
        return Move{place < VALUE(kept), item, origin_of(item).place, place};
    });
}

// Neighbouring ragged rows whose places fit a tile together. Where each ends is listed in shared memory.
struct Batch {
    Count column, row, start;
    unsigned rows;

    __device__ static unsigned short& end(unsigned row) { return shared_at<unsigned short>(after_items(), row); }

    __device__ static unsigned begin(unsigned row) { return row == 0 ? 0 : end(row - 1); }

    // Whatever the offsets, each listed end is within the tile and the path.
    __device__ void list(const Path& path, Count last_row) {
        const Count most = min(path.last - start, Count(1 << tile_level()));
        unsigned fitting = THREADS;
        ROLLED for (rows = 0; fitting == THREADS && rows >> tile_level() == 0; rows += fitting) {
            const unsigned own = rows + threadIdx.x;
            const Count reach = row + own < last_row ? clamped(offset_at(row + own + 1), start, path.last) - start : most + 1;
            end(own) = min(reach, most);
            fitting = __syncthreads_count(reach <= most);
        }
    }

    __device__ unsigned row_of(unsigned place) const {
        unsigned low = 0, high = rows - 1;
        ROLLED while (low < high) {
            const unsigned middle = (low + high) / 2;
            if (end(middle) <= place) low = middle + 1; else high = middle;
        }
        return low;
    }

    // The rows are sorted as one line, by their numbers first.
    __device__ void sort() const {
        constexpr unsigned LOADS = 4;
        const unsigned count = end(rows - 1), level = max(level_above(count), VALUE(own_level));
        enter_row(column, 0, start);
        ROLLED for (unsigned first = threadIdx.x; first >> level == 0; first += LOADS * THREADS) {
            Key keys[LOADS];
            for_each<LOADS>(LOADS, [&](unsigned turn) { keys[turn] = load_key(first, turn * THREADS, first + turn * THREADS < count); });
            for_each<LOADS>(LOADS, [&](unsigned turn) {
                const unsigned place = first + turn * THREADS;
                write_item(place, place < count ? make_item(row_of(place), keys[turn], place) : Item(PADDING));
            });
        }
        __syncthreads();
        Tile{1u << level, level}.sort_runs(level);
        write_out(count, [&](unsigned place) {
            const Item item = read_item(min(place, count - 1));
            const Origin origin = origin_of(item);
            const unsigned skipped = begin(origin.row), to = place - skipped;
            enter_row(column, row + origin.row, start + skipped);
            return Move{place < count && place >= skipped && to < COUNT(kept), item, origin.place - skipped, to};
        });
    }

    // Writes the first keys of one row that is longer than a tile, unless it is too long for a block.
    __device__ bool select(const Path& path) const {
        const Count length = clamped(offset_at(row + 1), start, path.last) - start;
        if (length > COUNT(piece_length)) return false;
        enter_row(column, row, start);
        select_from(0, length);
        write_selected();
        return true;
    }
};

// A task is the rows that start in one span of the path, in one column. Long rows are left to the radix sort.
DEVICE void sort_rows() {
    const Path path = find_path();
    const Count span = max((path.end() + COUNT(pieces) - 1) / COUNT(pieces), Count(1 << tile_level()));
    unsigned verdict = __syncthreads_or(check_offsets()) ? HAS_BAD_OFFSETS : 0;
    ROLLED for (Count task = blockIdx.x; task < COUNT(columns) * COUNT(pieces); task += gridDim.x) {
        const Quotient part = DIVIDE(task, pieces);
        const Count found = path.row_at((part.remainder + threadIdx.x % WARP / (WARP / 2)) * span);
        const Count last_row = __shfl_sync(WHOLE_WARP, found, WARP / 2);
        Batch batch = {part.quotient, __shfl_sync(WHOLE_WARP, found, 0)};
        ROLLED for (; batch.row < last_row; batch.row += max(batch.rows, 1u)) {
            batch.start = clamped(offset_at(batch.row), path.first, path.last);
            batch.list(path, last_row);
            if (batch.rows > 0) {
                batch.sort();
            } else if (!FLAG(selects) || !batch.select(path)) {
                verdict |= HAS_LONG_ROWS;
            }
            __syncthreads();
        }
    }
    if (threadIdx.x == 0) global_at<unsigned>(BYTES(cells), blockIdx.x) = verdict;
}

// The runs that a line's pieces have found meet in a tree, by tickets. Only the block that ends with the result gets true.
DEVICE bool merge_pieces(unsigned start, unsigned piece) {
    const unsigned run = run_level(), fan = 1 << (tile_level() - run);
    const auto cell = [&](unsigned other, unsigned index) {
        return BYTES(cells) + (Address((start + other) << run) + index) * VALUE(item_bytes);
    };
    ROLLED for (unsigned apart = 1; apart < VALUE(pieces); apart *= fan) {
        const unsigned lead = piece & ~(apart * fan - 1), members = min(fan, (VALUE(pieces) - lead + apart - 1) / apart);
        if (members > 1) {
            ROLLED for (unsigned index = threadIdx.x; index >> run == 0; index += THREADS) {
                const Item item = read_item(index);
                SLOT("write_words global.cg, item, %0, %1, %2, %3, %4", "l"(cell(piece, index)), WORDS_IN(item));
            }
            // No other group, at any level, has the same second piece.
            if (!arrives_last(start + lead + apart, members)) return false;
            const unsigned level = run + level_above(members);
            constexpr unsigned LOADS = 8;
            ROLLED for (unsigned first = threadIdx.x; first >> level == 0; first += LOADS * THREADS) {
                Item items[LOADS];
                for_each<LOADS>(LOADS, [&](unsigned turn) {
                    const unsigned index = first + turn * THREADS, member = min(index >> run, members - 1);
                    asm volatile("// @read_words global.cg, item, %4, %0, %1, %2, %3"
                                 : WORDS_OUT(items[turn]) : "l"(cell(lead + member * apart, index & ones(run))) : "memory");
                });
                for_each<LOADS>(LOADS, [&](unsigned turn) {
                    const unsigned index = first + turn * THREADS;
                    write_item(index, or_padding(index >> run < members, items[turn]));
                });
            }
            __syncthreads();
            Tile{1u << level, level}.keep_least(run);
        }
        piece = lead;
    }
    return true;
}

DEVICE void select() {
    const Columns columns = find_columns();
    const Quotient part = DIVIDE(blockIdx.x, pieces);
    if (part.quotient >= columns.count) return;
    const Count begin = part.remainder * COUNT(piece_length);
    ENTER(Kept, columns.first + part.quotient);
    select_from(begin, min(begin + COUNT(piece_length), COUNT(length)));
    if (!merge_pieces(blockIdx.x - part.remainder, part.remainder)) return;
    write_selected();
}

extern "C" __global__ void tilex_network() {
    wait_for_stream();
    if (FLAG(keeps_places)) check_offsets();
    if (FLAG(sorts_places)) sort_rows(); else if (FLAG(selects)) select(); else sort_lines();
}
