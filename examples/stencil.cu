// Nine weights over a line of items. Constant memory suits them only while all lanes read the same one.

#include "course.cuh"

constexpr int threads = 256;
constexpr int taps = 9;

__constant__ float constant_weights[taps];

// Each lane starts at another tap. `in` has taps - 1 more items than `out`.
__global__ void constant_by_lane(const float* in, const float* /*weights*/, float* out) {
  const int i = blockIdx.x * threads + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < taps; ++k) {
    const int tap = (threadIdx.x + k) % taps;
    sum += constant_weights[tap] * in[i + tap];
  }
  out[i] = sum;
}

__global__ void read_only_cache(const float* in, const float* weights, float* out) {
  const int i = blockIdx.x * threads + threadIdx.x;
  float sum = 0;
  for (int tap = 0; tap < taps; ++tap) sum += __ldg(weights + tap) * __ldg(in + i + tap);
  out[i] = sum;
}

__global__ void constant_in_step(const float* in, const float* /*weights*/, float* out) {
  const int i = blockIdx.x * threads + threadIdx.x;
  float sum = 0;
  for (int tap = 0; tap < taps; ++tap) sum += constant_weights[tap] * __ldg(in + i + tap);
  out[i] = sum;
}

// Each item is loaded once, with a halo from the next block's share.
__global__ void constant_and_tile(const float* in, const float* /*weights*/, float* out) {
  __shared__ float tile[threads + taps - 1];
  const int i = blockIdx.x * threads + threadIdx.x;
  tile[threadIdx.x] = in[i];
  if (threadIdx.x < taps - 1) tile[threads + threadIdx.x] = in[threads + i];
  __syncthreads();
  float sum = 0;
  for (int tap = 0; tap < taps; ++tap) sum += constant_weights[tap] * tile[threadIdx.x + tap];
  out[i] = sum;
}

void lesson(ladder& rungs, int side) {
  const int count = side * side;
  const std::vector<float> host_weights{1, 2, 3, 4, 5, 4, 3, 2, 1};
  const auto items = small_numbers<float>(count + taps - 1);
  const auto expected = tabulate<float>(count, [&](int i) {
    float sum = 0;
    for (int tap = 0; tap < taps; ++tap) sum += host_weights[tap] * items[i + tap];
    return sum;
  });
  const device_array<float> in(items), weights(host_weights);
  check(cudaMemcpyToSymbol(constant_weights, host_weights.data(), sizeof constant_weights));

  const auto climb = [&](const char* name, auto kernel) {
    rungs.rung(name, expected,
               [&](float* out) { kernel<<<count / threads, threads>>>(in.begin(), weights.begin(), out); });
  };
  climb("constant, a tap for each lane", constant_by_lane);
  climb("weights through __ldg", read_only_cache);
  climb("constant, all lanes in step", constant_in_step);
  climb("constant, items in shared memory", constant_and_tile);
}

int main(int argc, char** argv) { return run_lesson(argc, argv, lesson); }
