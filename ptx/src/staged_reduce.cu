// A reduction of many small slabs, such as short rows that are not whole packets. A block copies a stretch of
// slabs to shared memory, and each group of threads takes results from there.
#include "stage.cuh"
#include "total.cuh"

template <unsigned COPY>
DEVICE void accumulate_staged(Constant<COPY> copy, unsigned slab, Count item) {
    const Place p = WALK(reduced, item);
    Packet packet;
    asm volatile("// @load_staged %4, %0, %1, %2, %3"
                 : WORDS_OUT(packet) : "r"(slab + unsigned(p.source) * VALUE(source_size)) : "memory");
    accumulate(copy, packet, p.position + COUNT(position));
}

extern "C" __global__ void tilex_staged_reduce() {
    const Place corner = WALK(stretches, blockIdx.x);
    const unsigned slabs = left_of(COUNT(slab_count), corner.along, VALUE(slabs));
    const Address start = source_address(corner);
    const unsigned first_byte = start % CHUNK;
    const unsigned end = first_byte + ((slabs - 1) * VALUE(slab_stride) + VALUE(slab_span)) * VALUE(source_size);
    wait_for_stream();

    ROLLED for (unsigned offset = threadIdx.x * CHUNK; offset < end; offset += VALUE(threads) * CHUNK) {
        stage_chunk(offset, start - first_byte + offset);
    }
    wait_for_stage();

    const Quotient thread = DIVIDE(threadIdx.x, group);
    const unsigned group = VALUE(group), member = thread.remainder, results = slabs * VALUE(results_per_slab);
    const unsigned round = group * VALUE(unroll), items = VALUE(items);
    const unsigned in_rounds = VALUE(full_rounds) * round;
    // Every thread of a warp takes each turn, since all of them shuffle.
    ROLLED for (unsigned turn = 0; turn < results; turn += VALUE(groups)) {
        const unsigned result = turn + thread.quotient;
        const Place p = WALK(kept, result);
        const unsigned slab = shared_start() + first_byte + unsigned(p.source) * VALUE(source_size);
        reset_totals();
        reset_partials();
        if (result < results) {
            ROLLED for (unsigned item = 0; item < in_rounds; item += round) {
                for_each<MAX_UNROLL>(VALUE(unroll), [&](auto u) { accumulate_staged(u, slab, item + u * group + member); });
            }
            for_each<MAX_UNROLL>(VALUE(unroll), [&](auto u) {
                const unsigned item = in_rounds + u * group;
                if (item < items && item + member < items) accumulate_staged(u, slab, item + member);
            });
        }
        flush_partials();
        const Total t = merge_in_warp(take_total(Constant<0>()), group);
        if (result < results && member == 0) store_total(corner + p, t);
    }
}
