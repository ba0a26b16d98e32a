// A map whose source and destination run along different axes. A block copies a box of the source to shared memory
// by the source's runs, and gathers it from there by the destination's. Other operands are reached directly.
//
// Each stride in shared memory equals the source's modulo 16 bytes, so whole aligned chunks can be copied at any
// pitch. The box may be cut short on two axes: `along` ends the source's runs, and `across` the destination's.
//
// Where the destination's runs are misaligned, a `Skewed` box holds a little of the next box too. It stores each run
// from one aligned address to another, so only the boxes at either end have heads and tails.
#include "slots.cuh"

constexpr unsigned CHUNK = 16;

// Spreads a column of chunks over the banks. The mask is 0 where the pitch already does.
DEVICE unsigned swizzle(unsigned offset) {
    return offset ^ (offset >> VALUE(SwizzleShift) & VALUE(SwizzleMask));
}

template <unsigned LANE>
DEVICE void gather(Constant<LANE>, unsigned offset) {
    SLOT("gather %0, %1", "n"(LANE), "r"(shared_start() + offset));
}

struct Box {
    Place corner;
    Offset along, across;
    // The bytes of a source run that lie before its first element, where it runs backwards.
    unsigned before, first_byte;

    __device__ bool holds(Place run) const {
        return (!FLAG(CutAlong) || run.along < along) && (!FLAG(CutAcross) || run.across < across);
    }

    __device__ unsigned staged(Offset elements) const {
        return first_byte + unsigned(elements) * VALUE(SourceSize);
    }
};

DEVICE void load_box(const Box& box) {
    const unsigned length = VALUE(SourceRunUnit) * (FLAG(AlongEndsRun) ? box.along : 1);
    ROLLED for (unsigned item = threadIdx.x; item < VALUE(Chunks); item += VALUE(Threads)) {
        const Quotient split = DIVIDE(item, ChunksPerRun);
        const Place run = WALK(SourceRuns, split.quotient);
        const unsigned staged = box.staged(run.staged) - box.before;
        const int from_start = int(split.remainder * CHUNK) - (FLAG(Realign) ? staged % CHUNK : 0);
        if (box.holds(run) && from_start < int(length * VALUE(SourceSize))) {
            SLOT("stage_chunk %0, %1", "r"(shared_start() + swizzle(staged + from_start)),
                 "l"(ADDRESS(source, box.corner + run) + (from_start - int(box.before))));
        }
    }
}

// The elements of a run that come before its first aligned packet.
DEVICE unsigned head_of(Address start, unsigned length) {
    if (!FLAG(RealignStores)) return 0;
    return min((0 - unsigned(start) & (VALUE(StoreAlignment) - 1)) >> VALUE(DestinationSizeLog2), length);
}

// Gathers the lanes of the packet that starts at element `first` of a run.
DEVICE void gather_packet(const Box& box, Place run, unsigned first) {
    const unsigned staged = box.staged(run.staged + WALK(DestinationRun, first).staged);
    const unsigned last = VALUE(Lanes) - 1, unwrapped = VALUE(LaneLoop) - DIVIDE(first, LaneLoop).remainder;
    // Lanes that pass the end of the run's first loop once are counted back from the last lane.
    const unsigned wrapped = box.staged(run.staged + WALK(DestinationRun, first + last).staged) - last * VALUE(LaneStep);
    // If they may pass it more often, each passing is a jump. A 16-bit inverse is exact for so few lanes.
    const unsigned period = min(VALUE(LaneLoop), VALUE(Lanes)), phase = period - min(unwrapped, period);
    for_each<MAX_LANES>(VALUE(Lanes), [&](auto lane) {
        const unsigned step = lane * VALUE(LaneStep), jumps = (phase + lane) * VALUE(LaneInverse) >> 16;
        gather(lane, FLAG(SwizzleOnce) ? swizzle(staged) + step
                     : FLAG(EvenLanes) ? swizzle(staged + step)
                     : FLAG(WrapsOnce) ? swizzle((lane == 0 || lane < unwrapped ? staged : wrapped) + step)
                     : FLAG(TwoLoops) ? swizzle(staged + step + jumps * VALUE(LaneJump))
                     : swizzle(box.staged(run.staged + WALK(DestinationRun, first + lane).staged)));
    });
}

DEVICE void store_packets(const Box& box, unsigned length) {
    ROLLED for (unsigned item = threadIdx.x; item < VALUE(Packets); item += VALUE(Threads)) {
        const Quotient split = DIVIDE(item, PacketsPerRun);
        const Place run = WALK(DestinationRuns, split.quotient);
        const unsigned first = head_of(ADDRESS(destination, box.corner + run), length) + split.remainder * VALUE(Lanes);
        if (!box.holds(run) || first + VALUE(Lanes) > length) continue;
        gather_packet(box, run, first);
        SLOT("map_packet %0, %1", INDEX(split.quotient), INDEX(Count(first)));
    }
}

// Neighbouring threads take neighbouring elements, so that each head and each tail is one request.
DEVICE void store_heads_and_tails(const Box& box, unsigned length) {
    ROLLED for (unsigned item = threadIdx.x; item < VALUE(Runs) * VALUE(Lanes); item += VALUE(Threads)) {
        const Quotient split = DIVIDE(item, Lanes);
        const Place run = WALK(DestinationRuns, split.quotient);
        if (!box.holds(run)) continue;
        const Address start = ADDRESS(destination, box.corner + run);
        const unsigned head = head_of(start, length);
        const unsigned begin = FLAG(Skewed) && box.corner.across > 0 ? head : 0;
        const unsigned end = FLAG(Skewed) ? min(length, head + VALUE(StoredLength)) : length;
        const unsigned body = (end - head) & ~(VALUE(Lanes) - 1);
        ROLLED for (unsigned loose = begin + split.remainder; loose < end - body; loose += VALUE(Lanes)) {
            const unsigned element = loose < head ? loose : loose + body;
            gather(Constant<0>(), swizzle(box.staged(run.staged + WALK(DestinationRun, element).staged)));
            SLOT("map_element %0, %1", INDEX(split.quotient), INDEX(Count(element)));
        }
    }
}

extern "C" __global__ void tilex_staged_transform() {
    Box box;
    box.corner = WALK(Boxes, blockIdx.x);
    box.along = FLAG(CutAlong) ? left_of(COUNT(AlongExtent), box.corner.along, VALUE(Along)) : VALUE(Along);
    box.across = FLAG(CutAcross) ? left_of(COUNT(AcrossExtent), box.corner.across, VALUE(Across)) : VALUE(Across);
    box.before = (VALUE(Backward) + VALUE(BackwardStep) * (unsigned(box.along) - 1)) * VALUE(SourceSize);
    box.first_byte = box.before + (FLAG(Realign) ? (ADDRESS(source, box.corner) - box.before) % CHUNK : 0);
    ENTER(Boxes, blockIdx.x);
    wait_for_stream();

    load_box(box);
    const unsigned length = VALUE(DestinationRunUnit) * (FLAG(AcrossEndsRun) ? box.across : 1);
    SLOT("begin_pass 0");
    wait_for_stage();
    store_packets(box, length);
    const bool between_boxes = FLAG(Skewed) && box.corner.across > 0 && box.across == VALUE(Across);
    if (FLAG(Masked) && !between_boxes) store_heads_and_tails(box, length);
}
