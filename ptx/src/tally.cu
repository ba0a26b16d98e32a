// A map that combines many elements into few places of a table. Each block keeps copies of the table in shared
// memory, takes its share of all the packets, and then joins what it has to the table.
#include "pass.cuh"

extern "C" __global__ void tilex_tally() {
    const unsigned round = VALUE(threads) * VALUE(unroll);
    ENTER(Kept, 0);
    SLOT("clear_bins %0", "r"(shared_start()));
    __syncthreads();
    wait_for_stream();
    begin_pass(FirstPass());
    const Items items = {Count(blockIdx.x) * round + threadIdx.x, COUNT(items), VALUE(threads), Count(gridDim.x) * round};
    many_rounds(FirstPass(), items, true, 0, 0);
    __syncthreads();
    SLOT("empty_bins %0", "r"(shared_start()));
}
