// Programs whose point lies in the options that they run under, or in how they start and end. The first argument names
// one; runtime_test.cpp runs them and reads what they print.
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>

__device__ int per_device = 1;

__global__ void append(int* number, int digit) { *number = *number * 10 + digit; }
__global__ void append_slowly(int* number, int digit, int rounds) {
  unsigned state = 1;
  for (int round = 0; round < rounds; ++round) state = state * state + 2;
  *number = *number * 10 + digit * (state % 2);
}
__global__ void append_to_symbol(int digit) { per_device = per_device * 10 + digit; }
__global__ void unsupported() {
#if __CUDA_ARCH__ == 900
  asm volatile("{ .reg .b32 v; tex.2dms.v4.u32.s32 {v, v, v, v}, [%0, {0, 0, 0, 0}]; }" ::"l"(0ULL));
#endif
}
__global__ void deadlock() { asm volatile("bar.sync %0, 64;" ::"r"(threadIdx.x / 32)); }
// The barrier expects one thread more than there are.
__global__ void await_a_stranger() {
#if __CUDA_ARCH__ == 900
  __shared__ unsigned long long barrier;
  if (threadIdx.x == 0) asm volatile("mbarrier.init.b64 [%0], 65;" ::"l"(&barrier));
  __syncthreads();
  asm volatile(
      "{ .reg .pred done; .reg .b64 token; mbarrier.arrive.b64 token, [%0];\n"
      "  again: mbarrier.try_wait.b64 done, [%0], token; @!done bra again; }" ::"l"(&barrier));
#endif
}
__global__ void await_the_last_block(volatile int* flag) {
  if (blockIdx.x == gridDim.x - 1) *flag = 1;
  while (threadIdx.x == 0 && *flag == 0) __nanosleep(2000);
  __syncthreads();
}
__global__ void await_flag(const volatile int* flag) {
  while (*flag == 0) {
  }
}
__global__ void set_late(int* flag) {
  for (int round = 0; round < 1500; ++round) __nanosleep(1'000'000);
  *flag = 1;
}

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::weak]] void __sanitizer_sandbox_on_notify(void* arguments);

namespace {

void say(cudaError_t status) { std::printf("%s ", cudaGetErrorName(status)); }

void say_number(const int* number) {
  int value = -1;
  cudaMemcpy(&value, number, sizeof value, cudaMemcpyDefault);
  std::printf("%d ", value);
}

int* new_number() {
  int* number = nullptr;
  cudaMalloc(&number, sizeof *number);
  cudaMemset(number, 0, sizeof *number);
  return number;
}

// Allocates before main, and uses and frees after it.
struct Global {
  int* number = std::getenv("WITH_GLOBAL") != nullptr ? new_number() : nullptr;

  ~Global() {
    if (number == nullptr) return;
    append<<<1, 1>>>(number, 2);
    say_number(number);
    say(cudaFree(number));
  }
} global;

void use_global() { append<<<1, 1>>>(global.number, 1); }

void list_devices() {
  int count = 0;
  say(cudaGetDeviceCount(&count));
  for (int device = 0; device < count; ++device) {
    cudaDeviceProp card;
    cudaGetDeviceProperties(&card, device);
    int blocks = 0;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, append, 128, 0);
    std::printf("[%s, bus %d, %d warps] ", card.name, card.pciBusID, 4 * blocks);
  }
}

void list_attributes() {
  cudaDeviceProp card;
  cudaGetDeviceProperties(&card, 0);
  std::printf("name %s\nmemory %zu\n", card.name, card.totalGlobalMem);
  for (int attribute = 1, value = 0; attribute < cudaDevAttrMax; ++attribute) {
    if (cudaDeviceGetAttribute(&value, cudaDeviceAttr(attribute), 0) == cudaSuccess)
      std::printf("%d %d\n", attribute, value);
  }
}

void copy_between_strangers() {
  int possible = -1;
  cudaDeviceCanAccessPeer(&possible, 0, 1);
  std::printf("%d ", possible);
  say(cudaDeviceEnablePeerAccess(1, 0));
  int* near = new_number();
  append<<<1, 1>>>(near, 4);
  cudaSetDevice(1);
  int* far = new_number();
  cudaMemcpyPeer(far, 1, near, 0, sizeof *far);
  say_number(far);
}

void keep_devices_apart() {
  for (int device = 0; device < 3; ++device) {
    cudaSetDevice(device);
    append_to_symbol<<<1, 1>>>(device);
    int* symbol = nullptr;
    cudaGetSymbolAddress(reinterpret_cast<void**>(&symbol), per_device);
    say_number(symbol);
  }
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  int* far = new_number();
  cudaSetDevice(0);
  append<<<1, 1, 0, stream>>>(far, 1);
  say(cudaGetLastError());
  append<<<1, 1>>>(far, 1);
  say(cudaDeviceSynchronize());
  cudaSetDevice(2);
  append<<<1, 1>>>(far, 5);
  say_number(far);
}

void use_a_peer() {
  int* near = new_number();
  cudaEvent_t written;
  cudaEventCreate(&written);
  cudaSetDevice(2);
  int* far = new_number();
  cudaSetDevice(0);
  say(cudaDeviceEnablePeerAccess(2, 0));
  say(cudaDeviceEnablePeerAccess(2, 0));
  append<<<1, 1>>>(far, 1);
  cudaEventRecord(written);
  cudaSetDevice(2);
  cudaStreamWaitEvent(nullptr, written);
  append<<<1, 1>>>(far, 2);
  say(cudaDeviceDisablePeerAccess(0));
  cudaMemcpyPeer(near, 0, far, 2, sizeof *far);
  say_number(near);
}

// Four streams race, two launches each, one of them slow; the digits spell the order in which they ran.
void race() {
  int* number = new_number();
  for (int digit = 1; digit <= 4; ++digit) {
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    append_slowly<<<1, 1, 0, stream>>>(number, digit, digit == 1 ? 1'000'000 : 0);
    append<<<1, 1, 0, stream>>>(number, digit + 4);
  }
  say_number(number);
}

void go_on_after(void (*kernel)()) {
  for (int round = 0; round < 2; ++round) {
    kernel<<<1, 64>>>();
    const cudaError_t launched = cudaGetLastError();
    say(launched != cudaSuccess ? launched : cudaDeviceSynchronize());
    cudaGetLastError();
  }
  int* number = new_number();
  append<<<1, 1>>>(number, 7);
  say_number(number);
}

// More blocks than a card holds at once, beside a barrier that cannot complete.
void wait_in_vain() {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  await_the_last_block<<<1000, 1024>>>(new_number());
  await_a_stranger<<<1, 64, 0, stream>>>();
  // Stops ThreadSanitizer's own thread. A host that keeps waking might yet end the wait, so nothing would be proved.
  if (__sanitizer_sandbox_on_notify != nullptr) __sanitizer_sandbox_on_notify(nullptr);
  say(cudaDeviceSynchronize());
}

// For longer than it takes to find a deadlock: on a host thread, or on a kernel.
void wait_long(bool on_host) {
  int* flag = nullptr;
  cudaMallocHost(&flag, sizeof *flag);
  *flag = 0;
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  await_flag<<<2, 64>>>(flag);
  if (on_host) {
    std::thread([=] { usleep(1'500'000), *flag = 1; }).detach();
  } else {
    set_late<<<1, 1, 0, stream>>>(flag);
  }
  say(cudaDeviceSynchronize());
}

// Prints by how many mebibytes the process grows over many launches, stream-ordered allocations and a vast memset.
void launch_many() {
  int* number = new_number();
  const auto peak_after = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      void* scratch = nullptr;
      cudaMallocAsync(&scratch, 4096, nullptr);
      append<<<1, 1>>>(number, 0);
      cudaFreeAsync(scratch, nullptr);
    }
    say(cudaDeviceSynchronize());
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss >> 10;
  };
  const long early = peak_after(10'000);
  constexpr size_t vast_size = size_t{2} << 30;
  void* vast = nullptr;
  cudaMalloc(&vast, vast_size);
  say(cudaMemset(vast, 0, vast_size));
  std::printf("%ld", peak_after(100'000) - early);
}

}  // namespace

int main(int count, char** words) {
  const std::map<std::string, void (*)()> scenarios{
      {"global", use_global},
      {"list", list_devices},
      {"attributes", list_attributes},
      {"strangers", copy_between_strangers},
      {"apart", keep_devices_apart},
      {"peer", use_a_peer},
      {"race", race},
      {"unsupported", [] { go_on_after(unsupported); }},
      {"deadlock", [] { go_on_after(deadlock); }},
      {"vain", wait_in_vain},
      {"late host", [] { wait_long(true); }},
      {"late kernel", [] { wait_long(false); }},
      {"many", launch_many},
  };
  scenarios.at(count == 2 ? words[1] : "")();
}
