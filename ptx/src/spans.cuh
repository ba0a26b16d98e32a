// Long lines laid end to end, of which each block takes an equal span. The offsets of ragged rows have been checked.
#pragma once
#include "lines.cuh"

// The part of a line that is in the block's span.
struct Piece {
    Count begin, end, length;
    // A span has two cells: for the line that comes into it, and for the one that starts in it and leaves it. These are
    // the piece's, and the range of all those of its line.
    unsigned cell, first_cell, end_cell;

    __device__ bool is_whole() const { return end_cell == first_cell; }
};

// Whether the launch has nothing to do: there is no long ragged row, or an offset is bad.
DEVICE bool is_spared() {
    if (!FLAG(sorts_places)) return false;
    unsigned verdict = 0;
    ROLLED for (unsigned block = threadIdx.x; block < VALUE(verdict_count); block += VALUE(threads)) {
        verdict |= global_at<unsigned>(BYTES(verdicts), block);
    }
    return __syncthreads_or(verdict & HAS_BAD_OFFSETS) || !__syncthreads_or(verdict & HAS_LONG_ROWS);
}

// Only a piece at an end of the span can be part of a longer line.
enum class Pieces { All, AtEnds };

// Calls `work` for each piece, with the base at its line.
template <typename Work>
DEVICE void for_each_piece(Pieces pieces, Work work) {
    const Columns columns = find_columns();
    const Path path = FLAG(sorts_places) ? find_path() : Path{0, COUNT(length)};
    const Count places = path.last - path.first, all = places * columns.count;
    const Count span = ((all + VALUE(spans) - 1) / VALUE(spans) + WARP - 1) / WARP * WARP;
    const Count begin = blockIdx.x * span, end = min(begin + span, all);
    Count number = 0;
    ROLLED for (Count at = begin; at < end;) {
        if (pieces == Pieces::AtEnds && at > begin) at = end - 1;
        const Count column = at / places, origin = column * places;
        Row row = {0, places};
        if (FLAG(sorts_places)) {
            // Long rows often come together, and then the next needs no search.
            read_row(path, number = min(number + 1, COUNT(rows) - 1), row);
            if (path.first + at - origin - row.start >= row.length) read_row(path, number = path.row_at(at - origin + 1) - 1, row);
        }
        const Count start = origin + row.start - path.first;
        if (FLAG(sorts_places) && row.length <= VALUE(longest_short)) {
            // A step of this length cannot pass over a long row, unless that also passes the last place.
            const Count last = min(end, origin + places) - 1;
            at = max(min(at + VALUE(longest_short), last), start + row.length);
            continue;
        }
        at = start + row.length;
        const Count length = min(row.length, COUNT(length));
        if (start + length <= begin) continue;
        const unsigned first = start / span, last = (start + length - 1) / span;
        ENTER(Kept, columns.first + column);
        if (FLAG(sorts_places)) enter_row(column, number, row.start);
        work(Piece{max(start, begin) - start, min(length, end - start), length,
                   2 * blockIdx.x + (start >= begin), 2 * first + 1, 2 * last + 1});
    }
}
