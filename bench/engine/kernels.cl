// The kernels of kernels.cuh, line for line, in OpenCL's own idiom.

__kernel void streaming_add(__global const float* a, __global const float* b, __global float* out, int n) {
  const int i = get_global_id(0);
  if (i < n) out[i] = a[i] + b[i];
}

__kernel void stencil(__global const float* a, __global const float* b, __global float* out, int n) {
  const int x = get_global_id(0);
  const int y = get_global_id(1);
  if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
  const int i = y * n + x;
  out[i] = 0.5f * a[i] + 0.125f * (a[i - 1] + a[i + 1] + a[i - n] + a[i + n]);
}

__kernel void transpose(__global const float* a, __global const float* b, __global float* out, int n) {
  __local float tile[32][33];
  const int x = get_local_id(0), y = get_local_id(1);
  const int left = get_group_id(0) * 32, top = get_group_id(1) * 32;
  tile[y][x] = a[(top + y) * n + left + x];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[(left + y) * n + top + x] = tile[x][y];
}

__kernel void reduction(__global const float* a, __global const float* b, __global float* out, int n) {
  __local float sums[256];
  const int t = get_local_id(0);
  const int i = get_global_id(0);
  sums[t] = i < n ? a[i] : 0.0f;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int stride = get_local_size(0) / 2; stride > 0; stride /= 2) {
    if (t < stride) sums[t] += sums[t + stride];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (t == 0) out[get_group_id(0)] = sums[0];
}

__kernel void matrix_product(__global const float* a, __global const float* b, __global float* out, int n) {
  __local float a_tile[16][16];
  __local float b_tile[16][16];
  const int x = get_local_id(0), y = get_local_id(1);
  const int column = get_global_id(0), row = get_global_id(1);
  const int width = get_global_size(0);
  float sum = 0.0f;
  for (int start = 0; start < n; start += 16) {
    a_tile[y][x] = a[row * n + start + x];
    b_tile[y][x] = b[(start + y) * width + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 16; ++k) sum += a_tile[y][k] * b_tile[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  out[row * width + column] = sum;
}

__kernel void divergent_loop(__global const uint* a, __global const uint* b, __global uint* out, int n) {
  const int i = get_global_id(0);
  if (i >= n) return;
  uint steps = 0;
  for (uint value = a[i]; value > 1; ++steps) value = value % 2 ? 3 * value + 1 : value / 2;
  out[i] = steps;
}

__kernel void binary_search(__global const uint* a, __global const uint* b, __global int* out, int n) {
  const int i = get_global_id(0);
  const uint needle = b[i];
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

__kernel void histogram(__global const uint* a, __global const uint* b, __global uint* out, int n) {
  __local uint bins[256];
  const int t = get_local_id(0);
  const int i = get_global_id(0);
  bins[t] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (i < n) atomic_add(&bins[a[i]], 1u);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (bins[t] != 0) atomic_add(&out[t], bins[t]);
}
