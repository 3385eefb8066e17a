// Filters and transforms of images of n by n.
#pragma once

#include "dialect.cuh"

// The block of 16 by 16 loads its tile with a border, by a flat index.
KERNEL blur_with_halo(FLOATS) {
  __shared__ float tile[20][20];
  const int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * 16, top = blockIdx.y * 16;
  for (int i = y * 16 + x; i < 400; i += 256) {
    const int u = left + i % 20 - 2, v = top + i / 20 - 2;
    tile[i / 20][i % 20] = u >= 0 && v >= 0 && u < n && v < n ? a[v * n + u] : 0.0f;
  }
  __syncthreads();
  float sum = 0.0f;
  for (int v = 0; v < 5; ++v) {
    for (int u = 0; u < 5; ++u) sum += tile[y + v][x + u] * b[v * 5 + u];
  }
  out[(top + y) * n + left + x] = sum;
}

KERNEL sobel(PARAMETERS(uchar, uchar, uchar)) {
  const int x = GLOBAL_X, y = GLOBAL_Y, i = y * n + x;
  if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
  const int across = a[i - n + 1] + 2 * a[i + 1] + a[i + n + 1] - a[i - n - 1] - 2 * a[i - 1] - a[i + n - 1];
  const int down = a[i + n - 1] + 2 * a[i + n] + a[i + n + 1] - a[i - n - 1] - 2 * a[i - n] - a[i - n + 1];
  out[i] = min((int)(abs(across) + abs(down)) / 4, 255);
}

KERNEL rgb_to_grey(PARAMETERS(uchar, uchar, uchar)) {
  const int x = GLOBAL_X, y = GLOBAL_Y, i = y * n + x;
  if (x < n && y < n) out[i] = (uchar)(0.25f * a[3 * i] + 0.625f * a[3 * i + 1] + 0.125f * a[3 * i + 2]);
}

KERNEL bilinear_resize(FLOATS) {
  const int x = GLOBAL_X, y = GLOBAL_Y;
  const float u = x * 0.625f, v = y * 0.625f;
  const int left = (int)floorf(u), top = (int)floorf(v), right = min(left + 1, n - 1), bottom = min(top + 1, n - 1);
  const float across = u - left, down = v - top;
  out[y * n + x] = (1.0f - down) * ((1.0f - across) * a[top * n + left] + across * a[top * n + right]) +
                   down * ((1.0f - across) * a[bottom * n + left] + across * a[bottom * n + right]);
}

KERNEL median_filter(FLOATS) {
  const int x = GLOBAL_X, y = GLOBAL_Y;
  float window[9];
  for (int i = 0; i < 9; ++i) window[i] = a[min(max(y + i / 3 - 1, 0), n - 1) * n + min(max(x + i % 3 - 1, 0), n - 1)];
  for (int i = 0; i < 5; ++i) {
    for (int j = i + 1; j < 9; ++j) {
      const float low = fminf(window[i], window[j]);
      window[j] = fmaxf(window[i], window[j]);
      window[i] = low;
    }
  }
  out[y * n + x] = window[4];
}

KERNEL game_of_life(PARAMETERS(uchar, uchar, uchar)) {
  const int x = GLOBAL_X, y = GLOBAL_Y;
  int alive = 0;
  for (int v = -1; v <= 1; ++v) {
    for (int u = -1; u <= 1; ++u) alive += a[(y + v + n) % n * n + (x + u + n) % n] & 1;
  }
  out[y * n + x] = alive == 3 || (alive == 4 && (a[y * n + x] & 1) != 0);
}

// 17 taps along the rows, for blocks of 128.
KERNEL filter_rows(FLOATS) {
  __shared__ float line[144];
  const int t = threadIdx.x, x = GLOBAL_X;
  a += blockIdx.y * n;
  line[t + 8] = a[x];
  if (t < 8) {
    line[t] = x >= 8 ? a[x - 8] : 0.0f;
    line[t + 136] = x + 128 < n ? a[x + 128] : 0.0f;
  }
  __syncthreads();
  float sum = 0.0f;
  for (int k = 0; k < 17; ++k) sum += line[t + k] * b[k];
  out[blockIdx.y * n + x] = sum;
}

// `b` has the basis.
KERNEL dct_8x8(FLOATS) {
  __shared__ float block[64];
  __shared__ float columns[64];
  const int x = threadIdx.x, y = threadIdx.y, i = GLOBAL_Y * n + GLOBAL_X;
  block[y * 8 + x] = a[i];
  __syncthreads();
  float sum = 0.0f;
  for (int k = 0; k < 8; ++k) sum += b[k * 8 + y] * block[k * 8 + x];
  columns[y * 8 + x] = sum;
  __syncthreads();
  sum = 0.0f;
  for (int k = 0; k < 8; ++k) sum += columns[y * 8 + k] * b[k * 8 + x];
  out[i] = sum;
}

KERNEL blend_pixels(PARAMETERS(uchar4, uchar4, uchar4)) {
  const int i = GLOBAL_Y * n + GLOBAL_X;
  const uchar4 front = a[i];
  uchar4 back = b[i];
  back.x = (front.x * front.w + back.x * (255 - front.w)) / 255;
  back.y = (front.y * front.w + back.y * (255 - front.w)) / 255;
  back.z = (front.z * front.w + back.z * (255 - front.w)) / 255;
  out[i] = back;
}
