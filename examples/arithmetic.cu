// Rounding and precision, and then atomics: one built on compare-and-swap, the built-in one, and fewer of them.

#include <cmath>

#include "course.cuh"

// The compiler fuses a product with a sum unless it is told not to, and a fused pair rounds only once.
__global__ void square_less_one(float x, float* out) {
  out[0] = x * x - 1;
  out[1] = __fmul_rn(x, x) - 1;
}

// A geometric series, by Horner's rule.
template <class Real>
__host__ __device__ Real series(Real ratio) {
  Real sum = 0;
  for (int term = 0; term < 128; ++term) sum = fma(sum, ratio, Real(1));
  return sum;
}

template <class Real>
__global__ void sum_series(Real* out) {
  out[blockIdx.x * blockDim.x + threadIdx.x] = series(Real(threadIdx.x) / 256);
}

// Any atomic can be made this way: compute from the old value, and try again if another thread has changed it.
__device__ void add_by_cas(float* sum, float value) {
  int* word = reinterpret_cast<int*>(sum);
  for (int seen = 0, expected = 1; seen != expected;) {
    expected = seen;
    seen = atomicCAS(word, expected, __float_as_int(__int_as_float(expected) + value));
  }
}

__global__ void sum_by_cas(const float* in, float* sum) { add_by_cas(sum, in[blockIdx.x * blockDim.x + threadIdx.x]); }

__global__ void sum_by_atomics(const float* in, float* sum) {
  atomicAdd(sum, in[blockIdx.x * blockDim.x + threadIdx.x]);
}

__global__ void sum_by_warps(const float* in, float* sum) {
  float own = in[blockIdx.x * blockDim.x + threadIdx.x];
  for (int distance = 16; distance > 0; distance /= 2) own += __shfl_down_sync(~0U, own, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(sum, own);
}

template <class Real>
void climb_series(ladder& rungs, const char* name, int count) {
  const auto of_block = tabulate<Real>(256, [](int t) { return series(Real(t) / 256); });
  const auto expected = tabulate<Real>(count, [&](int i) { return of_block[i % 256]; });
  rungs.rung(name, expected, [&](Real* out) { sum_series<<<count / 256, 256>>>(out); });
}

void lesson(ladder& rungs, int side) {
  const std::vector<float> fused_and_not{0x1p-11F + 0x1p-24F, 0x1p-11F};
  rungs.rung("one rounding, and two", fused_and_not, [](float* out) { square_less_one<<<1, 1>>>(1 + 0x1p-12F, out); });
  climb_series<double>(rungs, "a series in double precision", side * side);
  climb_series<float>(rungs, "a series in single precision", side * side);

  const int count = 2 * side;  // Few, since every success of the first rung makes all other threads try again.
  const auto items = small_numbers<float>(count);
  std::vector<float> total(1);
  for (const float item : items) total[0] += item;
  const device_array<float> in(items);
  rungs.rung("compare-and-swap", total, [&](float* sum) { sum_by_cas<<<count / 256, 256>>>(in.begin(), sum); });
  rungs.rung("atomicAdd", total, [&](float* sum) { sum_by_atomics<<<count / 256, 256>>>(in.begin(), sum); });
  rungs.rung("one atomicAdd a warp", total, [&](float* sum) { sum_by_warps<<<count / 256, 256>>>(in.begin(), sum); });
}

int main(int argc, char** argv) { return run_lesson(argc, argv, lesson); }
