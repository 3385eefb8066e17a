// Launches and their limits, attributes, occupancy, faults, printf and assert.
#include <cooperative_groups.h>

#include <cassert>

#include "check.cuh"

namespace groups = cooperative_groups;

struct Mixed {
  char letter;
  double real;
  short small[3];
};

static __global__ void nothing() {}
static __global__ void __launch_bounds__(128) bounded() {}
static __global__ void trap() { __trap(); }
static __global__ void assert_lane(unsigned lane) { assert(threadIdx.x != lane); }
static __global__ void print_address(const char* text) { printf("%s", text); }

static __global__ void sum_arguments(char first, Mixed mixed, bool flag, long long wide, float4 vector, double* sum) {
  *sum = first + mixed.letter + mixed.real + mixed.small[2] + flag + wide + vector.w;
}

static __global__ void with_shared(int* result, int last) {
  __shared__ int fixed[1024];
  extern __shared__ int dynamic[];
  fixed[threadIdx.x] = 1;
  dynamic[last] = 2;
  __syncthreads();
  *result = fixed[last % blockDim.x] + dynamic[last];
}

// Holds well over 64 values at once.
static __global__ void hungry(volatile float* data) {
  float values[100];
#pragma unroll
  for (int index = 0; index < 100; ++index) values[index] = data[index];
#pragma unroll
  for (int index = 0; index < 100; ++index) data[index] = values[99 - index];
}

static __global__ void count_then_read(int* count, int* seen_by_all) {
  if (threadIdx.x == 0) atomicAdd(count, 1);
  groups::this_grid().sync();
  if (threadIdx.x == 0 && *count == gridDim.x) atomicAdd(seen_by_all, 1);
}

static __global__ void report_cluster(int* size) { *size = groups::this_cluster().num_blocks(); }
static __global__ void __cluster_dims__(2) report_fixed_cluster(int* size) {
  *size = groups::this_cluster().num_blocks();
}

static __global__ void __block_size__((32, 1, 1), (2, 1, 1)) report_sizes(int* sizes) {
  *sizes = gridDim.x * 1000 + blockDim.x;
}

static __global__ void store_in_shared(int* sizes, int at) {
  extern __shared__ volatile int slots[];
  slots[at] = 1;
  asm("mov.u32 %0, %%total_smem_size; mov.u32 %1, %%aggr_smem_size;" : "=r"(sizes[0]), "=r"(sizes[1]));
}

static __global__ void print_everything(int* results) {
  results[0] = printf("%f %d %d %d %f|", 1.5, 1, 2, 3, 2.5);
  printf("%*d|%-*d|%.*f|%*.*s|", 4, 7, 3, 8, 2, 3.14159, 5, 2, "text");
  printf("%s %c %lld %llu %lx %zu|", "abc", 'x', -(1ll << 40), ~0ull, 1ul << 36, sizeof(int));
  printf("%hd %hu %#o %#X %+i % d %05d %u|", short(-2), (unsigned short)65535, 8, 255, 1, 2, -42, -1);
  printf("%e %G %a %8.3f %lf %p 100%%|", 1e-7, 1e20, 0.5, 2.5f, 0.25, reinterpret_cast<void*>(0x10));
  results[1] = printf("%s\n", static_cast<const char*>(nullptr));
  results[2] = printf("");
#pragma nv_diag_suppress 226
  printf("%y %d|%5%|%", 5);
}

static __global__ void print_lane(int launch) { printf("%d.%d ", launch, threadIdx.x); }

static bool matches(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

static cudaError_t launch_status(const void* kernel, dim3 grid, dim3 block, size_t dynamic_shared = 0) {
  return cudaLaunchKernel(kernel, grid, block, nullptr, dynamic_shared, nullptr);
}

template <class Kernel>
static cudaFuncAttributes attributes_of(Kernel* kernel) {
  cudaFuncAttributes attributes{};
  OK(cudaFuncGetAttributes(&attributes, kernel));
  return attributes;
}

template <class Kernel>
static int occupancy_of(Kernel* kernel, int threads, size_t dynamic_shared = 0) {
  int blocks = -1;
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, dynamic_shared));
  return blocks;
}

static size_t limit_of(cudaLimit limit) {
  size_t value = 0;
  OK(cudaDeviceGetLimit(&value, limit));
  return value;
}

CASE(arguments_keep_their_alignment) {
  double* sum = device_array<double>();
  sum_arguments<<<1, 1>>>(1, {2, 0.5, {0, 0, 4}}, true, 1ll << 40, {0, 0, 0, 8}, sum);
  CHECK(fetch(sum) == 16.5 + (1ll << 40));
  size_t offset = 0, size = 0;
  OK(cudaFuncGetParamInfo(reinterpret_cast<const void*>(sum_arguments), 4, &offset, &size));
  CHECK(offset == 48 && size == 16);
}

CASE(launch_limits) {
  const auto* empty = reinterpret_cast<const void*>(nothing);
  FAILS(launch_status(empty, 0, 1), cudaErrorInvalidValue);
  FAILS(launch_status(empty, 1, 0), cudaErrorInvalidValue);
  FAILS(launch_status(empty, {1, 65536}, 1), cudaErrorInvalidValue);
  FAILS(launch_status(empty, 1u << 31, 1), cudaErrorInvalidValue);
  FAILS(launch_status(empty, 1, {33, 32}), cudaErrorInvalidValue);
  FAILS(launch_status(empty, 1, {1, 1, 65}), cudaErrorInvalidValue);
  FAILS(launch_status(empty, 1, 1, 49153), cudaErrorInvalidValue);
  OK(launch_status(empty, {1, 3}, {4, 4, 64}, 49152));
  FAILS(launch_status(reinterpret_cast<const void*>(bounded), 1, {64, 3}), cudaErrorInvalidValue);
  OK(launch_status(reinterpret_cast<const void*>(bounded), 1, {2, 64}));
  FAILS(launch_status(nullptr, 1, 1), cudaErrorInvalidDeviceFunction);
  FAILS(launch_status(reinterpret_cast<const void*>(matches), 1, 1), cudaErrorInvalidResourceHandle);

  nothing<<<1, 2000>>>();
  nothing<<<1, 1>>>();
  CHECK_EQUAL(cudaDeviceSynchronize(), cudaSuccess);
  CHECK_EQUAL(cudaPeekAtLastError(), cudaErrorInvalidValue);
  CHECK_EQUAL(cudaGetLastError(), cudaErrorInvalidValue);
  CHECK_EQUAL(cudaGetLastError(), cudaSuccess);
}

CASE(registers_limit_a_block) {
  const cudaFuncAttributes attributes = attributes_of(hungry);
  CHECK(attributes.numRegs > 96 && attributes.numRegs <= 128);
  CHECK_EQUAL(attributes.maxThreadsPerBlock, 512);
  CHECK_EQUAL(occupancy_of(hungry, 256), 2);
  CHECK_EQUAL(occupancy_of(hungry, 1024), 0);
  float* data = device_array<float>(100);
  hungry<<<1, 513>>>(data);
  FAILS(cudaGetLastError(), cudaErrorLaunchOutOfResources);
  hungry<<<1, 512>>>(data);
  OK(cudaGetLastError());
  OK(cudaDeviceSynchronize());
}

CASE(shared_memory_attributes) {
  const cudaFuncAttributes attributes = attributes_of(with_shared);
  CHECK_EQUAL(attributes.sharedSizeBytes, 4096);
  CHECK_EQUAL(attributes.maxDynamicSharedSizeBytes, 49152 - 4096);
  CHECK_EQUAL(attributes.preferredShmemCarveout, -1);
  CHECK(attributes.ptxVersion == 90 && attributes.binaryVersion == 90);
  CHECK_EQUAL(attributes_of(bounded).maxThreadsPerBlock, 128);

  constexpr int most = 232448 - 4096;
  int* result = device_array();
  with_shared<<<1, 32, most>>>(result, 0);
  FAILS(cudaGetLastError(), cudaErrorInvalidValue);
  CHECK_EQUAL(occupancy_of(with_shared, 32, 100000), 0);
  FAILS(cudaFuncSetAttribute(with_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, most + 1),
        cudaErrorInvalidValue);
  OK(cudaFuncSetAttribute(with_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, most));
  with_shared<<<1, 32, most>>>(result, most / 4 - 1);
  CHECK_EQUAL(fetch(result), 3);
  CHECK_EQUAL(occupancy_of(with_shared, 32, 100000), 2);
  size_t available = 0;
  OK(cudaOccupancyAvailableDynamicSMemPerBlock(&available, with_shared, 4, 128));
  CHECK_EQUAL(available, 233472 / 4 - 4096);
  FAILS(cudaFuncSetAttribute(with_shared, cudaFuncAttributePreferredSharedMemoryCarveout, 101), cudaErrorInvalidValue);
}

CASE(occupancy) {
  CHECK_EQUAL(occupancy_of(nothing, 32), 32);
  CHECK_EQUAL(occupancy_of(nothing, 200), 9);
  CHECK_EQUAL(occupancy_of(nothing, 128, 40000), 5);
  CHECK_EQUAL(occupancy_of(nothing, 1025), 0);
  CHECK_EQUAL(occupancy_of(bounded, 256), 8);
  int blocks = 0, threads = 0;
  FAILS(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nothing, 0, 0), cudaErrorInvalidValue);
  OK(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, nothing));
  CHECK(blocks == 264 && threads == 1024);
  OK(cudaFuncSetCacheConfig(with_shared, cudaFuncCachePreferL1));
  CHECK_EQUAL(occupancy_of(with_shared, 32), 1);
}

CASE(limits_and_preferences) {
  CHECK_EQUAL(limit_of(cudaLimitStackSize), 1024);
  CHECK_EQUAL(limit_of(cudaLimitPrintfFifoSize), 8650752);
  CHECK_EQUAL(limit_of(cudaLimitMallocHeapSize), 8 << 20);
  CHECK_EQUAL(limit_of(cudaLimitDevRuntimePendingLaunchCount), 2048);
  CHECK_EQUAL(limit_of(cudaLimitMaxL2FetchGranularity), 64);
  OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 1000));
  CHECK_EQUAL(limit_of(cudaLimitMallocHeapSize), 4 << 20);
  OK(cudaDeviceSetLimit(cudaLimitStackSize, 2001));
  CHECK_EQUAL(limit_of(cudaLimitStackSize), 2016);
  int cache_size = 0;
  OK(cudaDeviceGetAttribute(&cache_size, cudaDevAttrL2CacheSize, 0));
  OK(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, 1 << 20));
  CHECK_EQUAL(limit_of(cudaLimitPersistingL2CacheSize), cache_size / 16);
  const auto most_texels = [](cudaChannelFormatDesc channels) {
    size_t texels = 0;
    OK(cudaDeviceGetTexture1DLinearMaxWidth(&texels, &channels, 0));
    return texels;
  };
  CHECK_EQUAL(most_texels(cudaCreateChannelDesc<char>()), 1 << 30);
  CHECK_EQUAL(most_texels(cudaCreateChannelDesc<float4>()), 1 << 28);
  FAILS(cudaDeviceSetLimit(cudaLimitDevRuntimeSyncDepth, 4), cudaErrorUnsupportedLimit);
  FAILS(cudaDeviceSetLimit(cudaLimit(99), 4), cudaErrorInvalidValue);

  cudaFuncCache preference = cudaFuncCachePreferNone;
  OK(cudaDeviceSetCacheConfig(cudaFuncCachePreferShared));
  OK(cudaDeviceGetCacheConfig(&preference));
  CHECK_EQUAL(preference, cudaFuncCachePreferShared);
  unsigned flags = 0;
  OK(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
  OK(cudaGetDeviceFlags(&flags));
  CHECK_EQUAL(flags, cudaDeviceScheduleBlockingSync | cudaDeviceMapHost);
  FAILS(cudaSetDeviceFlags(cudaDeviceScheduleSpin | cudaDeviceScheduleYield), cudaErrorInvalidValue);

  char bus[16] = {};
  int device = -1;
  OK(cudaDeviceGetPCIBusId(bus, sizeof bus, 0));
  OK(cudaDeviceGetByPCIBusId(&device, bus));
  CHECK_EQUAL(device, 0);
}

CASE(cooperative_launch) {
  int* count = device_array();
  int* seen_by_all = device_array();
  void* arguments[] = {&count, &seen_by_all};
  const int most = 132 * occupancy_of(count_then_read, 512);
  FAILS(cudaLaunchCooperativeKernel(count_then_read, most + 1, 512, arguments), cudaErrorCooperativeLaunchTooLarge);
  OK(cudaLaunchCooperativeKernel(count_then_read, most, 512, arguments));
  CHECK_EQUAL(fetch(seen_by_all), most);
}

CASE(cluster_launch) {
  int* size = device_array();
  const auto launch = [&](void (*kernel)(int*), unsigned blocks, unsigned cluster) {
    cudaLaunchAttribute attribute{cudaLaunchAttributeClusterDimension};
    attribute.val.clusterDim = {cluster, 1, 1};
    const cudaLaunchConfig_t configuration{blocks, 32, 0, nullptr, &attribute, 1};
    return cudaLaunchKernelEx(&configuration, kernel, size);
  };
  OK(launch(report_cluster, 8, 4));
  CHECK_EQUAL(fetch(size), 4);
  report_fixed_cluster<<<6, 32>>>(size);
  CHECK_EQUAL(fetch(size), 2);
  report_fixed_cluster<<<5, 32>>>(size);
  FAILS(cudaGetLastError(), cudaErrorInvalidClusterSize);
  FAILS(launch(report_cluster, 8, 3), cudaErrorInvalidClusterSize);
  FAILS(launch(report_fixed_cluster, 8, 4), cudaErrorInvalidClusterSize);
  FAILS(launch(report_cluster, 16, 16), cudaErrorInvalidClusterSize);
  OK(cudaFuncSetAttribute(report_cluster, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  OK(launch(report_cluster, 16, 16));
  CHECK_EQUAL(fetch(size), 16);
  CHECK_EQUAL(attributes_of(report_fixed_cluster).requiredClusterWidth, 2);
}

CASE(a_kernel_may_declare_its_block_and_cluster) {
  int* sizes = device_array();
  report_sizes<<<3, 1>>>(sizes);
  CHECK_EQUAL(fetch(sizes), 6032);
  report_sizes<<<4, 32>>>(sizes);
  CHECK_EQUAL(fetch(sizes), 8032);
  report_sizes<<<4, 16>>>(sizes);
  FAILS(cudaGetLastError(), cudaErrorInvalidValue);
}

CASE(shared_memory_ends_at_a_multiple_of_128_bytes) {
  const Captured quiet(stderr);
  int* sizes = pinned_array(2);
  store_in_shared<<<1, 1, 260>>>(sizes, 95);
  OK(finish());
  CHECK(sizes[0] == 384 && sizes[1] == 1024 + 260);
  store_in_shared<<<1, 1, 260>>>(sizes, 96);
  FAILS(finish(), cudaErrorIllegalAddress);
}

CASE(a_fault_sticks) {
  const Captured quiet(stderr);
  int* number = pinned_array();
  int* device = device_array();
  const cudaStream_t stream = new_stream();
  const cudaEvent_t event = new_event();
  int on_stack = 0;
  append_digit(&on_stack, 1);
  append_digit(number, 1);
  FAILS(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  CHECK(on_stack == 0 && *number == 0);
  OK(cudaGetLastError());
  FAILS(cudaMemcpy(&on_stack, device, 4, cudaMemcpyDefault), cudaErrorIllegalAddress);
  FAILS(launch_status(reinterpret_cast<const void*>(nothing), 1, 1), cudaErrorIllegalAddress);
  FAILS(cudaStreamQuery(stream), cudaErrorIllegalAddress);
  FAILS(cudaEventRecord(event), cudaErrorIllegalAddress);
  FAILS(cudaEventDestroy(event), cudaErrorIllegalAddress);
  FAILS(cudaFree(device), cudaErrorIllegalAddress);
  OK(cudaGetDevice(&on_stack));
  OK(cudaSetDevice(0));
  OK(cudaDeviceReset());
  FAILS(cudaMalloc(&device, 4), cudaErrorDevicesUnavailable);
}

CASE(a_misaligned_access_has_its_own_code) {
  const Captured quiet(stderr);
  append_digit(reinterpret_cast<int*>(device_array<char>(8) + 2), 1);
  FAILS(cudaDeviceSynchronize(), cudaErrorMisalignedAddress);
}

CASE(a_trap_fails_the_launch) {
  const Captured quiet(stderr);
  trap<<<1, 1>>>();
  FAILS(cudaDeviceSynchronize(), cudaErrorLaunchFailure);
}

CASE(a_failed_assertion_names_its_thread) {
  const Captured errors(stderr);
  assert_lane<<<1, 8>>>(9);
  OK(cudaDeviceSynchronize());
  assert_lane<<<1, 8>>>(5);
  FAILS(cudaDeviceSynchronize(), cudaErrorAssert);
  const std::string message = errors.text();
  CHECK(matches(message, "kernels.cu:"));
  CHECK_EQUAL(
      message.substr(message.find(": ") + 1),
      " void assert_lane(unsigned int): block: [0,0,0], thread: [5,0,0] Assertion `threadIdx.x != lane` failed.\n");
}

CASE(printf_conversions) {
  int* results = pinned_array(3);
  const Captured output(stdout);
  print_everything<<<1, 1>>>(results);
  OK(cudaDeviceSynchronize());
  CHECK_EQUAL(output.text(),
              "1.500000 1 2 3 2.500000|   7|8  |%.*f|%*.*s|abc x -1099511627776 18446744073709551615 1000000000 %zu|"
              "-2 65535 010 0XFF +1  2 -0042 4294967295|1.000000e-07 1E+20 0x1p-1    2.500 0.250000 0x10 100%|(null)\n"
              "%y 5|%5%|%");
  CHECK_EQUAL(results[0], 5);
  CHECK_EQUAL(results[1], 1);
  CHECK_EQUAL(results[2], 0);
}

CASE(printf_appears_at_a_synchronization_or_after_a_while) {
  int* number = device_array();
  const Captured output(stdout);
  std::printf("host ");
  print_lane<<<1, 3>>>(1);
  OK(cudaDeviceSynchronize());
  std::printf("host ");
  print_lane<<<1, 1>>>(2);
  fetch(number);
  CHECK_EQUAL(output.text(), "host 1.0 1.1 1.2 host 2.0 ");
  print_lane<<<1, 1>>>(3);
  while (!matches(output.text(), "3.0")) usleep(1000);
}

CASE(printf_of_a_wild_string_faults) {
  const Captured quiet(stderr);
  print_address<<<1, 1>>>(reinterpret_cast<const char*>(0x1234));
  FAILS(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}
