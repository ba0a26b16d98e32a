// A job over ragged rows whose places are single elements. A warp takes its span a chunk at a time, as if there were
// no rows: each thread has a packet of neighbouring places, so that time does not depend on the rows' lengths.
//
// Where rows end in a chunk, a thread for each first marks its head, and lists what the formula needs of it. For a
// fold, each thread then leaves the running totals of its places in shared memory, the warp scans the threads' totals,
// and a thread for each row picks that of its last place.
//
// A fold of a few rows of like lengths needs no spans: each row goes whole to some warps of one block.
#include "pieces.cuh"

// The places of a thread's packets in one chunk. Only a map has several packets.
constexpr unsigned MOST_PLACES = 16;
// Chunks start at a multiple of this, so that they are whole lines of a buffer.
constexpr unsigned ALIGNED_PLACES = 64;
// The chunks that a thread adds to its totals before they join the carry, so that a float sum stays accurate.
constexpr unsigned CHUNKS_PER_FLUSH = 64;
// The search for a span and the merge of its pieces take about as long as this many chunks.
constexpr unsigned SPARED_CHUNKS = 4;

DEVICE unsigned chunk() {
    return WARP * VALUE(lanes) * VALUE(unroll);
}

// A warp's shared memory.
struct Board {
    unsigned start;

    // A bit for each place of the chunk, other than its first, at which a row starts.
    __device__ unsigned heads(unsigned word) const { return start + 4 * word; }
    // The totals of a row's places in the threads before this one. That of thread 0 is carried from earlier chunks.
    __device__ unsigned prefix(unsigned thread) const { return heads(WARP) + thread * VALUE(cell_bytes); }
    // Those of the row that comes into the span, and of the one that leaves it.
    __device__ unsigned piece(bool leaves) const { return prefix(WARP + 1 + leaves); }
    // The rest holds the values of each row that has places in the chunk, and later each place's running totals.
    __device__ unsigned row(unsigned rank) const { return prefix(WARP + 4) + rank * VALUE(row_bytes); }
    __device__ unsigned place(unsigned thread, unsigned own) const { return prefix(WARP + 4 + own * WARP + thread); }
};

DEVICE unsigned load_shared(unsigned address) {
    unsigned word;
    asm volatile("ld.shared.u32 %0, [%1];" : "=r"(word) : "r"(address) : "memory");
    return word;
}

// What is left of a warp's span. Its first row ends at `row_end`, or leaves the span there.
struct Rest {
    Count row, row_start, row_end, end_row;
    // All the span's places, and the chunk's first.
    Count from, to, place;
};

DEVICE void enter(Count row, Count places) {
    ENTER(Rows, row);
    SLOT("set_count %0", INDEX(places));
}

// The start of the chunk that has a place.
DEVICE Count aligned(Count place) {
    return place & ~Count(min(ALIGNED_PLACES, chunk()) - 1);
}

DEVICE Rest find_rest(const Span& span, Count found) {
    const Count key = span.begin() + (lane() < WARP / 2 ? 0 : span.length);
    const Row earlier = found > 0 ? row_within(span.path, found - 1) : Row{span.path.first, 0};
    const Count taken = span.before(key, found - 1, earlier), place = earlier.start + taken;
    const Count from = __shfl_sync(WHOLE_WARP, place, 0), to = __shfl_sync(WHOLE_WARP, place, WARP / 2);
    const Count row = __shfl_sync(WHOLE_WARP, found - (taken < earlier.length), 0);
    return {row, from, from, __shfl_sync(WHOLE_WARP, found, WARP / 2), from, min(max(to, from), from + span.length), aligned(from)};
}

// The threads up to this one.
DEVICE unsigned so_far() {
    return WHOLE_WARP >> (WARP - 1 - lane());
}

// Marks and lists the rows of the chunk, and moves on to the first that does not end in it. False if a row is bad.
DEVICE bool mark_rows(const Path& path, const Board& board, Rest& rest) {
    const bool marks = FLAG(row_bytes) || FLAG(scans);
    const Count first = max(rest.place, rest.from), next = rest.place + chunk();
    __syncwarp();
    if (marks) asm volatile("st.shared.u32 [%0], 0;" :: "r"(board.heads(lane())) : "memory");
    __syncwarp();
    unsigned ended, heads = 0;
    ROLLED do {
        const Count row = rest.row + lane();
        if (row + 4 * WARP < rest.end_row) SLOT("prefetch_offset %0", INDEX(row + 4 * WARP));
        Row extent = {rest.to, 0};
        if (!__all_sync(WHOLE_WARP, row >= rest.end_row || read_row(path, row, extent))) return false;
        const Count end = min(extent.start + extent.length, rest.to);
        const bool has_places = max(extent.start, first) < min(end, next), is_head = has_places && extent.start > first;
        const unsigned index = extent.start - rest.place;
        if (marks && is_head) asm volatile("red.shared.or.b32 [%0], %1;" :: "r"(board.heads(index / 32)), "r"(1u << index % 32) : "memory");
        if (FLAG(row_bytes)) {
            const unsigned with_heads = __ballot_sync(WHOLE_WARP, is_head);
            if (has_places) {
                enter(row, FLAG(counts_all) ? path.last - path.first : extent.length);
                SLOT("list_row %0, %1", "r"(board.row(heads + __popc(with_heads & so_far()))), INDEX(extent.start));
            }
            heads += __popc(with_heads);
        }
        ended = __popc(__ballot_sync(WHOLE_WARP, row < rest.end_row && end <= next));
        rest.row += ended;
        rest.row_start = __shfl_sync(WHOLE_WARP, extent.start, ended);
        rest.row_end = __shfl_sync(WHOLE_WARP, end, ended);
    } while (ended == WARP);
    __syncwarp();
    return true;
}

// The address of the values of each of the thread's places' rows.
DEVICE void find_rows(const Board& board, unsigned (&rows)[MOST_PLACES]) {
    const unsigned word = load_shared(board.heads(lane()));
    unsigned through = __popc(word);
    for (unsigned apart = 1; apart < MOST_PLACES; apart *= 2) {
        const unsigned earlier = __shfl_up_sync(WHOLE_WARP, through, apart);
        if (lane() >= apart) through += earlier;
    }
    unsigned heads = 0, row = 0;
    for_each<MOST_PLACES>(VALUE(lanes) * VALUE(unroll), [&](auto index) {
        const Quotient own = DIVIDE(index, lanes);
        if (own.remainder == 0) {
            const unsigned place = (unsigned(own.quotient) * WARP + lane()) * VALUE(lanes);
            heads = __shfl_sync(WHOLE_WARP, word, place / 32) >> place % 32;
            row = board.row(__shfl_sync(WHOLE_WARP, through, place / 32) - __popc(heads));
        }
        if (heads >> own.remainder & 1) row += VALUE(row_bytes);
        rows[index] = row;
    });
}

DEVICE void fetch_places(Count place, Count from, Count to) {
    SLOT("fetch_places %0, %1, %2", INDEX(place + lane() * VALUE(lanes)), INDEX(from), INDEX(to));
}

// Takes the thread's packets through the formula.
DEVICE void take_places(const Path& path, const Board& board, const unsigned (&rows)[MOST_PLACES], unsigned heads, bool scans) {
#define FOUR_ROWS(n) "r"(rows[n]), "r"(rows[n + 1]), "r"(rows[n + 2]), "r"(rows[n + 3])
    SLOT("take_places %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19",
         INDEX(path.first), "r"(heads), "r"(unsigned(scans)), "r"(board.place(lane(), 0)),
         FOUR_ROWS(0), FOUR_ROWS(4), FOUR_ROWS(8), FOUR_ROWS(12));
}

// Moves every thread's totals into the carry.
DEVICE void flush(const Board& board) {
    merge_team(WARP);
    if (lane() == 0) {
        merge_shared(FirstPass(), board.prefix(0));
        write_shared(FirstPass(), board.prefix(0));
    }
    SLOT("reset_totals 0");
}

// Stores the results of the rows from `first` to the rest's, which end in the chunk.
DEVICE void finish_rows(const Board& board, const Rest& rest, Count first, unsigned heads) {
    if (lane() == 0 && heads == 0) merge_shared(FirstPass(), board.prefix(0));
    const unsigned nearest_head = 31 - __clz(__ballot_sync(WHOLE_WARP, heads != 0) & so_far() | 1);
    SLOT("scan_totals 0, %0", "r"(lane() - nearest_head));
    write_shared(FirstPass(), board.prefix(lane() + 1));
    __syncwarp();
    ROLLED for (Count row = first + lane(); row < rest.row; row += WARP) {
        const Count start = offset_at(row), whole_end = offset_at(row + 1), end = min(whole_end, rest.to);
        const Quotient last = DIVIDE(end - 1 - rest.place, lanes);
        SLOT("reset_totals 0");
        if (max(start, rest.from) < end) {
            read_shared(FirstPass(), board.place(last.quotient, last.remainder));
            if (start < rest.place + last.quotient * VALUE(lanes)) merge_shared(FirstPass(), board.prefix(last.quotient));
        }
        if (start < rest.from || end < whole_end) {
            // After bad offsets, other rows may seem to be cut too.
            if (start < rest.from ? row == first : row + 1 == rest.row) write_shared(FirstPass(), board.piece(start >= rest.from));
        } else {
            enter(row, end - start);
            finish(FirstPass());
            store_results();
        }
    }
    __syncwarp();
    SLOT("reset_totals 0");
    if (rest.row_start < rest.place + chunk()) read_shared(FirstPass(), board.prefix(WARP));
    if (lane() == 0) write_shared(FirstPass(), board.prefix(0));
    SLOT("reset_totals 0");
}

DEVICE void take_chunks(const Path& path, const Board& board, Rest rest) {
    bool had_ends = false;
    ROLLED for (unsigned waiting = 0; rest.row < rest.end_row; rest.place += chunk()) {
        const Count first = rest.row;
        const bool has_ends = rest.row_end <= rest.place + chunk(), scans = FLAG(scans) && has_ends;
        if (FLAG(split) && waiting >= (scans ? 1 : CHUNKS_PER_FLUSH)) {
            flush(board);
            waiting = 0;
        }
        // The chunk is on its way while its rows are marked.
        fetch_places(rest.place, rest.from, rest.to);
        // A long row is listed once more, as the only one of its chunks.
        if ((has_ends || (FLAG(row_bytes) && had_ends)) && !mark_rows(path, board, rest)) {
            // The other rows are only checked, so that the fault is found wherever it is.
            Row extent;
            ROLLED for (Count row = rest.row + lane(); row < rest.end_row; row += WARP) read_row(path, row, extent);
            return;
        }
        had_ends = has_ends;
        const unsigned own = lane() * VALUE(lanes);
        const unsigned heads = scans ? load_shared(board.heads(own / 32)) >> own % 32 & (1u << VALUE(lanes)) - 1 : 0;
        if (rest.from < rest.to) {
            unsigned rows[MOST_PLACES] = {};
            if (FLAG(row_bytes)) find_rows(board, rows);
            take_places(path, board, rows, heads, scans);
        }
        if (scans) finish_rows(board, rest, first, heads);
        waiting += !scans;
    }
}

DEVICE void finish_row(Count row, Row extent) {
    enter(row, extent.length);
    finish(FirstPass());
    if (lane() == 0) store_results();
}

DEVICE void take_span(const Span& span, const Board& board) {
    const Address base = ask_for_base();
    const Count found = span.first_rows(), first_row = __shfl_sync(WHOLE_WARP, found, 0);
    const Rest rest = find_rest(span, found);
    share_base(base);
    SLOT("reset_totals 0");
    if (lane() < 3) write_shared(FirstPass(), lane() == 2 ? board.prefix(0) : board.piece(lane()));
    if (span.begin() < span.path.end()) take_chunks(span.path, board, rest);
    if (!FLAG(split)) return;
    __syncwarp();
    if (!FLAG(scans)) flush(board);
    __syncthreads();
    // Where all rows have the same results, the carry is the span's only piece.
    read_shared(FirstPass(), FLAG(scans) ? board.piece(true) : board.prefix(0));
    const Pieces pieces = {first_row, rest.end_row, 0, FLAG(scans) ? board.piece(false) : board.prefix(0), VALUE(board_bytes)};
    join_pieces(span, pieces, !FLAG(scans), [](Count row, Row extent) { finish_row(row, extent); });
}

// The longest of the rows that this thread looks at. One with bad offsets is too long for any use.
DEVICE Address longest_row() {
    Address longest = 0;
    ROLLED for (Count row = threadIdx.x; row < COUNT(rows); row += VALUE(threads)) {
        const Address start = offset_at(row), end = offset_at(row + 1);
        longest = max(longest, start <= end && end <= COUNT(capacity) ? end - start : ~0ull);
    }
    return longest;
}

// Whether a few warps can take each row in about the time of a span. Every block finds the same.
DEVICE bool are_rows_even(const Span& span, Address longest) {
    const Count most = VALUE(row_warps) * min(span.length + SPARED_CHUNKS * chunk(), Count(CHUNKS_PER_FLUSH * chunk()));
    return !__syncthreads_or(longest > most);
}

// The warps that share a row take turns at its chunks.
DEVICE void take_whole_row(const Path& path, const Board& board) {
    const Quotient warp = DIVIDE(threadIdx.x / WARP, row_warps);
    const Count row = warp.quotient * gridDim.x + blockIdx.x;
    const Row extent = row < COUNT(rows) ? row_within(path, row) : Row{0, 0};
    const Count end = extent.start + extent.length;
    if (FLAG(row_bytes) && extent.length != 0 && lane() == 0) {
        enter(row, extent.length);
        SLOT("list_row %0, %1", "r"(board.row(0)), INDEX(extent.start));
    }
    __syncwarp();
    unsigned rows[MOST_PLACES];
    for (unsigned& each : rows) each = board.row(0);
    SLOT("reset_totals 0");
    Count place = aligned(extent.start) + warp.remainder * chunk();
    ROLLED for (; place < end && extent.length != 0; place += VALUE(row_warps) * chunk()) {
        fetch_places(place, extent.start, end);
        take_places(path, board, rows, 0, false);
    }
    merge_team(WARP);
    if (lane() == 0) write_shared(FirstPass(), board.prefix(0));
    __syncthreads();
    if (warp.remainder != 0 || row >= COUNT(rows)) return;
    SLOT("reset_totals 0");
    if (lane() < VALUE(row_warps)) read_shared(FirstPass(), board.prefix(0) + lane() * VALUE(board_bytes));
    merge_team(WARP);
    finish_row(row, extent);
}

extern "C" __global__ void tilex_segments() {
    const unsigned own = threadIdx.x / WARP;
    const Board board = {after_base() + own * VALUE(board_bytes)};
    wait_for_stream();
    const Address longest = FLAG(has_few_rows) ? longest_row() : 0;
    const Span span = find_span(blockIdx.x * VALUE(gang) + own, 0, 1);
    if (FLAG(has_few_rows) && are_rows_even(span, longest)) return take_whole_row(span.path, board);
    take_span(span, board);
}
