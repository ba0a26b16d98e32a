// Scans, selections, and reductions whose results are used again, by other reductions or by outputs of the whole shape.
//
// A group of threads takes a row through every pass. A long row is shared by the blocks of a cluster.
#include "group.cuh"

template <unsigned PASS>
DEVICE void merge_group(Constant<PASS> pass, const Thread& t) {
    merge_in_block(pass, t);
    const unsigned pitch = VALUE(width) * VALUE(cell_bytes), column = shared_start() + t.x * VALUE(cell_bytes);
    if (FLAG(split)) {
        // Each block hands its totals to every other, so that none is read after it has ended.
        const unsigned first = column + VALUE(cluster_cells) + PASS * VALUE(splits) * pitch;
        if (PASS == 0 && !FLAG(has_order)) SLOT("wait_for_cluster");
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
    t.sit(t.group * VALUE(width) + t.x);
    wait_for_stream();
    if (FLAG(split) && FLAG(has_order)) SLOT("wait_for_cluster");

    const unsigned crew = VALUE(group) * VALUE(splits), step = crew * VALUE(unroll);
    const unsigned first = t.share * VALUE(group) * VALUE(unroll) + t.first_scanned();
    const Items items = FLAG(has_scans) ? Items{first, COUNT(items), VALUE(warp_members), step, first}
                                        : Items{t.share * VALUE(group) + t.member, COUNT(items), crew, step};
    const unsigned stash = shared_start() + VALUE(stash);
    for_each<MAX_PASSES>(VALUE(passes), [&](auto pass) {
        run_pass(pass, items, live, stash, VALUE(stash_step));
        if (pass == VALUE(fold_passes)) return;
        // The pass has counted the first digit of each key. This finds it, and goes through the items for each other.
        SLOT("select %0, %1, %2, %3, %4, %5, %6, %7", "n"(unsigned(pass)), INDEX(items.first), INDEX(items.spacing),
             INDEX(items.end), INDEX(items.step), INDEX(items.overrun), "r"(stash), "r"(VALUE(stash_step)));
        if (VALUE(folding) >> pass & 1) merge_group(pass, t);
        finish(pass);
    });
    // Every thread reads a result's old value before its first merge.
    if (VALUE(fold_passes) == 0) __syncthreads();
    if (live && t.member == 0 && t.share == 0) store_results();
}
