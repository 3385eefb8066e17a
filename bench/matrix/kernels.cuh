// C = A * B^T for square matrices, through each of the three ways to the tensor cores. Sides are multiples of 128.
#pragma once

#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <mma.h>

#include <cuda/ptx>
#include <type_traits>

template <class In>
using Sum = std::conditional_t<std::is_same_v<In, int8_t>, int, float>;

// Calls INSTRUCTION(k, the types of D, A and B, that of C, the sums' constraint, wgmma's immediates) for In.
#define BY_TYPE(INSTRUCTION)                                                                                        \
  if constexpr (std::is_same_v<In, half>) INSTRUCTION("16", ".f32.f16.f16", ".f32", "+f", ", 1, 1, 0, 0");          \
  if constexpr (std::is_same_v<In, nv_bfloat16>) INSTRUCTION("16", ".f32.bf16.bf16", ".f32", "+f", ", 1, 1, 0, 0"); \
  if constexpr (std::is_same_v<In, __nv_fp8_e4m3>) INSTRUCTION("32", ".f32.e4m3.e4m3", ".f32", "+f", ", 1, 1");     \
  if constexpr (std::is_same_v<In, int8_t>) INSTRUCTION("32", ".s32.s8.s8", ".s32", "+r", "")

__device__ inline uint32_t shared_address(const void* pointer) { return uint32_t(__cvta_generic_to_shared(pointer)); }

template <class In>
__device__ void mma(Sum<In> (&d)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
#define MMA(k, types, c_type, sum, unused)                              \
  asm volatile("mma.sync.aligned.m16n8k" k ".row.col" types c_type      \
               " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
               : sum(d[0]), sum(d[1]), sum(d[2]), sum(d[3])             \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  BY_TYPE(MMA);
}

__device__ inline void load_matrices(uint32_t (&to)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(shared_address(row))
               : "memory");
}

// 128 threads start to copy 128 bytes from each of 64 rows. `place(row, chunk)` is where 16 of them go.
template <class In, class Place>
__device__ void fetch_tile(const In* matrix, int n, int first_row, int step, Place place) {
  for (int row = threadIdx.x / 8, chunk = threadIdx.x % 8; row < 64; row += 16) {
    const uint4* from = reinterpret_cast<const uint4*>(matrix + size_t(first_row + row) * n) + step * 8 + chunk;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(place(row, chunk))), "l"(from)
                 : "memory");
  }
}

// Runs `multiply(buffer)` for each step along k, while the next one's tiles arrive in the other buffer.
template <class In, class Place, class Multiply>
__device__ void for_each_step(const In* a, const In* b, int n, Place place, Multiply multiply) {
  const auto fetch = [&](int step) {
    fetch_tile(a, n, blockIdx.y * 64, step, [&](int row, int chunk) { return place(step % 2, 0, row, chunk); });
    fetch_tile(b, n, blockIdx.x * 64, step, [&](int row, int chunk) { return place(step % 2, 1, row, chunk); });
  };
  fetch(0);
  for (int step = 0, steps = n * sizeof(In) / 128; step < steps; ++step) {
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    if (step + 1 < steps) fetch(step + 1);
    multiply(step % 2);
  }
}

// A block computes 64 by 64, and each of its four warps 32 by 32.
template <class In>
__global__ void __launch_bounds__(128) by_mma(const In* a, const In* b, Sum<In>* c, int n) {
  __shared__ uint4 tiles[2][2][64][8];
  const auto place = [&](int buffer, int side, int row, int chunk) {
    return &tiles[buffer][side][row][chunk ^ row % 8];
  };
  const int lane = threadIdx.x % 32, top = threadIdx.x / 64 * 32, left = threadIdx.x / 32 % 2 * 32;
  Sum<In> sums[2][4][4] = {};
  for_each_step(a, b, n, place, [&](int buffer) {
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      uint32_t rows[2][4], columns[2][4];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        load_matrices(rows[i], place(buffer, 0, top + i * 16 + lane % 16, 2 * k + lane / 16));
        load_matrices(columns[i], place(buffer, 1, left + i * 16 + lane % 16, 2 * k + lane / 16));
      }
#pragma unroll
      for (int t = 0; t < 8; ++t)
        mma<In>(sums[t / 4][t % 4], rows[t / 4], columns[t % 4 / 2][t % 2], columns[t % 4 / 2][t % 2 + 2]);
    }
  });
#pragma unroll
  for (int t = 0; t < 32; ++t) {
    const size_t row = blockIdx.y * 64 + top + t / 16 * 16 + t % 4 / 2 * 8 + lane / 4;
    c[row * n + blockIdx.x * 64 + left + t / 4 % 4 * 8 + lane % 4 * 2 + t % 2] = sums[t / 16][t / 4 % 4][t % 4];
  }
}

template <class In>
__global__ void __launch_bounds__(128) by_wmma(const In* a, const In* b, Sum<In>* c, int n) {
  using namespace nvcuda::wmma;
  constexpr int pitch = 160 / sizeof(In);
  __shared__ __align__(32) In tiles[2][2][64][pitch];
  const int top = threadIdx.x / 64 * 32, left = threadIdx.x / 32 % 2 * 32;
  fragment<accumulator, 16, 16, 16, Sum<In>> sums[4];
  for (auto& sum : sums) fill_fragment(sum, 0);
  const auto place = [&](int buffer, int side, int row, int chunk) {
    return &tiles[buffer][side][row][chunk * 16 / sizeof(In)];
  };
  for_each_step(a, b, n, place, [&](int buffer) {
#pragma unroll
    for (int k = 0; k < 128 / sizeof(In); k += 16) {
      fragment<matrix_a, 16, 16, 16, In, row_major> rows[2];
      fragment<matrix_b, 16, 16, 16, In, col_major> columns[2];
      for (int i = 0; i < 2; ++i) {
        load_matrix_sync(rows[i], &tiles[buffer][0][top + 16 * i][k], pitch);
        load_matrix_sync(columns[i], &tiles[buffer][1][left + 16 * i][k], pitch);
      }
      for (int t = 0; t < 4; ++t) mma_sync(sums[t], rows[t / 2], columns[t % 2], sums[t]);
    }
  });
  for (int t = 0; t < 4; ++t) {
    store_matrix_sync(c + size_t(blockIdx.y * 64 + top + t / 2 * 16) * n + blockIdx.x * 64 + left + t % 2 * 16, sums[t],
                      n, mem_row_major);
  }
}

template <class In>
__device__ void wgmma(Sum<In> (&d)[64], uint64_t a, uint64_t b) {
#define EIGHT(sum, i) \
  sum(d[i]), sum(d[i + 1]), sum(d[i + 2]), sum(d[i + 3]), sum(d[i + 4]), sum(d[i + 5]), sum(d[i + 6]), sum(d[i + 7])
#define TEN(i) "%" #i "0,%" #i "1,%" #i "2,%" #i "3,%" #i "4,%" #i "5,%" #i "6,%" #i "7,%" #i "8,%" #i "9,"
#define WGMMA(k, types, unused, sum, immediates)                                                               \
  asm volatile("wgmma.mma_async.sync.aligned.m64n128k" k types " {" TEN() TEN(1) TEN(2) TEN(3) TEN(4)          \
                   TEN(5) "%60,%61,%62,%63}, %64, %65, 1" immediates ";"                                       \
               : EIGHT(sum, 0), EIGHT(sum, 8), EIGHT(sum, 16), EIGHT(sum, 24), EIGHT(sum, 32), EIGHT(sum, 40), \
                 EIGHT(sum, 48), EIGHT(sum, 56)                                                                \
               : "l"(a), "l"(b)                                                                                \
               : "memory")
  BY_TYPE(WGMMA);
}

struct Stage {
  alignas(1024) uint8_t a[128][128], b[128][128];
};
inline constexpr int stages = 4;

// A block computes 128 by 128 with two warpgroups. One more warp keeps the stages full, with tensor copies whose boxes
// are 128 rows of 128 bytes. The stages are the dynamic shared memory.
template <class In>
__global__ void __launch_bounds__(288)
    by_wgmma(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, Sum<In>* c, int n) {
  namespace ptx = cuda::ptx;
  extern __shared__ Stage tiles[];
  __shared__ uint64_t full[stages], empty[stages];
  if (threadIdx.x < stages) {
    ptx::mbarrier_init(&full[threadIdx.x], 1);
    ptx::mbarrier_init(&empty[threadIdx.x], 2);
    ptx::fence_proxy_async();
  }
  __syncthreads();
  const int steps = n * sizeof(In) / 128;
  for (int step = 0; threadIdx.x == 256 && step < steps; ++step) {
    const int at = step % stages;
    while (!ptx::mbarrier_try_wait_parity(&empty[at], (step / stages + 1) % 2)) continue;
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &full[at], sizeof(Stage));
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tiles[at].a, &a,
                              {step * 128, int(blockIdx.y * 128)}, &full[at]);
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tiles[at].b, &b,
                              {step * 128, int(blockIdx.x * 128)}, &full[at]);
  }
  if (threadIdx.x >= 256) return;

  constexpr uint64_t swizzled_by_128_bytes = 0x4000'0040'0001'0000;
  const auto descriptor = [](const void* start) {
    return swizzled_by_128_bytes | (shared_address(start) & 0x3ffff) >> 4;
  };
  Sum<In> sums[64] = {};
  for (int step = 0; step < steps; ++step) {
    const int at = step % stages;
    while (!ptx::mbarrier_try_wait_parity(&full[at], step / stages % 2)) continue;
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int k = 0; k < 128; k += 32)
      wgmma<In>(sums, descriptor(&tiles[at].a[threadIdx.x / 128 * 64][k]), descriptor(&tiles[at].b[0][k]));
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
    if (threadIdx.x % 128 == 0) ptx::mbarrier_arrive(&empty[at]);
  }
#pragma unroll
  for (int t = 0; t < 64; ++t) {
    const size_t row = blockIdx.y * 128 + threadIdx.x / 32 * 16 + t % 4 / 2 * 8 + threadIdx.x % 32 / 4;
    c[row * n + blockIdx.x * 128 + t / 4 * 8 + threadIdx.x % 4 * 2 + t % 2] = sums[t];
  }
}
