// Sharing a list of tasks among the blocks of a grid that fills the device once.
#pragma once

#include "../../block/copy.cuh"

namespace corank::detail {

// Calls work(task) for each of `count` tasks in some block, in about ascending order, with a barrier after each.
// `taken` starts at 0, and may be null if the grid has a block for each task.
//
// One thread calls fetch(n, task) a turn ahead, which may start asynchronous copies.
template <class Task, class Fetch, class Work>
__device__ __forceinline__ void share_tasks(unsigned* taken, count_t count, Fetch fetch, Work work) {
  __shared__ block::shared_array<Task, 2> tasks;
  __shared__ bool exists[2];
  const bool leads = thread_index() == 0;
  const auto prepare = [&](count_t number, int slot) {
    exists[slot] = number < count;
    if (number < count) fetch(number, tasks[slot]);
  };
  // The second turn's tasks are known too, so that a block's first two wait for no atomic.
  unsigned ticket = blockIdx.x - gridDim.x;
  if (leads) prepare(blockIdx.x, 0);
  block::finish_loads();
#pragma unroll 1
  for (int slot = 0; exists[slot]; slot ^= 1) {
    if (leads) {
      const count_t next = ticket + 2 * gridDim.x;
      prepare(next, slot ^ 1);
      if (next < count) ticket = atomicAdd(taken, 1);
    }
    work(tasks[slot]);
    block::finish_loads();
  }
}

template <class Task>
__device__ void start_fetch(const Task& listed, Task& shared) {
  static_assert(alignof(Task) == vector_bytes);
#pragma unroll
  for (std::size_t i = 0; i < sizeof(Task) / vector_bytes; ++i) {
    detail::start_copy(reinterpret_cast<const vector_t*>(&listed) + i, reinterpret_cast<vector_t*>(&shared) + i);
  }
}

}  // namespace corank::detail
