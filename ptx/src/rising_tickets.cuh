// The tickets of ragged rows. Bad offsets can leave one half taken, so they are never cleared: each counts on from a
// base that is new for its launch.
#pragma once
#include "slots.cuh"

// A launch's blocks together add this to a counter, and so each finds the same multiple of it there.
constexpr Address LAUNCH_STEP = 1 << 20;

DEVICE bool has_tickets() {
    return FLAG(split) && VALUE(spans) > VALUE(gang);
}

// The first 16 bytes of shared memory hold the base.
DEVICE unsigned after_base() {
    return shared_start() + 16;
}

// The block's first thread asks for the base, and can go on with other work before it shares that.
DEVICE Address ask_for_base() {
    const Address own = blockIdx.x == 0 ? LAUNCH_STEP - (gridDim.x - 1) : 1;
    Address before = 0;
    if (has_tickets() && threadIdx.x == 0) {
        asm volatile("atom.relaxed.gpu.global.add.u64 %0, [%1], %2;"
                     : "=l"(before) : "l"(BYTES(scratch) + BYTES(rising_tickets)), "l"(own) : "memory");
    }
    return before;
}

DEVICE void share_base(Address before) {
    if (!has_tickets() || threadIdx.x != 0) return;
    asm volatile("st.shared.u64 [%0], %1;" :: "r"(shared_start()), "l"(before & ~(LAUNCH_STEP - 1)) : "memory");
}

// The number of warps that have taken a ticket before, in this launch. Ticket 0 is the counter.
DEVICE unsigned take_rising_ticket(unsigned ticket) {
    const Address address = BYTES(scratch) + BYTES(rising_tickets) + 8 * ticket;
    Address base, earlier;
    asm volatile("ld.shared.u64 %0, [%1];" : "=l"(base) : "r"(shared_start()) : "memory");
    asm volatile("red.relaxed.gpu.global.max.u64 [%0], %1;" :: "l"(address), "l"(base) : "memory");
    asm volatile("atom.acq_rel.gpu.global.add.u64 %0, [%1], 1;" : "=l"(earlier) : "l"(address) : "memory");
    return earlier - base;
}
