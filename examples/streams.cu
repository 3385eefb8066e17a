// Copy in, compute, copy out, in four pieces: how streams let the three overlap, and what stops them.
// With -Xcompiler -fopenmp, the last rung issues each piece from a thread of its own.

#include <cstring>

#include "course.cuh"

constexpr int pieces = 4;

__global__ void square(float* items) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  items[i] *= items[i];
}

class pipeline {
 public:
  explicit pipeline(const std::vector<float>& items) : on_device_(items), count_(items.size() / pieces) {
    check(cudaMallocHost(&pinned, items.size() * sizeof(float)));
    for (cudaStream_t& stream : streams) check(cudaStreamCreate(&stream));
    check(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming));
  }
  pipeline(const pipeline&) = delete;
  pipeline& operator=(const pipeline&) = delete;
  ~pipeline() {
    cudaEventDestroy(event_);
    for (cudaStream_t stream : streams) cudaStreamDestroy(stream);
    cudaFreeHost(pinned);
  }

  void copy_in(int piece, cudaStream_t stream) const { copy(on_device_.begin(), pinned, piece, stream); }
  void compute(int piece, cudaStream_t stream) const {
    square<<<count_ / 256, 256, 0, stream>>>(on_device_.begin() + piece * count_);
  }
  void copy_out(int piece, cudaStream_t stream) const { copy(pinned, on_device_.begin(), piece, stream); }
  void do_all(int piece, cudaStream_t stream) const {
    copy_in(piece, stream);
    compute(piece, stream);
    copy_out(piece, stream);
  }

  // What `later` is given from now on waits for what `earlier` has been given so far.
  void order(cudaStream_t earlier, cudaStream_t later) const {
    check(cudaEventRecord(event_, earlier));
    check(cudaStreamWaitEvent(later, event_));
  }

  float* pinned = nullptr;
  cudaStream_t streams[pieces] = {};

 private:
  void copy(float* to, const float* from, int piece, cudaStream_t stream) const {
    check(
        cudaMemcpyAsync(to + piece * count_, from + piece * count_, count_ * sizeof(float), cudaMemcpyDefault, stream));
  }

  device_array<float> on_device_;
  size_t count_;
  cudaEvent_t event_ = nullptr;
};

void lesson(ladder& rungs, int side) {
  const auto items = small_numbers<float>(side * side);
  const auto squares = tabulate<float>(side * side, [&](int i) { return items[i] * items[i]; });
  const pipeline work(items);
  const auto& streams = work.streams;
  int callbacks[pieces] = {};
  const auto climb = [&](const char* name, auto issue, int expected_callbacks = 0) {
    std::memcpy(work.pinned, items.data(), items.size() * sizeof(float));
    rungs.rung(name, issue, [&] {
      int called = 0;
      for (const int count : callbacks) called += count;
      return called == expected_callbacks && std::vector<float>(work.pinned, work.pinned + items.size()) == squares;
    });
  };

  climb("one stream", [&] {
    for (int piece = 0; piece < pieces; ++piece) work.do_all(piece, streams[0]);
  });
  // The default stream waits for the others, and they for it.
  climb("blocked by the default stream", [&] {
    for (int piece = 0; piece < pieces; ++piece) {
      work.copy_in(piece, streams[piece]);
      work.compute(piece, nullptr);
      work.copy_out(piece, streams[piece]);
    }
  });
  climb("depth first", [&] {
    for (int piece = 0; piece < pieces; ++piece) work.do_all(piece, streams[piece]);
  });
  climb("breadth first", [&] {
    for (int piece = 0; piece < pieces; ++piece) work.copy_in(piece, streams[piece]);
    for (int piece = 0; piece < pieces; ++piece) work.compute(piece, streams[piece]);
    for (int piece = 0; piece < pieces; ++piece) work.copy_out(piece, streams[piece]);
  });
  climb("a stream for each stage, and events", [&] {
    for (int piece = 0; piece < pieces; ++piece) {
      work.copy_in(piece, streams[0]);
      work.order(streams[0], streams[1]);
      work.compute(piece, streams[1]);
      work.order(streams[1], streams[2]);
      work.copy_out(piece, streams[2]);
    }
  });
  climb(
      "OpenMP threads, and callbacks",
      [&] {
#pragma omp parallel for num_threads(pieces)
        for (int piece = 0; piece < pieces; ++piece) {
          work.do_all(piece, streams[piece]);
          check(
              cudaLaunchHostFunc(streams[piece], [](void* count) { ++*static_cast<int*>(count); }, &callbacks[piece]));
        }
      },
      pieces);
}

int main(int argc, char** argv) { return run_lesson(argc, argv, lesson); }
