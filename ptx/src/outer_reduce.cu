// A reduction whose fastest axis is kept. A thread has totals for each lane of its packet, and a block is
// `height` rows of `width` threads. Its totals form a matrix of cells, whose `columns` are the block's results.
//
// When `periodic`, the rows of the source are short and follow each other with no gap. The block then reads them
// as one run, in steps that hold a whole number of rows, so that each lane still stays in one column.
#include "exchange.cuh"

// The cells that a thread merges between two barriers. Their loads are in flight together.
constexpr unsigned FAN = 8;
// The address of one that does not exist.
constexpr unsigned NO_CELL = ~0u;

// Merges `rows` rows of cells into the first.
DEVICE void merge_rows(unsigned rows) {
    __syncthreads();
    ROLLED while (rows > 1) {
        const unsigned kept = (rows + FAN - 1) / FAN, step = kept * VALUE(columns), end = rows * VALUE(columns);
        ROLLED for (unsigned cell = threadIdx.x; cell < min(step, end - step); cell += VALUE(threads)) {
            read_cell(cell);
            const auto later = [&](unsigned steps) { return cell + steps * step < end ? cell_address(cell + steps * step) : NO_CELL; };
            SLOT("merge_block_cells %0, %1, %2, %3, %4, %5, %6",
                 "r"(later(1)), "r"(later(2)), "r"(later(3)), "r"(later(4)), "r"(later(5)), "r"(later(6)), "r"(later(7)));
            write_cell(cell);
        }
        rows = kept;
        __syncthreads();
    }
}

// Merges the blocks that share `tile`, a few at a time. Only the one that ends with the results gets true.
DEVICE bool merge_blocks(unsigned tile, unsigned block) {
    const unsigned columns = VALUE(columns), fan_in = VALUE(fan_in);
    unsigned level_start = tile * 2 * VALUE(splits);
    ROLLED for (unsigned blocks = VALUE(splits); blocks > 1;) {
        ROLLED for (unsigned cell = threadIdx.x; cell < columns; cell += VALUE(threads)) {
            read_cell(cell);
            write_scratch((level_start + block) * columns + cell);
        }
        block = DIVIDE(block, fan_in).quotient;
        const unsigned first = level_start + block * fan_in, members = min(fan_in, blocks - block * fan_in);
        if (!arrives_last(first, members)) return false;

        const unsigned rows = min(VALUE(merge_rows), members);
        ROLLED for (unsigned cell = threadIdx.x; cell < rows * columns; cell += VALUE(threads)) {
            read_scratch(first * columns + cell, (first + members) * columns, rows * columns);
            write_cell(cell);
        }
        merge_rows(rows);
        level_start += blocks;
        blocks = DIVIDE(blocks + fan_in - 1, fan_in).quotient;
    }
    return true;
}

DEVICE void store_cells(Count tile) {
    ROLLED for (unsigned turn = threadIdx.x; turn < VALUE(block_results); turn += VALUE(threads)) {
        // In a patch, the results of neighbouring runs are neighbours.
        const Quotient place = DIVIDE(turn, patch_runs);
        const unsigned cell = (place.remainder * VALUE(run_columns) + place.quotient) * VALUE(joined);
        const Quotient split = DIVIDE(cell, totals);
        const Count packet = FLAG(periodic) ? tile : tile * VALUE(width) + split.quotient;
        const unsigned lane = FLAG(periodic) ? cell : split.remainder;
        const Count column = WALK(Kept, packet).across + lane;
        if (packet >= COUNT(results) || column >= COUNT(row_length)) continue;
        ENTER(Kept, packet);
        ADVANCE(Abreast, lane);
        ADVANCE(Joined, DIVIDE(column, joined).quotient);
        read_cell(cell);
        ROLLED for (unsigned later = 1; later < VALUE(joined); ++later) merge_cell(cell + later);
        finish(FirstPass());
        store_results();
    }
}

extern "C" __global__ void tilex_outer_reduce() {
    // Blocks that run together read neighbouring tiles of the same rows.
    const Quotient block = DIVIDE(blockIdx.x, tiles);
    const Count tile = FLAG(split) ? block.remainder : blockIdx.x;
    const unsigned share = FLAG(split) ? block.quotient : 0;
    const Quotient thread = DIVIDE(threadIdx.x, width);
    const unsigned x = VALUE(height) == 1 ? threadIdx.x : thread.remainder;
    const unsigned y = VALUE(height) == 1 ? 0 : thread.quotient;
    const Count packet = FLAG(periodic) ? tile : tile * VALUE(width) + x;
    const bool live = packet < COUNT(results) && (!FLAG(is_padded) || Count(WALK(Kept, packet).across) < COUNT(row_length));
    if (FLAG(direct) && !live) return;
    ENTER(Kept, live ? packet : 0);
    if (FLAG(periodic)) ADVANCE(Abreast, x * VALUE(totals));
    if (FLAG(realign_stores)) {
        // Each row's packets start early, where its stores are aligned.
        const Reach p = WALK(Kept, packet);
        const Offset early = (unsigned(ADDRESS(destination, p)) & (VALUE(store_alignment) - 1)) >> VALUE(destination_size_log2);
        if (p.across - early >= Offset(COUNT(row_length))) return;
        ADVANCE(Abreast, -early);
    }
    const unsigned round = VALUE(height) * VALUE(unroll);
    wait_for_stream();

    run_pass(FirstPass(), {Count(share) * round + y, live ? COUNT(items) : 0, VALUE(height), COUNT(splits) * round});
    if (FLAG(direct)) {
        finish(FirstPass());
        return store_results();
    }

    for_each<MAX_LANES>(VALUE(totals), [](auto lane) {
        const unsigned cell = threadIdx.x * VALUE(totals) + lane;
        const Offset bias = FLAG(periodic) ? DIVIDE(cell, columns).quotient * COUNT(row_position) : 0;
        // The totals of one lane, with their positions moved on by the bias.
        SLOT("write_lane %0, %1, %2", "n"(unsigned(lane)), "r"(cell_address(cell)), INDEX(bias));
    });
    merge_rows(VALUE(cell_rows));
    if (!FLAG(split) || merge_blocks(tile, share)) store_cells(tile);
}
