// Slots for numbers and index arithmetic. Each is a PTX comment, `// @name operands`, that src/codegen replaces
// with code. The driver then folds the constants and drops the branches that they rule out.
//
// A skeleton knows nothing of a formula's operands. The slots own every set of registers whose size depends on
// them: packets, totals, and the thread's base, which holds an offset in each operand.
#pragma once

#define DEVICE static __device__ __forceinline__

using Address = unsigned long long;

#if INDEX_BITS == 32
using Count = unsigned;
using Offset = int;
#define INDEX "r"
#else
using Count = unsigned long long;
using Offset = long long;
#define INDEX "l"
#endif

// A slot that reads or writes memory, or registers that the slots own.
#define SLOT(text, ...) asm volatile("// @" text :: __VA_ARGS__ : "memory")

// A number that the planner names: a constant, or a kernel argument.
#define NAMED(Type, constraint, name) ([] { Type x; asm("// @value " #name ", %0" : "=" constraint(x)); return x; }())
#define VALUE(name) NAMED(unsigned, "r", name)
#define COUNT(name) NAMED(Count, INDEX, name)
#define BYTES(name) NAMED(Address, "l", name)
#define FLAG(name) (VALUE(name) != 0)

constexpr unsigned WARP = 32;
constexpr unsigned MAX_LANES = 16;

#define ROLLED _Pragma("unroll 1")

template <unsigned N>
struct Constant {
    __device__ constexpr operator unsigned() const { return N; }
};

// Runs `body` for each number below `count`. Each is a constant, which a slot can use to name its own registers.
template <unsigned MOST, unsigned N = 0, typename Body>
DEVICE void for_each(unsigned count, Body body) {
    if constexpr (N < MOST) {
        if (N >= count) return;
        body(Constant<N>());
        for_each<MOST, N + 1>(count, body);
    }
}

struct Quotient {
    Count quotient, remainder;
};

// Division by a named number, as a multiplication and a shift.
#define DIVIDE(dividend, name) ([](Count n) { \
    Quotient q; \
    asm("// @divide " #name ", %2, %0, %1" : "=" INDEX(q.quotient), "=" INDEX(q.remainder) : INDEX(n)); \
    return q; }(dividend))

// Where an index leads: offsets in the two leading operands and in shared memory, which count elements, and
// two coordinates, for finding partial packets.
struct Reach {
    Offset source, destination, staged, along, across;
};

DEVICE Reach operator+(Reach a, Reach b) {
    return {a.source + b.source, a.destination + b.destination, a.staged + b.staged, a.along + b.along,
            a.across + b.across};
}

// Splits an index into the digits of a named list of loops, and sums their strides.
#define WALK(name, index) ([](Count n) { \
    Reach p; \
    asm("// @walk " #name ", %5, %0, %1, %2, %3, %4" \
        : "=" INDEX(p.source), "=" INDEX(p.destination), "=" INDEX(p.staged), "=" INDEX(p.along), "=" INDEX(p.across) \
        : INDEX(n)); \
    return p; }(index))

// The same walk for every operand: it sets the thread's base, or moves it on.
#define ENTER(name, index) SLOT("enter " #name ", %0", INDEX(Count(index)))
#define ADVANCE(name, index) SLOT("advance " #name ", %0", INDEX(Count(index)))

// The address of an element of a leading operand, if that has no tile.
#define ADDRESS(side, place) ([](Offset offset) { \
    Address a; \
    asm("// @address " #side ", %1, %0" : "=l"(a) : INDEX(offset)); \
    return a; }((place).side))

// Comes before any access to global memory: the launch may overlap the end of the kernel before it.
DEVICE void wait_for_stream() {
    SLOT("wait_for_stream");
}

// Waits for the block's copies into shared memory.
DEVICE void wait_for_stage() {
    SLOT("wait_for_stage");
    __syncthreads();
}

// What is left of a named length from `along` on, but no more than `most`.
DEVICE Offset left_of(Count length, Offset along, unsigned most) {
    return min(Offset(length) - along, Offset(most));
}

extern __shared__ __align__(128) unsigned char shared_bytes[];

DEVICE unsigned shared_start() {
    return __cvta_generic_to_shared(shared_bytes);
}
