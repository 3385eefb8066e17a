// Transposing a matrix, between the two copies that bound its speed.

#include "course.cuh"

constexpr int tile_side = 32;
constexpr int block_rows = 8;

__device__ int own_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int own_y() { return blockIdx.y * blockDim.y + threadIdx.y; }

__global__ void copy_rows(const float* in, float* out, int side) {
  out[own_y() * side + own_x()] = in[own_y() * side + own_x()];
}

__global__ void copy_columns(const float* in, float* out, int side) {
  out[own_x() * side + own_y()] = in[own_x() * side + own_y()];
}

__global__ void read_rows(const float* in, float* out, int side) {
  out[own_x() * side + own_y()] = in[own_y() * side + own_x()];
}

// Scattered loads cost less than scattered stores, since L1 keeps the rest of each sector for the next warps.
__global__ void read_columns(const float* in, float* out, int side) {
  out[own_y() * side + own_x()] = in[own_x() * side + own_y()];
}

// Four loads are under way at once.
__global__ void read_columns_unrolled(const float* __restrict__ in, float* __restrict__ out, int side) {
  for (int k = 0; k < 4; ++k) {
    const int y = (4 * blockIdx.y + k) * blockDim.y + threadIdx.y;
    out[y * side + own_x()] = in[own_x() * side + y];
  }
}

// Blocks go along diagonals, which spread them over the memory's partitions before cards hashed their addresses.
__global__ void read_columns_diagonally(const float* in, float* out, int side) {
  const int x = (blockIdx.x + blockIdx.y) % gridDim.x * blockDim.x + threadIdx.x;
  out[own_y() * side + x] = in[x * side + own_y()];
}

// Rows are read and rows are written; the tile turns them round. Padding puts a column's words in different banks.
template <int padding>
__global__ void through_tile(const float* in, float* out, int side) {
  __shared__ float tile[tile_side][tile_side + padding];
  const int left = blockIdx.x * tile_side, top = blockIdx.y * tile_side;
  for (int k = 0; k < tile_side; k += block_rows) {
    const int row = threadIdx.y + k;
    tile[row][threadIdx.x] = in[(top + row) * side + left + threadIdx.x];
  }
  __syncthreads();
  for (int k = 0; k < tile_side; k += block_rows) {
    const int row = threadIdx.y + k;
    out[(left + row) * side + top + threadIdx.x] = tile[threadIdx.x][row];
  }
}

void lesson(ladder& rungs, int side) {
  const auto matrix = small_numbers<float>(side * side);
  const auto transposed = tabulate<float>(side * side, [&](int i) { return matrix[i % side * side + i / side]; });
  const device_array<float> in(matrix);

  // Each thread moves `rows` elements.
  const auto climb = [&](const char* name, auto kernel, const std::vector<float>& expected, dim3 block, int rows = 1) {
    const dim3 grid(side / block.x, side / block.y / rows);
    rungs.rung(name, expected, [&](float* out) { kernel<<<grid, block>>>(in.begin(), out, side); });
  };
  const dim3 wide(tile_side, block_rows), thin(block_rows, tile_side);
  climb("copy by rows", copy_rows, matrix, wide);
  climb("copy by columns", copy_columns, matrix, wide);
  climb("naive, reading rows", read_rows, transposed, wide);
  climb("naive, reading columns", read_columns, transposed, wide);
  climb("unrolled", read_columns_unrolled, transposed, wide, 4);
  climb("diagonal", read_columns_diagonally, transposed, wide);
  climb("thin blocks", read_columns, transposed, thin);
  climb("tiled", through_tile<0>, transposed, wide, tile_side / block_rows);
  climb("tiled and padded", through_tile<1>, transposed, wide, tile_side / block_rows);
}

int main(int argc, char** argv) { return run_lesson(argc, argv, lesson); }
