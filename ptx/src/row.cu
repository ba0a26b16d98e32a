// Reductions whose results are used again, by other reductions or by outputs of the whole shape.
//
// A group of threads takes a row through every pass, and each of them gets each total. Where the fastest axis is
// kept, the row is a strip `width` packets wide, and a group's threads lie that far apart. A long row is shared by
// the blocks of a cluster.
#include "pass.cuh"

struct Thread {
    unsigned x, member, group, share;
};

// Sets the totals to the merge of `count` cells of a column, which `readers` threads of each warp share out.
template <unsigned PASS>
DEVICE void read_cells(Constant<PASS> pass, const Thread& t, unsigned first, unsigned count, unsigned readers) {
    const unsigned pitch = VALUE(width) * VALUE(cell_bytes), own = t.member & (readers - 1);
    read_shared(pass, first + own * pitch);
    ROLLED for (unsigned cell = readers; cell < count; cell += readers) merge_shared(pass, first + (cell + own) * pitch);
}

template <unsigned PASS>
DEVICE void merge_group(Constant<PASS> pass, const Thread& t) {
    MERGE_IN_WARP(pass, warp_members);
    const unsigned pitch = VALUE(width) * VALUE(cell_bytes), column = shared_start() + t.x * VALUE(cell_bytes);
    if (VALUE(group_warps) > 1) {
        const Quotient part = DIVIDE(t.member, warp_members);
        const unsigned first = column + t.group * VALUE(group_warps) * pitch;
        if (PASS > 0) __syncthreads();
        if (part.remainder == 0) write_shared(pass, first + unsigned(part.quotient) * pitch);
        __syncthreads();
        read_cells(pass, t, first, VALUE(group_warps), VALUE(warp_readers));
        MERGE_IN_WARP(pass, warp_readers);
    }
    if (FLAG(split)) {
        // Each block hands its totals to every other, so that none is read after it has ended.
        const unsigned first = column + VALUE(cluster_cells) + PASS * VALUE(splits) * pitch;
        if (PASS == 0) SLOT("wait_for_cluster");
        ROLLED for (unsigned block = t.member; block < VALUE(splits); block += VALUE(group)) {
            SLOT("send_totals %0, %1, %2", "n"(PASS), "r"(first + t.share * pitch), "r"(block));
        }
        SLOT("arrive_in_cluster");
        SLOT("wait_for_cluster");
        read_cells(pass, t, first, VALUE(splits), VALUE(cluster_readers));
        MERGE_IN_WARP(pass, cluster_readers);
    }
}

extern "C" __global__ void tilex_row() {
    const Quotient block = DIVIDE(blockIdx.x, splits);
    const Quotient column = DIVIDE(threadIdx.x, width), thread = DIVIDE(column.quotient, group);
    const Thread t = {unsigned(column.remainder), unsigned(thread.remainder), unsigned(thread.quotient),
                      unsigned(block.remainder)};
    const Count result = (block.quotient * VALUE(groups) + t.group) * VALUE(width) + t.x;
    // A thread with no row of its own works on the first, and writes nothing.
    const bool live = FLAG(whole_blocks) || result < COUNT(results);
    ENTER(Kept, live ? result : 0);
    if (FLAG(split)) SLOT("arrive_in_cluster");
    wait_for_stream();

    const unsigned spacing = VALUE(group) * VALUE(splits);
    const Items items = {t.share * VALUE(group) + t.member, COUNT(items), spacing, spacing * VALUE(unroll)};
    for_each<MAX_PASSES>(VALUE(passes), [&](auto pass) {
        run_pass(pass, items, live, shared_start() + VALUE(stash), VALUE(stash_step));
        if (pass == VALUE(fold_passes)) return;
        merge_group(pass, t);
        finish(pass);
    });
    // Every thread reads a result's old value before its first merge.
    if (VALUE(fold_passes) == 0) __syncthreads();
    if (live && t.member == 0 && t.share == 0) store_results();
}
