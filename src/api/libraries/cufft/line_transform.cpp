// KISS FFT is fast only for the factors 2, 3 and 5, and quadratic in any other. Bluestein's algorithm turns the other
// lengths into a convolution of such a size.
#include "line_transform.h"

#include <algorithm>
#include <numbers>

namespace drywarp::cufft {
namespace {

size_t next_smooth_size(size_t least) {
  size_t best = SIZE_MAX;
  for (size_t fives = 1; fives / 5 < least; fives *= 5) {
    for (size_t odd = fives; odd / 3 < least; odd *= 3) {
      size_t size = odd;
      while (size < least) size *= 2;
      best = std::min(best, size);
    }
  }
  return best;
}

}  // namespace

LineTransform::LineTransform(size_t length)
    : length_(length),
      size_(next_smooth_size(length) == length ? length : next_smooth_size(2 * length - 1)),
      fft_(size_, false) {
  if (size_ == length_) return;
  std::vector<Complex> response(size_);
  // The angle is k * k half turns over the length. Reducing the square exactly keeps long lines accurate.
  for (size_t k = 0, square = 0; k < length_; square = (square + 2 * k + 1) % (2 * length_), ++k) {
    chirp_.push_back(std::polar(1.0, -std::numbers::pi * double(square) / double(length_)));
    response[k] = response[(size_ - k) % size_] = std::conj(chirp_[k]) / double(size_);
  }
  filter_.resize(size_);
  fft_.transform(response.data(), filter_.data());
}

void LineTransform::apply(std::span<Complex> in, std::span<Complex> out) const {
  if (length_ == 1) {
    out[0] = in[0];
    return;
  }
  if (size_ == length_) return fft_.transform(in.data(), out.data());
  for (size_t k = 0; k < length_; ++k) in[k] *= chirp_[k];
  std::ranges::fill(in.subspan(length_), Complex());
  fft_.transform(in.data(), out.data());
  // Between two conjugations, the forward transform is the inverse one.
  for (size_t k = 0; k < size_; ++k) in[k] = std::conj(out[k] * filter_[k]);
  fft_.transform(in.data(), out.data());
  for (size_t k = 0; k < length_; ++k) out[k] = std::conj(out[k]) * chirp_[k];
}

}  // namespace drywarp::cufft
