// Results, buffers, objects and limits, where the host has a part.
#pragma once

#include <cuda_fp16.h>
#include <nvtx3/nvToolsExtMem.h>

#include <cuda/atomic>
#include <thread>

#include "cases.cuh"

__global__ void fill_every(float* out, unsigned step) {
  out[size_t{threadIdx.x} * step] = 1;  // <- past_a_pools_piece selected_launches
}

inline void copy_results(unsigned count, unsigned threads, unsigned step) {
  const Array<float> results(count, false);
  if (threads != 0) fill_every<<<1, threads>>>(results, step);
  float on_host[64];
  // v scalar_result last_result every_other_result
  cudaMemcpy(on_host, results, count * sizeof(float), cudaMemcpyDeviceToHost);
}

MENDED_BY(scalar_result, "uninitialized", "cover all of it") { copy_results(1, 1 - bad, 1); }
MENDED_BY(last_result, "uninitialized", "cover all of it") { copy_results(64, 64 - bad, 1); }
MENDED_BY(every_other_result, "uninitialized", "cover all of it") { copy_results(64, 64 >> bad, 1 + bad); }

struct Mixed {
  double weight;
  int count;
};

struct alignas(16) Point {
  float x, y, z;
};

__global__ void fill_structs(Mixed* mixed, volatile Point* points) {
  mixed->weight = 1;
  mixed->count = 2;
  points[threadIdx.x].x = 1;
  points[threadIdx.x].y = 2;
  points[threadIdx.x].z = 3;
}

CORRECT(padded_results) {
  const Array<Mixed> mixed(1, false);
  const Array<Point> points(4, false);
  fill_structs<<<1, 4>>>(mixed, points);
  Point on_host[4];
  cudaMemcpy(on_host, points, sizeof on_host, cudaMemcpyDeviceToHost);
  require(mixed.first().count == 2);
}

__global__ void add_one(int* totals) {
  totals[threadIdx.x] += 1;  // <- fresh_managed fresh_pinned unfilled_upload
}

inline void add_to_fresh(int* totals, bool is_cleared) {
  for (int index = 0; index < 32 && is_cleared; ++index) totals[index] = 0;
  add_one<<<1, 32>>>(totals);
  cudaDeviceSynchronize();
}

MENDED_BY(fresh_managed, "uninitialized", "fill all of it") {
  int* totals = nullptr;
  cudaMallocManaged(&totals, 128);
  add_to_fresh(totals, !bad);
  cudaFree(totals);
}

MENDED_BY(fresh_pinned, "uninitialized", "fill all of it") {
  int* totals = nullptr;
  cudaMallocHost(&totals, 128);
  add_to_fresh(totals, !bad);
  cudaFreeHost(totals);
}

MENDED_BY(unfilled_upload, "uninitialized", "fill all of it") {
  const Array totals(32);
  int* staged = nullptr;
  cudaMallocHost(&staged, 128);
  for (int index = 0; index < 32 && !bad; ++index) staged[index] = 0;
  cudaMemcpy(totals, staged, 128, cudaMemcpyHostToDevice);
  add_one<<<1, 32>>>(totals);
  cudaFreeHost(staged);
}

__global__ void count_threads(int* total) {
  atomicAdd(total, 1);  // <- fresh_managed_counter
}

MENDED_BY(fresh_managed_counter, "uninitialized", "fill all of it") {
  int* total = nullptr;
  cudaMallocManaged(&total, sizeof(int));
  if (!bad) *total = 0;
  count_threads<<<1, 32>>>(total);
  cudaFree(total);
}

inline void upload(size_t allocated, size_t copied, bool is_freed) {
  const Array<char> target(copied, false);
  void* const volatile buffer = std::calloc(allocated, 1);
  void* const volatile behind = std::malloc(copied);
  if (is_freed) std::free(buffer);
  // v short_host_buffer freed_host_buffer short_buffer_of_a_thread small_freed_host_buffer
  cudaMemcpy(target, buffer, copied, cudaMemcpyHostToDevice);  // NOLINT(clang-analyzer-unix.Malloc)
  if (!is_freed) std::free(buffer);
  std::free(behind);
}

MENDED_BY(short_host_buffer, "out-of-bounds", "as many bytes") { upload(bad ? 1024 : 4096, 4096, false); }
MENDED_BY(freed_host_buffer, "use-after-free", "only after the copy") { upload(50'000, 50'000, bad); }
MENDED_BY(small_freed_host_buffer, "use-after-free", "only after the copy") { upload(776, 776, bad); }
MENDED_BY(short_buffer_of_a_thread, "out-of-bounds", "as many bytes") {
  std::thread(upload, bad ? 1024 : 4096, 4096, false).join();
}

__global__ void sample(cudaTextureObject_t texture, int* out) {
  out[threadIdx.x] = tex1Dfetch<int>(texture, int(threadIdx.x)) + 1;  // <- unwritten_texels
}

inline void sample_texels(bool are_written, bool waits) {
  const Array texels(32, are_written), out(32);
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {texels, cudaCreateChannelDesc<int>(), 32 * sizeof(int)};
  const cudaTextureDesc sampler{};
  cudaTextureObject_t texture = 0;
  cudaCreateTextureObject(&texture, &resource, &sampler, nullptr);
  sample<<<1, 32>>>(texture, out);
  if (waits) cudaDeviceSynchronize();
  cudaDestroyTextureObject(texture);  // <- texture_destroyed_early
}

MENDED_BY(texture_destroyed_early, "use-after-free", "Synchronize") { sample_texels(true, !bad); }
MENDED_BY(unwritten_texels, "uninitialized", "fill all of it") { sample_texels(!bad, true); }

__global__ void double_on_surface(cudaSurfaceObject_t surface, int* out, unsigned written) {
  if (threadIdx.x < written) surf1Dwrite(1, surface, int(threadIdx.x * sizeof(int)));
  out[threadIdx.x] = 2 * surf1Dread<int>(surface, int(threadIdx.x * sizeof(int)));  // <- unwritten_surface
}

MENDED_BY(unwritten_surface, "uninitialized", "fill all of it") {
  cudaResourceDesc resource{cudaResourceTypeArray};
  const cudaChannelFormatDesc channels = cudaCreateChannelDesc<int>();
  cudaMallocArray(&resource.res.array.array, &channels, 32, 0, cudaArraySurfaceLoadStore);
  cudaSurfaceObject_t surface = 0;
  cudaCreateSurfaceObject(&surface, &resource);
  double_on_surface<<<1, 32>>>(surface, Array(32), 32 - bad);
  cudaDestroySurfaceObject(surface);
  cudaFreeArray(resource.res.array.array);
}

MENDED_BY(past_a_pools_piece, "out-of-bounds", "test the index") {
  const Array<float> slab(1024);
  const nvtxMemVirtualRangeDesc_t whole{4096, slab}, piece{bad ? 124U : 128U, slab};
  nvtxMemHeapDesc_t heap{NVTX_EXT_COMPATID_MEM,         sizeof heap,  0,     NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR,
                         NVTX_MEM_TYPE_VIRTUAL_ADDRESS, sizeof whole, &whole};
  const nvtxMemRegionsRegisterBatch_t batch{
      NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, nvtxMemHeapRegister(nullptr, &heap), 1,
      sizeof piece,          &piece};
  nvtxMemRegionsRegister(nullptr, &batch);  // <- past_a_pools_piece
  fill_every<<<1, 32>>>(slab, 1);
  nvtxMemHeapUnregister(nullptr, batch.heap);
}

__global__ void lower_bytes(signed char* bytes) {
  cuda::atomic_ref<signed char, cuda::thread_scope_device>(bytes[threadIdx.x % 5]).fetch_min(-1);
}

CORRECT(atomic_on_a_last_byte) { lower_bytes<<<1, 32>>>(Array<signed char>(5)); }

template <bool Adds>
__global__ void set_nibbles(unsigned* word) {
  const unsigned shift = 4 * threadIdx.x;
  unsigned old = *word, assumed = 0;
  do {
    assumed = old;
    const unsigned nibble = Adds ? (assumed >> shift) + 1 : 1;
    old = atomicCAS(word, assumed, (assumed & ~(15U << shift)) | (nibble & 15) << shift);
  } while (old != assumed);  // <- added_to_unwritten_bits
}

CASE(added_to_unwritten_bits, "uninitialized") {
  const Array<unsigned> word(1, false);
  (bad ? set_nibbles<true> : set_nibbles<false>)<<<1, 8>>>(word);
  require(bad || word.first() == 0x11111111);
}

__global__ void greet(int width) {
  printf("%*d\n", width, 1);  // <- lost_output output_past_the_buffer
}

MENDED_BY(lost_output, "sync", "cudaDeviceSynchronize") {
  greet<<<1, 1>>>(1);
  if (!bad) cudaDeviceSynchronize();
}

MENDED_BY(output_past_the_buffer, "limit", "cudaLimitPrintfFifoSize") {
  cudaDeviceSetLimit(cudaLimitPrintfFifoSize, bad ? 1 << 19 : 1 << 23);
  greet<<<8, 1024>>>(200);
  cudaDeviceSynchronize();
}

__global__ void normalize(float* values, bool tests) {
  const float scale = 1 / values[0];  // <- first_infinity
  values[1] = tests && isinf(scale) ? 0 : 2 * scale + 1;
}

FULL_CASE(first_infinity, "nan", "--nan", "testing a divisor") { normalize<<<1, 1>>>(Array<float>(2), !bad); }

__global__ void take_logarithm(float* values, float least) {
  values[1] = logf(values[0] + least);  // <- logarithm_of_zero
}

FULL_CASE(logarithm_of_zero, "nan", "--nan", "keep the operands in range") {
  take_logarithm<<<1, 1>>>(Array<float>(2), bad ? 0 : 1e-6F);
}

__global__ void square_halves(half2* out, float value) {
  const half2 pair = __floats2half2_rn(value, 1);
  *out = __hmul2(pair, pair);  // <- overflow_in_a_pair
}

FULL_CASE(overflow_in_a_pair, "nan", "--nan", "keep the operands in range") {
  square_halves<<<1, 1>>>(Array<half2>(1), bad ? 300 : 200);
}

__global__ void look_up_row(const int* table, const long* row, int* out) {
  out[threadIdx.x] = table[*row * 64 + threadIdx.x];  // <- wide_row_number
}

MENDED_BY(wide_row_number, "out-of-bounds", "index") {
  const Array table(1024), neighbour(1024);
  const Array<long> row(1);
  const long number = bad ? (neighbour - table) / 64 + 1 : 1;
  cudaMemcpy(row, &number, sizeof number, cudaMemcpyHostToDevice);
  look_up_row<<<1, 32>>>(table, row, Array(32));
}

// The second launch reads what only the first writes, and the third overruns.
FULL_CASE(selected_launches, "out-of-bounds", "--launch-skip 1 --launch-count 2", "test the index") {
  const Array<float> values(32, false);
  fill_every<<<1, 33>>>(values, 1);
  normalize<<<1, 1>>>(values, false);
  fill_every<<<1, 32 + bad>>>(values, 1);
  fill_every<<<1, 33>>>(values, 1);
}
