// Indices that land in a neighbour, and pointers that rightly go from one object to another.
#pragma once

#include "cases.cuh"

__global__ void store_in_row(int* table, int row) {
  table[row * 128 + int(threadIdx.x)] = 1;  // <- other_allocation
}

MENDED_BY(other_allocation, "out-of-bounds", "test the index") {
  const Array first(128), second(128);
  store_in_row<<<1, 32>>>(first, bad ? int((second - static_cast<int*>(first)) / 128) : 0);
}

template <class Index>
__global__ void store_in_slot(char* cache, int slot, int slot_size) {
  const volatile Index index = Index(slot) * slot_size;
  cache[index] = 1;  // <- index_overflow
}

MENDED_BY(index_overflow, "out-of-bounds", "64 bits") {
  (bad ? store_in_slot<int> : store_in_slot<long>)<<<1, 1>>>(Array<char>(size_t{33'001} << 16, false), 33'000, 1 << 16);
}

__global__ void use_two_arrays(int* out, int first, int second, int shown) {
  int one[8], other[8];
  for (int index = 0; index < 8; ++index) one[index] = other[index] = index;
  one[first] = 9;     // <- first_local_array
  other[second] = 9;  // <- second_local_array
  *out = one[shown] + other[shown];
}

MENDED_BY(first_local_array, "out-of-bounds", "test the index") { use_two_arrays<<<1, 1>>>(Array(1), 7 + bad, 7, 0); }
MENDED_BY(second_local_array, "out-of-bounds", "test the index") { use_two_arrays<<<1, 1>>>(Array(1), 7, 7 + bad, 0); }

__global__ void use_two_tiles(int* out, bool strays) {
  __shared__ int one[32], other[32];
  __shared__ volatile int distance;
  one[threadIdx.x] = other[threadIdx.x] = int(threadIdx.x);
  if (threadIdx.x == 0)
    distance = strays ? int(long(__cvta_generic_to_shared(other) - __cvta_generic_to_shared(one)) / 4) : 0;
  __syncthreads();
  out[threadIdx.x] = one[distance] + other[31 - threadIdx.x];  // <- other_shared_variable
}

MENDED_BY(other_shared_variable, "out-of-bounds", "test the index") { use_two_tiles<<<1, 32>>>(Array(32), bad); }

__global__ void move_between(int* first, int* second, int** table, long stride, int* shifted, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    int* const chosen = round % 3 == 0 ? first : round % 3 == 1 ? second : *table;
    chosen[threadIdx.x] += 1;
    first[round % 2 * stride + threadIdx.x] += 1;
    shifted[4096 + round % 2] = 0;
  }
}

CORRECT(pointers_that_move) {
  const Array first(32), second(32), third(32), fourth(2);
  const Array<int*> table(1);
  int* const pointer = third;
  cudaMemcpy(table, &pointer, sizeof pointer, cudaMemcpyHostToDevice);
  move_between<<<1, 32>>>(first, second, table, second - static_cast<int*>(first), fourth - 4096, 6);
}
