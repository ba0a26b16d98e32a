// CUB's scans, filter and sorts, for cub_indexed.py. With no scratch, each only sets `scratch_bytes`.
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_sort.cuh>
#include <cub/device/device_select.cuh>

struct RowOfElement {
    unsigned length;
    __host__ __device__ unsigned operator()(unsigned element) const { return element / length; }
};

struct StartOfRow {
    int length;
    __host__ __device__ int operator()(int row) const { return row * length; }
};

struct IsPositive {
    __host__ __device__ bool operator()(float x) const { return x > 0; }
};

extern "C" int cumsum(void* scratch, size_t* scratch_bytes, cudaStream_t stream, const float* x, float* y, int rows,
                      int length) {
    if (rows == 1) return cub::DeviceScan::InclusiveSum(scratch, *scratch_bytes, x, y, length, stream);
    auto row = thrust::make_transform_iterator(thrust::make_counting_iterator(0u), RowOfElement{unsigned(length)});
    return cub::DeviceScan::InclusiveSumByKey(scratch, *scratch_bytes, row, x, y, rows * length,
                                              cuda::std::equal_to<>{}, stream);
}

extern "C" int positives(void* scratch, size_t* scratch_bytes, cudaStream_t stream, const float* x, float* y,
                         int* kept, int len) {
    return cub::DeviceSelect::If(scratch, *scratch_bytes, x, y, kept, len, IsPositive{}, stream);
}

extern "C" int sort_int32(void* scratch, size_t* scratch_bytes, cudaStream_t stream, const int* x, int* y, int rows,
                          int length) {
    if (rows != 1) return cudaErrorNotSupported;
    return cub::DeviceRadixSort::SortKeys(scratch, *scratch_bytes, x, y, length, 0, 32, stream);
}

// Unlike DeviceSegmentedRadixSort, DeviceSegmentedSort has kernels for short rows. It waits for the host to choose them.
extern "C" int sort_float32(void* scratch, size_t* scratch_bytes, cudaStream_t stream, const float* x, float* y,
                            int rows, int length) {
    if (rows == 1) return cub::DeviceRadixSort::SortKeys(scratch, *scratch_bytes, x, y, length, 0, 32, stream);
    auto start = thrust::make_transform_iterator(thrust::make_counting_iterator(0), StartOfRow{length});
    return cub::DeviceSegmentedSort::SortKeys(scratch, *scratch_bytes, x, y, rows * length, rows, start, start + 1,
                                              stream);
}

extern "C" int sort_pairs(void* scratch, size_t* scratch_bytes, cudaStream_t stream, const float* keys,
                          float* sorted_keys, const int* values, int* sorted_values, int len) {
    return cub::DeviceRadixSort::SortPairs(scratch, *scratch_bytes, keys, sorted_keys, values, sorted_values, len, 0,
                                           32, stream);
}
