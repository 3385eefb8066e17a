// Bounds, alignment, lifetimes and failed calls.
#pragma once

#include "cases.cuh"

__global__ void store_at(int* out, long index) {
  // v past_the_end before_the_start into_the_neighbour null_pointer host_pointer freed freed_in_stream
  // v without_peer_access
  out[index + threadIdx.x] = 1;
}

#define FETCH_TEXEL "{.reg .b32 g, b, a; tex.1d.v4.s32.s32 {%0, g, b, a}, [%1, {%2}];}"

__global__ void fetch_texel(cudaTextureObject_t texture, int* out) {
  int texel = 0;
  // v texel_past_the_end
  asm volatile(FETCH_TEXEL : "=r"(texel) : "l"(texture), "r"(threadIdx.x));
  out[threadIdx.x] = texel;
}

MENDED_BY(texel_past_the_end, "out-of-bounds", "test the index") {
  const Array texels(bad ? 31 : 32), out(32);
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {texels, {32, 0, 0, 0, cudaChannelFormatKindSigned}, 32 * sizeof(int)};
  const cudaTextureDesc sampler{};
  cudaTextureObject_t texture = 0;
  cudaCreateTextureObject(&texture, &resource, &sampler, nullptr);
  fetch_texel<<<1, 32>>>(texture, out);
  cudaDeviceSynchronize();
  cudaDestroyTextureObject(texture);
}

MENDED_BY(past_the_end, "out-of-bounds", "test the index") { store_at<<<1, 32>>>(Array(33), 1 + bad); }
MENDED_BY(before_the_start, "out-of-bounds", "test the index") { store_at<<<1, 32>>>(Array(32), bad ? -1 : 0); }

MENDED_BY(into_the_neighbour, "out-of-bounds", "test the index") {
  const Array first(1024), second(1024);
  store_at<<<1, 32>>>(first, bad ? 1500 : 500);
}

MENDED_BY(null_pointer, "out-of-bounds", "allocate the memory") {
  const Array real(32);
  store_at<<<1, 32>>>(bad ? nullptr : static_cast<int*>(real), 0);
}

MENDED_BY(host_pointer, "out-of-bounds", "use cudaMalloc") {
  static int on_host[32];
  const Array real(32);
  store_at<<<1, 32>>>(bad ? on_host : real, 0);
}

FULL_CASE(without_peer_access, "out-of-bounds", "--gpus 2", "cudaDeviceEnablePeerAccess") {
  const Array on_first(32);
  cudaSetDevice(1);
  if (!bad) cudaDeviceEnablePeerAccess(0, 0);
  store_at<<<1, 32>>>(on_first, 0);
  cudaDeviceSynchronize();
}

__global__ void load_vector(const char* bytes, int4* out) {
  *out = *reinterpret_cast<const int4*>(bytes);  // <- across_the_end misaligned_vector
}

MENDED_BY(across_the_end, "out-of-bounds", "test the index") {
  load_vector<<<1, 1>>>(Array<char>(bad ? 15 : 16), Array<int4>(1));
}
MENDED_BY(misaligned_vector, "misaligned", "a multiple of 16") {
  load_vector<<<1, 1>>>(Array<char>(64) + (bad ? 8 : 16), Array<int4>(1));
}

__constant__ int weights[8], other_weights[8];
__device__ int table[8], other_table[8];

__global__ void read_variables(int* out, int weight, int entry) {
  out[0] = weights[weight] + other_weights[0];  // <- constant_variable
  out[1] = table[entry] + other_table[0];       // <- device_variable
}

MENDED_BY(constant_variable, "out-of-bounds", "test the index") { read_variables<<<1, 1>>>(Array(2), 7 + bad, 0); }
MENDED_BY(device_variable, "out-of-bounds", "test the index") { read_variables<<<1, 1>>>(Array(2), 0, 7 + bad); }

__global__ void use_shared(int* out, int shift) {
  __shared__ int left[32], right[32];
  extern __shared__ int dynamic[];
  left[threadIdx.x] = right[threadIdx.x] = int(threadIdx.x);
  dynamic[threadIdx.x] = 1;  // <- dynamic_shared
  __syncthreads();
  out[threadIdx.x] = right[int(threadIdx.x) - shift] + left[31 - threadIdx.x];  // <- shared_variable
}

MENDED_BY(shared_variable, "out-of-bounds", "right[-1]") { use_shared<<<1, 32, 128>>>(Array(32), bad); }
MENDED_BY(dynamic_shared, "out-of-bounds", "counts bytes") { use_shared<<<1, 32, bad ? 32 : 128>>>(Array(32), 0); }

__device__ __noinline__ int sum_recursively(const int* values, int count) {
  int own[4] = {count, count, count, count};
  own[count % 4] = values[count];  // <- callers_frame
  return count == 0 ? own[0] : own[count / 2 % 4] + sum_recursively(values, count - 1);
}

__global__ void use_local(int* out, int last) {
  int values[8];
  for (int index = 0; index < 8; ++index) values[index] = index;
  *out = sum_recursively(values, last);
}

MENDED_BY(callers_frame, "out-of-bounds", "an index lies outside") { use_local<<<1, 1>>>(Array(1), 7 + bad); }

__global__ void use_heap(int* out, int index, int frees, bool uses_late) {
  int* volatile block = static_cast<int*>(malloc(5 * sizeof(int)));  // <- heap_block heap_leak
  block[index] = 1;                                                  // <- heap_block
  for (int round = 0; round < frees; ++round) free(block);           // <- heap_freed heap_freed_twice
  if (uses_late) out[threadIdx.x] = block[index];                    // <- heap_freed
}

MENDED_BY(heap_block, "out-of-bounds", "test the index") { use_heap<<<1, 32>>>(Array(32), 4 + bad, 1, false); }
MENDED_BY(heap_freed, "use-after-free", "only after the last work") { use_heap<<<1, 32>>>(Array(32), 0, 1, bad); }
MENDED_BY(heap_leak, "leak", "free or delete it") { use_heap<<<1, 32>>>(Array(32), 0, 1 - bad, false); }
MENDED_BY(heap_freed_twice, "api-error", "free each block once") { use_heap<<<1, 1>>>(Array(32), 0, 1 + bad, false); }

MENDED_BY(freed, "use-after-free", "only after the last work") {
  int* memory = nullptr;
  cudaMalloc(&memory, 128);   // <- freed
  if (bad) cudaFree(memory);  // <- freed
  const Array next(32);
  store_at<<<1, 32>>>(memory, 0);
  if (!bad) cudaFree(memory);
}

MENDED_BY(freed_in_stream, "use-after-free", "only after the last work") {
  const Stream owner, user;
  int* memory = nullptr;
  cudaMallocAsync(&memory, 128, owner);
  user.wait_for(owner);
  store_at<<<1, 32, 0, user>>>(memory, 0);
  if (!bad) owner.wait_for(user);
  cudaFreeAsync(memory, owner);  // <- freed_in_stream
  cudaDeviceSynchronize();
}

MENDED_BY(pinned_freed, "use-after-free", "after its last use") {
  int* memory = nullptr;
  cudaMallocHost(&memory, 64);
  if (bad) cudaFreeHost(memory);
  *static_cast<volatile int*>(memory) = 1;  // <- pinned_freed
  if (!bad) cudaFreeHost(memory);
}

MENDED_BY(leak, "leak", "free it with cudaFree") {
  void* memory = nullptr;
  cudaMallocManaged(&memory, 100);  // <- leak
  if (!bad) cudaFree(memory);
}

MENDED_BY(freed_twice, "api-error", "free each allocation once") {
  void* memory = nullptr;
  cudaMalloc(&memory, 100);
  cudaFree(memory);           // <- freed_twice
  if (bad) cudaFree(memory);  // <- freed_twice
}

CASE(bad_launch, "api-error") {
  const Array out(32);
  store_at<<<bad ? 0 : 1, 32>>>(out, 0);  // <- bad_launch
}

CASE_WITH(benign_errors, "", "--gpus 2") {
  cudaDeviceEnablePeerAccess(1, 0);
  require(cudaDeviceEnablePeerAccess(1, 0) == cudaErrorPeerAccessAlreadyEnabled);
  const Array out(32);
  store_at<<<1, 32>>>(out, 0);
  while (cudaStreamQuery(nullptr) == cudaErrorNotReady) {
  }
}
