// A map in which each thread takes a few packets, and ends. They are its block's width apart, or in several parts.
#include "pass.cuh"

extern "C" __global__ void tilex_stream() {
    const Count first = Count(blockIdx.x) * VALUE(threads) * (FLAG(is_parted) ? 1 : VALUE(unroll)) + threadIdx.x;
    if (FLAG(is_parted) && first >= COUNT(spacing)) return;
    ENTER(Kept, 0);
    wait_for_stream();
    begin_pass(FirstPass());
    only_round(FirstPass(), {first, COUNT(items), COUNT(spacing)}, true);
}
