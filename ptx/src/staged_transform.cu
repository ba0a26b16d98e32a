// A transform whose sides run along different axes. A block copies a box of the source to shared memory by
// the source's runs, and gathers it from there by the destination's.
//
// Each stride in shared memory equals the source's modulo 16 bytes, so whole aligned chunks can be copied at any
// pitch. The box may be cut short on two axes: `along` ends the source's runs, and `across` the destination's.
//
// Where the destination's runs are misaligned, a `skewed` box holds a little of the next box too. It stores each run
// from one aligned address to another, so only the boxes at either end have heads and tails.
#include "stage.cuh"

// Spreads a column of chunks over the banks. The mask is 0 where the pitch already does.
DEVICE unsigned swizzle(unsigned offset) {
    return offset ^ (offset >> VALUE(swizzle_shift) & VALUE(swizzle_mask));
}

template <unsigned LANE>
DEVICE void gather(Constant<LANE>, unsigned offset) {
    asm volatile("// @gather %0, %1" :: "n"(LANE), "r"(shared_start() + offset) : "memory");
}

struct Box {
    Place corner;
    Offset along, across;
    unsigned first_byte;

    __device__ bool holds(Place run) const {
        return (!FLAG(cut_along) || run.along < along) && (!FLAG(cut_across) || run.across < across);
    }

    __device__ unsigned staged(Offset elements) const {
        return first_byte + unsigned(elements) * VALUE(source_size);
    }
};

DEVICE void load_box(const Box& box) {
    const unsigned length = VALUE(source_run_unit) * (FLAG(along_ends_run) ? box.along : 1);
    ROLLED for (unsigned item = threadIdx.x; item < VALUE(chunks); item += VALUE(threads)) {
        const Quotient split = DIVIDE(item, chunks_per_run);
        const Place run = WALK(source_runs, split.quotient);
        const unsigned staged = box.staged(run.staged);
        const int from_start = int(split.remainder * CHUNK) - (FLAG(realign) ? staged % CHUNK : 0);
        if (box.holds(run) && from_start < int(length * VALUE(source_size))) {
            stage_chunk(swizzle(staged + from_start), source_address(box.corner + run) + from_start);
        }
    }
}

// The elements of a run that come before its first aligned packet.
DEVICE unsigned head_of(Address start, unsigned length) {
    if (!FLAG(realign_stores)) return 0;
    return min((0 - unsigned(start) & (VALUE(store_alignment) - 1)) >> VALUE(destination_size_log2), length);
}

DEVICE void store_packets(const Box& box, unsigned length) {
    ROLLED for (unsigned item = threadIdx.x; item < VALUE(packets); item += VALUE(threads)) {
        const Quotient split = DIVIDE(item, packets_per_run);
        const Place run = WALK(destination_runs, split.quotient);
        const Address start = destination_address(box.corner + run);
        const unsigned first = head_of(start, length) + split.remainder * VALUE(lanes);
        if (!box.holds(run) || first + VALUE(lanes) > length) continue;

        const unsigned staged = box.staged(run.staged + WALK(destination_run, first).staged);
        // Lanes that pass the end of the run's first loop are counted back from the last lane.
        const unsigned last = VALUE(lanes) - 1, unwrapped = VALUE(lane_loop) - DIVIDE(first, lane_loop).remainder;
        const unsigned wrapped = box.staged(run.staged + WALK(destination_run, first + last).staged) - last * VALUE(lane_step);
        for_each<MAX_LANES>(VALUE(lanes), [&](auto lane) {
            const unsigned step = lane * VALUE(lane_step);
            gather(lane, FLAG(swizzle_once) ? swizzle(staged) + step
                         : FLAG(even_lanes) ? swizzle(staged + step)
                         : FLAG(wraps_once) ? swizzle((lane == 0 || lane < unwrapped ? staged : wrapped) + step)
                         : swizzle(box.staged(run.staged + WALK(destination_run, first + lane).staged)));
        });
        store_packet(start + (first << VALUE(destination_size_log2)));
    }
}

// Neighbouring threads take neighbouring elements, so that each head and each tail is one request.
DEVICE void store_heads_and_tails(const Box& box, unsigned length) {
    ROLLED for (unsigned item = threadIdx.x; item < VALUE(runs) * VALUE(lanes); item += VALUE(threads)) {
        const Quotient split = DIVIDE(item, lanes);
        const Place run = WALK(destination_runs, split.quotient);
        if (!box.holds(run)) continue;
        const Address start = destination_address(box.corner + run);
        const unsigned head = head_of(start, length);
        const unsigned begin = FLAG(skewed) && box.corner.across > 0 ? head : 0;
        const unsigned end = FLAG(skewed) ? min(length, head + VALUE(stored_length)) : length;
        const unsigned body = (end - head) & ~(VALUE(lanes) - 1);
        ROLLED for (unsigned loose = begin + split.remainder; loose < end - body; loose += VALUE(lanes)) {
            const unsigned element = loose < head ? loose : loose + body;
            gather(Constant<0>(), swizzle(box.staged(run.staged + WALK(destination_run, element).staged)));
            store_first_lane(start + (element << VALUE(destination_size_log2)));
        }
    }
}

extern "C" __global__ void tilex_staged_transform() {
    Box box;
    box.corner = WALK(boxes, blockIdx.x);
    box.along = FLAG(cut_along) ? left_of(COUNT(along_extent), box.corner.along, VALUE(along)) : VALUE(along);
    box.across = FLAG(cut_across) ? left_of(COUNT(across_extent), box.corner.across, VALUE(across)) : VALUE(across);
    box.first_byte = FLAG(realign) ? source_address(box.corner) % CHUNK : 0;
    wait_for_stream();

    load_box(box);
    wait_for_stage();
    const unsigned length = VALUE(destination_run_unit) * (FLAG(across_ends_run) ? box.across : 1);
    store_packets(box, length);
    const bool between_boxes = FLAG(skewed) && box.corner.across > 0 && box.across == VALUE(across);
    if (FLAG(masked) && !between_boxes) store_heads_and_tails(box, length);
}
