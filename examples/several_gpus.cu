// Sharing work out among all the GPUs there are, and gathering the results on the first.

#include "course.cuh"

constexpr int threads = 256;

__global__ void cube(float* items, int count) {
  const int i = blockIdx.x * threads + threadIdx.x;
  if (i < count) items[i] *= items[i] * items[i];
}

// What one GPU needs. A stream, an event and an allocation belong to the device that was current when they were made.
class worker {
 public:
  worker(int device, int capacity) : device_(device) {
    check(cudaSetDevice(device));
    check(cudaMalloc(&share_, capacity * sizeof(float)));
    check(cudaStreamCreate(&stream_));
    check(cudaEventCreateWithFlags(&done_, cudaEventDisableTiming));
    int is_peer = 0;
    if (device != 0) check(cudaDeviceCanAccessPeer(&is_peer, device, 0));
    if (is_peer != 0) check(cudaDeviceEnablePeerAccess(0, 0));  // Or copies go through the host.
    check(cudaSetDevice(0));
  }
  worker(const worker&) = delete;
  worker& operator=(const worker&) = delete;
  ~worker() {
    cudaEventDestroy(done_);
    cudaStreamDestroy(stream_);
    cudaFree(share_);
  }

  // Returns at once. The first GPU's default stream waits for the result.
  void start(const float* pinned, int count, float* on_first_gpu) const {
    check(cudaSetDevice(device_));
    check(cudaMemcpyAsync(share_, pinned, count * sizeof(float), cudaMemcpyHostToDevice, stream_));
    cube<<<(count + threads - 1) / threads, threads, 0, stream_>>>(share_, count);
    check(cudaMemcpyPeerAsync(on_first_gpu, 0, share_, device_, count * sizeof(float), stream_));
    check(cudaEventRecord(done_, stream_));
    check(cudaSetDevice(0));
    check(cudaStreamWaitEvent(nullptr, done_));
  }

 private:
  int device_;
  float* share_ = nullptr;
  cudaStream_t stream_ = nullptr;
  cudaEvent_t done_ = nullptr;
};

void lesson(ladder& rungs, int side) {
  const int count = side * side;
  const auto items = small_numbers<float>(count);
  const auto cubes = tabulate<float>(count, [&](int i) { return items[i] * items[i] * items[i]; });
  float* pinned = nullptr;
  check(cudaHostAlloc(&pinned, count * sizeof(float), cudaHostAllocPortable));
  check(cudaMemcpy(pinned, items.data(), count * sizeof(float), cudaMemcpyHostToHost));

  int gpus = 0;
  check(cudaGetDeviceCount(&gpus));
  std::printf("GPUs: %d\n", gpus);
  std::vector<std::unique_ptr<worker>> workers(gpus);
  for (int device = 0; device < gpus; ++device) workers[device] = std::make_unique<worker>(device, count);

  const auto share_among = [&](const char* name, long used) {
    rungs.rung(name, cubes, [&](float* out) {
      for (long device = 0; device < used; ++device) {
        const long first = count * device / used, end = count * (device + 1) / used;
        workers[device]->start(pinned + first, int(end - first), out + first);
      }
    });
  };
  share_among("one GPU", 1);
  share_among("all GPUs", gpus);
  check(cudaFreeHost(pinned));
}

int main(int argc, char** argv) { return run_lesson(argc, argv, lesson); }
