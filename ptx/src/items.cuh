// A tile of items in shared memory, and the bitonic network that sorts it. An item is one unsigned number, whose fields
// are a row, a key's code and a place. So items compare as a stable sort needs.
//
// Sizes are powers of two, and a level is the logarithm of one. A thread takes 2^own_level items at a time, whose indices
// differ in that many neighbouring bits, and so does that many of the network's stages in its registers.
#pragma once
#include "lines.cuh"

using Item = Words;

// It is not less than any other.
constexpr Item PADDING = {~0u, ~0u, ~0u, ~0u};
constexpr unsigned THREAD_LEVEL = 8, THREADS = 1 << THREAD_LEVEL;

DEVICE unsigned tile_level() { return THREAD_LEVEL + VALUE(own_level); }
DEVICE unsigned ones(unsigned bits) { return (1u << bits) - 1; }
DEVICE unsigned level_above(unsigned count) { return 32 - __clz(max(count, 1u) - 1); }

// A gap after each thread's worth of items keeps a warp's accesses on different banks, whichever bits it takes.
DEVICE unsigned item_address(unsigned index) {
    return shared_start() + (index + (index >> VALUE(own_level))) * VALUE(item_bytes);
}

// Where the tile ends, in bytes.
DEVICE unsigned after_items() {
    return ((1 << tile_level()) + THREADS) * VALUE(item_bytes);
}

DEVICE Item make_item(unsigned row, Key key, Count place) {
    Item item;
    asm("// @make_item %4, %5, %6, %7, %0, %1, %2, %3" : WORDS_OUT(item) : "r"(row), KEY_IN(key), INDEX(place));
    return item;
}

DEVICE Item or_padding(bool is_live, Item item) {
    return {is_live ? item.a : ~0u, is_live ? item.b : ~0u, is_live ? item.c : ~0u, is_live ? item.d : ~0u};
}

DEVICE bool is_less(Item item, Item other) {
    unsigned less;
    asm("// @is_less %0, %1, %2, %3, %4, %5, %6, %7, %8" : "=r"(less) : WORDS_IN(item), WORDS_IN(other));
    return less;
}

struct Origin {
    unsigned row;
    Count place;
};

DEVICE Origin origin_of(Item item) {
    Origin origin;
    asm("// @item_origin %0, %1, %2, %3, %4, %5" : "=r"(origin.row), "=" INDEX(origin.place) : WORDS_IN(item));
    return origin;
}

// The key comes from its code. Only a zero or a NaN, whose code is that of other keys too, is loaded again.
DEVICE Key key_of(Item item, Count place, bool is_live) {
    Key key;
    asm volatile("// @item_key %2, %3, %0, %1, %4, %5, %6, %7"
                 : KEY_OUT(key) : INDEX(place), "r"(unsigned(is_live)), WORDS_IN(item) : "memory");
    return key;
}

DEVICE Item read_item(unsigned index) {
    Item item;
    asm volatile("// @read_words shared, item, %4, %0, %1, %2, %3" : WORDS_OUT(item) : "r"(item_address(index)) : "memory");
    return item;
}

DEVICE void write_item_at(unsigned address, Item item) {
    SLOT("write_words shared, item, %0, %1, %2, %3, %4", "r"(address), WORDS_IN(item));
}

DEVICE void write_item(unsigned index, Item item) { write_item_at(item_address(index), item); }

// The first `count` items of the tile, as lines that start every 2^level. Those before `from` are left as they are.
struct Tile {
    unsigned count, level, from = 0;

    __device__ bool has(unsigned index) const { return index - from < count - from; }

    // The thread's first item, if it takes those that differ from bit `low` up, among the first 2^live of each line.
    __device__ unsigned first(unsigned live, unsigned low) const {
        const unsigned team = live - VALUE(own_level), member = threadIdx.x & ones(team);
        return (threadIdx.x >> team << level) + (member >> low << low << VALUE(own_level)) + (member & ones(low));
    }

    // Sorts each run of 2^left items, given that it is bitonic.
    __device__ void clean(unsigned live, unsigned left) const {
        ROLLED while (left > 0) {
            const unsigned stages = min(left, VALUE(own_level));
            left -= stages;
            const unsigned own = first(live, left);
            if (has(own)) SLOT("clean_items %0, %1, %2", "r"(item_address(own)), "r"(left), "r"(stages));
            __syncthreads();
        }
    }

    // Sorts each run of 2^run items, which is a thread's worth or more; or each line, if that is shorter.
    __device__ void sort_runs(unsigned run) const {
        const unsigned start = threadIdx.x << VALUE(own_level);
        if (has(start)) SLOT("sort_items %0, %1", "r"(item_address(start)), "r"(level));
        __syncthreads();
        ROLLED for (unsigned low = 1; low + VALUE(own_level) <= min(run, level); ++low) {
            const unsigned own = first(level, low);
            if (has(own)) {
                SLOT("merge_items %0, %1, %2", "r"(item_address(own)), "r"(item_address(own ^ ones(low))), "r"(low));
            }
            __syncthreads();
            clean(level, low);
        }
    }

    // Leaves the least items of each line in its first sorted run. Of two runs, the lesser of each item and its mirror
    // image in the other are the least of both, so each round halves the line.
    __device__ void keep_least(unsigned run) const {
        const unsigned low = run - VALUE(own_level);
        ROLLED for (unsigned live = level; live-- > run;) {
            const unsigned own = first(live, low), other = (own ^ ones(low)) + (1 << live);
            if (has(own)) SLOT("prune_items %0, %1, %2", "r"(item_address(own)), "r"(item_address(other)), "r"(low));
            __syncthreads();
            clean(live, low);
        }
    }
};

// An item that is to be written: where it came from in its line, and where it goes.
struct Move {
    bool is_live;
    Item item;
    Count from, to;
};

// Writes `count` items. `locate` gives the move of each, and puts the base at its line.
template <typename Locate>
DEVICE void write_out(unsigned count, Locate locate) {
    constexpr unsigned BATCH = 4;
    ROLLED for (unsigned first = threadIdx.x; first < count; first += BATCH * THREADS) {
        Key keys[BATCH];
        Words values[BATCH];
        for_each<BATCH>(BATCH, [&](unsigned turn) {
            const Move move = locate(first + turn * THREADS);
            keys[turn] = key_of(move.item, move.from, move.is_live);
            values[turn] = load_value(move.from, 0, move.is_live);
        });
        for_each<BATCH>(BATCH, [&](unsigned turn) {
            const Move move = locate(first + turn * THREADS);
            store_key(move.to, move.is_live, keys[turn]);
            store_value(move.to, move.is_live, values[turn]);
        });
    }
}
