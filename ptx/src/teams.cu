// A job over ragged rows. Each warp takes one span of their path, for one tile of a row's results. It goes through the
// span 32 rows at a time: teams of a few threads take the short rows, and then the whole warp each of the others.
#include "pieces.cuh"

// A row of more than this many of its team's rounds is left to the whole warp.
constexpr unsigned TEAM_ROUNDS = 4;
// The lines that a warp asks for ahead of its short rows, which would each wait for memory in turn.
constexpr unsigned LINES_AHEAD = 16;

// A row of up to this many places belongs whole to the span in which it starts.
DEVICE Count most_uncut(const Span& span) {
    return FLAG(split) && !FLAG(pools) ? span.length / 8 : 0;
}

// Where the thread leaves the totals of the row that comes into its span, and the bytes from there to the next warp's.
DEVICE unsigned piece_pitch() {
    return VALUE(width) * VALUE(cell_bytes);
}

DEVICE unsigned piece_cell() {
    return after_base() + threadIdx.x / WARP * piece_pitch() + DIVIDE(lane(), width).remainder * VALUE(column_bytes);
}

DEVICE void leave_totals() {
    if (lane() < VALUE(width)) write_shared(FirstPass(), piece_cell());
}

// The places from `from` to `to` are the span's own.
DEVICE bool cuts(const Span& span, Count row, Row extent, Count& from, Count& to) {
    const bool is_cut = extent.length > most_uncut(span);
    from = is_cut ? span.before(span.begin(), row, extent) : 0;
    to = is_cut ? span.before(span.begin() + span.length, row, extent) : extent.length;
    return is_cut;
}

DEVICE void enter(const Span& span, Count row, Row extent, Count from, Count result) {
    ENTER(Rows, row);
    ADVANCE(Starts, extent.start);
    ADVANCE(Earlier, extent.start - span.path.first);
    ADVANCE(Places, from);
    ADVANCE(Kept, result);
    SLOT("set_count %0", INDEX(FLAG(counts_all) ? span.path.last - span.path.first : extent.length));
}

// In a scan, the whole warp takes part in as many rounds as its longest row has.
DEVICE Items in_step(bool live, Items items) {
    if (!FLAG(has_scans)) return items;
    if (!live) items.end = 0;
    Count longest = items.end;
    for (unsigned apart = 1; apart < WARP; apart *= 2) longest = max(longest, __shfl_xor_sync(WHOLE_WARP, longest, apart));
    items.overrun = longest - items.end + items.first;
    take_seat(items.first, items.spacing);
    return items;
}

// The address of the totals that a span's last piece leaves for the scans of the next.
DEVICE Address scan_cell(const Span& span, Count number) {
    const Count cell = (span.tile * VALUE(spans) + number) * VALUE(width) + DIVIDE(lane(), width).remainder;
    return BYTES(cells) + BYTES(scan_cells) + Address(cell) * VALUE(scans_bytes);
}

// Starts the scans from the totals of the pieces before this span's, of those that spans `first` to `last` have.
DEVICE void follow_pieces(const Span& span, Count first, Count last) {
    // Bad offsets may have led to a row that lies elsewhere.
    if (span.number < first || last < span.number) first = last = span.number;
    SLOT("follow_pieces %0, %1, %2, %3",
         "l"(scan_cell(span, first)), "r"(unsigned(span.number - first)), "r"(unsigned(last - first)), "r"(VALUE(scans_ready)));
}

DEVICE Count results_of(Count places) {
    return DIVIDE(places + VALUE(bundled_places) - 1, bundled_places).quotient * COUNT(results);
}

// Where the places are kept, each has results of its own, and groups of a team take those through every pass.
DEVICE void take_places(const Span& span, Count row, Row extent, Count from, Count places, unsigned team) {
    const Count results = results_of(places);
    const Quotient thread = DIVIDE(lane() & (team - 1), group);
    const Items all = {thread.remainder, COUNT(items), VALUE(group), VALUE(group) * VALUE(unroll)};
    const unsigned groups = DIVIDE(team, group).quotient;
    ROLLED for (Count result = thread.quotient; __any_sync(WHOLE_WARP, result < results); result += groups) {
        enter(span, row, extent, from, result);
        ADVANCE(Left, places - 1);
        const Items items = in_step(result < results, all);
        for_each<MAX_PASSES>(VALUE(passes), [&](auto pass) {
            run_pass_if(result < results, pass, items);
            if (pass == VALUE(fold_passes)) return;
            if (pass == 0) merge_dealt();
            MERGE_IN_WARP(pass, group);
            finish(pass);
        });
        if (VALUE(fold_passes) == 0) __syncwarp();
        if (result < results && stores_results(thread.remainder, VALUE(group))) STORE_AMONG(thread.remainder, group);
    }
}

// Each team of the warp takes its own row, if it is `live`. Only a whole warp is given a row that is cut.
DEVICE void take_row(const Span& span, bool live, Count row, Row extent, unsigned team) {
    Count from = 0, to = extent.length;
    if (team == WARP) cuts(span, row, extent, from, to);
    if (FLAG(keeps_places)) return take_places(span, row, extent, from, live ? to - from : 0, team);

    const Quotient thread = DIVIDE(lane() & (team - 1), width);
    const unsigned members = DIVIDE(team, width).quotient;
    const Count result = span.tile * VALUE(width) + thread.remainder;
    live &= result < COUNT(results);
    const Items items = in_step(live, {thread.quotient, (to - from) * COUNT(items), members, members * VALUE(unroll)});
    enter(span, row, extent, from, result);
    if (FLAG(pools)) {
        if (live || FLAG(has_scans)) many_rounds(FirstPass(), items, true, 0, 0);
        return;
    }
    if (FLAG(has_scans)) {
        const Count key = span.path.key(row, extent.start);
        follow_pieces(span, from > 0 ? key / span.length : span.number, from > 0 ? (key + extent.length - 1) / span.length : 0);
    }
    // An empty row reads no table, so its coordinates are not checked.
    run_pass_if(live && from < to, FirstPass(), items);
    if (FLAG(is_map) || FLAG(prepares)) return;
    merge_team(members);
    if (FLAG(split) && from > 0) return leave_totals();
    // The row that leaves a span is its last, so the totals stay in hand.
    if (FLAG(split) && to < extent.length) return;
    finish(FirstPass());
    if (live && thread.quotient == 0) store_results();
}

// The threads for each of the short rows among 32, given the work of this thread's row.
DEVICE unsigned team_for(Count work, unsigned rows) {
    const unsigned unit = FLAG(keeps_places) ? VALUE(group) : VALUE(width);
    const unsigned round = FLAG(keeps_places) ? 1 : VALUE(unroll);
    unsigned sum = min(work, Count(WARP * round));
    for (unsigned apart = 1; apart < WARP; apart *= 2) sum += __shfl_xor_sync(WHOLE_WARP, sum, apart);
    // Most rows then take one round.
    unsigned sharers = 1;
    ROLLED while (sharers * unit < WARP && 2 * sharers * round * rows < 3 * sum) sharers *= 2;
    return sharers * unit;
}

// Takes the rows from `own` to `end`, and the part of the one before that lies in the span.
DEVICE void take_rows(const Span& span, Count own, Count end) {
    Count prefetched = 0;
    bool is_sound = true;
    ROLLED for (Count batch = own - (own > 0); batch < end; batch += WARP) {
        const Count row = batch + lane();
        if (row + 2 * WARP < end) SLOT("prefetch_offset %0", INDEX(row + 2 * WARP));
        Row extent = {0, 0};
        // After a bad row the others are only checked, since they could each be as long as the buffer.
        is_sound &= __all_sync(WHOLE_WARP, row >= end || read_row(span.path, row, extent));
        Count from, to;
        const bool is_cut = cuts(span, row, extent, from, to);
        const bool goes_on = FLAG(pools) || to < extent.length;
        const bool is_own = is_sound && row < end && (is_cut ? from < to : row >= own) && (goes_on || !FLAG(prepares));
        const Count work = !is_own ? 0 : FLAG(keeps_places) ? results_of(to - from) : (to - from) * COUNT(items);
        unsigned left = __ballot_sync(WHOLE_WARP, is_own);
        // A scan through all the rows takes them in order.
        const bool takes_one = VALUE(width) == WARP || (FLAG(pools) && FLAG(has_scans));
        const unsigned small_team = takes_one ? WARP : team_for(work, __popc(left));
        const unsigned most = TEAM_ROUNDS * (FLAG(keeps_places) ? DIVIDE(small_team, group).quotient
                                                                : DIVIDE(small_team, width).quotient * VALUE(unroll));
        const unsigned large = __ballot_sync(WHOLE_WARP, is_own && (to - from < extent.length || work > most));

        ROLLED while (left != 0) {
            const unsigned next = __ffs(left) - 1, team = large >> next & 1 ? WARP : small_team;
            const unsigned shift = __ffs(team) - 1, slot = next + (lane() >> shift);
            // The rows of this turn: a large one alone, or the small ones among the next few.
            const unsigned turn = team == WARP ? 1u << next : (WHOLE_WARP >> (WARP - (WARP >> shift)) << next) & left & ~large;
            left &= ~turn;
            const Row taken = {__shfl_sync(WHOLE_WARP, extent.start, slot), __shfl_sync(WHOLE_WARP, extent.length, slot)};
            if (VALUE(line_places) != 0) {
                const Count here = __shfl_sync(WHOLE_WARP, extent.start + to, next), ahead = LINES_AHEAD * VALUE(line_places);
                if (prefetched < here + ahead) {
                    const Count place = max(prefetched, here) + lane() * VALUE(line_places);
                    if (lane() < LINES_AHEAD && place < span.path.last) SLOT("prefetch_place %0", INDEX(place));
                    prefetched = max(prefetched, here) + ahead;
                }
            }
            take_row(span, slot < WARP && turn >> slot & 1, batch + slot, taken, team);
        }
    }
}

DEVICE void take_span(const Span& span, bool exists) {
    const Path& path = span.path;
    const Address base = ask_for_base();
    const Count found = span.first_rows();
    share_base(base);
    const Count first = __shfl_sync(WHOLE_WARP, found, 0), next = __shfl_sync(WHOLE_WARP, found, WARP / 2);
    const Count result = span.tile * VALUE(width) + DIVIDE(lane(), width).remainder;
    const bool live = result < COUNT(results);
    if (FLAG(split)) {
        SLOT("reset_totals 0");
        // After bad offsets, another warp may look for a piece that this one never finds.
        leave_totals();
    }
    if (FLAG(pools) && exists) {
        enter(span, 0, {path.first, 0}, 0, live ? result : 0);
        if (path.first < path.last) begin_pass(FirstPass());
        take_seat(DIVIDE(lane(), width).quotient, DIVIDE(WARP, width).quotient);
        if (FLAG(has_scans)) follow_pieces(span, 0, VALUE(spans) - 1);
    }
    if (exists && span.begin() < path.end()) take_rows(span, FLAG(prepares) && !FLAG(pools) ? next : first, next);
    if (FLAG(prepares)) {
        if (exists && lane() < VALUE(width)) SLOT("leave_piece %0, %1", "l"(scan_cell(span, span.number)), "r"(VALUE(scans_ready)));
        return;
    }
    if (!FLAG(split)) return;
    if (FLAG(pools)) {
        merge_team(DIVIDE(WARP, width).quotient);
        leave_totals();
    }
    __syncthreads();
    if (!exists) return;
    join_pieces(span, {first, next, most_uncut(span), piece_cell(), piece_pitch()}, FLAG(pools), [&](Count row, Row extent) {
        enter(span, row, extent, 0, result);
        finish(FirstPass());
        if (live && lane() < VALUE(width)) store_results();
    });
}

extern "C" __global__ void tilex_teams() {
    // Gangs that run together read neighbouring tiles of the same rows.
    const Quotient seat = DIVIDE(Count(blockIdx.x) * (VALUE(threads) / WARP) + threadIdx.x / WARP, gang);
    const Quotient gang = DIVIDE(seat.quotient, tiles);
    const Count number = gang.quotient * VALUE(gang) + seat.remainder;
    wait_for_stream();
    // A launch that prepares stops each round after the scan that it is for.
    SLOT("stop_after %0", "r"(FLAG(prepares) ? VALUE(scans_ready) : ~0u));
    take_span(find_span(number, gang.remainder, VALUE(span_step)), number < VALUE(spans));
}
