// CUB's f32 sums, for peers.py.
#include <cub/cub.cuh>

extern "C" int sum_rows(const float* input, float* sums, const int* offsets, void* scratch, int scratch_bytes,
                        int rows, int length, cudaStream_t stream) {
    size_t bytes = scratch_bytes;
    if (rows == 1) return cub::DeviceReduce::Sum(scratch, bytes, input, sums, length, stream);
    return cub::DeviceSegmentedReduce::Sum(scratch, bytes, input, sums, rows, offsets, offsets + 1, stream);
}
