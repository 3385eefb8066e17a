// Scans, sorts, permutations and look-ups, in the manner of NVIDIA's samples and HeCBench.
#pragma once

#include "dialect.cuh"

KERNEL reverse(FLOATS) {
  const int i = GLOBAL_X;
  if (i < n) out[i] = a[n - 1 - i];
}

// Blelloch's, of 512 items for each block.
KERNEL tree_scan(WORDS) {
  __shared__ unsigned sums[512];
  const int t = threadIdx.x, start = blockIdx.x * 512;
  sums[2 * t] = a[start + 2 * t];
  sums[2 * t + 1] = a[start + 2 * t + 1];
  int offset = 1;
  for (int count = n / 2; count > 0; count /= 2, offset *= 2) {
    __syncthreads();
    if (t < count) sums[offset * (2 * t + 2) - 1] += sums[offset * (2 * t + 1) - 1];
  }
  if (t == 0) sums[n - 1] = 0;
  for (int count = 1; count < n; count *= 2) {
    offset /= 2;
    __syncthreads();
    if (t < count) {
      const int left = offset * (2 * t + 1) - 1, right = offset * (2 * t + 2) - 1;
      const unsigned earlier = sums[left];
      sums[left] = sums[right];
      sums[right] += earlier;
    }
  }
  __syncthreads();
  out[start + 2 * t] = sums[2 * t];
  out[start + 2 * t + 1] = sums[2 * t + 1];
}

KERNEL doubling_scan(WORDS) {
  __shared__ unsigned sums[256];
  const int t = threadIdx.x;
  sums[t] = a[GLOBAL_X];
  for (int distance = 1; distance < blockDim.x; distance *= 2) {
    __syncthreads();
    const unsigned earlier = t >= distance ? sums[t - distance] : 0;
    __syncthreads();
    sums[t] += earlier;
  }
  out[GLOBAL_X] = sums[t];
}

WARP_KERNEL shuffle_scan(WORDS) {
  __shared__ unsigned totals[8];
  const int t = threadIdx.x;
  unsigned sum = warp_scan(a[GLOBAL_X]);
  if (t % 32 == 31) totals[t / 32] = sum;
  __syncthreads();
  for (int warp = 0; warp < t / 32; ++warp) sum += totals[warp];
  out[GLOBAL_X] = sum;
}

KERNEL bitonic_sort(WORDS) {
  __shared__ unsigned keys[256];
  const unsigned t = threadIdx.x;
  keys[t] = a[GLOBAL_X];
  __syncthreads();
  for (unsigned size = 2; size <= blockDim.x; size *= 2) {
    for (unsigned distance = size / 2; distance > 0; distance /= 2) {
      const unsigned other = t ^ distance;
      if (other > t) {
        const unsigned low = keys[t], high = keys[other];
        if ((low > high) == ((t & size) == 0)) {
          keys[t] = high;
          keys[other] = low;
        }
      }
      __syncthreads();
    }
  }
  out[GLOBAL_X] = keys[t];
}

// Each thread orders one pair, n apart.
KERNEL bitonic_step(WORDS) {
  const unsigned i = GLOBAL_X, at = 2 * i - (i & (n - 1));
  const unsigned first = a[at], second = a[at + n];
  const bool swaps = (first > second) == ((i & (4 * n)) == 0);
  out[at] = swaps ? second : first;
  out[at + n] = swaps ? first : second;
}

KERNEL interleaved_reduction(FLOATS) {
  __shared__ float sums[256];
  const unsigned t = threadIdx.x;
  sums[t] = a[GLOBAL_X];
  __syncthreads();
  for (unsigned stride = 1; stride < blockDim.x; stride *= 2) {
    if (t % (2 * stride) == 0) sums[t] += sums[t + stride];
    __syncthreads();
  }
  if (t == 0) out[blockIdx.x] = sums[0];
}

KERNEL dot_product(FLOATS) {
  __shared__ float sums[256];
  const int t = threadIdx.x;
  float sum = 0.0f;
  for (int i = GLOBAL_X; i < n; i += blockDim.x * gridDim.x) sum += a[i] * b[i];
  sums[t] = sum;
  __syncthreads();
  for (int stride = 128; stride != 0; stride /= 2) {
    if (t < stride) sums[t] += sums[t + stride];
    __syncthreads();
  }
  if (t == 0) out[blockIdx.x] = sums[0];
}

KERNEL naive_transpose(FLOATS) {
  const int x = GLOBAL_X, y = GLOBAL_Y;
  if (x < n && y < n) out[x * n + y] = a[y * n + x];
}

// Tiles of 32 by 32, for blocks of 32 by 8.
KERNEL coarse_transpose(FLOATS) {
  __shared__ float tile[32][33];
  const int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * 32, top = blockIdx.y * 32;
  for (int j = 0; j < 32; j += 8) tile[y + j][x] = a[(top + y + j) * n + left + x];
  __syncthreads();
  for (int j = 0; j < 32; j += 8) out[(left + y + j) * n + top + x] = tile[x][y + j];
}

KERNEL gather(WORDS) {
  const int i = GLOBAL_X;
  if (i < n) out[i] = a[b[i]];
}

// Keeps the least key of each bucket.
KERNEL bucket_minimum(PARAMETERS(int, int, int)) {
  const int i = GLOBAL_X;
  if (i < n) atomicMin(&out[b[i]], a[i]);
}

typedef struct {
  float x, y, z, vx, vy, vz, mass;
} Particle;

KERNEL move_particles(PARAMETERS(Particle, float, Particle)) {
  const int i = GLOBAL_X;
  if (i >= n) return;
  Particle p = a[i];
  p.vz -= 0.25f * p.mass;
  p.x += 0.5f * p.vx;
  p.y += 0.5f * p.vy;
  p.z += 0.5f * p.vz;
  out[i] = p;
}

KERNEL rank_sort(WORDS) {
  __shared__ unsigned keys[256];
  const int t = threadIdx.x;
  const unsigned own = keys[t] = a[GLOBAL_X];
  __syncthreads();
  int rank = 0;
  for (int j = 0; j < blockDim.x; ++j) rank += keys[j] < own || (keys[j] == own && j < t);
  out[blockIdx.x * blockDim.x + rank] = own;
}

// Linear probing in a table of n slots, of which about a third are free.
KERNEL hash_lookup(WORDS) {
  const unsigned key = b[GLOBAL_X];
  unsigned slot = (key ^ key >> 15) * 0x2c1b3c6dU >> 8 & (n - 1);
  while (a[slot] != key && a[slot] != 0) slot = (slot + 1) & (n - 1);
  out[GLOBAL_X] = slot;
}

// Of 512 items for each block.
KERNEL walsh_transform(FLOATS) {
  __shared__ float data[512];
  const int t = threadIdx.x, start = blockIdx.x * n;
  for (int i = t; i < n; i += blockDim.x) data[i] = a[start + i];
  for (int stride = n / 2; stride > 0; stride >>= 1) {
    const int low = t & (stride - 1), first = ((t - low) << 1) + low;
    __syncthreads();
    const float x = data[first], y = data[first + stride];
    data[first] = x + y;
    data[first + stride] = x - y;
  }
  __syncthreads();
  for (int i = t; i < n; i += blockDim.x) out[start + i] = data[i];
}

// Of n bytes for each thread, with the table in shared memory.
KERNEL crc32(PARAMETERS(uchar, unsigned, unsigned)) {
  __shared__ unsigned table[256];
  table[threadIdx.x] = b[threadIdx.x];
  __syncthreads();
  GLOBAL const uchar* message = a + GLOBAL_X * n;
  unsigned crc = ~0U;
  for (int i = 0; i < n; ++i) crc = table[(crc ^ message[i]) & 255] ^ crc >> 8;
  out[GLOBAL_X] = ~crc;
}

// Each thread sorts 16 keys in an array of its own.
KERNEL insertion_sort(WORDS) {
  unsigned keys[16];
  const int start = GLOBAL_X * n;
  for (int i = 0; i < n; ++i) {
    const unsigned key = a[start + i];
    int at = i;
    for (; at > 0 && keys[at - 1] > key; --at) keys[at] = keys[at - 1];
    keys[at] = key;
  }
  for (int i = 0; i < n; ++i) out[start + i] = keys[i];
}
