// Copying the source to shared memory, in aligned chunks.
#pragma once
#include "packet.cuh"

constexpr unsigned CHUNK = 16;

extern __shared__ __align__(128) unsigned char shared_bytes[];

DEVICE unsigned shared_start() {
    return __cvta_generic_to_shared(shared_bytes);
}

DEVICE void stage_chunk(unsigned offset, Address address) {
    if (FLAG(clip) && leaves_source(address, CHUNK)) {
        Packet p = load_clipped(address, CHUNK);
        *reinterpret_cast<uint4*>(shared_bytes + offset) = {p.word[0], p.word[1], p.word[2], p.word[3]};
    } else {
        asm volatile("// @stage %0, %1" :: "r"(shared_start() + offset), "l"(address) : "memory");
    }
}

DEVICE void wait_for_stage() {
    asm volatile("// @wait_for_stage" ::: "memory");
    __syncthreads();
}
