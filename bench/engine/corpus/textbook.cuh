// The first kernels of every course.
#pragma once

#include "dialect.cuh"

KERNEL streaming_add(FLOATS) {
  const int i = GLOBAL_X;
  if (i < n) out[i] = a[i] + b[i];
}

// Five points on an n by n grid.
KERNEL stencil(FLOATS) {
  const int x = GLOBAL_X;
  const int y = GLOBAL_Y;
  if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
  const int i = y * n + x;
  out[i] = 0.5f * a[i] + 0.125f * (a[i - 1] + a[i + 1] + a[i - n] + a[i + n]);
}

KERNEL transpose(FLOATS) {
  __shared__ float tile[32][33];
  const int x = threadIdx.x, y = threadIdx.y;
  const int left = blockIdx.x * 32, top = blockIdx.y * 32;
  tile[y][x] = a[(top + y) * n + left + x];
  __syncthreads();
  out[(left + y) * n + top + x] = tile[x][y];
}

// One sum for each block.
KERNEL reduction(FLOATS) {
  __shared__ float sums[256];
  const int t = threadIdx.x;
  const int i = GLOBAL_X;
  sums[t] = i < n ? a[i] : 0.0f;
  __syncthreads();
  for (int stride = blockDim.x / 2; stride > 0; stride /= 2) {
    if (t < stride) sums[t] += sums[t + stride];
    __syncthreads();
  }
  if (t == 0) out[blockIdx.x] = sums[0];
}

// The product has an element for each thread; `a` has n columns and `b` has n rows.
KERNEL matrix_product(FLOATS) {
  __shared__ float a_tile[16][16];
  __shared__ float b_tile[16][16];
  const int x = threadIdx.x, y = threadIdx.y;
  const int column = blockIdx.x * 16 + x, row = blockIdx.y * 16 + y;
  const int width = gridDim.x * 16;
  float sum = 0.0f;
  for (int start = 0; start < n; start += 16) {
    a_tile[y][x] = a[row * n + start + x];
    b_tile[y][x] = b[(start + y) * width + column];
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();
  }
  out[row * width + column] = sum;
}

// The length of a Collatz sequence, which differs widely between neighbours.
KERNEL divergent_loop(WORDS) {
  const int i = GLOBAL_X;
  if (i >= n) return;
  unsigned steps = 0;
  for (unsigned value = a[i]; value > 1; ++steps) value = value % 2 ? 3 * value + 1 : value / 2;
  out[i] = steps;
}

// The lower bound of each of `b` among the n sorted elements of `a`.
KERNEL binary_search(WORDS) {
  const int i = GLOBAL_X;
  const unsigned needle = b[i];
  int low = 0, high = n;
  while (low < high) {
    const int middle = low + (high - low) / 2;
    if (a[middle] < needle) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  out[i] = low;
}

// As many bins as a block has threads.
KERNEL histogram(WORDS) {
  __shared__ unsigned bins[256];
  const int t = threadIdx.x;
  const int i = GLOBAL_X;
  bins[t] = 0;
  __syncthreads();
  if (i < n) atomicAdd(&bins[a[i]], 1u);
  __syncthreads();
  if (bins[t] != 0) atomicAdd(&out[t], bins[t]);
}
