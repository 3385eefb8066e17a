// Measures the units that tuned kernels use, one at a time: tensor cores, textures, asynchronous copies, local memory.
// Build: nvcc -O2 -std=c++20 -arch=sm_90a units.cu
#include <cstdint>

#include "timing.cuh"

namespace {

using std::to_string;

int multiprocessors = 0;
double gigahertz = 0;
__device__ unsigned sink;
__device__ long long own_cycles;
extern __shared__ __align__(1024) char staged[];

__device__ void keep(unsigned value) {
  if (value == 0xdeadbeef) sink = value;
}
__device__ unsigned shared_address(const void* pointer) { return unsigned(__cvta_generic_to_shared(pointer)); }

__global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

// The cycles of a round, over the `parts` that it has.
template <class Launch>
void measure(const std::string& name, int rounds, double parts, Launch launch) {
  report(name, gigahertz / parts * nanoseconds_each(rounds, launch), "cycles");
}

enum class Product { f16, tf32, s8, e4m3, f64, f64_large };

template <Product kind, int chains>
__global__ void __launch_bounds__(512) multiply(int rounds) {
  unsigned sums[chains][4] = {};
  double wide[chains][4] = {};
  const long long start = clock64();
#define NARROW(form)                                                                          \
  asm volatile("mma.sync.aligned." form " {%0,%1,%2,%3},{%4,%4,%4,%4},{%4,%4},{%0,%1,%2,%3};" \
               : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])                               \
               : "r"(kind == Product::e4m3 ? d[3] : threadIdx.x))
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      auto& d = sums[i % chains];
      auto& w = wide[i % chains];
      if (kind == Product::f16) NARROW("m16n8k16.row.col.f32.f16.f16.f32");
      if (kind == Product::tf32) NARROW("m16n8k8.row.col.f32.tf32.tf32.f32");
      if (kind == Product::s8) NARROW("m16n8k32.row.col.s32.s8.s8.s32");
      // A card without it converts the factors, and would do so only once for equal ones.
      if (kind == Product::e4m3) NARROW("m16n8k32.row.col.f32.e4m3.e4m3.f32");
      if (kind == Product::f64)
        asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1},{%2},{%2},{%0,%1};"
                     : "+d"(w[0]), "+d"(w[1])
                     : "d"(1.0));
      if (kind == Product::f64_large)
        asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3},{%4,%4},{%4},{%0,%1,%2,%3};"
                     : "+d"(w[0]), "+d"(w[1]), "+d"(w[2]), "+d"(w[3])
                     : "d"(1.0));
    }
  }
  for (int c = 0; c < chains; ++c) keep(sums[c][0] + unsigned(wide[c][0]));
  if (threadIdx.x == 0) own_cycles = clock64() - start;
}

template <Product kind>
void products(const std::string& name) {
  measure(name + "_interval", 100, 16 * 16, [](int n) { multiply<kind, 8><<<multiprocessors, 512>>>(n); });
  measure(name + "_one_warp_interval", 200, 16, [](int n) { multiply<kind, 8><<<1, 32>>>(n); });
  measure(name + "_latency", 200, 16, [](int n) { multiply<kind, 1><<<1, 32>>>(n); });
}

// Products of 64 by 64 by 16 halves, `batch` of them between two waits.
template <bool has_a_in_registers, int batch>
__global__ void __launch_bounds__(512) multiply_by_warpgroup(int rounds) {
  float d[32] = {};
  const uint64_t tile = shared_address(staged) / 16 | uint64_t{64} << 32 | uint64_t{1} << 62;
#define EIGHT(i)                                                                                        \
  "+f"(d[i]), "+f"(d[(i) + 1]), "+f"(d[(i) + 2]), "+f"(d[(i) + 3]), "+f"(d[(i) + 4]), "+f"(d[(i) + 5]), \
      "+f"(d[(i) + 6]), "+f"(d[(i) + 7])
#define WIDE(operands)                                                                                         \
  asm volatile(                                                                                                \
      "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14," \
      "%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, " operands                        \
      : EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24)                                                               \
      : "l"(tile), "r"(threadIdx.x))
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    asm volatile("wgmma.fence.sync.aligned;" : EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24));
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      if (has_a_in_registers) WIDE("{%33,%33,%33,%33}, %32, 1, 1, 1, 0;");
      if (!has_a_in_registers) WIDE("%32, %32, 1, 1, 1, 0, 0;");
    }
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24));
  }
  for (const float sum : d) keep(__float_as_uint(sum));
}

template <bool has_a_in_registers>
void warpgroup_products(const std::string& name) {
  for (const int groups : {1, 4}) {
    measure(name + "_interval_" + to_string(groups), 100, 16 * groups,
            [=](int n) { multiply_by_warpgroup<has_a_in_registers, 16><<<multiprocessors, 128 * groups, 16384>>>(n); });
  }
  measure(name + "_latency", 500, 1, [](int n) { multiply_by_warpgroup<has_a_in_registers, 1><<<1, 128, 16384>>>(n); });
}

template <class Texel, int dimensions, bool is_chained>
__global__ void __launch_bounds__(1024) sample(cudaTextureObject_t texture, int rounds) {
  float sum = 0, x = threadIdx.x % 32 + 0.3F;
#pragma unroll 8
  for (int round = 0; round < rounds; ++round) {
    const float y = round % 8 + 0.3F + (threadIdx.x >> 5) + 1e-6F * round;
    const Texel texel = dimensions == 2 ? tex2D<Texel>(texture, x, y) : tex3D<Texel>(texture, x, y, 1.3F);
    for (size_t i = 0; i < sizeof texel / 4; ++i) (is_chained ? x : sum) += reinterpret_cast<const float*>(&texel)[i];
  }
  keep(__float_as_uint(sum + x));
}

template <class Texel, int dimensions>
void textures(const std::string& name) {
  cudaResourceDesc resource{.resType = cudaResourceTypeArray};
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<Texel>();
  must(cudaMalloc3DArray(&resource.res.array.array, &format, {64, 64, dimensions == 2 ? 0U : 4U}));
  for (const cudaTextureFilterMode filter : {cudaFilterModePoint, cudaFilterModeLinear}) {
    const cudaTextureDesc sampling{.filterMode = filter};
    cudaTextureObject_t texture = 0;
    must(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    const std::string full = name + (filter == cudaFilterModePoint ? "_point" : "_linear");
    measure(full + "_interval", 400, 32,
            [=](int n) { sample<Texel, dimensions, false><<<multiprocessors, 1024>>>(texture, n); });
    measure(full + "_latency", 800, 1, [=](int n) { sample<Texel, dimensions, true><<<1, 32>>>(texture, n); });
  }
}

__device__ void await(unsigned barrier, int parity) {
  asm volatile(
      "{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }" ::"r"(barrier),
      "r"(parity));
}

// One thread keeps `stages` copies in flight, from a span that L2 holds.
template <int stages>
__global__ void copy_in_bulk(const char* from, unsigned bytes, unsigned span, int rounds, unsigned sharers = 1) {
  __shared__ uint64_t barriers[stages];
  for (uint64_t& barrier : barriers) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(shared_address(&barrier)));
  asm volatile("fence.proxy.async;");
  for (int round = 0; round < rounds + stages; ++round) {
    const unsigned barrier = shared_address(&barriers[round % stages]);
    if (round >= stages) await(barrier, (round / stages - 1) % 2);
    if (round >= rounds) continue;
    asm volatile(
        "mbarrier.arrive.expect_tx.shared.b64 _, [%3], %2;"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
            shared_address(staged) + round % stages * bytes),
        "l"(from + ((round * gridDim.x + blockIdx.x / sharers) * bytes & span - 1)), "r"(bytes), "r"(barrier));
  }
}

template <int batch>
__global__ void __launch_bounds__(1024) copy_asynchronously(const uint4* from, int rounds) {
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      const unsigned at = ((round * batch + i) * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(staged) +
                                                                     (i % 2 * blockDim.x + threadIdx.x) * 16),
                   "l"(from + at % (1 << 18)));
    }
    asm volatile("cp.async.wait_all;");
  }
}

// Two warps signal each other in turn.
__global__ void pass_signals(int rounds) {
  __shared__ uint64_t barriers[2];
  const unsigned own = shared_address(&barriers[threadIdx.x / 32]),
                 other = shared_address(&barriers[1 - threadIdx.x / 32]);
  if (threadIdx.x % 32 == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(own));
  __syncthreads();
  for (int round = 0; round < rounds; ++round) {
    if (threadIdx.x >= 32) await(own, round % 2);
    if (threadIdx.x % 32 == 0) asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(other));
    if (threadIdx.x < 32) await(own, round % 2);
  }
}

template <int form>
__global__ void fence(unsigned* words, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    words[threadIdx.x] = round;
    if (form == 0) __threadfence();
    if (form == 1) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    if (form == 2) asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    if (form == 3) asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(words) : "memory");
  }
}

// Lanes are in `rows` different words of their arrays.
template <bool stores>
__global__ void __launch_bounds__(1024) use_local(unsigned rows, int rounds) {
  volatile unsigned own[16];
  unsigned sum = 0;
#pragma unroll 8
  for (int round = 0; round < rounds; ++round) {
    if (stores) own[(round + (threadIdx.x & rows - 1)) % 16] = round;
    if (!stores) sum += own[(round + (threadIdx.x & rows - 1)) % 16];
  }
  keep(sum);
}

template <int instructions>
__global__ void straight_line(float* out) {
  float values[8] = {1, 2, 3, 4, 5, 6, 7, 8};
#pragma unroll
  for (int i = 0; i < instructions; ++i)
    asm volatile("fma.rn.f32 %0, %0, %0, %1;" : "+f"(values[i % 8]) : "f"(float(threadIdx.x)));
  for (const float value : values) keep(__float_as_uint(value));
  if (out != nullptr) out[blockIdx.x * blockDim.x + threadIdx.x] = values[0];
}

// Each piece of code is reached by a jump over code that never runs.
template <int pieces>
__global__ void jumping(int never) {
  float value = threadIdx.x;
#pragma unroll
  for (int piece = 0; piece < pieces; ++piece) {
    if (never != piece) continue;
#pragma unroll
    for (int i = 0; i < 64; ++i) asm volatile("fma.rn.f32 %0, %0, %0, %0;" : "+f"(value));
  }
  keep(__float_as_uint(value));
}

template <bool reads, bool writes>
__global__ void sweep(uint4* data, size_t count) {
  uint4* own = data + blockIdx.x * 1024 + threadIdx.x;
  uint4 values[4] = {{threadIdx.x}, {blockIdx.x}, {threadIdx.x * 77}, {5}};
  for (int i = 0; i < 4 && reads; ++i) values[i] = own[256 * i];
  for (int i = 0; i < 4; ++i) {
    if (writes) own[count + 256 * i] = values[i];
    if (!writes) keep(values[i].x ^ values[i].y ^ values[i].z ^ values[i].w);
  }
}

__global__ void __cluster_dims__(2) clustered() {}

// Launches whose duration Nsight Compute is to show: what cold code and memory, shared memory and clusters add.
void cold_launches(float* out) {
  for (const int blocks : {1, multiprocessors}) {
    straight_line<8><<<blocks, 32>>>(nullptr);
    straight_line<1024><<<blocks, 32>>>(nullptr);
    straight_line<4096><<<blocks, 32>>>(nullptr);
  }
  must(cudaFuncSetAttribute(straight_line<8>, cudaFuncAttributeMaxDynamicSharedMemorySize, 200'000));
  straight_line<8><<<multiprocessors, 384, 200'000>>>(nullptr);
  straight_line<8><<<multiprocessors, 384>>>(out);
  clustered<<<multiprocessors, 384>>>();
  jumping<8><<<multiprocessors, 32>>>(-1);
  jumping<40><<<multiprocessors, 32>>>(-1);
  const device_array<uint4> data(16 << 20);
  for (size_t count = 1 << 16; count <= 8 << 20; count *= 2) {
    sweep<true, false><<<count / 1024, 256>>>(data.get(), count);
    sweep<false, true><<<count / 1024, 256>>>(data.get(), count);
    sweep<true, true><<<count / 1024, 256>>>(data.get(), count);
  }
  must(cudaDeviceSynchronize());
}

}  // namespace

int main(int arguments, char**) {
  multiprocessors = attribute(cudaDevAttrMultiProcessorCount);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const device_array<uint4> data(1 << 20);
  if (arguments > 1) {
    cold_launches(reinterpret_cast<float*>(data.get()));
    return 0;
  }
  gigahertz = 1 / nanoseconds_each(2'000'000, [](int n) { spin<<<1, 1>>>(n); });
  report("clock", gigahertz, "GHz");
  // The clock slows down for a kernel that uses tensor cores, and their figures are in cycles of that one.
  const double plain_gigahertz = gigahertz, time = nanoseconds([] { multiply<Product::f16, 1><<<1, 32>>>(20000); });
  long long cycles = 0;
  must(cudaMemcpyFromSymbol(&cycles, own_cycles, sizeof cycles));
  gigahertz = double(cycles) / time;
  report("tensor_clock", gigahertz, "GHz");
  products<Product::f16>("mma_f16");
  products<Product::tf32>("mma_tf32");
  products<Product::s8>("mma_s8");
  products<Product::e4m3>("mma_e4m3");
  products<Product::f64>("mma_m8n8k4_f64");
  products<Product::f64_large>("mma_m16n8k4_f64");
  warpgroup_products<false>("wgmma_n64_shared");
  warpgroup_products<true>("wgmma_n64_registers");
  gigahertz = plain_gigahertz;
  textures<float, 2>("tex2d_float");
  textures<float4, 2>("tex2d_float4");
  textures<float, 3>("tex3d_float");
  const auto* bytes = reinterpret_cast<const char*>(data.get());
  for (const unsigned size : {128U, 8192U}) {
    const std::string name = "bulk_" + to_string(size);
    measure(name + "_latency", 200, 1, [=](int n) { copy_in_bulk<1><<<1, 1, size>>>(bytes, size, 1 << 20, n); });
    for (const int blocks : {1, multiprocessors}) {
      measure(name + "_interval_" + to_string(blocks), 200, 1,
              [=](int n) { copy_in_bulk<5><<<blocks, 1, 5 * size>>>(bytes, size, 1 << 23, n); });
    }
  }
  must(cudaFuncSetAttribute(copy_in_bulk<4>, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 17));
  for (const unsigned sharers : {1U, 2U, 4U, 8U, 16U, 132U}) {
    measure("bulk_sector_shared_by_" + to_string(sharers), 50, 1024,
            [=](int n) { copy_in_bulk<4><<<multiprocessors, 1, 1 << 17>>>(bytes, 1 << 15, 1 << 24, n, sharers); });
  }
  measure("cp_async_latency", 400, 1, [&](int n) { copy_asynchronously<1><<<1, 32, 1024>>>(data.get(), n); });
  for (const int blocks : {1, multiprocessors}) {
    measure("cp_async_512_interval_" + to_string(blocks), 50, 8 * 32,
            [&](int n) { copy_asynchronously<8><<<blocks, 1024, 32768>>>(data.get(), n); });
  }
  measure("mbarrier_latency", 1000, 2, [](int n) { pass_signals<<<1, 64>>>(n); });
  auto* words = reinterpret_cast<unsigned*>(data.get());
  measure("fence_device_latency", 200, 1, [=](int n) { fence<0><<<1, 32>>>(words, n); });
  measure("fence_proxy_latency", 200, 1, [=](int n) { fence<1><<<1, 32>>>(words, n); });
  measure("cluster_barrier_latency", 200, 1, [=](int n) { fence<2><<<1, 32>>>(words, n); });
  measure("fence_tensor_map_latency", 200, 1, [=](int n) { fence<3><<<1, 32>>>(words, n); });
  for (const unsigned rows : {1U, 4U, 16U}) {
    measure("local_load_rows_" + to_string(rows), 400, 32,
            [=](int n) { use_local<false><<<multiprocessors, 1024>>>(rows, n); });
    measure("local_store_rows_" + to_string(rows), 400, 32,
            [=](int n) { use_local<true><<<multiprocessors, 1024>>>(rows, n); });
  }
}
