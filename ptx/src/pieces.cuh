// A warp's span of a path. A row is cut where spans end, and the totals of its pieces then meet in a tree.
#pragma once
#include "exchange.cuh"
#include "path.cuh"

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

DEVICE Span find_span(Count number, Count tile) {
    const Path path = find_path();
    return {path, number, tile, max((path.end() + VALUE(spans) - 1) / VALUE(spans), COUNT(least_span))};
}

DEVICE void merge_team(unsigned members) {
    SLOT("merge_in_team 0, %0", "r"(members));
}

// Merges the pieces from span `first` on. Only the warp that ends with the results gets true.
DEVICE bool merge_pieces(const Span& span, unsigned first, unsigned pieces) {
    const Quotient thread = DIVIDE(lane(), width);
    const unsigned members = DIVIDE(WARP, width).quotient, start = span.tile * VALUE(spans) + first;
    // A span has a cell for the row that comes into it, and one for the row that leaves it.
    const auto cell = [&](unsigned piece) {
        const Address cells = Address(((start + piece) * 2 + (piece == 0)) * VALUE(width)) * VALUE(cell_bytes);
        return BYTES(cells) + cells + thread.remainder * VALUE(column_bytes);
    };
    unsigned piece = span.number - first;
    ROLLED for (unsigned apart = 1; apart < pieces; apart *= FAN * members) {
        const unsigned lead = piece & ~(apart * FAN * members - 1);
        const unsigned count = min(FAN * members, (pieces - lead + apart - 1) / apart);
        if (count > 1) {
            if (thread.quotient == 0) SLOT("write_totals 0, global.cg, %0", "l"(cell(piece)));
            __syncwarp();
            // No other group, at any level, has the same second piece.
            const unsigned earlier = lane() == 0 ? take_ticket(start + lead + apart, count) : 0;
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

// The same for those of one row, some of whose places are in the span.
DEVICE bool merge_row(const Span& span, Count row, Row extent) {
    const Count key = span.path.key(row, extent.start);
    const Count first = key / span.length, last = (key + extent.length - 1) / span.length;
    // Bad offsets may have led to a row that lies elsewhere.
    return first <= span.number && span.number <= last && merge_pieces(span, first, last - first + 1);
}

// Bad offsets can leave a ticket half taken, so the last block clears them all.
DEVICE void clear_tickets(unsigned tickets) {
    if (!FLAG(split) || VALUE(spans) == 1 || !arrives_last(tickets, gridDim.x)) return;
    ROLLED for (unsigned ticket = threadIdx.x; ticket < tickets; ticket += VALUE(threads)) {
        asm volatile("st.global.u32 [%0], 0;" :: "l"(BYTES(scratch) + 4 * ticket) : "memory");
    }
}
