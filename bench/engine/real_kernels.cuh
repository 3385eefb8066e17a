// Kernels as applications have them, tuned for no CPU.
#pragma once

// Each thread strides over the array.
__global__ void strided_add(const float* a, const float* b, float* out, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) out[i] = a[i] + b[i];
}

// The same, four floats at a time.
__global__ void strided_saxpy(const float4* a, const float4* b, float4* out, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n / 4; i += gridDim.x * blockDim.x) {
    const float4 x = a[i], y = b[i];
    out[i] = {2 * x.x + y.x, 2 * x.y + y.y, 2 * x.z + y.z, 2 * x.w + y.w};
  }
}

// The pull of n bodies on each other, through tiles. A body is its place and its mass.
__global__ void n_body(const float4* a, const float*, float4* out, int n) {
  __shared__ float4 tile[256];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float4 own = a[i];
  float4 pull = {};
  for (int start = 0; start < n; start += blockDim.x) {
    tile[threadIdx.x] = a[start + threadIdx.x];
    __syncthreads();
    for (int j = 0; j < blockDim.x; ++j) {
      const float4 other = tile[j];
      const float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
      const float inverse = rsqrtf(x * x + y * y + z * z + 0.01f);
      const float strength = other.w * inverse * inverse * inverse;
      pull.x += x * strength;
      pull.y += y * strength;
      pull.z += z * strength;
    }
    __syncthreads();
  }
  out[i] = pull;
}

// A warp for each row of n.
__global__ void softmax(const float* a, const float*, float* out, int n) {
  const int lane = threadIdx.x % warpSize;
  const size_t start = size_t{(blockIdx.x * blockDim.x + threadIdx.x) / warpSize} * n;
  float greatest = -INFINITY;
  for (int i = lane; i < n; i += warpSize) greatest = fmaxf(greatest, a[start + i]);
  for (int step = warpSize / 2; step > 0; step /= 2) greatest = fmaxf(greatest, __shfl_xor_sync(~0u, greatest, step));
  float sum = 0;
  for (int i = lane; i < n; i += warpSize) sum += expf(a[start + i] - greatest);
  for (int step = warpSize / 2; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
  for (int i = lane; i < n; i += warpSize) out[start + i] = expf(a[start + i] - greatest) / sum;
}

// The 5 by 5 filter `b` over an n by n picture, with zeros around it.
__global__ void convolution(const double* a, const double* b, double* out, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  double sum = 0;
  for (int down = -2; down <= 2; ++down) {
    for (int across = -2; across <= 2; ++across) {
      const int row = y + down, column = x + across;
      if (row >= 0 && row < n && column >= 0 && column < n) sum += a[row * n + column] * b[(down + 2) * 5 + across + 2];
    }
  }
  out[y * n + x] = sum;
}

// Straight into global memory.
__global__ void global_atomics(const unsigned* a, const unsigned*, unsigned* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(&out[a[i]], 1u);
}

// Likewise with weights, whose sums are rounded one by one.
__global__ void real_atomics(const unsigned* a, const float* b, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(&out[a[i]], b[i]);
}

// Every thread adds to the same real, so no two additions can be made at once.
__global__ void atomic_total(const float* a, const float*, double* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(out, double{a[i]});
}
