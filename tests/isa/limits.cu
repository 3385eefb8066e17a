// Prints how each of some kernels at the edge of a card's limits ends. Each runs in a process of its own, since a fault
// sticks. The lines about a peer need two cards, and follow the manual.
#include <alloca.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

__device__ int sink;
__shared__ int later[5];

__device__ __noinline__ int walk(int depth) {
  volatile int pad[64];
  pad[depth & 63] = depth;
  return depth > 1 ? walk(depth - 1) + pad[depth & 63] : 0;
}
__device__ __noinline__ int fill(int index) {
  volatile int large[1000];
  for (volatile int& each : large) each = index;
  return large[index];
}

__global__ void recurse(int depth) { sink = walk(depth); }
__global__ void call_large(int index) { sink = fill(index); }
__global__ void call_both(int index) { sink = fill(index) + walk(index); }
__global__ void allocate(int count, int size) {
  for (int i = 0; i < count; ++i) *static_cast<volatile int*>(alloca(size)) = i;
}
__global__ void load_shared_as_global() {
  __shared__ int own;
  asm volatile("ld.global.u32 %0, [%1];" : "=r"(sink) : "l"(&own) : "memory");
}
__global__ void overrun(int first_index, int last_index) {
  __shared__ volatile int first[64], last[64];
  last[last_index] = 1;
  first[first_index] = 1;
  sink = first[0] + last[0];
}
__global__ void lay_out(int* distances) {
  __shared__ char first[3];
  __shared__ double second[2];
  distances[0] = int(reinterpret_cast<char*>(later) - reinterpret_cast<char*>(second));
  distances[1] = int(reinterpret_cast<char*>(second) - first);
}
__global__ void store(int* target) { *target = 7; }
__global__ void add(int* target) { atomicAdd(target, 7); }
__global__ void load(const int* source) { sink = *source; }
__global__ void produce(int* value) {
  asm volatile("griddepcontrol.launch_dependents;");
  for (int round = 0; round < 200; ++round) __nanosleep(1'000'000);
  value[0] = 42;
}
__global__ void consume(volatile int* value, bool waits) {
  value[1] = 1;
  if (waits) asm volatile("griddepcontrol.wait;" ::: "memory");
  value[1] = value[0];
}
__global__ void await(const volatile int* flag) {
  while (*flag == 0) {
  }
}

namespace {

template <class Launch>
void ask(const char* question, Launch launch) {
  if (fork() != 0) return void(wait(nullptr));
  std::printf("%s: ", question);
  launch();
  std::printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
  std::fflush(stdout);
  _exit(0);
}

int* new_page(int sharing) {
  return static_cast<int*>(mmap(nullptr, 4096, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0));
}

int* registered(int* page, unsigned flags = 0) {
  int* pointer = nullptr;
  cudaHostRegister(page, 4096, cudaHostRegisterMapped | flags);
  cudaHostGetDevicePointer(&pointer, page, 0);
  return pointer;
}

int* read_only() { return registered(new_page(MAP_PRIVATE), cudaHostRegisterReadOnly); }

void launch_dependent(bool waits) {
  int* value = nullptr;
  cudaMallocManaged(&value, 2 * sizeof(int));
  cudaMemset(value, 0, 2 * sizeof(int));
  cudaLaunchAttribute attribute{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t configuration{.gridDim = 1, .blockDim = 1, .attrs = &attribute, .numAttrs = 1};
  cudaLaunchKernelEx(&configuration, consume, value, waits);  // a card would load it only after the first has ended
  produce<<<1, 1>>>(value);
  cudaLaunchKernelEx(&configuration, consume, value, waits);
  cudaStreamSynchronize(nullptr);
  std::printf("%d %d ", value[0], value[1]);
}

// Device 1 stores to memory of device 0, whose pool has been given each of the grants in turn.
void store_to_peer(bool in_pool, std::initializer_list<cudaMemAccessFlags> grants) {
  int* target = nullptr;
  in_pool ? cudaMallocAsync(&target, 4, nullptr) : cudaMalloc(&target, 4);
  cudaMemPool_t pool = nullptr;
  cudaDeviceGetDefaultMemPool(&pool, 0);
  for (const cudaMemAccessFlags flags : grants) {
    const cudaMemAccessDesc grant{{cudaMemLocationTypeDevice, 1}, flags};
    cudaMemPoolSetAccess(pool, &grant, 1);
  }
  cudaDeviceSynchronize();
  cudaSetDevice(1);
  store<<<1, 1>>>(target);
}

}  // namespace

int main() {
  ask("3 frames of 256 bytes", [] { recurse<<<1, 32>>>(3); });
  ask("5 frames of 256 bytes", [] { recurse<<<1, 32>>>(5); });
  ask("12 frames under a limit of 4096", [] {
    cudaDeviceSetLimit(cudaLimitStackSize, 4096);
    recurse<<<1, 32>>>(12);
  });
  ask("12 frames after a kernel that needs 4000 bytes", [] {
    call_large<<<1, 1>>>(1);
    recurse<<<1, 32>>>(12);
  });
  ask("a frame of 4000 bytes beside a recursion", [] { call_both<<<1, 1>>>(1); });
  ask("alloca of 15 times 64 bytes", [] { allocate<<<1, 1>>>(15, 64); });
  ask("alloca of 18 times 64 bytes", [] { allocate<<<1, 1>>>(18, 64); });
  ask("a shared variable through ld.global", [] { load_shared_as_global<<<1, 1>>>(); });
  ask("past the first shared array", [] { overrun<<<1, 1>>>(100, 0); });
  ask("past the last shared array", [] { overrun<<<1, 1>>>(0, 100); });
  ask("distances of shared variables", [] {
    int* distances = nullptr;
    cudaMallocManaged(&distances, 2 * sizeof(int));
    lay_out<<<1, 1>>>(distances);
    cudaDeviceSynchronize();
    std::printf("%d %d ", distances[0], distances[1]);
  });
  ask("a load from read-only memory", [] { load<<<1, 1>>>(read_only()); });
  ask("a store to read-only memory", [] { store<<<1, 1>>>(read_only()); });
  ask("an atomic on read-only memory", [] { add<<<1, 1>>>(read_only()); });
  ask("a flag that another process sets", [] {
    int* flag = new_page(MAP_SHARED);
    if (fork() == 0) {
      sleep(2);
      *flag = 1;
      _exit(0);
    }
    await<<<1, 1>>>(registered(flag));
  });
  ask("a dependent launch that waits", [] { launch_dependent(true); });
  ask("a dependent launch that does not", [] { launch_dependent(false); });
  constexpr cudaMemAccessFlags open = cudaMemAccessFlagsProtReadWrite, shut = cudaMemAccessFlagsProtNone;
  ask("a peer's pool, with a grant", [=] { store_to_peer(true, {open}); });
  ask("a peer's pool, with a grant withdrawn", [=] { store_to_peer(true, {open, shut}); });
  ask("a peer's other memory, with a grant of its pool", [=] { store_to_peer(false, {open}); });
}
