// Values that nothing has written.
#pragma once

#include "cases.cuh"

__global__ void accumulate(int* out, const int* in) {
  out[threadIdx.x] += in[threadIdx.x];  // <- accumulator
}

MENDED_BY(accumulator, "uninitialized", "fill all of it") { accumulate<<<1, 1>>>(Array(1, !bad), Array(1)); }

__global__ void count_threads(int* total) {
  atomicAdd(total, 1);  // <- counter
}

MENDED_BY(counter, "uninitialized", "fill all of it") { count_threads<<<2, 32>>>(Array(1, !bad)); }

__global__ void look_up(const int* index, const int* values, int* out) {
  const int at = *index & 1;  // <- index
  *out = values[at];          // <- index
}

MENDED_BY(index, "uninitialized", "fill all of it") { look_up<<<1, 1>>>(Array(1, !bad), Array(2), Array(1)); }

__global__ void sum_from_nothing(const int* in, int count, int* out) {
  int sum;
  // NOLINTNEXTLINE(clang-diagnostic-uninitialized)
  for (int index = 0; index < count; ++index) sum += in[index];
  *out = sum;  // <- variable
}

__global__ void sum_from_first(const int* in, int count, int* out) {
  int sum;
  for (int index = 0; index < count; ++index) sum = index == 0 ? in[0] : sum + in[index];
  *out = sum;
}

MENDED_BY(variable, "uninitialized", "give the variable a value") {
  (bad ? sum_from_nothing : sum_from_first)<<<1, 1>>>(Array(8), 8, Array(1));
}

__device__ __noinline__ int doubled(int value) { return value < 0 ? doubled(-value) : 2 * value; }

__global__ void tally_locally(const int* keys, int* out, int cleared) {
  int counts[16];
  for (int index = 0; index < cleared; ++index) counts[index] = 0;
  ++counts[keys[0] + 9];  // <- local_array
  *out = doubled(counts[keys[1] + 9]);
}

MENDED_BY(local_array, "uninitialized", "initialize the array") {
  tally_locally<<<1, 1>>>(Array(2), Array(1), bad ? 8 : 16);
}

__global__ void reduce_tile(const int* in, unsigned count, int* out, bool guards) {
  __shared__ int tile[64];
  if (threadIdx.x < count) tile[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  const int value = tile[threadIdx.x];  // <- tail_of_a_tile
  int sum = !guards || threadIdx.x < count ? value : 0;
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  if ((threadIdx.x < count) & (value > 5)) out[2] = 1;
  if (threadIdx.x % 32 == 0) out[threadIdx.x / 32] = sum;  // <- tail_of_a_tile
}

CASE(tail_of_a_tile, "uninitialized") { reduce_tile<<<1, 64>>>(Array(50), 50, Array(3), !bad); }

__global__ void print_value(const int* value) {
  printf("%d\n", *value);  // <- printed
}

MENDED_BY(printed, "uninitialized", "fill all of it") { print_value<<<1, 1>>>(Array(1, !bad)); }

MENDED_BY(copied_to_host, "uninitialized", "cover all of it") {
  const Array values(64, false);
  cudaMemset(values, 0, bad ? 64 : 256);
  int on_host[64];
  cudaMemcpy(on_host, values, sizeof on_host, cudaMemcpyDeviceToHost);  // <- copied_to_host
}

struct alignas(16) Padded {
  char tag;
  short weight;
  double value;
};

__global__ void set_fields(Padded* items) {
  items[threadIdx.x].tag = 1;
  items[threadIdx.x].weight = 2;
  items[threadIdx.x].value = 3;
}

__global__ void reverse_items(const Padded* in, Padded* out) {
  __shared__ int4 tile[32];
  tile[threadIdx.x] = reinterpret_cast<const int4*>(in)[threadIdx.x];
  __syncthreads();
  reinterpret_cast<int4*>(out)[threadIdx.x] = tile[31 - threadIdx.x];  // <- padding_on_request
}

__global__ void unpack_fields(const Padded* items, int* out, int shift) {
  const unsigned word = reinterpret_cast<const unsigned*>(items + threadIdx.x)[0];  // <- padding_as_data
  out[threadIdx.x] = int(word >> shift & 0xFF) + int(word >> 16);                   // <- padding_as_data
}

inline void pass_padded_items(int shift) {
  const Array<Padded> first(32, false), second(32, false);
  set_fields<<<1, 32>>>(first);
  reverse_items<<<1, 32>>>(first, second);
  cudaMemcpy(first, second, 32 * sizeof(Padded), cudaMemcpyDeviceToDevice);
  unpack_fields<<<1, 32>>>(first, Array(32), shift);
  require(first.first().value == 3);
}

CASE(padding_as_data, "uninitialized") { pass_padded_items(bad ? 8 : 0); }

FULL_CASE(padding_on_request, "uninitialized", "--all-copies", "fill all of it") {
  const Array<Padded> first(32, !bad), second(32, false);
  set_fields<<<1, 32>>>(first);
  reverse_items<<<1, 32>>>(first, second);
}

__global__ void transpose_part(const int* in, int* out) {
  out[threadIdx.x * 8 + blockIdx.x] = in[blockIdx.x * 8 + threadIdx.x];  // <- scattered_copy
}

MENDED_BY(scattered_copy, "uninitialized", "fill all of it") {
  transpose_part<<<8, 8>>>(Array(64, !bad), Array(64, false));
}
