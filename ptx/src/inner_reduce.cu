// A reduction whose fastest axis is reduced. A group of threads shares a result; so may several blocks.
#include "exchange.cuh"

// The group's first thread has the result. If results are dealt out, so has the rest of its first warp.
DEVICE void merge_group(unsigned member) {
    MERGE_IN_WARP(FirstPass(), warp_members);
    if (VALUE(group_warps) == 1) return;
    if (threadIdx.x % WARP == 0) write_cell(threadIdx.x / WARP);
    __syncthreads();
    if (FLAG(deals) && member >= WARP) return;
    if (FLAG(deals) || member < VALUE(group_warps)) read_cell(threadIdx.x / WARP + (member & (VALUE(group_warps) - 1)));
    MERGE_IN_WARP(FirstPass(), group_warps);
}

extern "C" __global__ void tilex_inner_reduce() {
    // Blocks that run together take the same share of neighbouring results, which may lie in the same sectors.
    const Quotient block = DIVIDE(blockIdx.x, tiles);
    const unsigned share = FLAG(split) ? block.quotient : 0;
    const Quotient thread = DIVIDE(threadIdx.x, group);
    const unsigned group = VALUE(group), member = thread.remainder, splits = VALUE(splits);
    const Count result = FLAG(split) ? block.remainder : Count(blockIdx.x) * VALUE(groups) + thread.quotient;
    const bool live = FLAG(whole_blocks) || result < COUNT(results);
    ENTER(Kept, live ? result : 0);
    const unsigned round = group * VALUE(unroll);
    wait_for_stream();

    run_pass(FirstPass(), {share * round + member, live ? COUNT(items) : 0, group, Count(splits) * round});
    merge_dealt();
    if (!FLAG(merges_dealt)) merge_group(member);

    // A split result has whole blocks for its groups.
    if (FLAG(split)) {
        if (member == 0) write_scratch(result * splits + share);
        if (!arrives_last(result, splits)) return;
        read_scratch(result * splits + member, (result + 1) * splits, group);
        merge_group(member);
    }
    if (live && stores_results(member, VALUE(warp_members))) {
        finish(FirstPass());
        STORE_AMONG(member, warp_members);
    }
}
