// A tiled product of matrices. The line that loads a tile of B has its row and column the wrong way round.
#include <cstdio>

constexpr int tile = 4;

__global__ void gemm(const float* a, const float* b, float* c, int n) {
  __shared__ float a_tile[tile][tile];
  __shared__ float b_tile[tile][tile];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * tile + y;
  const int column = blockIdx.x * tile + x;
  float sum = 0;
  for (int step = 0; step < n; step += tile) {
    a_tile[y][x] = a[row * n + step + x];
    b_tile[y][x] = b[column * n + step + y];
    __syncthreads();
    for (int k = 0; k < tile; ++k) {
      sum += a_tile[y][k] * b_tile[k][x];
    }
    __syncthreads();
  }
  c[row * n + column] = sum;
}

int main() {
  constexpr int n = 8;
  float *a, *b, *c;
  for (float** matrix : {&a, &b, &c}) cudaMallocManaged(matrix, n * n * sizeof(float));
  for (int i = 0; i < n * n; ++i) {
    a[i] = i / n == i % n;  // the identity, so c should be b
    b[i] = i;
  }
  gemm<<<dim3(n / tile, n / tile), dim3(tile, tile)>>>(a, b, c, n);
  cudaDeviceSynchronize();
  printf("c[57] is %g, and should be %g\n", c[57], b[57]);
}
