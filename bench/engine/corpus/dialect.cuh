// The few words in which CUDA and OpenCL C differ, so that both sides run the same source. Where a kernel works on
// whole warps, OpenCL has sub-groups of 32.
#pragma once

#ifdef __OPENCL_VERSION__

#define KERNEL kernel void
#define WARP_KERNEL __attribute__((intel_reqd_sub_group_size(32))) kernel void
#define GLOBAL global
#define __device__
#define __shared__ local
#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE)
#define ALL_AXES(query) ((Axes){query(0), query(1), query(2)})
#define threadIdx ALL_AXES(get_local_id)
#define blockIdx ALL_AXES(get_group_id)
#define blockDim ALL_AXES(get_local_size)
#define gridDim ALL_AXES(get_num_groups)
#define GLOBAL_X get_global_id(0)
#define GLOBAL_Y get_global_id(1)
#define GLOBAL_Z get_global_id(2)
#define atomicAdd atomic_add
#define atomicMin atomic_min
#define make_float4 (float4)
#define cosf cos
#define expf exp
#define fabsf fabs
#define floorf floor
#define fmaxf fmax
#define fminf fmin
#define logf log
#define powf pow
#define rintf rint
#define rsqrtf rsqrt
#define sinf sin
#define sqrtf sqrt
#define tanhf tanh
#define warp_sum sub_group_reduce_add
#define warp_max sub_group_reduce_max
#define warp_scan sub_group_scan_inclusive_add
#define load_half(array, i) vload_half(i, array)
#define store_half(array, i, value) vstore_half(value, i, array)

typedef struct {
  size_t x, y, z;
} Axes;

static int __dp4a(int a, int b, int sum) {
  const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
  return sum + products.x + products.y + products.z + products.w;
}

#else

#include <cuda_fp16.h>

#define KERNEL __global__ void
#define WARP_KERNEL KERNEL
#define GLOBAL
#define GLOBAL_X (blockIdx.x * blockDim.x + threadIdx.x)
#define GLOBAL_Y (blockIdx.y * blockDim.y + threadIdx.y)
#define GLOBAL_Z (blockIdx.z * blockDim.z + threadIdx.z)

using uchar = unsigned char;

__device__ inline float warp_sum(float value) {
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(~0U, value, distance);
  return value;
}

__device__ inline float warp_max(float value) {
  for (int distance = 16; distance > 0; distance /= 2) value = fmaxf(value, __shfl_xor_sync(~0U, value, distance));
  return value;
}

__device__ inline unsigned warp_scan(unsigned value) {
  for (unsigned distance = 1; distance < 32; distance *= 2) {
    const unsigned earlier = __shfl_up_sync(~0U, value, distance);
    if (threadIdx.x % 32 >= distance) value += earlier;
  }
  return value;
}

__device__ inline float load_half(const half* array, int i) { return __half2float(array[i]); }
__device__ inline void store_half(half* array, int i, float value) { array[i] = __float2half(value); }

#endif

// Every kernel takes two inputs, an output that starts as zeros, and a size.
#define MAYBE_UNUSED __attribute__((unused))
#define PARAMETERS(A, B, Out) \
  MAYBE_UNUSED GLOBAL const A *a, MAYBE_UNUSED GLOBAL const B *b, GLOBAL Out *out, MAYBE_UNUSED int n
#define FLOATS PARAMETERS(float, float, float)
#define WORDS PARAMETERS(unsigned, unsigned, unsigned)
