// A warp's span of a path. A row is cut where spans end. The totals of its pieces meet first in shared memory, within
// a gang: the warps of a block that have neighbouring spans. Those of gangs then meet in a tree.
#pragma once
#include "exchange.cuh"
#include "path.cuh"
#include "rising_tickets.cuh"

// The totals that each thread merges in one level of that tree.
constexpr unsigned FAN = CELL_READS;

DEVICE unsigned lane() {
    return threadIdx.x % WARP;
}

struct Span {
    Path path;
    // The tile is a part of each row's results.
    Count number, tile, length;

    __device__ Count begin() const { return number * length; }

    // The first row that starts in the span, in the low half of the warp; and in the next one, in the high half.
    __device__ Count first_rows() const {
        const Count key = begin() + (lane() < WARP / 2 ? 0 : length), found = path.row_at(key);
        return key == 0 ? 0 : key < path.end() ? found : COUNT(rows);
    }

    // The places of a row that come before a key.
    __device__ Count before(Count key, Count row, Row extent) const {
        const Count own = path.key(row, extent.start);
        return min(max(key, own) - own, extent.length);
    }
};

// Its length is a multiple of `step`, which is a power of two.
DEVICE Span find_span(Count number, Count tile, Count step) {
    const Path path = find_path();
    const Count length = max((path.end() + VALUE(spans) - 1) / VALUE(spans), COUNT(least_span));
    return {path, number, tile, (length + step - 1) & -step};
}

DEVICE void merge_team(unsigned members) {
    SLOT("merge_in_team 0, %0", "r"(members));
}

// Merges the totals of a row's gangs, from `first` to `last`. Only the warp that ends with the results gets true.
DEVICE bool merge_gangs(const Span& span, unsigned first, unsigned last) {
    const Quotient thread = DIVIDE(lane(), width);
    const unsigned members = DIVIDE(WARP, width).quotient, pieces = last - first + 1;
    const unsigned start = span.tile * DIVIDE(VALUE(spans), gang).quotient + first;
    // A gang has a cell for the row that comes into it, and one for the row that leaves it.
    const auto cell = [&](unsigned piece) {
        const Address cells = Address(((start + piece) * 2 + (piece == 0)) * VALUE(width)) * VALUE(cell_bytes);
        return BYTES(cells) + cells + thread.remainder * VALUE(column_bytes);
    };
    unsigned piece = DIVIDE(span.number, gang).quotient - first;
    ROLLED for (unsigned apart = 1; apart < pieces; apart *= FAN * members) {
        const unsigned lead = piece & ~(apart * FAN * members - 1);
        const unsigned count = min(FAN * members, (pieces - lead + apart - 1) / apart);
        if (count > 1) {
            if (thread.quotient == 0) SLOT("write_totals 0, global.cg, %0", "l"(cell(piece)));
            __syncwarp();
            // No other group, at any level, has the same second piece.
            const unsigned earlier = lane() == 0 ? take_rising_ticket(start + lead + apart) : 0;
            if (__shfl_sync(WHOLE_WARP, earlier, 0) != count - 1) return false;
            __syncwarp();
            SLOT("reset_totals 0");
            // The first cell may be of the other kind, and the rest are evenly spaced.
            const unsigned own = thread.quotient, step = 2 * apart * members * VALUE(width);
            const unsigned left = 2 * apart * VALUE(width) * (max(count, own) - own);
            merge_cells(cell(lead + own * apart), cell(lead + (own + members) * apart), step, left);
            merge_team(members);
        }
        piece = lead;
    }
    return true;
}

// What a warp has left when its span ends. It holds the totals of the row that leaves the span.
struct Pieces {
    // The first row that starts in the span, and in the next. No row of `uncut` places or fewer is cut.
    Count first_row, next_row, uncut;
    // Where in shared memory the thread has the totals of the row that comes in, and the bytes to the next warp's.
    unsigned cell, pitch;
};

// Finishes the rows that are cut, after a barrier. If all rows have the same results, they count as one.
template <typename Finish>
DEVICE void join_pieces(const Span& span, const Pieces& pieces, bool pools, Finish finish_row) {
    const unsigned number = span.number, seat = DIVIDE(number, gang).remainder;
    const unsigned own = DIVIDE(lane(), width).quotient, members = DIVIDE(WARP, width).quotient;
    // The first of a gang's warps that has a piece of a row merges the others'.
    ROLLED for (unsigned comes_in = 0; comes_in <= (seat == 0); ++comes_in) {
        const Count row = pools ? 0 : (comes_in ? pieces.first_row : pieces.next_row) - 1;
        Row extent = {span.path.first, span.path.last - span.path.first};
        unsigned first = 0, last = VALUE(spans) - 1;
        if (!pools) {
            if (row >= COUNT(rows)) continue;
            extent = row_within(span.path, row);
            const Count key = span.path.key(row, extent.start);
            first = key / span.length, last = (key + extent.length - 1) / span.length;
            if (extent.length <= pieces.uncut || first == last) continue;
        }
        if (comes_in ? number <= first || last < number : number != first) continue;
        if (comes_in || own != 0) SLOT("reset_totals 0");
        const unsigned later = min(last - number, VALUE(gang) - 1 - seat);
        ROLLED for (unsigned warp = own + !comes_in; warp <= later; warp += members) {
            merge_shared(FirstPass(), pieces.cell + warp * pieces.pitch);
        }
        merge_team(members);
        if (merge_gangs(span, DIVIDE(first, gang).quotient, DIVIDE(last, gang).quotient)) finish_row(row, extent);
    }
}
