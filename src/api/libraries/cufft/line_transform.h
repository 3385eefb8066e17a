// The forward Fourier transform of one line of any length, in O(n log n).
#pragma once

#include <kissfft/kissfft.hh>

#include <complex>
#include <span>
#include <vector>

namespace drywarp::cufft {

using Complex = std::complex<double>;

// Many threads may use one at a time.
class LineTransform {
 public:
  explicit LineTransform(size_t length);

  // Of each of the two buffers.
  size_t buffer_size() const { return size_; }
  // The line starts `in`, which is overwritten, and its transform starts `out`.
  void apply(std::span<Complex> in, std::span<Complex> out) const;

 private:
  size_t length_;
  size_t size_;
  kissfft<double> fft_;
  std::vector<Complex> chirp_;  // these two are empty where the size is the length
  std::vector<Complex> filter_;
};

}  // namespace drywarp::cufft
