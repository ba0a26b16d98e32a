// A reduction whose fastest axis is reduced. A group of threads shares a result; so may several blocks.
#include "exchange.cuh"

// The group's first thread has the result.
DEVICE void merge_group(unsigned member) {
    MERGE_IN_WARP(FirstPass(), WarpMembers);
    if (VALUE(GroupWarps) == 1) return;
    if (threadIdx.x % WARP == 0) write_cell(threadIdx.x / WARP);
    __syncthreads();
    if (member < VALUE(GroupWarps)) read_cell(threadIdx.x / WARP + member);
    MERGE_IN_WARP(FirstPass(), GroupWarps);
}

extern "C" __global__ void tilex_inner_reduce() {
    // Blocks that run together take the same share of neighbouring results, which may lie in the same sectors.
    const Quotient block = DIVIDE(blockIdx.x, Tiles);
    const unsigned share = FLAG(Split) ? block.quotient : 0;
    const Quotient thread = DIVIDE(threadIdx.x, Group);
    const unsigned group = VALUE(Group), member = thread.remainder, splits = VALUE(Splits);
    const Count result = FLAG(Split) ? block.remainder : Count(blockIdx.x) * VALUE(Groups) + thread.quotient;
    const bool live = FLAG(WholeBlocks) || result < COUNT(Results);
    ENTER(Kept, live ? result : 0);
    const unsigned round = group * VALUE(Unroll);
    wait_for_stream();

    run_pass(FirstPass(), {share * round + member, live ? COUNT(Items) : 0, group, Count(splits) * round});
    merge_group(member);

    // A split result has whole blocks for its groups.
    if (FLAG(Split)) {
        if (member == 0) write_scratch(result * splits + share);
        if (!arrives_last(result, splits)) return;
        read_scratch(result * splits + member, (result + 1) * splits, group);
        merge_group(member);
    }
    if (live && member == 0) {
        finish(FirstPass());
        store_results();
    }
}
