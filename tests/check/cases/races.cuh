// Races within a launch, and the idioms that are none.
#pragma once

#include <cooperative_groups.h>
#include <cuda_pipeline_primitives.h>
#include <mma.h>

#include "cases.cuh"

__global__ void reverse(int* out, bool barrier) {
  __shared__ int slots[64];
  slots[threadIdx.x] = 1;  // <- read_before_the_write
  if (barrier) __syncthreads();
  out[threadIdx.x] = slots[63 - threadIdx.x];  // <- read_before_the_write
}

// That the slots are also unwritten is no second finding.
MENDED_BY(read_before_the_write, "race", "__syncthreads") { reverse<<<1, 64>>>(Array(64), !bad); }

template <class T>
__global__ void rotate_shared(T* out, int rounds, bool second_barrier) {
  __shared__ T slots[96];
  T value = T(threadIdx.x);
  for (int round = 0; round < rounds; ++round) {
    slots[threadIdx.x] = value;  // <- write_after_read bytes_of_a_word
    __syncthreads();
    value = T(slots[(threadIdx.x + 33) % 96] + 1);  // <- write_after_read bytes_of_a_word
    if (second_barrier) __syncthreads();
  }
  out[thread_rank()] = value;
}

// With more barriers than a launch's first tickets can count.
MENDED_BY(write_after_read, "race", "__syncthreads") { rotate_shared<int><<<3, 96>>>(Array(288), 300, !bad); }
MENDED_BY(bytes_of_a_word, "race", "__syncthreads") { rotate_shared<char><<<3, 96>>>(Array<char>(288), 2, !bad); }

__global__ void pair_sums(int* out, unsigned even_mask) {
  volatile __shared__ int slots[32];
  slots[threadIdx.x] = int(threadIdx.x);  // <- between_lanes
  __syncwarp(even_mask >> threadIdx.x & 1 ? even_mask : ~even_mask);
  out[threadIdx.x] = slots[threadIdx.x ^ 1];  // <- between_lanes
}

MENDED_BY(between_lanes, "race", "__syncwarp") { pair_sums<<<1, 32>>>(Array(32), bad ? 0x55555555 : 0x0000FFFF); }

__global__ void smooth(const int* in, int* out) {
  const unsigned at = thread_rank() + 1;
  out[at] = in[at - 1] + in[at] + in[at + 1] + 1;  // <- in_place
}

MENDED_BY(in_place, "race", "second array") {
  const Array one(130), other(130);
  smooth<<<4, 32>>>(one, bad ? one : other);
  smooth<<<4, 32>>>(other, one);
}

__global__ void all_read_then_first_writes(int* value, int* out, bool barrier) {
  out[threadIdx.x] = *value;  // <- second_reader
  if (barrier) __syncwarp();
  if (threadIdx.x == 0) *value = 7;  // <- second_reader
}

MENDED_BY(second_reader, "race", "__syncwarp") { all_read_then_first_writes<<<1, 32>>>(Array(1), Array(32), !bad); }

// As Triton lays out a tile that is smaller than the block: all threads load it, and the first 16 store.
__global__ void scale_replicated(float* values, float* out, unsigned users) {
  float value = 0;
  asm volatile("ld.global.f32 %0, [%1];" : "=f"(value) : "l"(values + threadIdx.x % 16));  // <- replicated_load
  value = sinf(value);
  if (threadIdx.x < 16) values[threadIdx.x] = value;  // <- replicated_load
  if (threadIdx.x < users) out[threadIdx.x] = value;
}

CASE(replicated_load, "race") { scale_replicated<<<1, 128>>>(Array<float>(16), Array<float>(128), bad ? 128 : 16); }

// The register that is going to hold the loaded value has first given the loop's counter its start.
#define SUM_WITH_REUSED_REGISTER                                                              \
  "{.reg .b32 at, value; .reg .pred more; ld.global.s32 %0, [%2]; mov.s32 at, %0;"            \
  "L: ld.global.s32 value, [%1]; redux.sync.max.s32 value, value, -1; add.s32 %0, %0, value;" \
  "add.s32 at, at, 1; setp.lt.s32 more, at, 2; @more bra L;}"

__global__ void sum_replicated(int* value, const int* zero) {
  int sum = 0;
  asm volatile(SUM_WITH_REUSED_REGISTER : "=r"(sum) : "l"(value), "l"(zero) : "memory");
  if (threadIdx.x == 0) *value = sum + 1;
}

CORRECT(replicated_load_in_a_reused_register) { sum_replicated<<<1, 64>>>(Array(1), Array(1)); }

// Contraction rounds each lane's total in another way.
__global__ void store_sum_of_squares(float* out, bool whole_block) {
  const float value = 1 / float(threadIdx.x + 3);
  float sum = fmaf(value, value, __shfl_xor_sync(~0U, value * value, 16));
  for (int distance = 8; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  out[whole_block ? 0 : threadIdx.x / 32] = sum;  // <- replicated_sum
}

MENDED_BY(replicated_sum, "race", "let one thread write it") { store_sum_of_squares<<<1, 256>>>(Array<float>(8), bad); }

__global__ void store_halves(short* out, unsigned modulus) {
  out[threadIdx.x % 32] = short(threadIdx.x % modulus);  // <- replicated_halves
}

CASE(replicated_halves, "race") { store_halves<<<1, 64>>>(Array<short>(32), bad ? 64 : 32); }

__global__ void raise_flag(int* flag, int step) {
  *flag = 1 + step * int(thread_rank());  // <- different_values same_value_on_request
}

CASE(different_values, "race") { raise_flag<<<16, 64>>>(Array(1), bad); }
FULL_CASE(same_value_on_request, "race", "--same-value", "let one thread write it") {
  raise_flag<<<1, bad ? 2 : 1>>>(Array(1), 0);
}

__global__ void count_in_scope(int* total, bool narrow) {
  if (narrow) atomicAdd_block(total, 1);  // <- narrow_atomic
  if (!narrow) atomicAdd(total, 1);
}

MENDED_BY(narrow_atomic, "race", "use atomicAdd") {
  const Array total(1);
  count_in_scope<<<1, 64>>>(total, true);
  count_in_scope<<<2, 64>>>(total, bad);
}

__global__ void bin_in_shared(int* out, bool waits) {
  __shared__ int bins[4];
  if (threadIdx.x < 4) bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[threadIdx.x % 4], 1);  // <- atomic_against_read
  if (waits) __syncthreads();
  if (threadIdx.x < 4) out[threadIdx.x] = bins[threadIdx.x];  // <- atomic_against_read
}

MENDED_BY(atomic_against_read, "race", "__syncthreads") { bin_in_shared<<<1, 128>>>(Array(4), !bad); }

enum class Fence { none, block, device };

inline __device__ void fence(Fence scope) {
  if (scope == Fence::block) __threadfence_block();
  if (scope == Fence::device) __threadfence();
}

template <class Total>
__global__ void add_under_lock(int* lock, Total* total, Fence after_locking, Fence before_unlocking) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  fence(after_locking);
  *total = *total + 1;  // <- lock_without_release lock_without_acquire lock_with_narrow_fence volatile_under_lock
  fence(before_unlocking);
  atomicExch(lock, 0);
}

MENDED_BY(lock_without_release, "race", "before the flag is set") {
  add_under_lock<int><<<4, 40>>>(Array(1), Array(1), Fence::device, bad ? Fence::none : Fence::device);
}
MENDED_BY(lock_without_acquire, "race", "again after it is seen") {
  add_under_lock<int><<<4, 1>>>(Array(1), Array(1), bad ? Fence::none : Fence::device, Fence::device);
}
CASE(lock_with_narrow_fence, "race") {
  add_under_lock<int><<<bad ? 2 : 1, 64>>>(Array(1), Array(1), Fence::block, Fence::block);
}

__global__ void lock_in_two_ways(int* lock, int* total, Fence of_first) {
  while (blockIdx.x != 0 && atomicAdd(lock + 1, 0) == 0) {
  }
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  fence(blockIdx.x == 0 ? of_first : Fence::device);
  *total += 1;  // <- first_at_a_lock
  atomicExch(lock + 1, 1);
  __threadfence();
  atomicExch(lock, 0);
}

MENDED_BY(first_at_a_lock, "race", "again after it is seen") {
  lock_in_two_ways<<<2, 1>>>(Array(2), Array(1), bad ? Fence::none : Fence::device);
}

MENDED_BY(volatile_under_lock, "race", "before the flag is set") {
  add_under_lock<volatile int><<<4, 1>>>(Array(1), Array(1), Fence::device, bad ? Fence::none : Fence::device);
}

__global__ void last_block_adds(int* partials, unsigned* finished, int* total, bool all_arrive, bool acquires) {
  __shared__ bool is_last;
  partials[thread_rank()] = 1;  // <- last_block last_block_without_acquire
  if (all_arrive) __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    is_last = atomicInc(finished, gridDim.x) == gridDim.x - 1;
  }
  __syncthreads();
  if (!is_last) return;
  if (acquires) __threadfence();
  // v last_block last_block_without_acquire
  for (unsigned block = 0; block < gridDim.x; ++block) atomicAdd(total, partials[block * blockDim.x + threadIdx.x]);
  if (threadIdx.x == 0) *finished = 0;
}

MENDED_BY(last_block, "race", "at a barrier") {
  const Array total(1);
  last_block_adds<<<500, 64>>>(Array(500 * 64), Array<unsigned>(1), total, !bad, true);
  require(total.first() == 500 * 64);
}

MENDED_BY(last_block_without_acquire, "race", "again after it is seen") {
  last_block_adds<<<4, 32>>>(Array(128), Array<unsigned>(1), Array(1), true, !bad);
}

__global__ void chained_scan(int* ticket, volatile int* ready, int* sums, bool fences) {
  const int tile = atomicAdd(ticket, 1);
  while (tile > 0 && ready[tile - 1] == 0) {
  }
  __threadfence();
  sums[tile] = 1 + (tile > 0 ? sums[tile - 1] : 0);  // <- look_back
  if (fences) __threadfence();
  ready[tile] = 1;
}

MENDED_BY(look_back, "race", "before the flag is set") {
  chained_scan<<<300, 1>>>(Array(1), Array(300), Array(300), !bad);
}

__global__ void release_and_acquire(int* flag, int* message, int* out, bool releases) {
  if (blockIdx.x == 1) {
    *message = 42;  // <- relaxed_flag
    if (releases) asm volatile("st.release.gpu.s32 [%0], 1;" ::"l"(flag) : "memory");
    if (!releases) asm volatile("st.relaxed.gpu.s32 [%0], 1;" ::"l"(flag) : "memory");
    return;
  }
  for (int seen = 0; seen == 0;) asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(seen) : "l"(flag) : "memory");
  *out = *message;  // <- relaxed_flag
}

MENDED_BY(relaxed_flag, "race", "a release and an acquire") {
  release_and_acquire<<<2, 1>>>(Array(1), Array(1), Array(1), !bad);
}

__global__ void rotate_grid(int* values, bool second_barrier) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  for (int round = 0; round < 3; ++round) {
    const int next = values[(thread_rank() + 65) % grid.size()];  // <- grid_barrier
    grid.sync();
    values[thread_rank()] = next + 1;  // <- grid_barrier
    if (second_barrier) grid.sync();
  }
}

MENDED_BY(grid_barrier, "race", "grid.sync") {
  const Array values(6 * 64);
  int* pointer = values;
  bool second_barrier = !bad;
  void* arguments[] = {&pointer, &second_barrier};
  cudaLaunchCooperativeKernel(reinterpret_cast<void*>(rotate_grid), 6, 64, arguments);
}

__global__ void __cluster_dims__(2) read_neighbour(int* out, bool barrier) {
  __shared__ int slots[64];
  const cooperative_groups::cluster_group cluster = cooperative_groups::this_cluster();
  slots[threadIdx.x] = 0;
  cluster.sync();
  slots[threadIdx.x] = 1;  // <- cluster_barrier
  barrier ? cluster.sync() : __syncthreads();
  // v cluster_barrier
  out[thread_rank()] = cluster.map_shared_rank(slots, int(cluster.block_rank() ^ 1))[threadIdx.x];
  cluster.sync();
}

MENDED_BY(cluster_barrier, "race", "cluster.sync") { read_neighbour<<<4, 64>>>(Array(256), !bad); }

__global__ void hand_over(int* out, int producer) {
  __shared__ int slots[96];
  slots[threadIdx.x] = 0;
  __syncthreads();
  slots[threadIdx.x] = 1;  // <- named_barrier
  if (threadIdx.x / 32 == 1) asm volatile("bar.arrive 1, 64;" ::: "memory");
  if (threadIdx.x >= 32) return;
  asm volatile("bar.sync 1, 64;" ::: "memory");
  out[threadIdx.x] = slots[producer * 32 + threadIdx.x];  // <- named_barrier
}

CASE(named_barrier, "race") { hand_over<<<1, 96>>>(Array(32), 1 + bad); }

__global__ void exchange_through_mbarrier(const int* in, int* out, bool waits) {
  __shared__ unsigned long long barrier;
  __shared__ alignas(16) int slots[64];
  const auto address = unsigned(__cvta_generic_to_shared(&barrier));
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 64;" ::"r"(address) : "memory");
  slots[threadIdx.x] = 0;
  __syncthreads();
  __pipeline_memcpy_async(&slots[threadIdx.x], &in[threadIdx.x], sizeof(int));  // <- mbarrier
  __pipeline_commit();
  __pipeline_wait_prior(0);
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(address) : "memory");
  for (int done = waits ? 0 : 1; done == 0;) {
    asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.s32 %0, 1, 0, p;}"
                 : "=r"(done)
                 : "r"(address)
                 : "memory");
  }
  out[threadIdx.x] = slots[63 - threadIdx.x];  // <- mbarrier
}

CASE(mbarrier, "race") { exchange_through_mbarrier<<<1, 64>>>(Array(64), Array(64), !bad); }

__global__ void copy_in_stages(const int* in, int* out, bool waits_for_both) {
  __shared__ alignas(16) int stages[2][32];
  for (unsigned stage = 0; stage < 2; ++stage) {
    __pipeline_memcpy_async(&stages[stage][threadIdx.x], &in[threadIdx.x], sizeof(int));
    __pipeline_commit();
  }
  __pipeline_wait_prior(1);
  __syncthreads();
  out[threadIdx.x] = stages[0][31 - threadIdx.x];
  if (waits_for_both) __pipeline_wait_prior(0);
  __syncthreads();
  out[32 + threadIdx.x] = stages[1][31 - threadIdx.x];  // <- unfinished_copy
}

MENDED_BY(unfinished_copy, "race", "wait_group 0") { copy_in_stages<<<1, 32>>>(Array(32), Array(64), !bad); }

#define COPY_IN_BULK "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];"

__global__ void copy_in_bulk(const int* in, int* out, bool waits) {
  __shared__ alignas(16) int tile[32];
  __shared__ unsigned long long barrier;
  const auto address = unsigned(__cvta_generic_to_shared(&barrier)), target = unsigned(__cvta_generic_to_shared(tile));
  asm volatile("mbarrier.init.shared.b64 [%0], 1; mbarrier.arrive.expect_tx.shared.b64 _, [%0], 128;" ::"r"(address));
  // v unfinished_bulk_copy
  asm volatile(COPY_IN_BULK ::"r"(target), "l"(in), "r"(address) : "memory");
  if (waits)
    asm volatile("{.reg .pred p; L: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra L;}" ::"r"(address)
                 : "memory");
  *out = tile[5];  // <- unfinished_bulk_copy
}

MENDED_BY(unfinished_bulk_copy, "race", "wait first at the mbarrier") {
  copy_in_bulk<<<1, 1>>>(Array(32), Array(1), !bad);
}

__global__ void store_fragments(float* out, int apart) {
  namespace wmma = nvcuda::wmma;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> tile;
  wmma::fill_fragment(tile, float(threadIdx.x / 32));  // NOLINT(bugprone-integer-division)
  // v overlapping_fragments fragment_past_the_end
  wmma::store_matrix_sync(out + threadIdx.x / 32 * apart, tile, 32, wmma::mem_row_major);
}

__global__ void store_same_fragments(float* out) {
  namespace wmma = nvcuda::wmma;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> tile;
  wmma::fill_fragment(tile, 1.0F);
  wmma::store_matrix_sync(out, tile, 16, wmma::mem_row_major);
}

MENDED_BY(overlapping_fragments, "race", "let one thread write it") {
  store_fragments<<<1, 64>>>(Array<float>(512), bad ? 8 : 16);
}
CORRECT(replicated_fragments) { store_same_fragments<<<1, 64>>>(Array<float>(256)); }
MENDED_BY(fragment_past_the_end, "out-of-bounds", "test the index") {
  store_fragments<<<1, 64>>>(Array<float>(bad ? 511 : 512), 16);
}

__global__ void add_by_cas(unsigned* total) {
  for (unsigned old = *total, assumed = old + 1; assumed != old;) {
    assumed = old;
    old = atomicCAS(total, assumed, assumed + 1);
  }
}

CORRECT(loop_around_cas) {
  const Array<unsigned> total(1);
  add_by_cas<<<8, 64>>>(total);
  require(total.first() == 512);
}

__global__ void agree_in_shared(int* out) {
  __shared__ int offset;
  offset = int(blockIdx.x * blockDim.x);
  out[*static_cast<volatile int*>(&offset) + threadIdx.x] = 1;
}

CORRECT(all_store_one_value) { agree_in_shared<<<4, 128>>>(Array(512)); }

__global__ void poll_in_shared(int* out) {
  volatile __shared__ int ready;
  __shared__ int message;
  if (threadIdx.x == 0) ready = 0;
  __syncthreads();
  if (threadIdx.x == 32) {
    message = 42;
    __threadfence_block();
    ready = 1;
  } else if (threadIdx.x == 0) {
    while (ready == 0) {
    }
    __threadfence_block();
    *out = message;
  }
}

CORRECT(flag_in_shared) { poll_in_shared<<<1, 64>>>(Array(1)); }

__global__ void exchange_in_tiles(int* out) {
  __shared__ int slots[256];
  const auto tile = cooperative_groups::tiled_partition<64>(cooperative_groups::this_thread_block());
  slots[threadIdx.x] = 1;
  tile.sync();
  out[threadIdx.x] = slots[threadIdx.x ^ 63];
}

CORRECT(tiles_of_two_warps) { exchange_in_tiles<<<1, 256>>>(Array(256)); }

__global__ void count_volatile(volatile int* total, bool is_atomic) {
  if (is_atomic) atomicAdd(const_cast<int*>(total), 1);
  if (!is_atomic) *total = *total + 1;  // <- volatile_counter
}

MENDED_BY(volatile_counter, "race", "atomic") { count_volatile<<<4, 64>>>(Array(1), !bad); }

__global__ void fold_volatile(volatile int* values, bool meets) {
  for (unsigned step = 16; step > 0; step /= 2) {
    const int sum = values[threadIdx.x] + values[threadIdx.x + step];  // <- volatile_tail
    if (meets) __syncwarp();
    values[threadIdx.x] = sum;  // <- volatile_tail
    if (meets) __syncwarp();
  }
}

MENDED_BY(volatile_tail, "race", "__syncwarp") { fold_volatile<<<1, 32>>>(Array(64), !bad); }

__global__ void reuse_slot(int* out, bool barrier) {
  __shared__ int slots[128];
  if (threadIdx.x == 0) slots[0] = 1000;
  __syncthreads();
  out[threadIdx.x] = slots[0];  // <- broadest_advice
  if (barrier) __syncthreads();
  slots[threadIdx.x] = int(threadIdx.x);  // <- broadest_advice
  __syncthreads();
  out[threadIdx.x] += slots[127 - threadIdx.x];
}

MENDED_BY(broadest_advice, "race", "__syncthreads") { reuse_slot<<<1, 128>>>(Array(128), !bad); }

__global__ void write_after_four_readers(int* value, int* done, int* out, unsigned silent) {
  if (blockIdx.x < 4) {
    out[blockIdx.x] = *value;  // <- third_reader
    __threadfence();
    if (blockIdx.x != silent) atomicAdd(done, 1);
    return;
  }
  while (atomicAdd(done, 0) < (silent < 4 ? 3 : 4)) {
  }
  __threadfence();
  *value = 1;  // <- third_reader
}

CASE(third_reader, "race") { write_after_four_readers<<<5, 1>>>(Array(1), Array(1), Array(4), bad ? 1 : 4); }
