// Small kernels whose counts are known, and scenes for the timeline. The argument names what to run.
// The tests find a line by the word in brackets at its end.
#include <cuda_pipeline.h>
#include <mma.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

__constant__ int table[32];

__device__ int index_in_grid() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ int fetch(const int* items, int at) {
  return items[at];  // [fetch]
}

__global__ void call_sites(int* items, int rounds) {
  int sum = 0;
  if (threadIdx.x == 0) sum = fetch(items, 0);  // [one-thread]
#pragma unroll 1
  for (int round = 0; round < rounds && threadIdx.x < 48; ++round) {
    sum += fetch(items, sum % 1 + threadIdx.x + 64 * round);  // [in-loop]
  }
  items[4096 + index_in_grid()] = sum;
}

__global__ void footprints(float* items, cudaTextureObject_t texture) {
  nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> tile;
  nvcuda::wmma::fill_fragment(tile, tex1Dfetch<float>(texture, int(threadIdx.x) * 8));
  nvcuda::wmma::store_matrix_sync(items + 1024, tile, 32, nvcuda::wmma::mem_row_major);
}

template <class T>
__global__ void strided(T* items, int stride) {
  items[index_in_grid() * stride] = 1;  // </script><img src=x onerror="document.title='run'"> &amp; [hostile]
}

__global__ void memories(int* items, int count) {
  __shared__ __align__(16) int tile[1024];
  int own[16];
  for (int k = 0; k < 16; ++k) own[k] = k * count;  // [local]
  tile[threadIdx.x * 4] = table[threadIdx.x % 8];   // [constant]
  __syncthreads();
  const int* row = tile + threadIdx.x / 16 * 4;
  const int sum = row[0] + row[1] + row[2] + row[3];  // [joined]
  __syncthreads();
  atomicAdd(&tile[threadIdx.x % 4], 1);                                 // [shared-atomic]
  atomicAdd(&items[threadIdx.x % 2], own[count] + sum);                 // [reduction]
  const int4 wide = reinterpret_cast<int4*>(items)[256 + threadIdx.x];  // [narrowed]
  items[64 + threadIdx.x] = wide.x + wide.w;
  __pipeline_memcpy_async(&tile[128 + threadIdx.x], &items[128 + threadIdx.x], 4);  // [async]
  __pipeline_commit();
  __pipeline_wait_prior(0);
}

__global__ void generic(int* items, int shared_lanes) {
  __shared__ int tile[32];
  tile[threadIdx.x] = 0;
  int* volatile pointer = threadIdx.x < shared_lanes ? tile : items;
  items[64 + threadIdx.x] = pointer[threadIdx.x];  // [generic]
}

__global__ void busy(float* items, int rounds) {
  float value = threadIdx.x;
  for (int round = 0; round < rounds; ++round) value = value * value + 1;
  items[threadIdx.x] = value;
}

__global__ void urgent(float* items) { items[1024] = 1; }

namespace {

struct Scene {
  Scene() {
    cudaMalloc(&items, bytes);
    cudaMemset(items, 0, bytes);
    cudaMallocHost(&pinned, bytes);
    for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
  }

  void count() const {
    call_sites<<<300, 64>>>(items, 3);
    for (const int stride : {1, 1024}) strided<<<4, 64>>>(items, stride);
    memories<<<1, 32>>>(items, 3);
    generic<<<1, 32>>>(items, 8);
    busy<<<1, 32>>>(floats(), 10);
  }

  void use_footprints() const {
    cudaResourceDesc resource{cudaResourceTypeLinear};
    resource.res.linear = {items, cudaCreateChannelDesc<float>(), 4096};
    const cudaTextureDesc sampler{};
    cudaTextureObject_t texture = 0;
    cudaCreateTextureObject(&texture, &resource, &sampler, nullptr);
    footprints<<<1, 32>>>(floats(), texture);
  }

  // Prints the microseconds between two events.
  template <class Work>
  void time(const char* name, Work work) const {
    cudaEvent_t start = nullptr, stop = nullptr;
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    cudaEventRecord(start);
    work();
    cudaEventRecord(stop);
    cudaEventSynchronize(stop);
    float milliseconds = 0;
    cudaEventElapsedTime(&milliseconds, start, stop);
    std::printf("%s %f\n", name, 1000 * milliseconds);
  }

  void overlap() const {
    const auto narrow = [&](int stream) { busy<<<1, 32, 0, streams[stream]>>>(floats(), 100'000); };
    const auto wide = [&](int stream) { busy<<<264, 1024, 0, streams[stream]>>>(floats(), 2000); };
    const auto copy = [&](void* to, void* from, int stream) {
      cudaMemcpyAsync(to, from, bytes / 2, cudaMemcpyDefault, streams[stream]);
    };
    time("narrow", [&] { narrow(0); });
    time("narrow_in_line", [&] { narrow(0), narrow(0); });
    time("narrow_abreast", [&] { narrow(0), narrow(1); });
    time("narrow_depth_first", [&] { narrow(0), narrow(0), narrow(1), narrow(1); });
    time("narrow_with_host_wait", [&] { narrow(0), cudaStreamSynchronize(streams[0]), narrow(1); });
    time("wide", [&] { wide(0); });
    time("wide_abreast", [&] { wide(0), wide(1); });
    time("copy", [&] { copy(items, pinned, 0); });
    time("copies_one_way", [&] { copy(items, pinned, 0), copy(items + half, pinned + half, 1); });
    time("copies_both_ways", [&] { copy(items, pinned, 0), copy(pinned + half, items + half, 1); });

    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal);
    narrow(0), narrow(0);
    cudaStreamEndCapture(streams[0], &graph);
    cudaGraphInstantiate(&executable, graph);
    time("graph", [&] { cudaGraphLaunch(executable, streams[0]); });

    cudaStream_t first_class = nullptr;
    cudaStreamCreateWithPriority(&first_class, cudaStreamDefault, -1);
    wide(0);
    urgent<<<1, 1, 0, first_class>>>(floats());
    urgent<<<1, 1, 0, streams[1]>>>(floats());
  }

  float* floats() const { return reinterpret_cast<float*>(items); }

  static constexpr size_t bytes = 16 << 20;
  static constexpr size_t half = bytes / sizeof(int) / 2;
  int* items = nullptr;
  int* pinned = nullptr;
  cudaStream_t streams[2] = {};
};

}  // namespace

int main(int argc, char** argv) {
  const std::string_view name = argc > 1 ? argv[1] : "";
  if (int status = 0; name == "forked" && fork() != 0) return wait(&status) < 0 || status != 0;
  const Scene scene;
  if (name == "count" || name == "forked") scene.count();
  if (name == "footprints") scene.use_footprints();
  if (name == "overlap") scene.overlap();
  if (name == "fault") strided<<<1, 32>>>(static_cast<int*>(nullptr), 1);
  if (name == "many") {
    for (long launch = std::atol(argv[2]); launch > 0; --launch) strided<<<1, 32>>>(scene.items, launch == 1 ? 8 : 1);
  }
  if (name == "unawaited") {
    busy<<<8, 256>>>(scene.floats(), 10'000);
    return 0;
  }
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 3;
}
