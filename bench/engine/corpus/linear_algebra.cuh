// Dense and sparse linear algebra, in the manner of PolyBench, Rodinia and the tutorials on matrix products. Matrices
// have n rows and n columns.
#pragma once

#include "dialect.cuh"

KERNEL flat_product(FLOATS) {
  __shared__ float a_tile[256];
  __shared__ float b_tile[256];
  const int t = threadIdx.x, y = t >> 4, x = t & 15;
  const int row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  float sum = 0.0f;
  for (int start = 0; start < n; start += 16) {
    a_tile[t] = a[row * n + start + x];
    b_tile[t] = b[(start + y) * n + column];
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += a_tile[y * 16 + k] * b_tile[k * 16 + x];
    __syncthreads();
  }
  out[row * n + column] = sum;
}

KERNEL naive_product(FLOATS) {
  const int column = GLOBAL_X, row = GLOBAL_Y;
  if (row >= n || column >= n) return;
  float sum = 0.0f;
  for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
  out[row * n + column] = sum;
}

KERNEL gemm_in_place(FLOATS) {
  const int j = GLOBAL_X, i = GLOBAL_Y;
  if (i >= n || j >= n) return;
  out[i * n + j] *= 0.5f;
  for (int k = 0; k < n; ++k) out[i * n + j] += 2.0f * a[i * n + k] * b[k * n + j];
}

KERNEL matvec_rows(FLOATS) {
  const int i = GLOBAL_X;
  if (i >= n) return;
  for (int j = 0; j < n; ++j) out[i] += a[i * n + j] * b[j];
}

KERNEL matvec_columns(FLOATS) {
  const int j = GLOBAL_X;
  if (j >= n) return;
  for (int i = 0; i < n; ++i) out[j] += a[i * n + j] * b[i];
}

KERNEL gesummv(FLOATS) {
  const int i = GLOBAL_X;
  if (i >= n) return;
  float first = 0.0f, second = 0.0f;
  for (int j = 0; j < n; ++j) {
    first += a[i * n + j] * b[j];
    second += b[i * n + j] * b[j];
  }
  out[i] = 2.0f * first + 0.5f * second;
}

KERNEL syrk(FLOATS) {
  const int j = GLOBAL_X, i = GLOBAL_Y;
  if (i >= n || j >= n) return;
  float sum = 0.0f;
  for (int k = 0; k < n; ++k) sum += a[i * n + k] * a[j * n + k];
  out[i * n + j] = sum;
}

// Tiles of 64 by 64, and a column of 8 results for each of 512 threads.
KERNEL product_by_columns(FLOATS) {
  __shared__ float a_tile[64 * 8];
  __shared__ float b_tile[8 * 64];
  const unsigned t = threadIdx.x, column = t % 64, row = t / 64;
  a += blockIdx.y * 64 * n;
  b += blockIdx.x * 64;
  float sums[8] = {0.0f};
  for (int start = 0; start < n; start += 8, a += 8, b += 8 * n) {
    a_tile[t] = a[t / 8 * n + t % 8];
    b_tile[t] = b[row * n + column];
    __syncthreads();
    for (int k = 0; k < 8; ++k) {
      const float factor = b_tile[k * 64 + column];
      for (int i = 0; i < 8; ++i) sums[i] += a_tile[(row * 8 + i) * 8 + k] * factor;
    }
    __syncthreads();
  }
  for (int i = 0; i < 8; ++i) out[(blockIdx.y * 64 + row * 8 + i) * n + blockIdx.x * 64 + column] = sums[i];
}

// Tiles of 64 by 64, and 4 by 4 results for each of 16 by 16 threads.
KERNEL product_4x4(FLOATS) {
  __shared__ float a_tile[16][65];
  __shared__ float b_tile[16][64];
  const int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * 64, left = blockIdx.x * 64;
  float sums[4][4] = {{0.0f}};
  for (int start = 0; start < n; start += 16) {
    for (int i = 0; i < 4; ++i) {
      a_tile[x][y + 16 * i] = a[(top + y + 16 * i) * n + start + x];
      b_tile[y][x + 16 * i] = b[(start + y) * n + left + x + 16 * i];
    }
    __syncthreads();
    for (int k = 0; k < 16; ++k) {
      for (int i = 0; i < 4; ++i) {
        for (int j = 0; j < 4; ++j) sums[i][j] += a_tile[k][y + 16 * i] * b_tile[k][x + 16 * j];
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 4; ++j) out[(top + y + 16 * i) * n + left + x + 16 * j] = sums[i][j];
  }
}

// Tiles of 128 by 128, loaded as float4, and 8 by 8 results for each of 256 threads.
KERNEL product_8x8(FLOATS) {
  __shared__ float a_tile[8][128];
  __shared__ float4 b_tile[8][32];
  const unsigned t = threadIdx.x, x = t % 16, y = t / 16, top = blockIdx.y * 128, left = blockIdx.x * 128;
  float sums[8][8] = {{0.0f}};
  for (int start = 0; start < n; start += 8) {
    const float4 part = *(GLOBAL const float4*)&a[(top + t / 2) * n + start + t % 2 * 4];
    a_tile[t % 2 * 4][t / 2] = part.x;
    a_tile[t % 2 * 4 + 1][t / 2] = part.y;
    a_tile[t % 2 * 4 + 2][t / 2] = part.z;
    a_tile[t % 2 * 4 + 3][t / 2] = part.w;
    b_tile[t / 32][t % 32] = *(GLOBAL const float4*)&b[(start + t / 32) * n + left + t % 32 * 4];
    __syncthreads();
    for (int k = 0; k < 8; ++k) {
      const float4 low = b_tile[k][2 * x], high = b_tile[k][2 * x + 1];
      const float factors[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
      for (int i = 0; i < 8; ++i) {
        for (int j = 0; j < 8; ++j) sums[i][j] += a_tile[k][y * 8 + i] * factors[j];
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < 8; ++i) {
    for (int j = 0; j < 8; j += 4) {
      *(GLOBAL float4*)&out[(top + y * 8 + i) * n + left + x * 8 + j] =
          make_float4(sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]);
    }
  }
}

WARP_KERNEL matvec_by_warps(FLOATS) {
  const int row = GLOBAL_X / 32, lane = threadIdx.x % 32;
  float sum = 0.0f;
  for (int j = lane; j < n; j += 32) sum += a[row * n + j] * b[j];
  sum = warp_sum(sum);
  if (lane == 0) out[row] = sum;
}

// `b` has n + 1 starts of rows, and then the columns. The vector is the start of `a`.
KERNEL csr_by_threads(PARAMETERS(float, int, float)) {
  const int row = GLOBAL_X;
  if (row >= n) return;
  float sum = 0.0f;
  for (int at = b[row]; at < b[row + 1]; ++at) sum += a[at] * a[b[n + 1 + at]];
  out[row] = sum;
}

KERNEL ell_product(PARAMETERS(float, int, float)) {
  const int row = GLOBAL_X;
  if (row >= n) return;
  float sum = 0.0f;
  for (int k = 0; k < 16; ++k) {
    const float value = a[k * n + row];
    if (value != 0.0f) sum += value * a[b[k * n + row] % n];
  }
  out[row] = sum;
}

WARP_KERNEL csr_by_warps(PARAMETERS(float, int, float)) {
  const int row = GLOBAL_X / 32, lane = threadIdx.x & 31;
  float sum = 0.0f;
  for (int at = b[row] + lane; at < b[row + 1]; at += 32) sum += a[at] * a[b[n + 1 + at]];
  sum = warp_sum(sum);
  if (lane == 0) out[row] = sum;
}

KERNEL covariance(FLOATS) {
  const int first = GLOBAL_X;
  if (first >= n) return;
  for (int second = first; second < n; ++second) {
    float sum = 0.0f;
    for (int i = 0; i < n; ++i) sum += a[i * n + first] * a[i * n + second];
    out[first * n + second] = sum;
    out[second * n + first] = sum;
  }
}

// One step of Gaussian elimination, in blocks of 4 by 4 whose x runs down the rows.
KERNEL eliminate(FLOATS) {
  const int row = GLOBAL_X, column = GLOBAL_Y;
  if (row >= n - 1 || column >= n) return;
  out[n * (row + 1) + column] = a[n * (row + 1) + column] - b[n * (row + 1)] * a[column];
}

KERNEL lu_interior(FLOATS) {
  __shared__ float above[16][16];
  __shared__ float beside[16][16];
  const int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * 16, left = blockIdx.x * 16;
  above[y][x] = a[y * n + left + x];
  beside[y][x] = a[(top + y) * n + x];
  __syncthreads();
  float sum = 0.0f;
  for (int i = 0; i < 16; ++i) sum += beside[y][i] * above[i][x];
  out[(top + y) * n + left + x] -= sum;
}

// Each of n threads multiplies two matrices of 3 by 3.
KERNEL small_products(FLOATS) {
  const int item = GLOBAL_X;
  if (item >= n) return;
  float left[9], right[9];
  for (int i = 0; i < 9; ++i) {
    left[i] = a[item * 9 + i];
    right[i] = b[item * 9 + i];
  }
  for (int i = 0; i < 9; ++i) {
    const int row = i / 3 * 3, column = i % 3;
    out[item * 9 + i] =
        left[row] * right[column] + left[row + 1] * right[column + 3] + left[row + 2] * right[column + 6];
  }
}
