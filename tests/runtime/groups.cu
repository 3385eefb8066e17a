// Cooperative groups, libcu++'s synchronization and the warp's matrix functions. Kernels judge themselves with
// `assert`.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <mma.h>

#include <cassert>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/latch>
#include <cuda/pipeline>
#include <cuda/semaphore>

#include "check.cuh"

#pragma nv_diag_suppress static_var_with_dynamic_init

namespace groups = cooperative_groups;

template <unsigned Size>
static __device__ void use_tile(const groups::thread_block& block) {
  const auto tile = groups::tiled_partition<Size>(block);
  const unsigned rank = tile.thread_rank();
  assert(groups::reduce(tile, rank, groups::plus<unsigned>()) == Size * (Size - 1) / 2);
  assert(groups::reduce(tile, double(rank), groups::greater<double>()) == Size - 1);
  assert(groups::exclusive_scan(tile, rank) == rank * (rank - 1) / 2);
  assert(tile.shfl(block.thread_rank(), 1) == tile.meta_group_rank() * Size + 1);
  assert(tile.any(rank == 1) && !tile.all(rank == 1));
}

static __global__ void partition() {
  __shared__ groups::block_tile_memory<256> scratch;
  const groups::thread_block block = groups::this_thread_block(scratch);
  use_tile<4>(block);
  use_tile<32>(block);
  use_tile<128>(block);

  const auto warp = groups::tiled_partition<32>(block);
  const unsigned lane = warp.thread_rank();
  const groups::coalesced_group third = groups::labeled_partition(warp, lane % 3);
  assert(third.size() == (lane % 3 == 2 ? 10 : 11) && third.thread_rank() == lane / 3);
  assert(groups::inclusive_scan(third, 2) == 2 * (lane / 3 + 1) && third.shfl(lane, 0) == lane % 3);
  assert(groups::reduce(groups::binary_partition(warp, lane < 5), 1, groups::plus<int>()) == (lane < 5 ? 5 : 27));
  assert(groups::invoke_one_broadcast(warp, [&] { return threadIdx.x / 32; }) == warp.meta_group_rank());
}

CASE(groups_of_every_size) {
  partition<<<2, 256>>>();
  OK(finish());
}

static __global__ void take_tickets(int* counter, int* holders) {
  if (threadIdx.x % 3 != 0) return;
  const groups::coalesced_group active = groups::coalesced_threads();
  const int first = active.thread_rank() == 0 ? atomicAdd(counter, active.size()) : 0;
  ++holders[active.shfl(first, 0) + active.thread_rank()];
}

CASE(a_coalesced_group_shares_one_atomic) {
  int* holders = pinned_array(100);
  int* counter = device_array();
  take_tickets<<<2, 150>>>(counter, holders);
  CHECK_EQUAL(fetch(counter), 100);
  CHECK(std::vector<int>(holders, holders + 100) == std::vector<int>(100, 1));
}

static __global__ void stream_through_shared(const int* numbers, int rounds) {
  constexpr int size = 128;
  alignas(16) __shared__ int stages[2][size];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  const groups::thread_block block = groups::this_thread_block();
  const int other = size - 1 - threadIdx.x;

  auto pipeline = cuda::make_pipeline(block, &state);
  for (int round = 0, fetched = 0; round < rounds; ++round) {
    for (; fetched < rounds && fetched < round + 2; ++fetched) {
      pipeline.producer_acquire();
      cuda::memcpy_async(block, stages[fetched % 2], numbers + fetched * size, sizeof stages[0], pipeline);
      pipeline.producer_commit();
    }
    pipeline.consumer_wait();
    assert(stages[round % 2][other] == round * size + other);
    pipeline.consumer_release();
  }

  if (threadIdx.x == 0) init(&barrier, size);
  block.sync();
  cuda::memcpy_async(block, stages[0], numbers + size, cuda::aligned_size_t<16>(sizeof stages[0]), barrier);
  barrier.arrive_and_wait();
  groups::memcpy_async(block, stages[1], numbers + 1, sizeof stages[1]);
  groups::wait(block);
  assert(stages[0][other] == size + other && stages[1][other] == 1 + other);
}

CASE(pipelines_and_barriers_carry_asynchronous_copies) {
  int* numbers = pinned_array(5 * 128);
  for (int at = 0; at < 5 * 128; ++at) numbers[at] = at;
  int* copy = device_array(5 * 128);
  OK(cudaMemcpy(copy, numbers, 5 * 128 * sizeof(int), cudaMemcpyDefault));
  stream_through_shared<<<2, 128>>>(copy, 5);
  OK(finish());
}

struct Meeting {
  cuda::binary_semaphore<cuda::thread_scope_device> semaphore{1};
  cuda::latch<cuda::thread_scope_device> latch{3 * 40};
  cuda::atomic<int, cuda::thread_scope_device> turn{0};
  int count = 0;
};

static __global__ void convene(Meeting* meeting) { new (meeting) Meeting; }

static __global__ void take_turns(Meeting* meeting, int* order) {
  auto& [semaphore, latch, turn, count] = *meeting;
  semaphore.acquire();
  ++count;
  semaphore.release();
  latch.arrive_and_wait();
  assert(count == 3 * 40);

  if (threadIdx.x != 0) return;
  const int own = gridDim.x - 1 - blockIdx.x;
  for (int seen; (seen = turn.load(cuda::memory_order_acquire)) != own;) turn.wait(seen);
  *order = *order * 10 + blockIdx.x + 1;
  turn.fetch_add(1, cuda::memory_order_release);
  turn.notify_all();
}

CASE(semaphores_latches_and_waiting_atomics) {
  int* order = device_array();
  Meeting* meeting = device_array<Meeting>();
  convene<<<1, 1>>>(meeting);
  take_turns<<<3, 40>>>(meeting, order);
  CHECK_EQUAL(fetch(order), 321);
}

static __global__ void multiply(const __half* a, const __half* b, float* product) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, __half, row_major> left;
  fragment<matrix_b, 16, 16, 16, __half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 1);
  load_matrix_sync(left, a, 16);
  load_matrix_sync(right, b, 16);
  mma_sync(sum, left, right, sum);
  store_matrix_sync(product, sum, 16, mem_row_major);
}

CASE(a_warp_multiplies_matrices) {
  __half* a = pinned_array<__half>(256);
  __half* b = pinned_array<__half>(256);
  float* product = pinned_array<float>(256);
  for (int at = 0; at < 256; ++at) a[at] = at % 7, b[at] = at % 5;
  multiply<<<1, 32>>>(a, b, product);
  OK(finish());
  for (int at = 0; at < 256; ++at) {
    int expected = 1;
    for (int k = 0; k < 16; ++k) expected += (at / 16 * 16 + k) % 7 * ((at % 16 * 16 + k) % 5);
    CHECK(product[at] == expected);
  }
}
