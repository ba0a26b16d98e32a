// A reduction whose fastest axis is kept. A thread has totals for each lane of its packet, and a block is
// `Height` rows of `Width` threads. Its totals form a matrix of cells, whose `Columns` are the block's results.
//
// When `Periodic`, the rows of the source are short and follow each other with no gap. The block then reads them
// as one run, in steps that hold a whole number of rows, so that each lane still stays in one column.
#include "exchange.cuh"

// Merges `rows` rows of cells into the first.
DEVICE void merge_rows(unsigned rows) {
    __syncthreads();
    ROLLED while (rows > 1) {
        const unsigned kept = (rows + 1) / 2;
        ROLLED for (unsigned cell = threadIdx.x; cell < (rows - kept) * VALUE(Columns); cell += VALUE(Threads)) {
            read_cell(cell);
            merge_cell(cell + kept * VALUE(Columns));
            write_cell(cell);
        }
        rows = kept;
        __syncthreads();
    }
}

// Merges the blocks that share `tile`, a few at a time. Only the one that ends with the results gets true.
DEVICE bool merge_blocks(unsigned tile, unsigned block) {
    const unsigned columns = VALUE(Columns), fan_in = VALUE(FanIn);
    unsigned level_start = tile * 2 * VALUE(Splits);
    ROLLED for (unsigned blocks = VALUE(Splits); blocks > 1;) {
        ROLLED for (unsigned cell = threadIdx.x; cell < columns; cell += VALUE(Threads)) {
            read_cell(cell);
            write_scratch((level_start + block) * columns + cell);
        }
        block = DIVIDE(block, FanIn).quotient;
        const unsigned first = level_start + block * fan_in, members = min(fan_in, blocks - block * fan_in);
        if (!arrives_last(first, members)) return false;

        const unsigned rows = min(VALUE(MergeRows), members);
        ROLLED for (unsigned cell = threadIdx.x; cell < rows * columns; cell += VALUE(Threads)) {
            read_scratch(first * columns + cell, (first + members) * columns, rows * columns);
            write_cell(cell);
        }
        merge_rows(rows);
        level_start += blocks;
        blocks = DIVIDE(blocks + fan_in - 1, FanIn).quotient;
    }
    return true;
}

DEVICE void store_cells(Count tile) {
    ROLLED for (unsigned cell = threadIdx.x; cell < VALUE(Columns); cell += VALUE(Threads)) {
        const Quotient split = DIVIDE(cell, Totals);
        const Count packet = FLAG(Periodic) ? tile : tile * VALUE(Width) + split.quotient;
        const unsigned lane = FLAG(Periodic) ? cell : split.remainder;
        if (packet >= COUNT(Results) || WALK(Kept, packet).across + lane >= COUNT(RowLength)) continue;
        ENTER(Kept, packet);
        ADVANCE(Abreast, lane);
        read_cell(cell);
        finish(FirstPass());
        store_results();
    }
}

extern "C" __global__ void tilex_outer_reduce() {
    // Blocks that run together read neighbouring tiles of the same rows.
    const Quotient block = DIVIDE(blockIdx.x, Tiles);
    const Count tile = FLAG(Split) ? block.remainder : blockIdx.x;
    const unsigned share = FLAG(Split) ? block.quotient : 0;
    const Quotient thread = DIVIDE(threadIdx.x, Width);
    const unsigned x = VALUE(Height) == 1 ? threadIdx.x : thread.remainder;
    const unsigned y = VALUE(Height) == 1 ? 0 : thread.quotient;
    const Count packet = FLAG(Periodic) ? tile : tile * VALUE(Width) + x;
    const bool live = packet < COUNT(Results);
    if (FLAG(Direct) && !live) return;
    ENTER(Kept, live ? packet : 0);
    if (FLAG(Periodic)) ADVANCE(Abreast, x * VALUE(Totals));
    if (FLAG(RealignStores)) {
        // Each row's packets start early, where its stores are aligned.
        const Place p = WALK(Kept, packet);
        const Offset early = (unsigned(ADDRESS(destination, p)) & (VALUE(StoreAlignment) - 1)) >> VALUE(DestinationSizeLog2);
        if (p.across - early >= Offset(COUNT(RowLength))) return;
        ADVANCE(Abreast, -early);
    }
    const unsigned round = VALUE(Height) * VALUE(Unroll);
    wait_for_stream();

    run_pass(FirstPass(), {Count(share) * round + y, live ? COUNT(Items) : 0, VALUE(Height), COUNT(Splits) * round});
    if (FLAG(Direct)) {
        finish(FirstPass());
        return store_results();
    }

    for_each<MAX_LANES>(VALUE(Totals), [](auto lane) {
        const unsigned cell = threadIdx.x * VALUE(Totals) + lane;
        const Offset bias = FLAG(Periodic) ? DIVIDE(cell, Columns).quotient * COUNT(RowPosition) : 0;
        // The totals of one lane, with their positions moved on by the bias.
        SLOT("write_lane %0, %1, %2", "n"(unsigned(lane)), "r"(cell_address(cell)), INDEX(bias));
    });
    merge_rows(VALUE(CellRows));
    if (!FLAG(Split) || merge_blocks(tile, share)) store_cells(tile);
}
