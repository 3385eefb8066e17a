// Operations in flight: copies, mbarriers, proxies, wgmma, clusters and dependent launches.
#pragma once

#include <cooperative_groups.h>
#include <mma.h>

#include "cases.cuh"

#define PTX(...) asm volatile(__VA_ARGS__ : "memory")

inline __device__ unsigned in_shared(const void* pointer) { return unsigned(__cvta_generic_to_shared(pointer)); }

enum class Slip {
  none,
  short_wait,
  late_wait,
  no_copy,
  not_drained,
  stale_parity,
  few_bytes,
  early_refill,
  unseen_barrier,
  no_barrier,
  no_fence,
  late_fence,
  no_wait,
  early_overwrite,
  early_exit,
  unfenced_registers
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SLIP(name, kind, help, kernel, threads, slip) \
  MENDED_BY(name, kind, help) { kernel<<<1, threads>>>(Array(256), Array(256), bad ? Slip::slip : Slip::none); }

// NOLINTEND(bugprone-macro-parentheses)

#define COPY_16 "cp.async.cg.shared.global [%0], [%1], 16; cp.async.commit_group;"
#define LOAD_MATRIX "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"

__global__ void load_matrices(const int* in, int* out, Slip slip) {
  __shared__ int4 stages[2][64];
  for (int stage = 0; stage < 2 && slip != Slip::no_copy; ++stage)
    PTX(COPY_16 ::"r"(in_shared(&stages[stage][threadIdx.x])), "l"(in + size_t{4} * threadIdx.x));
  if (slip == Slip::short_wait) PTX("cp.async.wait_group 2;" ::);  // <- wait_one_group_short
  if (slip != Slip::short_wait && slip != Slip::late_wait) PTX("cp.async.wait_group 1;" ::);
  __syncthreads();
  if (slip == Slip::late_wait) PTX("cp.async.wait_group 1;" ::);
  int pair = 0;
  // v wait_one_group_short wait_after_barrier unwritten_matrix
  PTX(LOAD_MATRIX : "=r"(pair) : "r"(in_shared(&stages[0][threadIdx.x ^ 32])));
  out[threadIdx.x] = pair + 1;
  if (slip != Slip::not_drained) PTX("cp.async.wait_group 0;" ::);
  __syncthreads();
  static_cast<volatile int&>(stages[1][63 - threadIdx.x].x) = 0;  // <- copy_not_drained
}

SLIP(wait_one_group_short, "race", "wait_group 1", load_matrices, 64, short_wait)
SLIP(wait_after_barrier, "race", "wait", load_matrices, 64, late_wait)
SLIP(unwritten_matrix, "uninitialized", "write each element", load_matrices, 64, no_copy)
SLIP(copy_not_drained, "race", "wait_group 0", load_matrices, 64, not_drained)

#define LOAD_BULK "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];"
#define AWAIT "{.reg .pred p; L: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra L;}"

__global__ void load_in_rounds(const int* in, int* out, Slip slip) {
  __shared__ alignas(16) int tile[64];
  __shared__ unsigned long long barrier;
  const unsigned full = in_shared(&barrier);
  if (threadIdx.x == 0) PTX("mbarrier.init.shared.b64 [%0], 1;" ::"r"(full));  // <- mbarrier_not_visible
  if (slip != Slip::unseen_barrier) __syncthreads();
  for (unsigned round = 0; round < (slip == Slip::few_bytes ? 1 : 2); ++round) {
    if (threadIdx.x == 0) {
      PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(full), "r"(slip == Slip::few_bytes ? 128 : 256));
      for (int half = 0; half < 64; half += 32) PTX(LOAD_BULK ::"r"(in_shared(tile + half)), "l"(in), "r"(full));
    }
    PTX(AWAIT ::"r"(full), "r"(slip == Slip::stale_parity ? 0 : round));  // <- stale_parity too_few_bytes
    out[64 * round + threadIdx.x] = tile[threadIdx.x];  // <- stale_parity too_few_bytes stage_reused_early
    if (slip != Slip::early_refill) __syncthreads();
  }
}

SLIP(stale_parity, "race", "parity", load_in_rounds, 64, stale_parity)
SLIP(too_few_bytes, "race", "expect_tx", load_in_rounds, 64, few_bytes)
SLIP(mbarrier_not_visible, "race", "after mbarrier.init", load_in_rounds, 64, unseen_barrier)
SLIP(stage_reused_early, "race", "before the copy", load_in_rounds, 32, early_refill)

__global__ void arrive_at_barrier(const int* /*in*/, int* /*out*/, Slip slip) {
  __shared__ unsigned long long barrier;
  if (slip != Slip::no_barrier) PTX("mbarrier.init.shared.b64 [%0], 1;" ::"r"(in_shared(&barrier)));
  PTX("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(in_shared(&barrier)));  // <- mbarrier_not_initialized
}

SLIP(mbarrier_not_initialized, "uninitialized", "mbarrier.init", arrive_at_barrier, 1, no_barrier)

#define STORE_BULK "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256; cp.async.bulk.commit_group;"

__global__ void store_tile(const int* in, int* out, Slip slip) {
  __shared__ alignas(16) int tile[64];
  tile[threadIdx.x] = in[threadIdx.x];  // <- no_proxy_fence proxy_fence_after_barrier
  if (slip != Slip::no_fence && slip != Slip::late_fence) PTX("fence.proxy.async;" ::);
  __syncthreads();
  if (slip == Slip::late_fence) PTX("fence.proxy.async;" ::);
  if (threadIdx.x == 0) PTX(STORE_BULK ::"l"(out), "r"(in_shared(tile)));  // <- exit_during_bulk_store
  if (slip == Slip::early_exit) return;
  if (threadIdx.x == 0 && slip != Slip::no_wait) PTX("cp.async.bulk.wait_group.read 0;" ::);
  __syncthreads();
  static_cast<volatile int&>(tile[threadIdx.x]) = 1;  // <- bulk_store_not_awaited
}

SLIP(no_proxy_fence, "race", "fence.proxy.async", store_tile, 64, no_fence)
SLIP(proxy_fence_after_barrier, "race", "before the barrier", store_tile, 64, late_fence)
SLIP(bulk_store_not_awaited, "race", "cp.async.bulk.wait_group", store_tile, 64, no_wait)
SLIP(exit_during_bulk_store, "race", "before it exits", store_tile, 64, early_exit)

#define MULTIPLY_UNFENCED                                                                      \
  "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;" \
  "wgmma.commit_group.sync.aligned;"
#define MULTIPLY "wgmma.fence.sync.aligned;" MULTIPLY_UNFENCED
#define SUMS "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)

__global__ void multiply_tiles(const int* in, int* out, Slip slip) {
  __shared__ alignas(128) int4 tile[128];
  tile[threadIdx.x] = make_int4(in[0], 0, 0, 0);  // <- product_without_proxy_fence
  if (slip != Slip::no_fence && slip != Slip::late_fence) PTX("fence.proxy.async;" ::);
  __syncthreads();
  if (slip == Slip::late_fence) PTX("fence.proxy.async;" ::);
  const unsigned long descriptor = in_shared(tile) >> 4 | 8UL << 16 | 16UL << 32;
  float4 sums{};
  PTX(MULTIPLY:SUMS : "l"(descriptor));
  for (int round = in[1]; round < 2; ++round) PTX(MULTIPLY "wgmma.wait_group.sync.aligned 1;" : SUMS : "l"(descriptor));
  __syncthreads();
  if (slip == Slip::early_overwrite) tile[threadIdx.x].x = 1;  // <- operand_overwritten
  if (slip != Slip::no_wait) PTX("wgmma.wait_group.sync.aligned 0;" : SUMS:);
  out[threadIdx.x] = int(sums.x);  // <- accumulator_read_early
  PTX("wgmma.wait_group.sync.aligned 0;" ::);
  tile[threadIdx.x].y = 1;
}

SLIP(product_without_proxy_fence, "race", "fence.proxy.async", multiply_tiles, 128, no_fence)
CORRECT(product_fenced_by_its_issuer) { multiply_tiles<<<1, 128>>>(Array(256), Array(256), Slip::late_fence); }
SLIP(operand_overwritten, "race", "wgmma.wait_group", multiply_tiles, 128, early_overwrite)
SLIP(accumulator_read_early, "race", "wgmma.wait_group", multiply_tiles, 128, no_wait)

__global__ void rescale_products(const int* in, int* out, Slip slip) {
  __shared__ alignas(128) int4 tile[128];
  tile[threadIdx.x] = make_int4(0, 0, 0, 0);
  PTX("fence.proxy.async;" ::);
  __syncthreads();
  const unsigned long descriptor = in_shared(tile) >> 4 | 8UL << 16 | 16UL << 32;
  float4 sums{};
  if (slip != Slip::no_fence) PTX("wgmma.fence.sync.aligned;" : SUMS:);
  PTX(MULTIPLY_UNFENCED:SUMS : "l"(descriptor));  // <- no_first_wgmma_fence
  PTX(MULTIPLY_UNFENCED "wgmma.wait_group.sync.aligned 0;" : SUMS : "l"(descriptor));
  sums.x *= float(in[0]);
  if (slip != Slip::unfenced_registers) PTX("wgmma.fence.sync.aligned;" : SUMS:);
  PTX(MULTIPLY_UNFENCED "wgmma.wait_group.sync.aligned 0;" : SUMS : "l"(descriptor));  // <- no_later_wgmma_fence
  out[threadIdx.x] = int(sums.x);
}

SLIP(no_first_wgmma_fence, "race", "wgmma.fence", rescale_products, 128, no_fence)
SLIP(no_later_wgmma_fence, "race", "wgmma.fence", rescale_products, 128, unfenced_registers)

__global__ void expect_bytes(const int* in, unsigned count) {
  __shared__ alignas(128) int4 tile[128];
  __shared__ unsigned long long barrier;
  const unsigned full = in_shared(&barrier);
  tile[threadIdx.x] = make_int4(0, 0, 0, 0);
  if (threadIdx.x == 0) {
    PTX("mbarrier.init.shared.b64 [%0], 1; mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(full), "r"(count));
  }
  PTX("fence.proxy.async;" ::);
  __syncthreads();
  if (threadIdx.x == 0) PTX(LOAD_BULK ::"r"(in_shared(tile + 120)), "l"(in), "r"(full));
  float4 sums{};
  PTX(MULTIPLY:SUMS : "l"(in_shared(tile) >> 4 | 8UL << 16 | 8UL << 32));
  PTX(AWAIT ::"r"(full), "r"(0));  // <- too_many_bytes
  PTX("wgmma.wait_group.sync.aligned 0;" : SUMS:);
}

MENDED_BY(too_many_bytes, "sync", "expect_tx must count") { expect_bytes<<<1, 128>>>(Array(32), bad ? 256 : 128); }

namespace wmma = nvcuda::wmma;

__global__ void multiply_fragments(const int* /*in*/, int* out, Slip slip) {
  __shared__ alignas(32) half operand[256];
  __shared__ alignas(32) float product[256];
  for (unsigned at = threadIdx.x; at < (slip == Slip::no_copy ? 128 : 256); at += 32) operand[at] = 0;
  __syncwarp();
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> b;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
  wmma::fill_fragment(sums, 0.0F);
  wmma::load_matrix_sync(a, operand, 16);
  wmma::load_matrix_sync(b, operand, 16);
  wmma::mma_sync(sums, a, b, sums);
  wmma::store_matrix_sync(product, sums, 16, wmma::mem_row_major);  // <- fragment_read_at_once
  if (slip != Slip::no_barrier) __syncwarp();
  out[threadIdx.x] = int(product[threadIdx.x]);  // <- fragment_read_at_once unwritten_through_product
}

SLIP(fragment_read_at_once, "race", "__syncwarp", multiply_fragments, 32, no_barrier)
SLIP(unwritten_through_product, "uninitialized", "write each element", multiply_fragments, 32, no_copy)

__global__ void __cluster_dims__(2) read_first_block(int* out, bool stays) {
  __shared__ int answer;
  const cooperative_groups::cluster_group cluster = cooperative_groups::this_cluster();
  if (cluster.thread_rank() == 0) answer = 42;
  cluster.sync();
  out[thread_rank()] = *cluster.map_shared_rank(&answer, 0);  // <- block_may_have_exited
  if (stays) cluster.sync();
}

MENDED_BY(block_may_have_exited, "race", "before the blocks exit") { read_first_block<<<2, 32>>>(Array(64), !bad); }

__global__ void __cluster_dims__(2) signal_other_block(bool has_fence) {
  __shared__ unsigned long long barrier;
  PTX("mbarrier.init.shared.b64 [%0], 1;" ::"r"(in_shared(&barrier)));
  if (has_fence) PTX("fence.mbarrier_init.release.cluster;" ::);
  PTX("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::);
  unsigned other = 0;
  PTX("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(other) : "r"(in_shared(&barrier)), "r"(blockIdx.x ^ 1));
  PTX("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(other));  // <- no_mbarrier_init_fence
  cooperative_groups::this_cluster().sync();
}

MENDED_BY(no_mbarrier_init_fence, "race", "fence.mbarrier_init") { signal_other_block<<<2, 1>>>(!bad); }

__global__ void __cluster_dims__(2) swap_answers(int* out, bool is_relaxed) {
  __shared__ int answer;
  answer = 42;
  if (is_relaxed) PTX("barrier.cluster.arrive.relaxed;" ::);
  if (!is_relaxed) PTX("barrier.cluster.arrive;" ::);
  PTX("barrier.cluster.wait;" ::);
  out[blockIdx.x] =
      *cooperative_groups::cluster_group::map_shared_rank(&answer, int(blockIdx.x ^ 1));  // <- relaxed_arrival
  PTX("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::);
}

MENDED_BY(relaxed_arrival, "race", "without .relaxed") { swap_answers<<<2, 1>>>(Array(2), bad); }

__global__ void fill_as_primary(int* values) {
  cudaTriggerProgrammaticLaunchCompletion();
  values[threadIdx.x] = 7;  // <- no_grid_wait
}

__global__ void read_as_dependent(const int* values, int* out, bool waits) {
  if (waits) cudaGridDependencySynchronize();
  out[threadIdx.x] = values[threadIdx.x];  // <- no_grid_wait
}

MENDED_BY(no_grid_wait, "race", "cudaGridDependencySynchronize") {
  const Array values(32), out(32);
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{1, 32, 0, nullptr, &early, 1};
  fill_as_primary<<<1, 32>>>(values);
  cudaLaunchKernelEx(&config, read_as_dependent, static_cast<int*>(values), static_cast<int*>(out), !bad);
}

__global__ void read_back(int* values, int* out, bool is_cached) {
  values[threadIdx.x] = 1;  // <- read_only_cache
  __syncthreads();
  out[threadIdx.x] = is_cached ? __ldg(values + (threadIdx.x ^ 1)) : values[threadIdx.x ^ 1];  // <- read_only_cache
}

MENDED_BY(read_only_cache, "race", "plain load") { read_back<<<1, 32>>>(Array(32), Array(32), bad); }
