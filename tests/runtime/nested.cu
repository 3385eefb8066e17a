// Dynamic parallelism, and symbols shared between separately compiled files.
#include "check.cuh"

// Defined in nested_other.cu.
extern __device__ int shared_total;
__device__ int triple(int value);
__global__ void append_elsewhere(int* number, int digit);

static __global__ void add_triple(int value) { atomicAdd(&shared_total, triple(value)); }

static __global__ void branch(int depth, int* leaves) {
  if (depth == 0) {
    atomicAdd(leaves, 1);
  } else {
    branch<<<1, 3>>>(depth - 1, leaves);
  }
}

// NOLINTNEXTLINE(misc-unused-parameters): clang does not see launches within a kernel.
static __global__ void launch_in_every_way(int* number, int* apart) {
  append_elsewhere<<<1, 1, 0, cudaStreamTailLaunch>>>(number, 4);
  append_elsewhere<<<1, 1, 0, cudaStreamTailLaunch>>>(number, 5);
  branch<<<1, 1, 0, cudaStreamFireAndForget>>>(2, apart);
  *number = 1;
  append_elsewhere<<<1, 1>>>(number, 2);

  cudaStream_t stream;
  cudaEvent_t event;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaEventRecord(event);
  cudaStreamWaitEvent(stream, event, 0);
  append_elsewhere<<<1, 1, 0, stream>>>(number, 3);
  cudaEventDestroy(event);
  cudaStreamDestroy(stream);
}

static __global__ void count_by_tail_launches(int* count, int left) {
  ++*count;
  if (left > 1) count_by_tail_launches<<<1, 1, 0, cudaStreamTailLaunch>>>(count, left - 1);
}

static __global__ void launch_badly(int* answers) {
  append_elsewhere<<<1, 2000>>>(answers, 0);
  answers[0] = cudaPeekAtLastError();
  answers[1] = static_cast<unsigned char>(cudaGetErrorName(cudaGetLastError())[4]);
  answers[2] = cudaGetLastError();
  cudaDeviceGetAttribute(&answers[3], cudaDevAttrWarpSize, 0);
}

static __global__ void transfer(int* result) {
  int* buffer = nullptr;
  cudaMalloc(&buffer, 4);
  *buffer = 5;
  result[2] = *buffer;
  result[3] = cudaFree(buffer);
  cudaMemsetAsync(result + 1, 1, 4, nullptr);
  cudaMemcpyAsync(result, result + 1, 4, cudaMemcpyDeviceToDevice, nullptr);
}

static __global__ void launch_a_fault() { append_elsewhere<<<1, 1>>>(nullptr, 0); }

CASE(files_share_functions_and_variables) {
  add_triple<<<1, 4>>>(2);
  int total = 0;
  OK(cudaMemcpyFromSymbol(&total, shared_total, 4));
  CHECK_EQUAL(total, 100 + 4 * 6);
}

CASE(a_grid_ends_after_all_its_descendants) {
  int* leaves = device_array();
  branch<<<2, 1>>>(4, leaves);
  append_digit(leaves, 7);
  CHECK_EQUAL(fetch(leaves), 2 * 81 * 10 + 7);
}

CASE(device_streams_events_and_tail_launches) {
  int* number = device_array();
  int* apart = device_array();
  launch_in_every_way<<<1, 1>>>(number, apart);
  CHECK_EQUAL(fetch(number), 12345);
  CHECK_EQUAL(fetch(apart), 9);
}

CASE(a_long_chain_of_tail_launches) {
  int* count = device_array();
  count_by_tail_launches<<<1, 1>>>(count, 1000);
  CHECK_EQUAL(fetch(count), 1000);
}

CASE(a_thread_sees_its_own_errors) {
  int* answers = pinned_array(4);
  launch_badly<<<1, 1>>>(answers);
  OK(cudaDeviceSynchronize());
  FAILS(cudaError_t(answers[0]), cudaErrorInvalidConfiguration);
  CHECK_EQUAL(answers[1], 'E');
  CHECK_EQUAL(answers[2], cudaSuccess);
  CHECK_EQUAL(answers[3], 32);
}

CASE(kernels_allocate_fill_and_copy) {
  int* result = device_array(4);
  transfer<<<1, 1>>>(result);
  CHECK_EQUAL(fetch(result + 2), 5);
  OK(cudaError_t(fetch(result + 3)));
  CHECK_EQUAL(fetch(result), 0x01010101);
}

CASE(the_fault_of_a_child_reaches_the_host) {
  const Captured quiet(stderr);
  launch_a_fault<<<1, 1>>>();
  FAILS(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}

static __global__ void count_launch(int* counts) { atomicAdd(counts, 1); }

// NOLINTNEXTLINE(misc-unused-parameters): clang does not see launches within a kernel.
static __global__ void launch_many(int* counts, int launches, bool as_tails) {
  for (int launch = 0; launch < launches; ++launch) {
    count_launch<<<1, 1, 0, as_tails ? cudaStreamTailLaunch : nullptr>>>(counts);
    if (cudaGetLastError() == cudaErrorLaunchPendingCountExceeded) atomicAdd(counts + 1, 1);
  }
}

CASE(pending_launches_are_limited) {
  const auto counts_of = [](int threads, int launches, bool as_tails) {
    int* const counts = device_array(2);
    launch_many<<<threads, 1>>>(counts, launches, as_tails);
    return std::to_string(fetch(counts)) + " ran, " + std::to_string(fetch(counts + 1)) + " failed";
  };
  CHECK_EQUAL(counts_of(1, 2500, true), "2048 ran, 452 failed");
  CHECK_EQUAL(counts_of(6000, 1, false), "2048 ran, 3952 failed");
  CHECK_EQUAL(counts_of(1, 2500, false), "2500 ran, 0 failed");
}

static __global__ void allocate_small_blocks(int* count) {
  if (malloc(16) != nullptr) atomicAdd(count, 1);
}

CASE(the_heap_keeps_room_for_itself) {
  int* const count = device_array();
  allocate_small_blocks<<<400, 250>>>(count);
  CHECK(fetch(count) >= 90670 && fetch(count) < 92000);
}
