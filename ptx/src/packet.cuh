// Moving packets: up to 16 bytes of neighbouring elements, each element a lane.
#pragma once
#include "slots.cuh"

struct Packet {
    unsigned word[4];
};

#define WORDS_IN(x) "r"(x.word[0]), "r"(x.word[1]), "r"(x.word[2]), "r"(x.word[3])
#define WORDS_OUT(x) "=r"(x.word[0]), "=r"(x.word[1]), "=r"(x.word[2]), "=r"(x.word[3])

DEVICE Packet load_aligned(Address address) {
    Packet p;
    asm volatile("// @load %4, %0, %1, %2, %3" : WORDS_OUT(p) : "l"(address));
    return p;
}

// Whether `bytes` at `address` pass either end of the source view, and so perhaps of its buffer.
DEVICE bool leaves_source(Address address, unsigned bytes) {
    const Address span = BYTES(source_span);
    return address - (BYTES(source) + BYTES(source_first)) >= (span < bytes ? 0 : span - bytes + 1);
}

// Reads only the bytes that are within the source view. Few threads of a launch come here.
DEVICE Packet load_clipped(Address address, unsigned bytes) {
    unsigned long long low = 0, high = 0;
    ROLLED for (int i = bytes - 1; i >= 0; --i) {
        unsigned byte = 0;
        if (!leaves_source(address + i, 1)) asm volatile("ld.global.u8 %0, [%1];" : "=r"(byte) : "l"(address + i));
        high = high << 8 | low >> 56;
        low = low << 8 | byte;
    }
    return {{unsigned(low), unsigned(low >> 32), unsigned(high), unsigned(high >> 32)}};
}

// A packet in flight. A misaligned one is cut from the two aligned packets that hold it.
struct Fetch {
    Packet low, high;
    Address address;
    bool clipped;
};

DEVICE unsigned shift_of(Address address) {
    return FLAG(realign) ? unsigned(address) & (VALUE(packet_bytes) - 1) : 0;
}

DEVICE Fetch fetch(Address address, bool live) {
    const unsigned bytes = VALUE(packet_bytes);
    const Address aligned = address - shift_of(address);
    Fetch f = {{}, {}, address, FLAG(clip) && leaves_source(aligned, FLAG(realign) ? 2 * bytes : bytes)};
    if (live && !f.clipped) {
        f.low = load_aligned(aligned);
        if (FLAG(realign)) f.high = load_aligned(aligned + bytes);
    }
    return f;
}

// Apart from `fetch`, so that a thread starts all its loads before it waits for one.
DEVICE Packet arrive(Fetch f) {
    if (f.clipped) return load_clipped(f.address, VALUE(packet_bytes));
    Packet p;
    asm("// @realign %4, %5, %6, %7, %8, %9, %10, %11, %12, %0, %1, %2, %3"
        : WORDS_OUT(p) : WORDS_IN(f.low), WORDS_IN(f.high), "r"(shift_of(f.address)));
    return p;
}

// Results wait in registers that the slots own, one for each lane, until one of these stores them.
DEVICE void store_packet(Address address) {
    asm volatile("// @store_packet %0" :: "l"(address) : "memory");
}

DEVICE void store_lanes(Address address, int first, int end) {
    asm volatile("// @store_lanes %0, %1, %2" :: "l"(address), "r"(first), "r"(end) : "memory");
}

DEVICE void store_first_lane(Address address) {
    asm volatile("// @store_first_lane %0" :: "l"(address) : "memory");
}
