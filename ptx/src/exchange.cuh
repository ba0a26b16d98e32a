// Passing the totals of one result between threads and between blocks, in a kernel that has one pass.
#pragma once
#include "pass.cuh"

// A gap after every 16 cells spreads a thread's neighbouring cells over the banks.
DEVICE unsigned cell_address(unsigned cell) {
    return shared_start() + (cell + cell / 16) * VALUE(cell_bytes);
}

DEVICE void write_cell(unsigned cell) { write_shared(FirstPass(), cell_address(cell)); }
DEVICE void read_cell(unsigned cell) { read_shared(FirstPass(), cell_address(cell)); }
DEVICE void merge_cell(unsigned cell) { merge_shared(FirstPass(), cell_address(cell)); }

DEVICE Address scratch_address(unsigned cell) {
    return BYTES(scratch) + BYTES(ticket_bytes) + cell * VALUE(cell_bytes);
}

DEVICE void write_scratch(unsigned cell) {
    SLOT("write_totals 0, global.cg, %0", "l"(scratch_address(cell)));
}

// Sets the totals to the merge of cells `first`, `first + step` and so on, in that order whichever block does it.
DEVICE void read_scratch(unsigned first, unsigned end, unsigned step) {
    SLOT("reset_totals 0");
    ROLLED for (unsigned cell = first; cell < end; cell += CELL_READS * step) {
        merge_cells(scratch_address(cell), scratch_address(cell + step), step, end - cell);
    }
}

// The number of `members` that have taken a ticket before. The last one leaves it at 0, ready for the next launch.
DEVICE unsigned take_ticket(unsigned ticket, unsigned members) {
    unsigned earlier;
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(earlier) : "l"(BYTES(scratch) + 4 * ticket), "r"(members - 1) : "memory");
    return earlier;
}

// Whether this block is the last of `members` to get here, and so sees what all of them wrote to the scratch.
DEVICE bool arrives_last(unsigned ticket, unsigned members) {
    __syncthreads();
    const unsigned earlier = threadIdx.x == 0 ? take_ticket(ticket, members) : members;
    return __syncthreads_or(earlier == members - 1);
}
