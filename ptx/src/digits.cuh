// The digits of a radix sort, of which each of a block's first threads looks after one.
#pragma once
#include "spans.cuh"

constexpr unsigned DIGITS = 256, DIGIT_BITS = 8;
// The keys that a thread loads at a time to count them.
constexpr unsigned COUNTED = 16;

// The staged keys of a digit that are to be stored: the place that index 0 would have; the first index, and above it how many.
struct alignas(2 * sizeof(Count)) Run {
    Count origin;
    unsigned bounds;

    // The distance from the first index is compared in the high half, so that the bounds need not be taken apart.
    __device__ bool has(unsigned index) const {
        unsigned distance;
        asm("mad.lo.u32 %0, %1, -65536, %2;" : "=r"(distance) : "r"(bounds), "r"(index * 0x10000 + 0xffff));
        return distance < bounds;
    }
};

// The index of a digit's first new key in the stage, and that of its last granule.
struct alignas(4) Granules {
    unsigned short first_new, last;
};

// Shared memory, in bytes: a few numbers, those two for each digit, counters for each warp, and the stage.
constexpr unsigned PARTS = 0, FOUND = 64, STAGED_COUNT = 80, GRANULES = 128, RUNS = GRANULES + 4 * DIGITS;
constexpr unsigned COUNTERS = RUNS + sizeof(Run) * DIGITS;

DEVICE unsigned& counter(unsigned warp, unsigned digit) { return shared_at<unsigned>(COUNTERS, warp * DIGITS + digit); }

// The sum of the numbers of earlier threads, for the first `DIGITS` threads. All must call it, a barrier after the last time.
template <typename T>
DEVICE T sum_before(T own) {
    const unsigned lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    T sum = own;
    if (threadIdx.x < DIGITS) {
        _Pragma("unroll") for (unsigned apart = 1; apart < WARP; apart *= 2) {
            const T other = __shfl_up_sync(WHOLE_WARP, sum, apart);
            if (lane >= apart) sum += other;
        }
        if (lane == WARP - 1) shared_at<T>(PARTS, warp) = sum;
    }
    __syncthreads();
    if (threadIdx.x < DIGITS) {
        _Pragma("unroll") for (unsigned other = 0; other + 1 < DIGITS / WARP; ++other) {
            const T part = shared_at<T>(PARTS, other);
            if (other < warp) sum += part;
        }
    }
    return sum - own;
}

// The search for a threshold: its digits so far, and its rank from 1 among the keys that have those.
struct Search {
    Address code, rank;

    // Adds a digit, given the count of each in the thread of that number.
    __device__ void narrow(unsigned digit, Count count) {
        const Count before = sum_before(count);
        Search& found = shared_at<Search>(FOUND, 0);
        if (threadIdx.x < DIGITS && before < rank && rank <= before + count) {
            found = {code | Address(threadIdx.x) << digit * DIGIT_BITS, rank - before};
        }
        __syncthreads();
        *this = found;
        __syncthreads();
    }
};

DEVICE Address code_of(Key key) {
    Address code;
    asm("// @code_of %1, %2, %0" : "=l"(code) : KEY_IN(key));
    return code;
}

// The digit by which a key is moved.
DEVICE unsigned digit_of(Key key, const Search& search) {
    unsigned digit;
    asm("// @digit_of %1, %2, %3, %0" : "=r"(digit) : KEY_IN(key), "r"(VALUE(digit)));
    return FLAG(selects) ? (code_of(key) >= search.code) + (code_of(key) > search.code) : digit;
}

// Gives the thread of each digit its count in a piece. While `open` digits of a threshold are unknown, it counts the next
// digit of the keys that have the known ones.
DEVICE Count count_digits(const Piece& piece, const Search& search, unsigned open) {
    // A counter has 32 bits, so a piece is counted in parts.
    constexpr Count PART = 1 << 30;
    Count total = 0;
    ROLLED for (Count part = piece.begin; part < piece.end; part += PART) {
        if (threadIdx.x < DIGITS) counter(0, threadIdx.x) = 0;
        __syncthreads();
        const int count = min(piece.end - part, PART), step = VALUE(threads);
        ROLLED for (int at = threadIdx.x; at < count; at += COUNTED * step) {
            Key keys[COUNTED];
            for_each<COUNTED>(COUNTED, [&](unsigned turn) { keys[turn] = load_key(part + at, turn * step, int(turn) * step < count - at); });
            for_each<COUNTED>(COUNTED, [&](unsigned turn) {
                const bool searches = FLAG(selects) && open > 0;
                const Address digit = searches ? (code_of(keys[turn]) ^ search.code) >> (open - 1) * DIGIT_BITS : digit_of(keys[turn], search);
                if (int(turn) * step < count - at && (!searches || digit < DIGITS)) atomicAdd(&counter(0, digit), 1);
            });
        }
        __syncthreads();
        if (threadIdx.x < DIGITS) total += counter(0, threadIdx.x);
    }
    return total;
}
