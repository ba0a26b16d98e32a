// Accumulating and merging. A thread adds packets to partials, and now and then flushes those into totals: short
// chains keep a float sum accurate, and let small integers add in 32 bits. The slots own the registers of both.
#pragma once
#include "packet.cuh"

// An accumulator of any type, of which the first `total_words` are in use.
struct Total {
    unsigned word[4];
};

DEVICE void reset_totals() { asm volatile("// @reset_totals"); }
DEVICE void reset_partials() { asm volatile("// @reset_partials"); }
DEVICE void flush_partials() { asm volatile("// @flush_partials"); }

// `COPY` numbers the copies of an unrolled loop, so that no code is written for the unused ones.
template <unsigned COPY>
DEVICE void accumulate(Constant<COPY>, Packet p, Offset position) {
    asm volatile("// @accumulate %0, %1, %2, %3, %4, %5" :: "n"(COPY), WORDS_IN(p), INDEX(position));
}

template <unsigned COPY>
DEVICE void accumulate_lanes(Constant<COPY> copy, Packet p, Offset position, int lanes) {
    if (!FLAG(masked) || lanes == VALUE(lanes)) return accumulate(copy, p, position);
    asm volatile("// @accumulate_lanes %0, %1, %2, %3, %4, %5, %6"
                 :: "n"(COPY), WORDS_IN(p), INDEX(position), "r"(lanes));
}

// One of this thread's totals, its position moved on by `bias`.
template <unsigned LANE>
DEVICE Total take_total(Constant<LANE>, Offset bias = 0) {
    Total t;
    asm volatile("// @take_total %4, %5, %0, %1, %2, %3" : WORDS_OUT(t) : "n"(LANE), INDEX(bias));
    return t;
}

DEVICE Total identity() {
    Total t;
    asm("// @identity %0, %1, %2, %3" : WORDS_OUT(t));
    return t;
}

DEVICE Total merge(Total a, Total b) {
    Total t;
    asm("// @merge %4, %5, %6, %7, %8, %9, %10, %11, %0, %1, %2, %3" : WORDS_OUT(t) : WORDS_IN(a), WORDS_IN(b));
    return t;
}

// Turns a total into the result of a lane, ready to store.
template <unsigned LANE>
DEVICE void finish(Constant<LANE>, Total t) {
    asm volatile("// @finish %0, %1, %2, %3, %4" :: "n"(LANE), WORDS_IN(t));
}

DEVICE void store_total(Place p, Total t) {
    finish(Constant<0>(), t);
    store_first_lane(destination_address(p));
}

// Merges each aligned group of `width` threads of a warp. Its first thread has the result.
DEVICE Total merge_in_warp(Total t, unsigned width) {
    UNROLLED(level, 5) {
        if (1u << level >= width) break;
        Total other = {};
        UNROLLED(i, 4) if (i < VALUE(total_words)) other.word[i] = __shfl_xor_sync(~0u, t.word[i], 1u << level);
        t = merge(t, other);
    }
    return t;
}

// Adds items `first`, `first + spacing` and so on of the reduced loops, `unroll` of them a round.
DEVICE void accumulate_items(Place base, Count first, Count end, unsigned spacing, Count round_step) {
    reset_totals();
    Count item = first;
    ROLLED do {
        reset_partials();
        ROLLED for (unsigned round = 0; item < end && (!FLAG(flushes) || round < VALUE(rounds_per_flush));
                    ++round, item += round_step) {
            Fetch fetched[MAX_UNROLL];
            Place places[MAX_UNROLL];
            bool live[MAX_UNROLL];
            UNROLLED(u, MAX_UNROLL) {
                places[u] = base + WALK(reduced, item + u * spacing);
                live[u] = u < VALUE(unroll) && (u == 0 || FLAG(whole_rounds) || item + u * spacing < end) &&
                          (!FLAG(masked) || places[u].along < Offset(COUNT(run_length)));
                fetched[u] = fetch(source_address(places[u]), live[u]);
            }
            for_each<MAX_UNROLL>(VALUE(unroll), [&](auto u) {
                if (!live[u]) return;
                const int lanes = left_of(COUNT(run_length), places[u].along, VALUE(lanes));
                accumulate_lanes(u, arrive(fetched[u]), places[u].position + COUNT(position), lanes);
            });
        }
        flush_partials();
    } while (FLAG(flushes) && item < end);
}
