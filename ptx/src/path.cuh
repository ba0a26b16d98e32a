// Ragged rows as one path, along which a row costs `row_cost` and then 1 for each of its places. Equal spans of the
// path are equal work, however uneven the rows are. The offsets may hold any bits.
#pragma once
#include "slots.cuh"

constexpr unsigned WHOLE_WARP = ~0u;

DEVICE long long offset_at(Count row) {
    long long offset;
    asm volatile("// @load_offset %1, %0" : "=l"(offset) : INDEX(row) : "memory");
    return offset;
}

DEVICE Count clamped(long long offset, Count least, Count greatest) {
    return min(max(offset, (long long)least), (long long)greatest);
}

DEVICE void report_offset(Address index, long long offset, long long least) {
    SLOT("report_offset %0, %1, %2, %3", "l"(index), "l"(offset), "l"(least), "l"(Address(COUNT(capacity))));
}

struct Path {
    // The places that are in rows.
    Count first, last;

    __device__ Count key(Count row, Count start) const {
        return start - first + row * VALUE(row_cost);
    }

    __device__ Count end() const { return key(COUNT(rows), last); }

    // The first row that starts at a key or later. Each half of a warp looks for one key.
    __device__ Count row_at(Count wanted) const {
        const unsigned half = WARP / 2, lane = threadIdx.x % WARP;
        Count low = 0, high = COUNT(rows);
        ROLLED while (__any_sync(WHOLE_WARP, low < high)) {
            const Count step = (high - low) / half + 1, probe = low + (lane % half + 1) * step - 1;
            const bool is_before = probe < high && key(probe, clamped(offset_at(probe), first, last)) < wanted;
            low += __popc(__ballot_sync(WHOLE_WARP, is_before) >> (lane & half) & 0xffff) * step;
            high = min(low + step - 1, high);
        }
        return low;
    }
};

DEVICE Path find_path() {
    const long long offset = offset_at(0);
    const Count first = clamped(offset, 0, COUNT(capacity));
    // With no row, nothing else would check it.
    if (COUNT(rows) == 0 && offset != (long long)first) report_offset(0, offset, 0);
    return {first, clamped(offset_at(COUNT(rows)), first, COUNT(capacity))};
}

struct Row {
    Count start, length;
};

DEVICE Row row_within(const Path& path, Count row) {
    const Count start = clamped(offset_at(row), path.first, path.last);
    return {start, clamped(offset_at(row + 1), start, path.last) - start};
}

// Whether a row lies on the path. If an offset is bad, the thread with the row that ends there reports it.
DEVICE bool read_row(const Path& path, Count number, Row& row) {
    const long long start = offset_at(number), end = offset_at(number + 1), capacity = COUNT(capacity);
    row = {Count(start), Count(end - start)};
    if ((long long)path.first <= start && start <= end && end <= (long long)path.last) return true;
    const bool starts_well = 0 <= start && start <= capacity;
    if (starts_well ? end < start || end > capacity : number == 0) {
        report_offset(number + starts_well, starts_well ? end : start, starts_well ? start : 0);
    }
    return false;
}
