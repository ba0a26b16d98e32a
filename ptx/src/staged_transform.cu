// A map whose source and destination run along different axes. A block copies a box of the source to shared memory
// by the source's runs, and gathers it from there by the destination's. Other operands are reached directly.
//
// Each stride in shared memory equals the source's modulo 16 bytes, so whole aligned chunks can be copied at any
// pitch. The box may be cut short on two axes: `along` ends the source's runs, and `across` the destination's.
//
// Where the destination's runs are misaligned, a `skewed` box holds a little of the next box too. It stores each run
// from one aligned address to another, so only the boxes at either end have heads and tails.
#include "slots.cuh"

constexpr unsigned CHUNK = 16;

// Spreads a column of chunks over the banks. The mask is 0 where the pitch already does.
DEVICE unsigned swizzle(unsigned offset) {
    return offset ^ (offset >> VALUE(swizzle_shift) & VALUE(swizzle_mask));
}

template <unsigned LANE>
DEVICE void gather(Constant<LANE>, unsigned offset) {
    SLOT("gather %0, %1", "n"(LANE), "r"(shared_start() + offset));
}

struct Box {
    Reach corner;
    Offset along, across;
    // The bytes of a source run that lie before its first element, where it runs backwards.
    unsigned before, first_byte;

    __device__ bool holds(Reach run) const {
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
        const Reach run = WALK(SourceRuns, split.quotient);
        const unsigned staged = box.staged(run.staged) - box.before;
        const int from_start = int(split.remainder * CHUNK) - (FLAG(realign) ? staged % CHUNK : 0);
        if (box.holds(run) && from_start < int(length * VALUE(source_size))) {
            SLOT("stage_chunk %0, %1", "r"(shared_start() + swizzle(staged + from_start)),
                 "l"(ADDRESS(source, box.corner + run) + (from_start - int(box.before))));
        }
    }
}

// The elements of a run that come before its first aligned packet.
DEVICE unsigned head_of(Address start, unsigned length) {
    if (!FLAG(realign_stores)) return 0;
    return min((0 - unsigned(start) & (VALUE(store_alignment) - 1)) >> VALUE(destination_size_log2), length);
}

// Gathers the lanes of the packet that starts at element `first` of a run.
DEVICE void gather_packet(const Box& box, Reach run, unsigned first) {
    const unsigned staged = box.staged(run.staged + WALK(DestinationRun, first).staged);
    const unsigned last = VALUE(lanes) - 1, unwrapped = VALUE(lane_loop) - DIVIDE(first, lane_loop).remainder;
    // Lanes that pass the end of the run's first loop once are counted back from the last lane.
    const unsigned wrapped = box.staged(run.staged + WALK(DestinationRun, first + last).staged) - last * VALUE(lane_step);
    // If they may pass it more often, each passing is a jump. A 16-bit inverse is exact for so few lanes.
    const unsigned period = min(VALUE(lane_loop), VALUE(lanes)), phase = period - min(unwrapped, period);
    for_each<MAX_LANES>(VALUE(lanes), [&](auto lane) {
        const unsigned step = lane * VALUE(lane_step), jumps = (phase + lane) * VALUE(lane_inverse) >> 16;
        gather(lane, FLAG(even_lanes) ? swizzle(staged + step)
                     : FLAG(wraps_once) ? swizzle((lane == 0 || lane < unwrapped ? staged : wrapped) + step)
                     : FLAG(two_loops) ? swizzle(staged + step + jumps * VALUE(lane_jump))
                     : swizzle(box.staged(run.staged + WALK(DestinationRun, first + lane).staged)));
    });
}

DEVICE void store_packets(const Box& box, unsigned length) {
    ROLLED for (unsigned item = threadIdx.x; item < VALUE(packets); item += VALUE(threads)) {
        const Quotient split = DIVIDE(item, packets_per_run);
        const Reach run = WALK(DestinationRuns, split.quotient);
        const unsigned first = head_of(ADDRESS(destination, box.corner + run), length) + split.remainder * VALUE(lanes);
        if (!box.holds(run) || first + VALUE(lanes) > length) continue;
        gather_packet(box, run, first);
        SLOT("map_packet %0, %1", INDEX(split.quotient), INDEX(Count(first)));
    }
}

// Neighbouring threads take neighbouring elements, so that each head and each tail is one request.
DEVICE void store_heads_and_tails(const Box& box, unsigned length) {
    ROLLED for (unsigned item = threadIdx.x; item < VALUE(runs) * VALUE(lanes); item += VALUE(threads)) {
        const Quotient split = DIVIDE(item, lanes);
        const Reach run = WALK(DestinationRuns, split.quotient);
        if (!box.holds(run)) continue;
        const Address start = ADDRESS(destination, box.corner + run);
        const unsigned head = head_of(start, length);
        const unsigned begin = FLAG(skewed) && box.corner.across > 0 ? head : 0;
        const unsigned end = FLAG(skewed) ? min(length, head + VALUE(stored_length)) : length;
        const unsigned body = (end - head) & ~(VALUE(lanes) - 1);
        ROLLED for (unsigned loose = begin + split.remainder; loose < end - body; loose += VALUE(lanes)) {
            const unsigned element = loose < head ? loose : loose + body;
            gather(Constant<0>(), swizzle(box.staged(run.staged + WALK(DestinationRun, element).staged)));
            SLOT("map_element %0, %1", INDEX(split.quotient), INDEX(Count(element)));
        }
    }
}

extern "C" __global__ void tilex_staged_transform() {
    Box box;
    box.corner = WALK(Boxes, blockIdx.x);
    box.along = FLAG(cut_along) ? left_of(COUNT(along_extent), box.corner.along, VALUE(along)) : VALUE(along);
    box.across = FLAG(cut_across) ? left_of(COUNT(across_extent), box.corner.across, VALUE(across)) : VALUE(across);
    box.before = (VALUE(backward) + VALUE(backward_step) * (unsigned(box.along) - 1)) * VALUE(source_size);
    box.first_byte = box.before + (FLAG(realign) ? (ADDRESS(source, box.corner) - box.before) % CHUNK : 0);
    ENTER(Boxes, blockIdx.x);
    wait_for_stream();

    load_box(box);
    const unsigned length = VALUE(destination_run_unit) * (FLAG(across_ends_run) ? box.across : 1);
    SLOT("begin_pass 0");
    wait_for_stage();
    store_packets(box, length);
    const bool between_boxes = FLAG(skewed) && box.corner.across > 0 && box.across == VALUE(across);
    if (FLAG(masked) && !between_boxes) store_heads_and_tails(box, length);
}
