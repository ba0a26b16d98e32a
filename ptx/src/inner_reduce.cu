// A reduction whose fastest axis is reduced. A group of threads shares a result; so may several blocks.
#include "exchange.cuh"

// The group's first thread has the result.
DEVICE Total merge_group(Total t, unsigned member) {
    const unsigned group = VALUE(group);
    t = merge_in_warp(t, group);
    if (group <= WARP) return t;
    if (threadIdx.x % WARP == 0) write_cell(threadIdx.x / WARP, t);
    __syncthreads();
    if (member < group / WARP) t = read_cell(threadIdx.x / WARP + member);
    return merge_in_warp(t, group / WARP);
}

extern "C" __global__ void tilex_inner_reduce() {
    // Blocks that run together take the same share of neighbouring results, which may lie in the same sectors.
    const Quotient block = DIVIDE(blockIdx.x, split_results);
    const unsigned share = FLAG(split) ? block.quotient : 0;
    const Quotient thread = DIVIDE(threadIdx.x, group);
    const unsigned group = VALUE(group), member = thread.remainder, splits = VALUE(splits);
    const Count result = FLAG(split) ? block.remainder : Count(blockIdx.x) * VALUE(groups) + thread.quotient;
    const bool live = FLAG(whole_blocks) || result < COUNT(results);
    const Place base = WALK(kept, result);
    const unsigned round = group * VALUE(unroll);
    wait_for_stream();

    accumulate_items(base, share * round + member, live ? COUNT(items) : 0, group, Count(splits) * round);
    Total t = merge_group(take_total(Constant<0>()), member);

    // A split result has whole blocks for its groups.
    if (FLAG(split)) {
        if (member == 0) write_scratch(result * splits + share, t);
        if (!arrives_last(result, splits)) return;
        t = merge_group(merge_scratch(result * splits + member, (result + 1) * splits, group), member);
    }
    if (live && member == 0) store_total(base, t);
}
