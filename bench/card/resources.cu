// Measures the constants of the profiler's time model on a card, one resource at a time.
// Build: nvcc -O2 -arch=native resources.cu
#include <cuda_fp16.h>

#include "timing.cuh"

namespace {

using std::to_string;

int multiprocessors = 0;
double gigahertz = 0;
__device__ unsigned sink;
__constant__ unsigned constants[1024];

__device__ void keep(unsigned value) {
  if (value == 0xdeadbeef) sink = value;
}
__device__ unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void nothing() {}
__global__ void store_index(unsigned* out) { out[thread_index() & 0xfffff] = 1; }
__global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

void launches(unsigned* words) {
  gigahertz = 1 / nanoseconds_each(2'000'000, [](int n) { spin<<<1, 1>>>(n); });
  report("clock", gigahertz, "GHz");
  report("events_alone", nanoseconds([] {}), "ns");
  report("launch_between_events", nanoseconds([] { nothing<<<1, 32>>>(); }), "ns");
  report("launch_interval",
         nanoseconds_each(200,
                          [](int n) {
                            while (n--) nothing<<<1, 32>>>();
                          }),
         "ns");
  report("launch_gap",
         nanoseconds_each(50,
                          [](int n) {
                            while (n--) spin<<<1, 32>>>(40000);
                          }) -
             40000 / gigahertz,
         "ns");
  const int all_shared = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  must(cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, all_shared));
  must(cudaFuncSetAttribute(store_index, cudaFuncAttributeMaxDynamicSharedMemorySize, all_shared));
  for (int threads : {32, 128, 256, 512, 1024}) {
    report("block_turnaround_storing_" + to_string(threads),
           gigahertz *
               nanoseconds_each(200, [&](int n) { store_index<<<n * multiprocessors, threads, all_shared>>>(words); }),
           "cycles");
    report("block_interval_" + to_string(threads),
           gigahertz * nanoseconds_each(200'000, [&](int n) { nothing<<<n, threads>>>(); }), "cycles, whole card");
    report("block_turnaround_" + to_string(threads),
           gigahertz * nanoseconds_each(200, [&](int n) { nothing<<<n * multiprocessors, threads, all_shared>>>(); }),
           "cycles");
  }
}

enum class Op { fma32, fma64, logic, multiply, special, convert, shuffle, barrier, constant };

template <Op op>
__device__ void apply(unsigned& bits, double& wide, unsigned other) {
  if (op == Op::fma32) asm volatile("fma.rn.f32 %0, %0, %1, %1;" : "+r"(bits) : "r"(other));
  if (op == Op::fma64) asm volatile("fma.rn.f64 %0, %0, %0, %0;" : "+d"(wide));
  if (op == Op::logic) asm volatile("shf.l.wrap.b32 %0, %0, %1, %0;" : "+r"(bits) : "r"(other));
  if (op == Op::multiply) asm volatile("mad.lo.u32 %0, %0, %0, %1;" : "+r"(bits) : "r"(other));
  if (op == Op::special) asm volatile("ex2.approx.ftz.f32 %0, %0;" : "+r"(bits));
  if (op == Op::convert) asm volatile("cvt.rzi.u32.f32 %0, %0;" : "+r"(bits));
  if (op == Op::shuffle) bits = __shfl_xor_sync(~0u, bits, other);
  if (op == Op::barrier) __syncthreads();
  if (op == Op::constant) bits = constants[bits];
}

template <Op op, int chains>
__global__ void repeat(int rounds, unsigned other) {
  unsigned bits[chains];
  double wide[chains];
  for (int c = 0; c < chains; ++c) wide[c] = bits[c] = threadIdx.x % 32 + c;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < 128; ++i) apply<op>(bits[i % chains], wide[i % chains], other);
  }
  for (int c = 0; c < chains; ++c) keep(bits[c] + unsigned(wide[c]));
}

template <Op op>
void pipe(const std::string& name) {
  report(name + "_interval",
         gigahertz / 128 / 32 * nanoseconds_each(50, [](int n) { repeat<op, 4><<<multiprocessors, 1024>>>(n, 1); }),
         "cycles a warp, one multiprocessor");
  report(name + "_latency", gigahertz / 128 * nanoseconds_each(200, [](int n) { repeat<op, 1><<<1, 32>>>(n, 1); }),
         "cycles");
}

__global__ void loop_alone(int rounds) {
  unsigned value = threadIdx.x;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) asm volatile("mad.lo.u32 %0, %0, %0, %0;" : "+r"(value));
  keep(value);
}

__global__ void multiply_matrices(int rounds) {
#if __CUDA_ARCH__ >= 800
  float sums[4][4] = {};
  for (int round = 0; round < rounds; ++round)
    for (auto& d : sums)
      asm volatile(
          "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};"
          : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
          : "r"(threadIdx.x));
  for (auto& d : sums) keep(__float_as_uint(d[0] + d[1] + d[2] + d[3]));
#endif
}

void pipes() {
  std::vector<unsigned> identity(1024);
  for (unsigned i = 0; i < identity.size(); ++i) identity[i] = i;
  must(cudaMemcpyToSymbol(constants, identity.data(), sizeof constants));
  pipe<Op::fma32>("fp32");
  pipe<Op::fma64>("fp64");
  pipe<Op::logic>("logic");
  pipe<Op::multiply>("multiply");
  pipe<Op::special>("special");
  pipe<Op::convert>("convert");
  pipe<Op::shuffle>("shuffle");
  pipe<Op::barrier>("barrier");
  pipe<Op::constant>("constant_32_addresses");
  report("loop_latency", gigahertz * nanoseconds_each(20000, [](int n) { loop_alone<<<1, 32>>>(n); }), "cycles");
  report("mma_m16n8k16_interval",
         gigahertz / 4 / 32 * nanoseconds_each(2000, [](int n) { multiply_matrices<<<multiprocessors, 1024>>>(n); }),
         "cycles a warp, one multiprocessor");
}

// Each load waits for the one before. The array holds 0x01010101 throughout, which `step` makes up for.
template <bool in_l1>
__global__ void chase(const unsigned* words, unsigned step, unsigned mask, int rounds) {
  unsigned at = blockIdx.x * (mask + 1), offset = 0;
  for (int round = 0; round < rounds; ++round)
    offset = (offset + step + (in_l1 ? __ldca(words + at + offset) : __ldcg(words + at + offset))) & mask;
  keep(offset + 0x80000000u * rounds);
}
// The whole block waits for its slowest load, and no word is read twice.
__global__ void chase_together(const unsigned* words, int rounds) {
  unsigned at = thread_index();
  for (int round = 0; round < rounds; ++round) {
    at = (at + gridDim.x * blockDim.x + 4096 - 0x01010101u + __ldcg(words + at)) & ((1u << 27) - 1);
    __syncthreads();
  }
  keep(at + 0x80000000u * rounds);
}
// The same, while as much is written as is read.
__global__ void chase_beside_stores(const unsigned* words, unsigned* out, int rounds) {
  unsigned at = thread_index();
  for (int round = 0; round < rounds; ++round) {
    const unsigned word = __ldcg(words + at);
    out[at] = word;
    at = (at + gridDim.x * blockDim.x + 4096 - 0x01010101u + word) & ((1u << 27) - 1);
    __syncthreads();
  }
}
__global__ void chase_shared(int rounds) {
  __shared__ unsigned next[32];
  unsigned at = next[threadIdx.x] = threadIdx.x;
  __syncthreads();
  for (int round = 0; round < rounds; ++round) at = next[at];
  keep(at);
}

enum class Access { load_l1, load_l2, store, add, add_float, exchange };

// Thread t touches word (t * stride + round * step) & mask.
template <Access access>
__global__ void touch(unsigned* words, unsigned stride, unsigned step, unsigned mask, int rounds) {
  unsigned sum = 0, at = (access == Access::load_l1 ? threadIdx.x % 32 : thread_index()) * stride;
#pragma unroll 8
  for (int round = 0; round < rounds; ++round, at += step) {
    unsigned* word = words + (at & mask);
    if (access == Access::load_l1) sum += __ldca(word);
    if (access == Access::load_l2) sum += __ldcg(word);
    if (access == Access::store) __stwb(word, at);
    if (access == Access::add) atomicAdd(word, at | 1);
    if (access == Access::add_float) atomicAdd(reinterpret_cast<float*>(word), 1.0f);
    if (access == Access::exchange) sum += atomicCAS(word, at, sum);
  }
  keep(sum);
}

// Nothing but loads that hit L1.
__global__ void load_alone(const unsigned* words, unsigned stride, unsigned step, int rounds) {
  unsigned sum = 0;
  const unsigned* own = words + threadIdx.x % 32 * stride;
  for (int round = 0; round < rounds; ++round, own += step) {
#pragma unroll
    for (int k = 0; k < 32; ++k) sum += __ldca(own + 64 * k);
  }
  keep(sum);
}

// Loads and stores together in L2. With `fields` of 2, a thread's second store completes the sectors of its first.
template <int fields, bool reads>
__global__ void move_in_l2(const unsigned* in, unsigned* out, int rounds) {
  unsigned at = thread_index() * fields;
#pragma unroll 4
  for (int round = 0; round < rounds; ++round, at = (at + gridDim.x * blockDim.x * fields) & ((1 << 21) - 1)) {
    const unsigned value = reads ? __ldcg(in + at) : at;
    for (int field = 0; field < fields; ++field) out[at + field] = value + field;
  }
}

template <bool atomic>
__global__ void touch_shared(unsigned stride, int rounds) {
  __shared__ unsigned words[1024];
  unsigned sum = words[threadIdx.x] = 0;
  __syncthreads();
  volatile unsigned* word = words + threadIdx.x % 32 * stride;
#pragma unroll 8
  for (int round = 0; round < rounds; ++round) {
    if (atomic)
      atomicAdd(words + threadIdx.x % 32 * stride, threadIdx.x);
    else
      sum += *word;
  }
  keep(sum);
}

template <bool reads, bool writes>
__global__ void stream(const uint4* in, uint4* out) {
  uint4 value = {thread_index(), threadIdx.x * 0x9e3779b9u, blockIdx.x, 7};
  if (reads) value = in[thread_index()];
  if (writes)
    out[thread_index()] = value;
  else
    keep(value.x ^ value.y ^ value.z ^ value.w);
}

constexpr unsigned kWords = 1u << 28;

// Cycles that the whole card takes for each warp's request, while the requests sweep `span` words.
template <Access access>
double request_cycles(unsigned* words, unsigned stride, unsigned span, int rounds) {
  const unsigned blocks = multiprocessors * 8, step = access == Access::load_l1 ? 32 : blocks * 256 * stride;
  return gigahertz / (blocks * 8) *
         nanoseconds_each(rounds, [&](int n) { touch<access><<<blocks, 256>>>(words, stride, step, span - 1, n); });
}

void latencies(unsigned* words) {
  const unsigned line = 32 - 0x01010101u;
  report("shared_latency", gigahertz * nanoseconds_each(20000, [](int n) { chase_shared<<<1, 32>>>(n); }), "cycles");
  report("l1_latency", gigahertz * nanoseconds_each(20000, [&](int n) { chase<true><<<1, 1>>>(words, line, 1023, n); }),
         "cycles");
  report("l2_latency",
         gigahertz * nanoseconds_each(4096, [&](int n) { chase<false><<<1, 1>>>(words, line, 65535, n); }), "cycles");
  unsigned fresh = 0;
  report("dram_latency",
         gigahertz *
             nanoseconds_each(
                 2000, [&](int n) { chase<false><<<1, 1>>>(words + (++fresh << 22), line + 1024, (1 << 22) - 1, n); }),
         "cycles");
  for (int threads : {32, 128, 256, 512, 1024}) {
    for (int blocks : {1, multiprocessors, 2048 / std::max(threads, 64) * multiprocessors}) {
      const int rounds = std::min(4000, (1 << 26) / (blocks * threads + 4096));
      report("dram_latency_" + to_string(blocks) + "_blocks_of_" + to_string(threads),
             gigahertz * nanoseconds_each(blocks == 1 ? 500 : rounds,
                                          [&](int n) {
                                            chase_together<<<blocks, threads>>>(
                                                words + (blocks == 1 ? ++fresh % 16 << 23 : 0), n);
                                          }),
             "cycles");
    }
  }
  for (unsigned stride : {1, 32})
    report("l2_latency_" + to_string(stride) + "_lines_atomic",
           gigahertz *
               nanoseconds_each(
                   2000, [&](int n) { touch<Access::exchange><<<1, 32>>>(words + kWords / 2, stride, 0, ~0u, n); }),
           "cycles");
}

void latencies_beside_stores(unsigned* words) {
  for (int threads : {32, 128, 256, 1024}) {
    for (int on_each : {256, 512, 1024, 2048}) {
      const int blocks = on_each * multiprocessors / threads;
      if (blocks > 32 * multiprocessors) continue;
      const auto chase = [&](int n) { chase_beside_stores<<<blocks, threads>>>(words, words + kWords / 2, n); };
      report("dram_latency_beside_stores_" + to_string(blocks) + "_blocks_of_" + to_string(threads),
             gigahertz * nanoseconds_each((1 << 26) / (blocks * threads + 4096), chase), "cycles");
    }
  }
}

void caches(unsigned* words) {
  for (unsigned stride : {1, 32})
    report("shared_stride_" + to_string(stride),
           gigahertz / 32 *
               nanoseconds_each(2000, [&](int n) { touch_shared<false><<<multiprocessors, 1024>>>(stride, n); }),
           "cycles a request, one multiprocessor");
  for (unsigned stride : {0, 1, 32})
    report("shared_atomic_stride_" + to_string(stride),
           gigahertz / 32 *
               nanoseconds_each(500, [&](int n) { touch_shared<true><<<multiprocessors, 1024>>>(stride, n); }),
           "cycles a request, one multiprocessor");
  for (unsigned stride : {0, 1, 2, 4, 8, 9, 16, 32, 33, 40, 129, 1024})
    report("l1_load_stride_" + to_string(stride),
           multiprocessors * request_cycles<Access::load_l1>(words, stride, 1 << 15, 400),
           "cycles a request, one multiprocessor");
  for (unsigned stride : {1, 2, 8, 16, 32, 40, 1056}) {
    report("l2_load_stride_" + to_string(stride), request_cycles<Access::load_l2>(words, stride, 1 << 21, 200),
           "cycles a request, whole card");
    report("l2_store_stride_" + to_string(stride), request_cycles<Access::store>(words, stride, 1 << 21, 100),
           "cycles a request, whole card");
  }
  for (unsigned stride : {1, 8, 32}) {
    const auto few = [&](auto kernel) {
      return gigahertz / 32 *
             nanoseconds_each(400, [&](int n) { kernel<<<1, 1024>>>(words, stride, 1024 * stride, (1 << 21) - 1, n); });
    };
    report("port_load_stride_" + to_string(stride), few(touch<Access::load_l2>),
           "cycles a request, one multiprocessor alone");
    report("port_store_stride_" + to_string(stride), few(touch<Access::store>),
           "cycles a request, one multiprocessor alone");
  }
  for (unsigned span : {22, 23, 24})
    report("l2_load_span_" + to_string(4 << span >> 20) + "_MiB",
           request_cycles<Access::load_l2>(words, 1, 1 << span, 400), "cycles a request, whole card");
}

void mixtures(unsigned* words) {
  for (unsigned stride : {0, 1})
    report("l1_load_alone_stride_" + to_string(stride),
           gigahertz / 32 / 32 *
               nanoseconds_each(50, [&](int n) { load_alone<<<multiprocessors, 1024>>>(words, stride, 0, n); }),
           "cycles a request, one multiprocessor");
  const auto move = [&](const char* name, auto kernel) {
    report(name,
           gigahertz / (multiprocessors * 64) *
               nanoseconds_each(100, [&](int n) { kernel<<<multiprocessors * 8, 256>>>(words, words + (1 << 21), n); }),
           "cycles a round, whole card");
  };
  move("l2_store_1_field", move_in_l2<1, false>);
  move("l2_store_2_fields", move_in_l2<2, false>);
  move("l2_store_8_fields", move_in_l2<8, false>);
  move("l2_copy_1_field", move_in_l2<1, true>);
  move("l2_copy_2_fields", move_in_l2<2, true>);
}

void atomics(unsigned* words) {
  for (unsigned span : {1, 8, 16, 32, 256, 4096, 1 << 20}) {
    report("atomic_add_" + to_string(span) + "_words", request_cycles<Access::add>(words, 1, span, 4),
           "cycles a request, whole card");
    report("atomic_float_" + to_string(span) + "_words", request_cycles<Access::add_float>(words, 1, span, 4),
           "cycles a request, whole card");
  }
  report("atomic_add_scattered", request_cycles<Access::add>(words, 40, 1 << 20, 16), "cycles a request, whole card");
}

void memory(unsigned* words) {
  auto* in = reinterpret_cast<uint4*>(words);
  uint4* out = in + kWords / 8;
  const auto rate = [](int bytes, auto launch) { return bytes * 256 / nanoseconds_each(kWords / 16 / 256, launch); };
  report("dram_write", rate(16, [&](int n) { stream<false, true><<<n, 256>>>(in, in); }), "GB/s");
  report("dram_read", rate(16, [&](int n) { stream<true, false><<<n, 256>>>(in, out); }), "GB/s");
  report("dram_copy", rate(32, [&](int n) { stream<true, true><<<n, 256>>>(in, out); }), "GB/s");
  report("dram_peak", 2e-6 * attribute(cudaDevAttrMemoryClockRate) * attribute(cudaDevAttrGlobalMemoryBusWidth) / 8,
         "GB/s");
  for (unsigned stride : {1, 8, 16, 32, 64}) {
    report("dram_load_stride_" + to_string(stride),
           request_cycles<Access::load_l2>(words, stride, kWords, 500 / stride), "cycles a request, whole card");
    report("dram_store_stride_" + to_string(stride), request_cycles<Access::store>(words, stride, kWords, 500 / stride),
           "cycles a request, whole card");
  }
}

void link(unsigned* words) {
  const int bytes = 8 << 20;
  void* pinned = nullptr;
  must(cudaMallocHost(&pinned, 2 * bytes));
  std::vector<char> pageable(2 * bytes, 1);
  const auto rate = [&](void* to, void* from) {
    return 1 / nanoseconds_each(bytes, [&](int n) { must(cudaMemcpyAsync(to, from, n, cudaMemcpyDefault)); });
  };
  report("link_pinned_in", rate(words, pinned), "GB/s");
  report("link_pinned_out", rate(pinned, words), "GB/s");
  report("link_pageable_in", rate(words, pageable.data()), "GB/s");
  report("link_pageable_out", rate(pageable.data(), words), "GB/s");
  report("link_latency",
         nanoseconds_each(50,
                          [&](int n) {
                            while (n--) must(cudaMemcpyAsync(words, pinned, 4, cudaMemcpyDefault));
                          }),
         "ns");
  report("link_zero_copy",
         4096 / nanoseconds_each(bytes / 4096,
                                 [&](int n) { stream<true, false><<<n, 256>>>(static_cast<uint4*>(pinned), nullptr); }),
         "GB/s");
  must(cudaFreeHost(pinned));
}

}  // namespace

// With an argument, only two least launches, whose duration Nsight Compute is to show.
int main(int arguments, char**) {
  if (arguments > 1) {
    const device_array<uint4> data(64);
    nothing<<<1, 32>>>();
    stream<true, true><<<1, 32>>>(data.get(), data.get() + 32);
    must(cudaDeviceSynchronize());
    return 0;
  }
  cudaDeviceProp card;
  must(cudaGetDeviceProperties(&card, 0));
  std::printf("%s\n", card.name);
  multiprocessors = card.multiProcessorCount;
  const device_array<unsigned> words(kWords);
  launches(words.get());
  pipes();
  latencies(words.get());
  latencies_beside_stores(words.get());
  caches(words.get());
  mixtures(words.get());
  atomics(words.get());
  memory(words.get());
  link(words.get());
}
