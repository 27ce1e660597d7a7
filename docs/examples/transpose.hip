#include <hip/hip_runtime.h>

// Rows are read and rows are written; the turn happens in the LDS.
__global__ void transpose(const float* in, float* out, int rows, int columns) {
    __shared__ float tile[TILE][TILE + PAD / sizeof(float)];
    const int first_row = blockIdx.y * TILE, first_column = blockIdx.x * TILE, x = threadIdx.x;

    for (int y = threadIdx.y; y < TILE; y += blockDim.y) {
        if (first_row + y < rows && first_column + x < columns)
            tile[y][x] = in[(first_row + y) * columns + first_column + x];
    }
    __syncthreads();
    for (int y = threadIdx.y; y < TILE; y += blockDim.y) {
        if (first_column + y < columns && first_row + x < rows)
            out[(first_column + y) * rows + first_row + x] = tile[x][y];
    }
}
