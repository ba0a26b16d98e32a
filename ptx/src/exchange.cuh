// Passing totals between threads and between blocks.
#pragma once
#include "total.cuh"

extern __shared__ __align__(16) unsigned char cell_bytes[];

// A gap after every 16 cells spreads a thread's neighbouring cells over the banks.
DEVICE unsigned cell_address(unsigned cell) {
    return __cvta_generic_to_shared(cell_bytes) + (cell + cell / 16) * VALUE(total_words) * 4;
}

DEVICE void write_cell(unsigned cell, Total t) {
    asm volatile("// @write_total shared, %0, %1, %2, %3, %4" :: "r"(cell_address(cell)), WORDS_IN(t) : "memory");
}

DEVICE Total read_cell(unsigned cell) {
    Total t;
    asm volatile("// @read_total shared, %4, %0, %1, %2, %3" : WORDS_OUT(t) : "r"(cell_address(cell)) : "memory");
    return t;
}

DEVICE Address scratch_address(unsigned slot) {
    return BYTES(scratch) + BYTES(ticket_bytes) + slot * VALUE(total_words) * 4;
}

DEVICE void write_scratch(unsigned slot, Total t) {
    asm volatile("// @write_total global.cg, %0, %1, %2, %3, %4" :: "l"(scratch_address(slot)), WORDS_IN(t) : "memory");
}

// Merges slots `first`, `first + step` and so on, in that order whichever block does it.
DEVICE Total merge_scratch(unsigned first, unsigned end, unsigned step) {
    Total t = identity();
    ROLLED for (unsigned slot = first; slot < end; slot += MAX_UNROLL * step) {
        Total read[MAX_UNROLL];
        UNROLLED(u, MAX_UNROLL) {
            read[u] = identity();
            if (slot + u * step < end) {
                asm volatile("// @read_total global.cg, %4, %0, %1, %2, %3"
                             : WORDS_OUT(read[u]) : "l"(scratch_address(slot + u * step)) : "memory");
            }
        }
        t = merge(t, merge(merge(merge(read[0], read[1]), merge(read[2], read[3])),
                           merge(merge(read[4], read[5]), merge(read[6], read[7]))));
    }
    return t;
}

// Whether this block is the last of `members` to get here, and so sees what all of them wrote to the scratch.
// The last one leaves the ticket at 0, ready for the next launch.
DEVICE bool arrives_last(unsigned ticket, unsigned members) {
    __syncthreads();
    unsigned earlier = members;
    if (threadIdx.x == 0) {
        asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                     : "=r"(earlier) : "l"(BYTES(scratch) + 4 * ticket), "r"(members - 1) : "memory");
    }
    return __syncthreads_or(earlier == members - 1);
}
