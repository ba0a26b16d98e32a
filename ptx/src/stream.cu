// A transform in which each thread moves whole packets, or gathers single elements.
#include "packet.cuh"

template <unsigned COPY>
DEVICE void transform(Constant<COPY>, Packet p) {
    asm volatile("// @transform %0, %1, %2, %3, %4" :: "n"(COPY), WORDS_IN(p));
}

extern "C" __global__ void tilex_stream() {
    const unsigned lanes = VALUE(lanes);
    const Count first = Count(blockIdx.x) * VALUE(threads) * VALUE(unroll) + threadIdx.x;
    wait_for_stream();

    Fetch fetched[MAX_UNROLL];
    Address targets[MAX_UNROLL];
    Offset along[MAX_UNROLL];
    bool live[MAX_UNROLL];
    UNROLLED(u, MAX_UNROLL) {
        const Count item = first + u * VALUE(threads);
        Place p = WALK(items, item);
        targets[u] = destination_address(p);
        if (FLAG(realign_stores)) {
            // Each row's packets start early, where its stores are aligned.
            const unsigned early = unsigned(targets[u]) & (VALUE(store_bytes) - 1);
            const Offset elements = early >> VALUE(destination_size_log2);
            targets[u] -= early;
            p.along -= elements;
            p.source -= elements * Offset(COUNT(source_step));
        }
        along[u] = p.along;
        live[u] = u < VALUE(unroll) && (FLAG(whole_blocks) || item < COUNT(items)) &&
                  (!FLAG(realign_stores) || p.along < Offset(COUNT(run_length)));
        fetched[u] = fetch(source_address(p), live[u]);
    }
    for_each<MAX_UNROLL>(VALUE(unroll), [&](auto u) {
        if (!live[u]) return;
        transform(u, arrive(fetched[u]));
        const int end = left_of(COUNT(run_length), along[u], lanes);
        if (!FLAG(masked) || (along[u] >= 0 && end == lanes)) {
            store_packet(targets[u]);
        } else {
            store_lanes(targets[u], along[u] < 0 ? -along[u] : 0, end);
        }
    });
}
