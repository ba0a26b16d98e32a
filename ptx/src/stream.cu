// A map in which each thread takes a few packets, and ends.
#include "pass.cuh"

extern "C" __global__ void tilex_stream() {
    const Count first = Count(blockIdx.x) * VALUE(threads) * VALUE(unroll) + threadIdx.x;
    ENTER(Kept, 0);
    wait_for_stream();
    begin_pass(FirstPass());
    only_round(FirstPass(), {first, COUNT(items), VALUE(threads)}, true);
}
