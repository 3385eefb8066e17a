// Programs for the host's clocks, NVTX, advice and the stand-ins. The argument names what to run.
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/time.h>

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <future>
#include <string_view>
#include <thread>

#include "include/library.cuh"

__global__ void work(float* items, int rounds) {
  float value = threadIdx.x;
  for (int round = 0; round < rounds; ++round) value = value * value + 1;
  items[threadIdx.x] = value;
}

__global__ void await_flag(const volatile int* flag) {
  while (*flag == 0) {
  }
}

__global__ void turn(float* out) {
  __shared__ float tile[32][32];
  tile[threadIdx.y][threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

__global__ void sum_chunks(float* items) {
  float total = 0;
  for (int i = 0; i < 512; ++i) total += items[threadIdx.x * 512 + i];
  items[1 << 19 | threadIdx.x] = total;
}

__global__ void search(float* items) {
  unsigned low = threadIdx.x * 1024, high = low + 1024;
  while (low < high) {
    const unsigned middle = (low + high) / 2;
    (items[middle] < 1 ? low : high) = middle + unsigned(items[middle] < 1);
  }
  items[1 << 19 | threadIdx.x] = low;
}

__global__ void load_rows(unsigned* out) {
  __shared__ uint4 tile[32][8];
  tile[threadIdx.x / 8][threadIdx.x % 8] = {};
  __syncthreads();
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
               : "=r"(out[threadIdx.x])
               : "r"(unsigned(__cvta_generic_to_shared(tile[threadIdx.x]))));
}

__global__ void through_library(float* items) {
  items[1 << 19 | threadIdx.x] = library::outer(items);  // [own]
}

// One warp copies a tile in while the other waits at an mbarrier, and then all its lanes ask for one bulk store.
__global__ void relay(float* items, int rounds) {
  __shared__ __align__(128) float tile[256];
  __shared__ unsigned long long arrived;
  const auto place = unsigned(__cvta_generic_to_shared(tile)), barrier = unsigned(__cvta_generic_to_shared(&arrived));
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier));
  __syncthreads();
  float value = threadIdx.x;
  if (threadIdx.x < 32)
    asm volatile(
        "{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }" ::"r"(barrier));
  for (int round = 0; round < rounds; ++round) asm volatile("fma.rn.f32 %0, %0, %0, %0;" : "+f"(value));
  if (threadIdx.x == 32) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared.b64 _, [%2], 1024;"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 1024, [%2];" ::"r"(place),
        "l"(items), "r"(barrier), "f"(value));
  }
  if (threadIdx.x >= 32) return;
  asm volatile(
      "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 1024;"
      "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(items + 256),
      "r"(place), "f"(value));
}

__global__ void __launch_bounds__(1024, 2) spill(float* items, int rounds) {
  float own[40];
  for (int i = 0; i < 40; ++i) own[i] = items[32 * i + threadIdx.x];
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < 40; ++i) own[i] = own[i] * own[(i + 7) % 40] + 1;
  }
  for (int i = 0; i < 40; ++i) items[32 * i + threadIdx.x] = own[i];
}

__global__ void reverse(float* items, int beyond) {
  __shared__ float tile[64];
  tile[threadIdx.x] = threadIdx.x;
  items[threadIdx.x + beyond] = tile[63 - threadIdx.x];  // [faulty]
}

namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

template <class Work>
void print_time(const char* name, Work timed) {
  const auto start = Clock::now();
  timed();
  std::printf("%s %f\n", name, std::chrono::duration<double, std::micro>(Clock::now() - start).count());
}

void use_clocks(float* items) {
  const auto long_kernel = [&] {
    work<<<1, 32>>>(items, 2'000'000);
    cudaDeviceSynchronize();
  };
  timeval before{}, after{};
  gettimeofday(&before, nullptr);
  const std::clock_t ticks = std::clock();
  print_time("steady", long_kernel);
  gettimeofday(&after, nullptr);
  std::printf("cpu %ld\nday %ld\n", std::clock() - ticks,
              (after.tv_sec - before.tv_sec) * 1'000'000 + after.tv_usec - before.tv_usec);

  print_time("sleep", [] { std::this_thread::sleep_for(milliseconds(30)); });
  std::mutex mutex;
  std::unique_lock lock(mutex);
  print_time("condition", [&] { std::condition_variable().wait_for(lock, milliseconds(30), [] { return false; }); });
  print_time("future", [] { std::promise<void>().get_future().wait_for(milliseconds(30)); });

  // Time goes on for one thread while another waits for a kernel that waits for the first.
  int* flag = nullptr;
  cudaMallocHost(&flag, sizeof *flag);
  *flag = 0;
  std::thread other([=] {
    for (const auto deadline = Clock::now() + milliseconds(30); Clock::now() < deadline;) std::this_thread::yield();
    *static_cast<volatile int*>(flag) = 1;
  });
  await_flag<<<1, 1>>>(flag);
  cudaDeviceSynchronize();
  other.join();
  cudaFreeHost(flag);
}

void use_ranges(float* items) {
  float values[256] = {};
  nvtxRangePushA("all");
  cudaMemcpy(items, values, sizeof values, cudaMemcpyHostToDevice);
  work<<<1, 32>>>(items, 1);
  const nvtxRangeId_t inner = nvtxRangeStartA("inner");
  cudaProfilerStart();
  work<<<2, 32>>>(items, 100);
  cudaProfilerStop();
  turn<<<1, dim3(32, 32)>>>(items);
  nvtxRangeEnd(inner);
  cudaMemcpy(values, items, sizeof values, cudaMemcpyDeviceToHost);
  nvtxRangePop();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view name = argc > 1 ? argv[1] : "";
  constexpr int count = 1 << 20;
  float* items = nullptr;
  cudaMalloc(&items, count * sizeof(float));
  cudaMemset(items, 0, count * sizeof(float));
  if (name == "clocks") use_clocks(items);
  if (name == "ranges") use_ranges(items);
  if (name == "work") work<<<1, 256>>>(items, std::atoi(argv[2]));
  if (name == "advice") {
    sum_chunks<<<1, 256>>>(items);
    search<<<1, 256>>>(items);
    load_rows<<<1, 32>>>(reinterpret_cast<unsigned*>(items));
    through_library<<<1, 256>>>(items);
  }
  if (name == "pipeline") {
    relay<<<1, 64>>>(items, 10000);
    work<<<1, 32>>>(items, 10000);
    spill<<<1, 32>>>(items, 100);
  }
  if (name == "faulty") reverse<<<1, 64>>>(items, count - 63);
  if (name == "unasked" || name == "asked") work<<<1, 2048>>>(items, 1);
  if (name == "asked") cudaGetLastError();
  cudaDeviceSynchronize();
  if (name != "leak") cudaFree(items);
}
