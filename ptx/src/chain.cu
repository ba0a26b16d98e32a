// A scan of long rows, in one pass. A block takes one tile of one strip, and the scan's own code waits for the totals of
// the tiles before it. Tiles are taken by ticket, so those have all been started.
#include "group.cuh"

// The bytes that a thread clears. The counter of tickets has as many.
constexpr unsigned CLEARED = 16;

struct Tile {
    Count strip, number;
    bool is_live;
    Items items;
};

// Blocks that run together take the same tile of neighbouring strips.
DEVICE Tile enter_tile(const Thread& t, unsigned ticket) {
    const Quotient place = DIVIDE(ticket, strips);
    const Count result = place.remainder * VALUE(width) + t.x, round = VALUE(group_warps) * VALUE(warp_members) * VALUE(unroll);
    // A thread with no row of its own works on the first, and writes nothing.
    const bool is_live = VALUE(width) == 1 || result < COUNT(results);
    ENTER(Kept, is_live ? result : 0);
    const Count first = FLAG(scans_runs) ? t.member * VALUE(unroll) : t.first_scanned();
    const Items items = {place.quotient * round + first, COUNT(items), FLAG(scans_runs) ? 1 : VALUE(warp_members)};
    return {place.remainder, place.quotient, is_live, items};
}

// Whether the tile is the last of its strip, and so has waited for the totals of all. They are marked, as in the tree.
DEVICE bool merge_tiles(const Thread& t, const Tile& tile) {
    const unsigned tiles = VALUE(tiles), group = VALUE(group_warps) * VALUE(warp_members);
    const unsigned pitch = VALUE(width) * VALUE(marked_cell_bytes);
    const Address first = BYTES(tickets) + CLEARED + Address(tile.strip) * tiles * pitch + t.x * VALUE(marked_cell_bytes);
    merge_in_block(FirstPass(), t);
    // Every thread has read a result's old value by now.
    if (t.member == 0) SLOT("leave_totals 0, %0", "l"(first + Address(tile.number) * pitch));
    if (tile.number != tiles - 1) return false;
    SLOT("reset_totals 0");
    ROLLED for (unsigned number = t.member; number < tiles; number += CELL_READS * group) {
        SLOT("await_totals 0, %0, %1, %2, %3",
             "n"(CELL_READS), "l"(first + Address(number) * pitch), "r"(group * pitch), "r"((tiles - number + group - 1) / group));
    }
    __syncthreads();
    merge_in_block(FirstPass(), t);
    return true;
}

extern "C" __global__ void tilex_chain() {
    const Quotient column = DIVIDE(threadIdx.x, width);
    Thread t = {unsigned(column.remainder), unsigned(column.quotient), 0, 0};
    wait_for_stream();
    if (BYTES(clears) != 0) {
        const Address at = CLEARED * (Address(blockIdx.x) * VALUE(threads) + threadIdx.x);
        if (at < BYTES(clears)) asm volatile("st.global.v2.u64 [%0], {0, 0};" :: "l"(BYTES(tickets) + at) : "memory");
        return;
    }

    // It lies between the cells of the folds and those of the scans.
    unsigned* const shared_ticket = reinterpret_cast<unsigned*>(shared_bytes + VALUE(group_warps) * VALUE(width) * VALUE(cell_bytes));
    unsigned ticket = 0;
    if (threadIdx.x == 0) asm volatile("atom.relaxed.gpu.global.add.u32 %0, [%1], 1;" : "=r"(ticket) : "l"(BYTES(tickets)) : "memory");
    // A tile waits for its ticket and for its neighbours, so it is the reads ahead that keep memory busy.
    if (VALUE(ahead) != 0 && VALUE(ahead) < gridDim.x - blockIdx.x) {
        const Items later = enter_tile(t, blockIdx.x + VALUE(ahead)).items;
        SLOT("prefetch_round 0, %0, %1, %2", INDEX(later.first), INDEX(later.spacing), INDEX(later.end));
    }
    if (threadIdx.x == 0) *shared_ticket = ticket;
    __syncthreads();

    const Tile tile = enter_tile(t, *shared_ticket);
    t.share = tile.number;
    t.sit(tile.strip);
    begin_pass(FirstPass());
    only_round(FirstPass(), tile.items, tile.is_live);
    if (!FLAG(has_results) || !merge_tiles(t, tile)) return;
    finish(FirstPass());
    if (tile.is_live && t.member == 0) store_results();
}
