// Matrix products C = A * B^T and attention, as people tune them by hand for wmma, mma.sync and the FMA pipes.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include "inputs.cuh"

namespace wmma = nvcuda::wmma;

template <int tiles>
__global__ void wmma_direct(const half* a, const half* b, float* c, int n, int k) {
  const int warp = threadIdx.x / 32;
  const int row = (blockIdx.y * 2 + warp / 2) * 16 * tiles, column = (blockIdx.x * 2 + warp % 2) * 16 * tiles;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums[tiles][tiles];
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left[tiles];
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> right[tiles];
  for (int i = 0; i < tiles * tiles; ++i) wmma::fill_fragment(sums[i / tiles][i % tiles], 0);
  for (int at = 0; at < k; at += 16) {
    for (int i = 0; i < tiles; ++i) {
      wmma::load_matrix_sync(left[i], a + (row + 16 * i) * k + at, k);
      wmma::load_matrix_sync(right[i], b + (column + 16 * i) * k + at, k);
    }
#pragma unroll
    for (int i = 0; i < tiles * tiles; ++i)
      wmma::mma_sync(sums[i / tiles][i % tiles], left[i / tiles], right[i % tiles], sums[i / tiles][i % tiles]);
  }
#pragma unroll
  for (int i = 0; i < tiles * tiles; ++i)
    wmma::store_matrix_sync(c + (row + i / tiles * 16) * n + column + i % tiles * 16, sums[i / tiles][i % tiles], n,
                            wmma::mem_row_major);
}

// Eight warps, each with 4 by 2 fragments of `side` by `side`. A row of a tile is 64 bytes and its padding.
template <class T, class Operand, class Sum, int side, int depth, int padding>
__global__ void __launch_bounds__(256) wmma_shared(const T* a, const T* b, Sum* c, int n, int k) {
  constexpr int rows = 8 * side, width = 64 / sizeof(T), pitch = width + padding / sizeof(T);
  __shared__ __align__(128) T tiles[2][rows][pitch];
  const int top = threadIdx.x / 128 * 4 * side, first = threadIdx.x / 32 % 4 * 2 * side;
  wmma::fragment<wmma::accumulator, side, side, depth, Sum> sums[8];
  for (auto& sum : sums) wmma::fill_fragment(sum, 0);
  for (int at = 0; at < k; at += width) {
#pragma unroll
    for (int round = 0; round < rows / 64; ++round) {
      const int row = round * 64 + threadIdx.x / 4, column = threadIdx.x % 4 * width / 4;
      *(uint4*)&tiles[0][row][column] = *(const uint4*)&a[(blockIdx.y * rows + row) * k + at + column];
      *(uint4*)&tiles[1][row][column] = *(const uint4*)&b[(blockIdx.x * rows + row) * k + at + column];
    }
    __syncthreads();
#pragma unroll
    for (int step = 0; step < width; step += depth) {
      wmma::fragment<wmma::matrix_a, side, side, depth, Operand, wmma::row_major> left[4];
      wmma::fragment<wmma::matrix_b, side, side, depth, Operand, wmma::col_major> right[2];
      for (int i = 0; i < 4; ++i) wmma::load_matrix_sync(left[i], &tiles[0][top + i * side][step], pitch);
      for (int i = 0; i < 2; ++i) wmma::load_matrix_sync(right[i], &tiles[1][first + i * side][step], pitch);
#pragma unroll
      for (int i = 0; i < 8; ++i) wmma::mma_sync(sums[i], left[i / 2], right[i % 2], sums[i]);
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 8; ++i)
    wmma::store_matrix_sync(c + (blockIdx.y * rows + top + i / 2 * side) * n + blockIdx.x * rows + first + i % 2 * side,
                            sums[i], n, wmma::mem_row_major);
}

enum class Kind { f16, bf16, tf32, s8 };

template <Kind kind>
__device__ void multiply(unsigned (&d)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
#define PRODUCT(form)                                                                         \
  asm volatile("mma.sync.aligned." form " {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};" \
               : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])                               \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if (kind == Kind::f16) PRODUCT("m16n8k16.row.col.f32.f16.f16.f32");
  if (kind == Kind::bf16) PRODUCT("m16n8k16.row.col.f32.bf16.bf16.f32");
  if (kind == Kind::tf32) PRODUCT("m16n8k8.row.col.f32.tf32.tf32.f32");
  if (kind == Kind::s8) PRODUCT("m16n8k32.row.col.s32.s8.s8.s32");
}

template <bool transposes = false>
__device__ void load_matrices(unsigned (&r)[4], unsigned address) {
#define LOAD(form)                                                         \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form " {%0,%1,%2,%3},[%4];" \
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])            \
               : "r"(address))
  if (transposes) LOAD(".trans.shared.b16");
  if (!transposes) LOAD(".shared.b16");
}

// Of the 16-byte chunk of a tile whose rows have `chunks`, swizzled against bank conflicts.
template <int chunks>
__device__ unsigned chunk_offset(int row, int chunk) {
  return (row * chunks + (chunk ^ row % 8)) * 16;
}

template <int rows, int chunks, int threads>
__device__ void fetch_tile(unsigned tile, const uint4* from, int pitch) {
#pragma unroll
  for (int round = 0; round < rows * chunks / threads; ++round) {
    const int row = (round * threads + threadIdx.x) / chunks, chunk = threadIdx.x % chunks;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(tile + chunk_offset<chunks>(row, chunk)),
                 "l"(from + row * pitch + chunk));
  }
}

__device__ void commit() { asm volatile("cp.async.commit_group;"); }
template <int pending>
__device__ void await_tiles() {
  asm volatile("cp.async.wait_group %0;" ::"n"(pending));
  __syncthreads();
}

extern __shared__ __align__(128) char stages_of_tiles[];

// `k` is in chunks. The warps stand in two rows.
template <Kind kind, int rows, int columns, int warps, int stages>
__global__ void __launch_bounds__(32 * warps) mma_pipelined(const uint4* a, const uint4* b, uint2* c, int n, int k) {
  constexpr int down = rows / 32, across = columns / (warps / 2) / 16, stage_bytes = (rows + columns) * 128;
  const int lane = threadIdx.x % 32, top = threadIdx.x / 32 % 2 * 16 * down, first = threadIdx.x / 64 * 16 * across;
  const unsigned base = shared_address(stages_of_tiles);
  const auto fetch = [&](int step) {
    const unsigned tile = base + step % stages * stage_bytes;
    if (step < k / 8) {
      fetch_tile<rows, 8, 32 * warps>(tile, a + blockIdx.y * rows * k + step * 8, k);
      fetch_tile<columns, 8, 32 * warps>(tile + rows * 128, b + blockIdx.x * columns * k + step * 8, k);
    }
    commit();
  };
  unsigned sums[down][2 * across][4] = {};
  for (int step = 0; step < stages - 1; ++step) fetch(step);
  for (int step = 0; step < k / 8; ++step) {
    await_tiles<stages - 2>();
    fetch(step + stages - 1);
    const unsigned tile = base + step % stages * stage_bytes;
#pragma unroll
    for (int chunk = 0; chunk < 8; chunk += 2) {
      unsigned left[down][4], right[across][4];
#pragma unroll
      for (int i = 0; i < down; ++i)
        load_matrices(left[i], tile + chunk_offset<8>(top + 16 * i + lane % 16, chunk + lane / 16));
#pragma unroll
      for (int j = 0; j < across; ++j)
        load_matrices(right[j], tile + chunk_offset<8>(rows + first + 16 * j + lane % 16, chunk + lane / 16));
#pragma unroll
      for (int i = 0; i < down; ++i) {
#pragma unroll
        for (int j = 0; j < 2 * across; ++j)
          multiply<kind>(sums[i][j], left[i], right[j / 2][j % 2], right[j / 2][j % 2 + 2]);
      }
    }
  }
  uint2* own = c + (blockIdx.y * rows + top + lane / 4) * (n / 2) + (blockIdx.x * columns + first) / 2 + lane % 4;
#pragma unroll
  for (int i = 0; i < 2 * down; ++i) {
#pragma unroll
    for (int j = 0; j < 2 * across; ++j)
      own[i * 4 * n + 4 * j] = {sums[i / 2][j][i % 2 * 2], sums[i / 2][j][i % 2 * 2 + 1]};
  }
}

// Each thread has `own` by `own` sums, and loads the next tile into registers while it computes.
template <class T, int own>
__global__ void __launch_bounds__(256) register_tiles(const T* a, const T* b, T* c, int n, int k) {
  constexpr int side = 16 * own, depth = 8, loads = side * depth / 256;
  __shared__ __align__(16) T tiles[2][depth][side + 4];
  const int x = threadIdx.x % 16, y = threadIdx.x / 16, row = threadIdx.x / depth, column = threadIdx.x % depth;
  T sums[own][own] = {}, next[2][loads];
  const auto fetch = [&](int at) {
    for (int i = 0; i < loads; ++i) {
      next[0][i] = a[(blockIdx.y * side + row + 32 * i) * k + at + column];
      next[1][i] = b[(blockIdx.x * side + row + 32 * i) * k + at + column];
    }
  };
  const auto spread = [](int thread, int i) { return i / 4 * 64 + thread * 4 + i % 4; };
  fetch(0);
  for (int at = 0; at < k; at += depth) {
    for (int i = 0; i < 2 * loads; ++i) tiles[i % 2][column][row + i / 2 * 32] = next[i % 2][i / 2];
    __syncthreads();
    if (at + depth < k) fetch(at + depth);
#pragma unroll
    for (int step = 0; step < depth; ++step) {
#pragma unroll
      for (int i = 0; i < own * own; ++i)
        sums[i / own][i % own] += tiles[0][step][spread(y, i / own)] * tiles[1][step][spread(x, i % own)];
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < own * own; ++i)
    c[(blockIdx.y * side + spread(y, i / own)) * n + blockIdx.x * side + spread(x, i % own)] = sums[i / own][i % own];
}

__device__ unsigned pack(float low, float high) {
  const half2 both = __floats2half2_rn(low, high);
  return reinterpret_cast<const unsigned&>(both);
}

// Softmax(Q K^T) V in one pass. A warp has 16 queries, and a step 64 keys; a head's row has `chunks` of 8 halves.
template <int chunks, int warps, bool is_causal>
__global__ void __launch_bounds__(32 * warps)
    flash_attention(const uint4* q, const uint4* k, const uint4* v, unsigned* out, int length) {
  constexpr int tile_bytes = 64 * chunks * 16;
  const int lane = threadIdx.x % 32, top = threadIdx.x / 32 * 16, query = blockIdx.x * 16 * warps + top + lane / 4;
  const int head = blockIdx.y * length * chunks, steps = is_causal ? (blockIdx.x + 1) * warps / 4 : length / 64;
  const unsigned base = shared_address(stages_of_tiles);
  const auto fetch = [&](int step) {
    fetch_tile<64, chunks, 32 * warps>(base + step % 2 * 2 * tile_bytes, k + head + step * 64 * chunks, chunks);
    fetch_tile<64, chunks, 32 * warps>(base + (step % 2 * 2 + 1) * tile_bytes, v + head + step * 64 * chunks, chunks);
    commit();
  };
  fetch_tile<16 * warps, chunks, 32 * warps>(base + 2 * tile_bytes, q + head + blockIdx.x * 16 * warps * chunks,
                                             chunks);
  fetch(0);
  await_tiles<0>();
  unsigned queries[chunks / 2][4], sums[chunks][4] = {};
#pragma unroll
  for (int i = 0; i < chunks / 2; ++i)
    load_matrices(queries[i], base + 2 * tile_bytes + chunk_offset<chunks>(top + lane % 16, 2 * i + lane / 16));
  float most[2] = {-1e30F, -1e30F}, total[2] = {};
  for (int step = 0; step < steps; ++step) {
    await_tiles<0>();
    if (step + 1 < steps) fetch(step + 1);
    const unsigned keys = base + step % 2 * 2 * tile_bytes;
    unsigned scores[8][4] = {}, right[4], weights[4][4];
#pragma unroll
    for (int i = 0; i < 2 * chunks; ++i) {
      load_matrices(right, keys + chunk_offset<chunks>(i % 4 * 16 + lane % 16, i / 4 * 2 + lane / 16));
      for (int j = 0; j < 2; ++j) multiply<Kind::f16>(scores[i % 4 * 2 + j], queries[i / 4], right[j], right[j + 2]);
    }
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      float own[16], highest = most[row];
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        const bool is_hidden = is_causal && step * 64 + i / 2 * 8 + lane % 4 * 2 + i % 2 > query + 8 * row;
        own[i] = is_hidden ? -1e30F : __uint_as_float(scores[i / 2][2 * row + i % 2]);
        highest = fmaxf(highest, own[i]);
      }
      for (int other = 1; other < 4; other *= 2) highest = fmaxf(highest, __shfl_xor_sync(~0U, highest, other));
      const float fading = __expf(most[row] - highest);
      most[row] = highest;
      total[row] *= fading;
#pragma unroll
      for (int i = 0; i < 16; ++i) total[row] += own[i] = __expf(own[i] - highest);
#pragma unroll
      for (int i = 0; i < 8; ++i) weights[i / 2][i % 2 * 2 + row] = pack(own[2 * i], own[2 * i + 1]);
#pragma unroll
      for (int i = 0; i < 2 * chunks; ++i) reinterpret_cast<float&>(sums[i / 2][2 * row + i % 2]) *= fading;
    }
#pragma unroll
    for (int i = 0; i < 2 * chunks; ++i) {
      const int part = i / (chunks / 2), chunk = i % (chunks / 2) * 2;
      load_matrices<true>(right, keys + tile_bytes + chunk_offset<chunks>(part * 16 + lane % 16, chunk + lane / 16));
      for (int j = 0; j < 2; ++j) multiply<Kind::f16>(sums[chunk + j], weights[part], right[2 * j], right[2 * j + 1]);
    }
  }
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    for (int other = 1; other < 4; other *= 2) total[row] += __shfl_xor_sync(~0U, total[row], other);
    const float scale = 1 / total[row];
#pragma unroll
    for (int i = 0; i < chunks; ++i)
      out[(head + (query + 8 * row) * chunks + i) * 4 + lane % 4] =
          pack(__uint_as_float(sums[i][2 * row]) * scale, __uint_as_float(sums[i][2 * row + 1]) * scale);
  }
}

int main(int count, char** words) {
  const device_array<half> inputs(random_values<half>(12 << 20));
  const device_array<double> results(4 << 20);
  const auto in = [&](int which) { return static_cast<void*>(inputs.get() + which * (4 << 20)); };
  const auto product = [&]<class In, class Out>(void (*kernel)(const In*, const In*, Out*, int, int), int rows,
                                                int columns, int threads, int shared, int m, int n, int k) {
    launch(kernel, dim3(n / columns, m / rows), threads, shared, (In*)in(0), (In*)in(1), (Out*)results.get(), n, k);
  };
  const auto attend = [&](auto kernel, int chunks, int warps, int length, int heads) {
    launch(kernel, dim3(length / 16 / warps, heads), 32 * warps, 4096 * chunks, (uint4*)in(0), (uint4*)in(1),
           (uint4*)in(2), (unsigned*)results.get(), length);
  };
  if (!wants_held_out(count, words)) {
    product(wmma_direct<1>, 32, 32, 128, 0, 1024, 1024, 512);
    product(wmma_shared<half, half, float, 16, 16, 16>, 128, 128, 256, 0, 2048, 2048, 512);
    product(wmma_shared<signed char, signed char, int, 16, 16, 0>, 128, 128, 256, 0, 1024, 2048, 1024);
    product(mma_pipelined<Kind::f16, 128, 128, 4, 3>, 128, 128, 128, 3 << 15, 2048, 2048, 128);
    product(mma_pipelined<Kind::f16, 64, 64, 4, 2>, 64, 64, 128, 2 << 14, 1024, 1024, 128);
    product(register_tiles<float, 8>, 128, 128, 256, 0, 2048, 2048, 128);
    attend(flash_attention<8, 4, false>, 8, 4, 1024, 16);
    return 0;
  }
  product(wmma_direct<2>, 64, 64, 128, 0, 2048, 1024, 768);
  product(wmma_shared<nv_bfloat16, nv_bfloat16, float, 16, 16, 0>, 128, 128, 256, 0, 1536, 1280, 1024);
  product(wmma_shared<float, wmma::precision::tf32, float, 16, 8, 16>, 128, 128, 256, 0, 2048, 2048, 256);
  product(wmma_shared<double, double, double, 8, 4, 32>, 64, 64, 256, 0, 1024, 1024, 256);
  product(mma_pipelined<Kind::bf16, 128, 256, 8, 3>, 128, 256, 256, 3 * 49152, 2048, 2048, 128);
  product(mma_pipelined<Kind::tf32, 128, 64, 4, 4>, 128, 64, 128, 4 * 24576, 1536, 1536, 128);
  product(mma_pipelined<Kind::s8, 128, 128, 8, 4>, 128, 128, 256, 4 << 15, 2048, 2048, 96);
  product(register_tiles<double, 4>, 64, 64, 256, 0, 1024, 1024, 256);
  attend(flash_attention<16, 8, true>, 16, 8, 1024, 16);
  attend(flash_attention<16, 4, false>, 16, 4, 512, 32);
}
