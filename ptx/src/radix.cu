// One pass of a radix sort of long lines, in three launches. The first counts the digits in each piece of a line that
// several blocks share, the second sums those counts, and the third moves each key to its place. No block waits for another.
//
// To keep the first keys of a line, the last one's code is found a digit at a time, from the top, by counts and sums alone.
// A pass then has three digits: less than that threshold, equal to it, and greater.
#include "moves.cuh"

// The most cells for each thread that sums them.
constexpr unsigned SUMMED = 5;

// The counts of each digit in each cell; and in all the cells before each, and before the end.
DEVICE Address& count_at(unsigned digit, unsigned cell) { return global_at<Address>(BYTES(counts), digit * 2 * VALUE(spans) + cell); }
DEVICE Address& sum_at(unsigned digit, unsigned cell) { return global_at<Address>(BYTES(sums), digit * 2 * VALUE(spans) + cell); }

// The count of the thread's digit in some cells.
DEVICE Count count_between(unsigned first, unsigned end) {
    return threadIdx.x < DIGITS ? Count(sum_at(threadIdx.x, end)) - Count(sum_at(threadIdx.x, first)) : 0;
}

DEVICE Search start_search(const Piece& piece) { return {0, min(piece.length, COUNT(kept))}; }
DEVICE Search& saved_search(const Piece& piece) { return global_at<Search>(BYTES(searches), piece.cell); }

DEVICE void count() {
    Count counts[2] = {};
    for_each_piece(Pieces::AtEnds, [&](const Piece& piece) {
        if (piece.is_whole()) return;
        // In a search, `digit` is the one that the launches before this have counted.
        Search search = start_search(piece);
        if (FLAG(selects) && VALUE(digit) < VALUE(key_bytes)) {
            if (VALUE(digit) + 1 < VALUE(key_bytes)) search = saved_search(piece);
            search.narrow(VALUE(digit), count_between(piece.first_cell, piece.end_cell));
            if (threadIdx.x == 0) saved_search(piece) = search;
        }
        const Count count = count_digits(piece, search, VALUE(digit));
        if (piece.cell % 2 == 0) counts[0] = count; else counts[1] = count;
    });
    if (threadIdx.x >= DIGITS) return;
    count_at(threadIdx.x, 2 * blockIdx.x) = counts[0];
    count_at(threadIdx.x, 2 * blockIdx.x + 1) = counts[1];
}

// A block takes a digit. No line leaves the last span, so the sum before its second cell is that of all.
DEVICE void sum() {
    const unsigned first = threadIdx.x * SUMMED, cells = 2 * VALUE(spans);
    Count counts[SUMMED], own = 0;
    for_each<SUMMED>(SUMMED, [&](unsigned turn) {
        counts[turn] = first + turn < cells ? count_at(blockIdx.x, first + turn) : 0;
        own += counts[turn];
    });
    Count before = sum_before(own);
    for_each<SUMMED>(SUMMED, [&](unsigned turn) {
        if (first + turn < cells) sum_at(blockIdx.x, first + turn) = before;
        before += counts[turn];
    });
}

// A block that has a whole line counts its digits itself.
DEVICE void move() {
    if (FLAG(keeps_places)) check_offsets();
    ROLLED for (unsigned index = threadIdx.x; index < VALUE(stage_size); index += VALUE(threads)) write_key(index, {});
    for_each_piece(Pieces::All, [&](const Piece& piece) {
        Search search = start_search(piece);
        Count total, before = 0;
        if (piece.is_whole()) {
            ROLLED for (unsigned open = FLAG(selects) ? VALUE(key_bytes) : 0;; --open) {
                total = count_digits(piece, search, open);
                if (open == 0) break;
                search.narrow(open - 1, total);
            }
        } else {
            if (FLAG(selects)) search = saved_search(piece);
            total = count_between(piece.first_cell, piece.end_cell);
            before = count_between(piece.first_cell, piece.cell);
        }
        move_piece(piece, search, sum_before(total) + before);
    });
}

extern "C" __global__ void tilex_radix() {
    wait_for_stream();
    if (is_spared()) return;
    if (FLAG(counts_digits)) count(); else if (FLAG(sums_counts)) sum(); else move();
}
