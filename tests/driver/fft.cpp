// cuFFT against the definition of the transform.
#include "driver.h"

#include <cufftXt.h>

#include <algorithm>
#include <array>
#include <complex>
#include <numbers>
#include <random>

namespace {

using Complex = std::complex<double>;
using Place = std::array<int, 4>;  // in the batch, and along three axes

template <class Visit>
void for_each_place(const Place& counts, const Visit& visit) {
  for (int index = 0; index < counts[0] * counts[1] * counts[2] * counts[3]; ++index) {
    visit(Place{index / counts[3] / counts[2] / counts[1], index / counts[3] / counts[2] % counts[1],
                index / counts[3] % counts[2], index % counts[3]});
  }
}

// Where the elements of one side lie. The manual's formula gives the offset, in real numbers.
struct Layout {
  bool is_real;
  Place counts;
  std::array<int, 3> embed;
  int stride = 1;
  int distance = stride * embed[0] * embed[1] * embed[2];

  size_t offset(const Place& at) const {
    return size_t(at[0] * distance + ((at[1] * embed[1] + at[2]) * embed[2] + at[3]) * stride) * (is_real ? 1 : 2);
  }
  size_t end() const {
    return offset({counts[0] - 1, counts[1] - 1, counts[2] - 1, counts[3] - 1}) + (is_real ? 1 : 2);
  }
};

struct Trial {
  Place lengths;
  int rank;
  bool from_real, to_real, in_place, is_basic;
  int direction;
};

Layout random_layout(const Trial& trial, bool is_input, std::mt19937& random) {
  const bool is_real = is_input ? trial.from_real : trial.to_real;
  Place counts = trial.lengths;
  if (!is_real && (trial.from_real || trial.to_real)) counts[3] = counts[3] / 2 + 1;
  std::array embed{counts[1], counts[2], is_real && trial.in_place ? counts[3] / 2 * 2 + 2 : counts[3]};
  if (trial.is_basic || trial.in_place) return {is_real, counts, embed};
  for (int axis = 3 - trial.rank; axis < 3; ++axis) embed[axis] += int(random() % 3);
  // The items of a batch may be interleaved.
  if (random() % 3 == 0) return {is_real, counts, embed, counts[0], 1};
  Layout layout{is_real, counts, embed, 1 + int(random() % 3)};
  layout.distance += 2 * int(random() % 3);
  return layout;
}

// Gives the error relative to the size of the largest result. Nothing between the results may change.
template <class Real>
double error_of(const Trial& trial, std::mt19937& random) {
  const Layout in = random_layout(trial, true, random), out = random_layout(trial, false, random);
  const Layout dense{false, trial.lengths, {trial.lengths[1], trial.lengths[2], trial.lengths[3]}};
  std::vector<Complex> signal(dense.end() / 2);
  std::normal_distribution<double> normal;
  for (Complex& value : signal) value = {normal(random), trial.from_real || trial.to_real ? 0 : normal(random)};
  const auto transformed = [&](const Place& k, int direction) {
    Complex sum;
    for_each_place({1, trial.lengths[1], trial.lengths[2], trial.lengths[3]}, [&](Place j) {
      double turns = 0;
      for (const int axis : {1, 2, 3}) turns += double(j[axis] * k[axis] % trial.lengths[axis]) / trial.lengths[axis];
      j[0] = k[0];
      sum += signal[dense.offset(j) / 2] * std::polar(1.0, direction * 2 * std::numbers::pi * turns);
    });
    return sum;
  };

  constexpr Real untouched = 12345;
  std::vector<Real> host(std::max(in.end(), out.end()), untouched);
  const size_t bytes = host.size() * sizeof(Real);
  Real* const output = device_array<Real>(host.size());
  Real* const input = trial.in_place ? output : device_array<Real>(host.size());
  OK(cudaMemcpy(output, host.data(), bytes, cudaMemcpyDefault));
  for_each_place(in.counts, [&](const Place& at) {
    const Complex value = trial.to_real ? transformed(at, CUFFT_FORWARD) : signal[dense.offset(at) / 2];
    host[in.offset(at)] = Real(value.real());
    if (!in.is_real) host[in.offset(at) + 1] = Real(value.imag());
  });
  OK(cudaMemcpy(input, host.data(), bytes, cudaMemcpyDefault));

  constexpr auto types =
      sizeof(Real) == 4 ? std::array{CUFFT_C2C, CUFFT_R2C, CUFFT_C2R} : std::array{CUFFT_Z2Z, CUFFT_D2Z, CUFFT_Z2D};
  auto [lengths, in_embed, out_embed] = std::tuple(trial.lengths, in.embed, out.embed);
  cufftHandle plan = 0;
  DONE(cufftPlanMany(&plan, trial.rank, &lengths[4 - trial.rank], trial.is_basic ? nullptr : &in_embed[3 - trial.rank],
                     in.stride, in.distance, trial.is_basic ? nullptr : &out_embed[3 - trial.rank], out.stride,
                     out.distance, types[trial.from_real + 2 * trial.to_real], lengths[0]));
  DONE(cufftXtExec(plan, input, output, trial.direction));
  OK(cudaMemcpy(host.data(), output, bytes, cudaMemcpyDefault));
  DONE(cufftDestroy(plan));

  double error = 0, largest = 0;
  for_each_place(out.counts, [&](const Place& at) {
    const Complex expected =
        trial.to_real ? signal[dense.offset(at) / 2] * double(dense.distance) : transformed(at, trial.direction);
    const Real real = std::exchange(host[out.offset(at)], untouched);
    const Complex actual(real, out.is_real ? 0 : std::exchange(host[out.offset(at) + 1], untouched));
    error = std::isnan(std::abs(actual)) ? INFINITY : std::max(error, std::abs(actual - expected));
    largest = std::max(largest, std::abs(expected));
  });
  CHECK(trial.in_place || size_t(std::ranges::count(host, untouched)) == host.size());
  return error / largest;
}

}  // namespace

CASE(fft_of_every_kind_and_layout) {
  std::mt19937 random(1);
  for (int number = 0; number < 72; ++number) {
    const int kind = number % 3, rank = 1 + number / 3 % 3;
    Trial trial{
        {1 + int(random() % 3), 1, 1, 1}, rank, kind == 1, kind == 2, number / 9 % 2 == 0, number / 18 % 2 == 0};
    trial.direction = kind == 2 || (kind == 0 && random() % 2 == 0) ? CUFFT_INVERSE : CUFFT_FORWARD;
    for (int axis = 4 - rank; axis < 4; ++axis)
      trial.lengths[axis] = 2 + int(random() % std::array{130, 13, 6}[rank - 1]);
    const bool is_right = number < 36 ? error_of<float>(trial, random) < 2e-6 : error_of<double>(trial, random) < 1e-14;
    if (!is_right) CHECK_EQUAL(number, -1);
  }
}

// A quadratic algorithm would take hours.
CASE(fft_of_a_large_prime_length) {
  constexpr int length = 262147, delay = 1000;
  auto* items = device_array<cufftDoubleComplex>(length);
  const double one = 1;
  OK(cudaMemcpy(items + delay, &one, sizeof one, cudaMemcpyDefault));
  cufftHandle plan = 0;
  DONE(cufftPlan1d(&plan, length, CUFFT_Z2Z, 1));
  DONE(cufftExecZ2Z(plan, items, items, CUFFT_FORWARD));
  for (const long k : {0, 1, 77777, length - 1}) {
    const cufftDoubleComplex actual = fetch(items + k);
    CHECK(std::abs(Complex(actual.x, actual.y) -
                   std::polar(1.0, -2 * std::numbers::pi * double(k * delay % length) / length)) < 1e-13);
  }
}

// Large enough for several threads, and for several rounds through the buffer.
CASE(fft_of_a_large_batch_comes_back) {
  constexpr int batch = 5, count = batch * 300 * 256;
  int lengths[] = {300, 256};
  float* signal = pinned_array<float>(count);
  for (int index = 0; index < count; ++index) signal[index] = float(index % 1001);
  auto* spectrum = device_array<cufftComplex>(batch * 300 * 129);
  cufftHandle forward = 0, backward = 0;
  DONE(cufftPlanMany(&forward, 2, lengths, nullptr, 1, 0, nullptr, 1, 0, CUFFT_R2C, batch));
  DONE(cufftPlanMany(&backward, 2, lengths, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2R, batch));
  DONE(cufftExecR2C(forward, signal, spectrum));
  float* result = pinned_array<float>(count);
  DONE(cufftExecC2R(backward, spectrum, result));
  OK(cudaDeviceSynchronize());
  int wrong = 0;
  for (int index = 0; index < count; ++index)
    wrong += !(std::abs(result[index] / (300 * 256) - float(index % 1001)) < 0.01);
  CHECK_EQUAL(wrong, 0);
}

CASE(fft_keeps_stream_order) {
  auto* items = pinned_array<cufftComplex>(8);
  cufftHandle plan = 0;
  size_t work_size = 1;
  cudaStream_t stream = new_stream(cudaStreamNonBlocking);
  DONE(cufftCreate(&plan));
  DONE(cufftMakePlan2d(plan, 2, 4, CUFFT_C2C, &work_size));
  DONE(cufftSetStream(plan, stream));
  DONE(cufftExecC2C(plan, items, items, CUFFT_FORWARD));  // a card loads its kernels now
  OK(cudaStreamSynchronize(stream));
  Gate gate(stream);
  DONE(cufftExecC2C(plan, items, items, CUFFT_FORWARD));
  items[0].x = 3;
  gate.open();
  OK(cudaStreamSynchronize(stream));
  CHECK(items[7].x == 3);

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  DONE(cufftExecC2C(plan, items, items, CUFFT_INVERSE));
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  for (int round = 0; round < 2; ++round) OK(cudaGraphLaunch(executable, stream));
  OK(cudaStreamSynchronize(stream));
  CHECK(items[7].x == 24);
}

CASE(fft_rejects_bad_arguments) {
  cufftHandle plan = 0;
  size_t size = 0;
  int n[] = {8, 8, 8, 8};
  CHECK_EQUAL(cufftPlan1d(&plan, 0, CUFFT_C2C, 1), CUFFT_INVALID_SIZE);
  CHECK_EQUAL(cufftPlan1d(&plan, 8, CUFFT_C2C, 0), CUFFT_INVALID_SIZE);
  CHECK_EQUAL(cufftPlan1d(&plan, 0, cufftType(1), 1), CUFFT_INVALID_TYPE);
  CHECK_EQUAL(cufftPlan1d(nullptr, 8, CUFFT_C2C, 1), CUFFT_INVALID_VALUE);
  CHECK_EQUAL(cufftPlanMany(&plan, 4, n, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, 1), CUFFT_INVALID_VALUE);
  CHECK_EQUAL(cufftPlanMany(&plan, 1, n, n, 0, 8, n, 1, 8, CUFFT_C2C, 2), CUFFT_INVALID_VALUE);
  CHECK_EQUAL(cufftPlanMany(&plan, 1, n, n, 1, 8, n, 1, 0, CUFFT_C2C, 1), CUFFT_INVALID_VALUE);
  CHECK_EQUAL(cufftPlanMany(&plan, 1, n, n, 1, 8, nullptr, 1, 8, CUFFT_C2C, 1), CUFFT_INVALID_VALUE);
  CHECK_EQUAL(cufftEstimate1d(8, CUFFT_C2C, 1, nullptr), CUFFT_INVALID_VALUE);

  float* in = pinned_array<float>(16);
  auto* out = device_array<cufftComplex>(8);
  std::fill_n(in, 16, 1);
  DONE(cufftCreate(&plan));
  CHECK_EQUAL(cufftExecR2C(plan, in, out), CUFFT_INVALID_PLAN);
  DONE(cufftMakePlan1d(plan, 8, CUFFT_R2C, 1, &size));
  CHECK_EQUAL(cufftMakePlan1d(plan, 8, CUFFT_R2C, 1, &size), CUFFT_INVALID_PLAN);
  CHECK_EQUAL(cufftExecR2C(plan, in + 1, out), CUFFT_INVALID_VALUE);
  CHECK_EQUAL(cufftXtExec(plan, in, out, CUFFT_INVERSE), CUFFT_INVALID_VALUE);
  DONE(cufftDestroy(plan));
  CHECK_EQUAL(cufftExecR2C(plan, in, out), CUFFT_INVALID_PLAN);
  CHECK_EQUAL(cufftDestroy(plan), CUFFT_INVALID_PLAN);
  CHECK(fetch(out).x == 0);

  DONE(cufftPlan1d(&plan, 4, CUFFT_C2C, 1));
  CHECK_EQUAL(cufftExecC2C(plan, out, out, 0), CUFFT_INVALID_VALUE);
  CHECK_EQUAL(cufftExecC2C(plan, out, nullptr, CUFFT_FORWARD), CUFFT_EXEC_FAILED);
  std::vector<cufftComplex> pageable(4);
  DONE(cufftExecC2C(plan, pageable.data(), out, CUFFT_FORWARD));
  FAILS(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}
