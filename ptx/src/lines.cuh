// The operands of a sort. A line is the elements along the sorted axis, and the thread's base is at the start of one.
#pragma once
#include "path.cuh"

// The bits of a key, and those of a value or of an item. The slots use as many of the words as their types need.
struct Key {
    unsigned low, high;
};

struct Words {
    unsigned a, b, c, d;
};

#define KEY_IN(key) "r"((key).low), "r"((key).high)
#define KEY_OUT(key) "=r"((key).low), "=r"((key).high)
#define WORDS_IN(words) "r"((words).a), "r"((words).b), "r"((words).c), "r"((words).d)
#define WORDS_OUT(words) "=r"((words).a), "=r"((words).b), "=r"((words).c), "=r"((words).d)

// A place is given as a sum, so that a constant second part can go into the instruction.
DEVICE Key load_key(Count place, Count further, bool is_live) {
    Key key;
    asm volatile("// @load_key %2, %3, %4, %0, %1"
                 : KEY_OUT(key) : INDEX(place), INDEX(further), "r"(unsigned(is_live)) : "memory");
    return key;
}

DEVICE Words load_value(Count place, Count further, bool is_live) {
    Words value;
    asm volatile("// @load_value %4, %5, %6, %0, %1, %2, %3"
                 : WORDS_OUT(value) : INDEX(place), INDEX(further), "r"(unsigned(is_live)) : "memory");
    return value;
}

// Each does nothing if the sort has no such destination.
DEVICE void store_key(Count place, bool is_live, Key key) {
    SLOT("store_key %0, %1, %2, %3", INDEX(place), "r"(unsigned(is_live)), KEY_IN(key));
}

DEVICE void store_value(Count place, bool is_live, Words value) {
    SLOT("store_value %0, %1, %2, %3, %4, %5", INDEX(place), "r"(unsigned(is_live)), WORDS_IN(value));
}

// The block asks the L2 for the keys of `count` places, which are 128 bytes for each thread at most.
DEVICE void prefetch_keys(Count place, unsigned count) { SLOT("prefetch_keys %0, %1", INDEX(place), "r"(count)); }

// If the places of ragged rows are sorted, each row has a line in each column. Otherwise a column is one line.
DEVICE void enter_row(Count column, Count row, Count start) {
    ENTER(Kept, column);
    ADVANCE(Rows, row);
    ADVANCE(Starts, start);
}

struct Columns {
    Count first, count;
};

// Where another axis of a ragged view is sorted, only the columns at the places that are in rows are.
DEVICE Columns find_columns() {
    if (!FLAG(keeps_places)) return {0, COUNT(columns)};
    const Path path = find_path();
    return {path.first * COUNT(columns), (path.last - path.first) * COUNT(columns)};
}

// The grid checks every offset. Gives whether the thread has found one that is bad.
DEVICE bool check_offsets() {
    const Path path = find_path();
    bool is_bad = false;
    const Count step = Count(gridDim.x) * VALUE(threads);
    ROLLED for (Count number = Count(blockIdx.x) * VALUE(threads) + threadIdx.x; number < COUNT(rows); number += step) {
        Row row;
        is_bad |= !read_row(path, number, row);
    }
    return is_bad;
}

// What each block that sorts short ragged rows tells the launches that sort the long ones.
constexpr unsigned HAS_LONG_ROWS = 1, HAS_BAD_OFFSETS = 2;

template <typename T>
DEVICE T& global_at(Address start, Address index) {
    return static_cast<T*>(__cvta_global_to_generic(start))[index];
}

template <typename T>
DEVICE T& shared_at(unsigned start, unsigned index) {
    return reinterpret_cast<T*>(shared_bytes + start)[index];
}
