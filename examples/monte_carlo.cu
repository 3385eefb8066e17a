// cuRAND estimates pi from random points in a square: with numbers from memory, and with generators in the threads.

#include "course.cuh"

#include <curand.h>
#include <curand_kernel.h>

#include <cmath>

constexpr unsigned long long seed = 2024;
constexpr int threads = 128;

void check(curandStatus_t status) {
  if (status != CURAND_STATUS_SUCCESS) throw std::runtime_error("a call of cuRAND has failed");
}

__device__ int own_index() { return blockIdx.x * threads + threadIdx.x; }
__device__ int is_in_circle(float x, float y) { return fmaf(x, x, y * y) <= 1; }

__device__ void add_to_total(int* total, int hits) {
  for (int distance = 16; distance > 0; distance /= 2) hits += __shfl_down_sync(~0U, hits, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(total, hits);
}

// A thread's numbers lie a grid apart.
__global__ void count_from_memory(const float* numbers, int points_each, int* total) {
  const int step = gridDim.x * threads;
  int hits = 0;
  for (int i = own_index(); i < 2 * points_each * step; i += 2 * step)
    hits += is_in_circle(numbers[i], numbers[i + step]);
  add_to_total(total, hits);
}

// Each thread has a subsequence of its own. Skipping ahead to it is what makes this generator's start so slow.
__global__ void count_with_xorwow(int points_each, int* total) {
  curandStateXORWOW_t state;
  curand_init(seed, own_index(), 0, &state);
  int hits = 0;
  for (int point = 0; point < points_each; ++point) {
    const float x = curand_uniform(&state);
    hits += is_in_circle(x, curand_uniform(&state));
  }
  add_to_total(total, hits);
}

// This one is a counter and a hash, so it starts anywhere for free. It makes four numbers at a time.
__global__ void count_with_philox(int points_each, int* total) {
  curandStatePhilox4_32_10_t state;
  curand_init(seed, own_index(), 0, &state);
  int hits = 0;
  for (int point = 0; point < points_each; point += 2) {
    const float4 pair = curand_uniform4(&state);
    hits += is_in_circle(pair.x, pair.y) + is_in_circle(pair.z, pair.w);
  }
  add_to_total(total, hits);
}

void lesson(ladder& rungs, int side) {
  const int points = side * side;
  // The host API deals out the numbers of this many subsequences in turn.
  constexpr int subsequences = 4096;
  const auto climb = [&](const char* name, int expected, auto count) {
    const device_array<int> total{std::vector<int>(1)};
    const auto is_right = [&] {
      const double deviations = (total.at(0) - points * M_PI / 4) / std::sqrt(points * M_PI / 4 * (1 - M_PI / 4));
      return std::abs(deviations) < 4 && (expected == 0 || total.at(0) == expected);
    };
    rungs.rung(name, [&] { count(total.begin()); }, is_right);
    return total.at(0);
  };

  curandGenerator_t generator = nullptr;
  check(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_XORWOW));
  check(curandSetPseudoRandomGeneratorSeed(generator, seed));
  check(curandGenerateSeeds(generator));
  const device_array<float> numbers{std::vector<float>(2 * points)};
  const int hits = climb("host API, through memory", 0, [&](int* total) {
    check(curandGenerateUniform(generator, numbers.begin(), 2 * points));
    count_from_memory<<<subsequences / threads, threads>>>(numbers.begin(), points / subsequences, total);
  });
  check(curandDestroyGenerator(generator));
  climb("device API, the same numbers", hits,
        [&](int* total) { count_with_xorwow<<<subsequences / threads, threads>>>(points / subsequences, total); });
  climb("device API, Philox", 0, [&](int* total) { count_with_philox<<<points / 64 / threads, threads>>>(64, total); });
  std::printf("pi is about %.4f\n", 4.0 * hits / points);
}

int main(int argc, char** argv) { return run_lesson(argc, argv, lesson); }
