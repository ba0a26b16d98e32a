// The threads of a block that share a row, each of which gets its totals. Where the fastest axis is kept, the row is a
// strip `width` packets wide, and a group's threads lie that far apart.
#pragma once
#include "pass.cuh"

struct Thread {
    unsigned x, member, group, share;

    // In a scan, each warp takes neighbouring packets. This is the thread's first, in a round of its block.
    __device__ unsigned first_scanned() const {
        const Quotient warp = DIVIDE(member, warp_members);
        return warp.quotient * VALUE(warp_members) * VALUE(unroll) + warp.remainder;
    }

    __device__ void sit(unsigned row) const {
        const Quotient warp = DIVIDE(member, warp_members);
        take_seat(warp.remainder, VALUE(warp_members), warp.quotient, share, row);
    }
};

// Sets the totals to the merge of `count` cells of a column, which `readers` threads of each warp share out.
template <unsigned PASS>
DEVICE void read_cells(Constant<PASS> pass, const Thread& t, unsigned first, unsigned count, unsigned readers) {
    const unsigned pitch = VALUE(width) * VALUE(cell_bytes), own = t.member & (readers - 1);
    read_shared(pass, first + own * pitch);
    ROLLED for (unsigned cell = readers; cell < count; cell += readers) merge_shared(pass, first + (cell + own) * pitch);
}

template <unsigned PASS>
DEVICE void merge_in_block(Constant<PASS> pass, const Thread& t) {
    MERGE_IN_WARP(pass, warp_members);
    if (VALUE(group_warps) == 1) return;
    const unsigned pitch = VALUE(width) * VALUE(cell_bytes);
    const Quotient part = DIVIDE(t.member, warp_members);
    const unsigned first = shared_start() + t.x * VALUE(cell_bytes) + t.group * VALUE(group_warps) * pitch;
    if (PASS > 0) __syncthreads();
    if (part.remainder == 0) write_shared(pass, first + unsigned(part.quotient) * pitch);
    __syncthreads();
    read_cells(pass, t, first, VALUE(group_warps), VALUE(warp_readers));
    MERGE_IN_WARP(pass, warp_readers);
}
