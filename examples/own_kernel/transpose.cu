// main.rs puts SIDE, SPAN and slot() before this text. A block has SIDE threads in x.
extern "C" __global__ void transpose(const float* in, float* out, unsigned rows, unsigned columns) {
    __shared__ float tile[SPAN];
    const size_t top = blockIdx.y * SIDE, left = blockIdx.x * SIDE;
    const unsigned lane = threadIdx.x;

    // A warp writes a row of the tile...
    for (unsigned row = threadIdx.y; row < SIDE; row += blockDim.y) {
        if (top + row < rows && left + lane < columns) {
            tile[slot(row * SIDE + lane)] = in[(top + row) * columns + left + lane];
        }
    }
    __syncthreads();
    // ...and reads a column.
    for (unsigned column = threadIdx.y; column < SIDE; column += blockDim.y) {
        if (left + column < columns && top + lane < rows) {
            out[(left + column) * rows + top + lane] = tile[slot(lane * SIDE + column)];
        }
    }
}
