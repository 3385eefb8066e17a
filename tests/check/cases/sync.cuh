// Barriers and member masks.
#pragma once

#include "cases.cuh"

__global__ void barrier_in_each_branch(int* out, unsigned split) {
  if (threadIdx.x < split) {
    out[threadIdx.x] = 1;
    __syncthreads();  // <- different_barriers
    atomicAdd(out + 64, 1);
  } else {
    atomicAdd(out + 65, 1);
    __syncthreads();  // <- different_barriers
    out[threadIdx.x] = 2;
  }
}

CASE(different_barriers, "sync") { barrier_in_each_branch<<<1, 64>>>(Array(66), bad ? 10 : 64); }

__global__ void barrier_in_one_branch(int* out, unsigned live, unsigned waiting) {
  if (threadIdx.x >= live) {
    out[threadIdx.x] = -1;
    return;
  }
  if (threadIdx.x < waiting) __syncthreads();  // <- barrier_bypassed
  out[threadIdx.x + 64] = int(threadIdx.x);
  out[threadIdx.x + 128] = 2 * int(threadIdx.x);  // <- barrier_bypassed
}

CASE(barrier_bypassed, "sync") { barrier_in_one_branch<<<1, 64>>>(Array(192), 40, bad ? 32 : 40); }

__global__ void vote_in_branch(unsigned* out, unsigned voters, unsigned mask, unsigned last_mask) {
  unsigned votes = 0;
  // v outside_the_mask masks_differ mask_too_wide
  if (threadIdx.x < voters) votes = __ballot_sync(threadIdx.x + 1 == voters ? last_mask : mask, 1);
  out[threadIdx.x] = votes;
}

CASE(outside_the_mask, "sync") { vote_in_branch<<<1, 32>>>(Array<unsigned>(32), 8 + bad, 0xFF, 0xFF); }
CASE(masks_differ, "sync") { vote_in_branch<<<1, 32>>>(Array<unsigned>(32), 8, 0xFF, bad ? 0xF0 : 0xFF); }
CASE(mask_too_wide, "sync") { vote_in_branch<<<1, 32>>>(Array<unsigned>(32), bad ? 8 : 32, ~0U, ~0U); }

__global__ void sum_in_partial_warp(int* out, bool discards) {
  int sum = 1;
  for (unsigned distance = 16; distance > 0; distance /= 2) {
    const int other = __shfl_down_sync(~0U, sum, distance);  // <- absent_lane
    if (!discards || threadIdx.x + distance < blockDim.x) sum += other;
  }
  if (threadIdx.x == 0) *out = sum;  // <- absent_lane
}

CASE(absent_lane, "sync") { sum_in_partial_warp<<<1, 20>>>(Array(1), !bad); }

__global__ void wait_for_each_other(unsigned split) {
  if (threadIdx.x < split) __syncwarp();  // <- deadlock
  __syncthreads();                        // <- deadlock
}

CASE(deadlock, "sync") {
  wait_for_each_other<<<1, 32>>>(bad ? 16 : 32);
  cudaDeviceSynchronize();
}

__global__ void wait_for_flag(volatile int* flag, unsigned setter) {
  if (blockIdx.x == setter) *flag = 1;
  while (*flag == 0) continue;  // <- flag_never_set
}

CASE(flag_never_set, "sync") {
  wait_for_flag<<<2, 1>>>(Array(1), 1 + bad);
  cudaDeviceSynchronize();
}
