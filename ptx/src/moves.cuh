// Moving keys and values to their digits' places. A tile is first sorted into a stage in shared memory, so that the keys
// of one digit are stored together.
#pragma once
#include "digits.cuh"

// The most keys that a thread has in a tile, the most that it carries to the next, and those that it stores at a time.
constexpr unsigned MOST_OWN = 16, MOST_CARRIED = 4, STORED = 4;

DEVICE unsigned warps() { return VALUE(threads) / WARP; }
DEVICE unsigned tile_size() { return VALUE(threads) * VALUE(own); }
DEVICE unsigned within_granule(unsigned index) { return index & ((1 << VALUE(granule_level)) - 1); }

DEVICE unsigned staged_key(unsigned index) {
    return shared_start() + COUNTERS + warps() * DIGITS * 4 + index * VALUE(key_bytes);
}

DEVICE unsigned staged_value(unsigned index) { return staged_key(VALUE(stage_size)) + index * VALUE(value_bytes); }

DEVICE Key read_key(unsigned index) {
    Key key;
    asm volatile("// @read_words shared, key, %2, %0, %1" : KEY_OUT(key) : "r"(staged_key(index)) : "memory");
    return key;
}

DEVICE Words read_value(unsigned index) {
    Words value;
    asm volatile("// @read_words shared, value, %4, %0, %1, %2, %3" : WORDS_OUT(value) : "r"(staged_value(index)) : "memory");
    return value;
}

DEVICE void write_key(unsigned index, Key key) {
    SLOT("write_words shared, key, %0, %1, %2", "r"(staged_key(index)), KEY_IN(key));
}

DEVICE void write_value(unsigned index, Words value) {
    SLOT("write_words shared, value, %0, %1, %2, %3, %4", "r"(staged_value(index)), WORDS_IN(value));
}

// The lanes that have the same digit. The ballots keep the integer unit busy, so a multiplication inverts them instead.
DEVICE unsigned peers_of(unsigned digit) {
    // Each half of the digit becomes predicates on its own. Seven at once can leave the driver's compiler with too few.
    unsigned alike[DIGIT_BITS], halves[2] = {digit};
    asm("shr.u32 %0, %1, 4;" : "=r"(halves[1]) : "r"(digit));
    _Pragma("unroll") for (unsigned bit = 0; bit < DIGIT_BITS; ++bit) {
        asm volatile("{ .reg .pred set;\n\t"
                     "setp.ne.u32 set, %1, 0;\n\t"
                     "vote.sync.ballot.b32 %0, set, 0xffffffff;\n\t"
                     "@!set mad.lo.u32 %0, %0, %2, %2; }"
                     : "=&r"(alike[bit]) : "r"(halves[bit / 4] & 1 << bit % 4), "r"(VALUE(minus_one)));
    }
    const auto all = [](unsigned a, unsigned b, unsigned c) {
        asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(a) : "r"(b), "r"(c));
        return a;
    };
    return all(all(alike[0], alike[1], alike[2]), all(alike[3], alike[4], alike[5]), alike[6] & alike[7]);
}

template <typename Body>
DEVICE void for_each_own(Body body) { for_each<MOST_OWN>(VALUE(own), body); }

// Up to a tile of keys. Each warp has a run of them, and takes neighbours at each turn.
struct Tile {
    Count place;
    unsigned count;
    Key keys[MOST_OWN];

    __device__ static unsigned first() { return threadIdx.x / WARP * WARP * VALUE(own) + threadIdx.x % WARP; }
    __device__ bool is_live(unsigned turn) const { return int(turn * WARP) < int(count - first()); }
    __device__ bool warp_has_keys() const { return threadIdx.x / WARP * WARP * VALUE(own) < count; }

    __device__ void load(Count from, Count end) {
        place = from;
        count = min(end - from, Count(tile_size()));
        if (count == tile_size()) {
            for_each_own([&](unsigned turn) { keys[turn] = load_key(place + first(), turn * WARP, true); });
        } else {
            for_each_own([&](unsigned turn) { keys[turn] = load_key(place + first(), turn * WARP, is_live(turn)); });
        }
    }

    // Each warp counts its digits. A key's mark has its digit, and above that its rank from 1 among the warp's with that.
    __device__ void rank(const Search& search, unsigned* marks) const {
        const unsigned lane = threadIdx.x % WARP;
        unsigned* counters = &counter(threadIdx.x / WARP, 0);
        _Pragma("unroll") for (unsigned digit = 0; digit < DIGITS; digit += 4 * WARP) {
            reinterpret_cast<uint4&>(counters[digit + 4 * lane]) = {};
        }
        __syncwarp();
        if (!warp_has_keys()) return;
        for_each_own([&](unsigned turn) { marks[turn] = digit_of(keys[turn], search); });
        // Places past the end go after every key. The barrier keeps this a branch, which a full tile skips.
        if (count < tile_size()) {
            __syncwarp();
            for_each_own([&](unsigned turn) { marks[turn] = is_live(turn) ? marks[turn] : DIGITS - 1; });
        }
        for_each_own([&](unsigned turn) {
            const unsigned peers = peers_of(marks[turn]), so_far = (2u << lane) - 1;
            const unsigned rank = counters[marks[turn]] + __popc(peers & so_far);
            __syncwarp();
            if (peers <= so_far) counters[marks[turn]] = rank;
            __syncwarp();
            marks[turn] += rank * DIGITS;
        });
    }

    // By now each counter has the index in the stage before that of its first key.
    __device__ void stage(unsigned* marks) const {
        if (!warp_has_keys()) return;
        const unsigned* counters = &counter(threadIdx.x / WARP, 0);
        for_each_own([&](unsigned turn) { marks[turn] = counters[marks[turn] % DIGITS] + marks[turn] / DIGITS; });
        for_each_own([&](unsigned turn) { write_key(marks[turn], keys[turn]); });
        if (VALUE(value_bytes) == 0) return;
        Words values[MOST_OWN];
        for_each_own([&](unsigned turn) { values[turn] = load_value(place + first(), turn * WARP, is_live(turn)); });
        for_each_own([&](unsigned turn) { write_value(marks[turn], values[turn]); });
    }
};

// Where the keys of one digit go. The thread of that number has it.
//
// A store to part of a sector is several times slower than one to all of it. So a digit's keys are staged in granules,
// which are aligned as their places in the destination are, and a last one that is not full waits for the next tile.
struct Outlet {
    // The place of the next key, how far into a granule that is, and how many keys before it have yet to be stored.
    Count cursor;
    unsigned phase, waiting;

    // Lays out the stage for a tile.
    __device__ void plan(const Tile& tile, bool is_last) {
        const unsigned digit = threadIdx.x, each = WARP * VALUE(own);
        unsigned count = 0;
        if (digit < DIGITS) for_each<WARP>(warps(), [&](unsigned warp) { count += counter(warp, digit); });
        const unsigned room = phase + count + within_granule(-(phase + count)), start = sum_before(room);
        if (digit >= DIGITS) return;
        unsigned next = start + phase;
        for_each<WARP>(warps(), [&](unsigned warp) {
            const unsigned seen = counter(warp, digit);
            counter(warp, digit) = next - 1;
            next += seen;
        });
        if (digit == DIGITS - 1) {
            shared_at<unsigned>(STAGED_COUNT, 0) = next;
            if (is_last) count -= (each - tile.count % each) % each;
        }
        const unsigned ready = waiting + count, left = is_last ? 0 : min(within_granule(next), ready);
        const unsigned length = min(Count(ready - left), COUNT(kept) - min(cursor - waiting, COUNT(kept)));
        shared_at<Run>(RUNS, digit) = {cursor - phase - start, (start + phase - waiting) | length << 16};
        shared_at<Granules>(GRANULES, digit) = {(unsigned short)(start + phase), (unsigned short)(next - within_granule(next))};
        *this = {cursor + count, within_granule(next), left};
    }
};

// The granules that wait, on their way from where the last tile left them to where this one's runs start.
struct Carry {
    Key keys[MOST_CARRIED];
    Words values[MOST_CARRIED];

    template <typename Body>
    __device__ static void for_each_cell(Body body) {
        for_each<MOST_CARRIED>(VALUE(carried), [&](unsigned turn) {
            const unsigned cell = turn * VALUE(threads) + threadIdx.x;
            body(turn, shared_at<Granules>(GRANULES, (cell >> VALUE(granule_level)) % DIGITS), within_granule(cell));
        });
    }

    __device__ void take() {
        for_each_cell([&](unsigned turn, Granules own, unsigned within) {
            keys[turn] = read_key(own.last + within);
            values[turn] = read_value(own.last + within);
        });
    }

    __device__ void put() const {
        for_each_cell([&](unsigned turn, Granules own, unsigned within) {
            const unsigned phase = within_granule(own.first_new);
            if (within >= phase) return;
            write_key(own.first_new - phase + within, keys[turn]);
            write_value(own.first_new - phase + within, values[turn]);
        });
    }
};

// Stores the runs of the stage. Any bits between them are outside the run of the digit that they seem to have.
DEVICE void store_runs(const Search& search) {
    const unsigned count = shared_at<unsigned>(STAGED_COUNT, 0);
    ROLLED for (unsigned first = threadIdx.x / WARP * WARP * STORED + threadIdx.x % WARP; first < count; first += STORED * VALUE(threads)) {
        Key keys[STORED];
        Words values[STORED];
        Run runs[STORED];
        const auto index = [&](unsigned turn) { return first + turn * WARP; };
        for_each<STORED>(STORED, [&](unsigned turn) { keys[turn] = read_key(index(turn)); });
        for_each<STORED>(STORED, [&](unsigned turn) { runs[turn] = shared_at<Run>(RUNS, digit_of(keys[turn], search)); });
        for_each<STORED>(STORED, [&](unsigned turn) { values[turn] = read_value(index(turn)); });
        for_each<STORED>(STORED, [&](unsigned turn) {
            const bool is_live = runs[turn].has(index(turn));
            store_key(runs[turn].origin + index(turn), is_live, keys[turn]);
            store_value(runs[turn].origin + index(turn), is_live, values[turn]);
        });
    }
}

// Moves a piece a tile at a time. The thread of each digit has the place of its first key with that.
DEVICE void move_piece(const Piece& piece, const Search& search, Count cursor) {
    unsigned first;
    asm volatile("// @destination_phase %0" : "=r"(first));
    Outlet outlet = {cursor, within_granule(first + cursor), 0};
    if (threadIdx.x < DIGITS) shared_at<Granules>(GRANULES, threadIdx.x) = {};
    Tile tile;
    tile.load(piece.begin, piece.end);
    ROLLED while (tile.count > 0) {
        unsigned marks[MOST_OWN] = {};
        tile.rank(search, marks);
        __syncthreads();
        Carry carry;
        carry.take();
        outlet.plan(tile, tile.place + tile.count == piece.end);
        __syncthreads();
        carry.put();
        tile.stage(marks);
        tile.load(tile.place + tile.count, piece.end);
        __syncthreads();
        store_runs(search);
    }
    __syncthreads();
}
