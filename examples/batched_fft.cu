// cuFFT finds the pitch of many signals: with a call for each, with one call for all, and as the real signals they are.

#include "course.cuh"

#include <cufft.h>

#include <cmath>

void check(cufftResult status) {
  if (status != CUFFT_SUCCESS) throw std::runtime_error("a call of cuFFT has failed");
}

class plan {
 public:
  // Signals of `length` items that lie end to end.
  plan(int length, cufftType type, int batch) {
    check(cufftPlanMany(&handle_, 1, &length, nullptr, 1, 0, nullptr, 1, 0, type, batch));
  }
  plan(const plan&) = delete;
  plan& operator=(const plan&) = delete;
  ~plan() { cufftDestroy(handle_); }

  operator cufftHandle() const { return handle_; }

 private:
  cufftHandle handle_ = CUFFT_PLAN_NULL;
};

void lesson(ladder& rungs, int side) {
  const auto pitch = [&](int signal) { return 1 + signal % (side / 2 - 1); };
  const auto waves =
      tabulate<float>(side * side, [&](int i) { return std::cos(2 * M_PI * pitch(i / side) * (i % side) / side); });
  const device_array<cufftReal> real(waves);
  const device_array<cufftComplex> complex(
      tabulate<cufftComplex>(side * side, [&](int i) { return cufftComplex{waves[i], 0}; }));

  // The transform is not normalized: a cosine gives half the length at its pitch, and again at the mirrored one.
  const auto climb = [&](const char* name, int bins, auto transform) {
    const device_array<cufftComplex> spectra{std::vector<cufftComplex>(side * bins)};
    const auto is_right = [&] {
      const std::vector<cufftComplex> found = spectra.to_host();
      for (int i = 0; i < side * bins; ++i) {
        const bool is_peak = i % bins == pitch(i / bins) || i % bins == side - pitch(i / bins);
        if (!(std::hypot(found[i].x - (is_peak ? side / 2 : 0), found[i].y) < 1e-5 * side)) return false;
      }
      return true;
    };
    rungs.rung(name, [&] { transform(spectra.begin()); }, is_right);
  };

  // Making a plan takes far longer than running it, so plans are made once and kept.
  const plan one(side, CUFFT_C2C, 1);
  const plan all(side, CUFFT_C2C, side);
  const plan all_real(side, CUFFT_R2C, side);
  climb("a call for each signal", side, [&](cufftComplex* out) {
    for (int first = 0; first < side * side; first += side)
      check(cufftExecC2C(one, complex.begin() + first, out + first, CUFFT_FORWARD));
  });
  climb("one batch", side, [&](cufftComplex* out) { check(cufftExecC2C(all, complex.begin(), out, CUFFT_FORWARD)); });
  climb("one batch of real signals", side / 2 + 1,
        [&](cufftComplex* out) { check(cufftExecR2C(all_real, real.begin(), out)); });
}

int main(int argc, char** argv) { return run_lesson(argc, argv, lesson); }
