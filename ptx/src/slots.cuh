// Slots for numbers and index arithmetic. Each is a PTX comment, `// @name operands`, that src/ptx/ replaces
// with code. The driver then folds the constants and drops the branches that they rule out.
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

// A number that the planner names: a constant, or a kernel argument.
#define NAMED(Type, constraint, name) ([] { Type x; asm("// @value " #name ", %0" : "=" constraint(x)); return x; }())
#define VALUE(name) NAMED(unsigned, "r", name)
#define COUNT(name) NAMED(Count, INDEX, name)
#define BYTES(name) NAMED(Address, "l", name)
#define FLAG(name) (VALUE(name) != 0)

constexpr unsigned WARP = 32;
constexpr unsigned MAX_LANES = 16;
constexpr unsigned MAX_UNROLL = 8;

#define UNROLLED(i, bound) _Pragma("unroll") for (unsigned i = 0; i < (bound); ++i)
#define ROLLED _Pragma("unroll 1")

template <unsigned N>
struct Constant {
    __device__ constexpr operator unsigned() const { return N; }
};

// Runs `body` for each number below `count`. Each is a constant, which a slot can use to name its own registers.
template <unsigned MOST, unsigned N = 0, typename Body>
DEVICE void for_each(unsigned count, Body body) {
    if constexpr (N < MOST) {
        if (N < count) body(Constant<N>());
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

// Where an index leads. Offsets count elements. `along` and `across` are coordinates, for finding ragged edges.
struct Place {
    Offset source, source_k, destination, destination_k, position, along, across, staged;
};

DEVICE Place operator+(Place a, Place b) {
    return {a.source + b.source, a.source_k + b.source_k, a.destination + b.destination,
            a.destination_k + b.destination_k, a.position + b.position, a.along + b.along,
            a.across + b.across, a.staged + b.staged};
}

// Splits an index into the digits of a named list of loops, and sums their strides.
#define WALK(name, index) ([](Count n) { \
    Place p; \
    asm("// @walk " #name ", %8, %0, %1, %2, %3, %4, %5, %6, %7" \
        : "=" INDEX(p.source), "=" INDEX(p.source_k), "=" INDEX(p.destination), "=" INDEX(p.destination_k), \
          "=" INDEX(p.position), "=" INDEX(p.along), "=" INDEX(p.across), "=" INDEX(p.staged) \
        : INDEX(n)); \
    return p; }(index))

// The address of an element. This is where a tile's index expression is evaluated.
#define ADDRESS(side, offset, k) ([](Offset linear, Offset index) { \
    Address a; \
    asm("// @address " #side ", %1, %2, %0" : "=l"(a) : INDEX(linear), INDEX(index)); \
    return a; }(offset, k))

DEVICE Address source_address(Place p) {
    return ADDRESS(source, p.source, p.source_k + COUNT(source_k));
}

DEVICE Address destination_address(Place p) {
    return ADDRESS(destination, p.destination, p.destination_k + COUNT(destination_k));
}

// Comes before any access to global memory: the launch may overlap the end of the kernel before it.
DEVICE void wait_for_stream() {
    asm volatile("// @wait_for_stream" ::: "memory");
}

// What is left of a named length from `along` on, but no more than `most`.
DEVICE Offset left_of(Count length, Offset along, unsigned most) {
    return min(Offset(length) - along, Offset(most));
}
