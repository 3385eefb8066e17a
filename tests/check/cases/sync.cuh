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

MENDED_BY(different_barriers, "sync", "reach the same __syncthreads") {
  barrier_in_each_branch<<<1, 64>>>(Array(66), bad ? 10 : 64);
}

__global__ void barrier_in_one_branch(int* out, unsigned live, unsigned waiting) {
  if (threadIdx.x >= live) {
    out[threadIdx.x] = -1;
    return;
  }
  if (threadIdx.x < waiting) __syncthreads();  // <- barrier_bypassed
  out[threadIdx.x + 64] = int(threadIdx.x);
  out[threadIdx.x + 128] = 2 * int(threadIdx.x);  // <- barrier_bypassed
}

MENDED_BY(barrier_bypassed, "sync", "reach the same __syncthreads") {
  barrier_in_one_branch<<<1, 64>>>(Array(192), 40, bad ? 32 : 40);
}

__global__ void vote_in_branch(unsigned* out, unsigned voters, unsigned mask, unsigned last_mask) {
  unsigned votes = 0;
  // v outside_the_mask masks_differ mask_too_wide
  if (threadIdx.x < voters) votes = __ballot_sync(threadIdx.x + 1 == voters ? last_mask : mask, 1);
  out[threadIdx.x] = votes;
}

MENDED_BY(outside_the_mask, "sync", "exactly the lanes") {
  vote_in_branch<<<1, 32>>>(Array<unsigned>(32), 8 + bad, 0xFF, 0xFF);
}
MENDED_BY(masks_differ, "sync", "exactly the lanes") {
  vote_in_branch<<<1, 32>>>(Array<unsigned>(32), 8, 0xFF, bad ? 0xF0 : 0xFF);
}
MENDED_BY(mask_too_wide, "sync", "exactly the lanes") {
  vote_in_branch<<<1, 32>>>(Array<unsigned>(32), bad ? 8 : 32, ~0U, ~0U);
}

__global__ void sum_in_partial_warp(int* out, bool discards) {
  int sum = 1;
  for (unsigned distance = 16; distance > 0; distance /= 2) {
    const int other = __shfl_down_sync(~0U, sum, distance);  // <- absent_lane
    if (!discards || threadIdx.x + distance < blockDim.x) sum += other;
  }
  if (threadIdx.x == 0) *out = sum;  // <- absent_lane
}

MENDED_BY(absent_lane, "sync", "only from lanes that take part") { sum_in_partial_warp<<<1, 20>>>(Array(1), !bad); }

__global__ void wait_for_each_other(unsigned split) {
  if (threadIdx.x < split) __syncwarp();  // <- deadlock
  __syncthreads();                        // <- deadlock
}

MENDED_BY(deadlock, "sync", "a mask names reach it") {
  wait_for_each_other<<<1, 32>>>(bad ? 16 : 32);
  cudaDeviceSynchronize();
}

__global__ void wait_for_flag(volatile int* flag, unsigned setter) {
  if (blockIdx.x == setter) *flag = 1;
  while (*flag == 0) continue;  // <- flag_never_set
}

MENDED_BY(flag_never_set, "sync", "set each flag") {
  wait_for_flag<<<2, 1>>>(Array(1), 1 + bad);
  cudaDeviceSynchronize();
}
