// CUB's histograms and ragged sums, for cub_indexed.py. With no scratch, each only sets `scratch_bytes`.
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_segmented_reduce.cuh>

#define HISTOGRAM(name, Sample, Level)                                                                            \
    extern "C" int name(void* scratch, size_t* scratch_bytes, cudaStream_t stream, const Sample* x, int* counts, \
                        int len, int bins, int low, int high) {                                                  \
        return cub::DeviceHistogram::HistogramEven(scratch, *scratch_bytes, x, counts, bins + 1, Level(low),     \
                                                   Level(high), len, stream);                                    \
    }

HISTOGRAM(histogram_uint8, unsigned char, int)
HISTOGRAM(histogram_int32, int, int)
HISTOGRAM(histogram_float32, float, float)

extern "C" int ragged_sums(void* scratch, size_t* scratch_bytes, cudaStream_t stream, const float* x,
                           const int* offsets, float* sums, int rows) {
    return cub::DeviceSegmentedReduce::Sum(scratch, *scratch_bytes, x, sums, rows, offsets, offsets + 1, stream);
}
