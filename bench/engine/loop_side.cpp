// Times one workload as plain C++ loops, tuned for this processor and spread over its threads by OpenMP.
#include "side.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

namespace bench {
namespace {

// Enough for the threads to end together.
constexpr int parts = 16;

template <class T>
std::span<T> part_of(T* items, int n, int part) {
  return {items + int64_t{n} * part / parts, items + int64_t{n} * (part + 1) / parts};
}

void streaming_add(const float* a, const float* b, float* out, int n) {
#pragma omp parallel for simd
  for (int i = 0; i < n; ++i) out[i] = a[i] + b[i];
}

void strided_saxpy(const float* a, const float* b, float* out, int n) {
#pragma omp parallel for simd
  for (int i = 0; i < n; ++i) out[i] = 2 * a[i] + b[i];
}

void stencil(const float* a, const float* /*b*/, float* out, int n) {
#pragma omp parallel for
  for (int y = 1; y < n - 1; ++y) {
#pragma omp simd
    for (int i = y * n + 1; i < (y + 1) * n - 1; ++i)
      out[i] = 0.5F * a[i] + 0.125F * (a[i - 1] + a[i + 1] + a[i - n] + a[i + n]);
  }
}

void transpose(const float* a, const float* /*b*/, float* out, int n) {
  constexpr int side = 16;
#pragma omp parallel for
  for (int top = 0; top < n; top += side) {
    for (int left = 0; left < n; left += side) {
      std::array<std::array<float, side>, side> tile;
      for (int y = 0; y < side; ++y) std::copy_n(&a[(top + y) * n + left], side, tile[y].begin());
      for (int y = 0; y < side; ++y) {
        for (int x = 0; x < side; ++x) out[(left + y) * n + top + x] = tile[x][y];
      }
    }
  }
}

void reduction(const float* a, const float* /*b*/, float* out, int n) {
  constexpr int length = 256;
#pragma omp parallel for
  for (int start = 0; start < n; start += length) out[start / length] = std::reduce(a + start, a + start + length);
}

template <size_t Bins>
void histogram(const uint32_t* a, const uint32_t* /*b*/, uint32_t* out, int n) {
#pragma omp parallel for
  for (int part = 0; part < parts; ++part) {
    std::array<uint32_t, Bins> bins{};
    for (const uint32_t key : part_of(a, n, part)) ++bins[key];
#pragma omp critical
    std::transform(bins.begin(), bins.end(), out, out, std::plus{});
  }
}

void n_body(const float* a, const float* /*b*/, float* out, int n) {
  std::array<std::vector<float>, 4> fields;
  for (int i = 0; i < 4 * n; ++i) fields[i % 4].push_back(a[i]);
#pragma omp parallel for
  for (int i = 0; i < n; ++i) {
    float pull_x = 0, pull_y = 0, pull_z = 0;
    for (int j = 0; j < n; ++j) {
      const float x = fields[0][j] - fields[0][i], y = fields[1][j] - fields[1][i], z = fields[2][j] - fields[2][i];
      const float inverse = 1 / std::sqrt(x * x + y * y + z * z + 0.01F);
      const float strength = fields[3][j] * inverse * inverse * inverse;
      pull_x += x * strength;
      pull_y += y * strength;
      pull_z += z * strength;
    }
    std::ranges::copy(std::array{pull_x, pull_y, pull_z}, out + ptrdiff_t{4} * i);
  }
}

void softmax(const float* a, const float* /*b*/, float* out, int n) {
#pragma omp parallel for
  for (int start = 0; start < n * n; start += n) {
    float greatest = a[start];
    float sum = 0;
    for (int i = start; i < start + n; ++i) greatest = std::max(greatest, a[i]);
#pragma omp simd reduction(+ : sum)
    for (int i = start; i < start + n; ++i) sum += out[i] = std::exp(a[i] - greatest);
    for (int i = start; i < start + n; ++i) out[i] /= sum;
  }
}

void convolution(const double* a, const double* b, double* out, int n) {
#pragma omp parallel for
  for (int y = 0; y < n; ++y) {
    for (int row = std::max(y - 2, 0); row <= std::min(y + 2, n - 1); ++row) {
      for (int across = -2; across <= 2; ++across) {
        const double weight = b[(row - y + 2) * 5 + across + 2];
#pragma omp simd
        for (int x = std::max(-across, 0); x < std::min(n - across, n); ++x)
          out[y * n + x] += a[row * n + x + across] * weight;
      }
    }
  }
}

void scan(const uint32_t* a, const uint32_t* /*b*/, uint32_t* out, int n) {
  std::array<uint32_t, parts> sums{};
#pragma omp parallel for
  for (int part = 0; part < parts; ++part) {
    const std::span items = part_of(a, n, part);
    sums[part] = std::reduce(items.begin(), items.end());
  }
  std::exclusive_scan(sums.begin(), sums.end(), sums.begin(), 0U);
#pragma omp parallel for
  for (int part = 0; part < parts; ++part) {
    const std::span items = part_of(a, n, part);
    std::inclusive_scan(items.begin(), items.end(), part_of(out, n, part).begin(), std::plus{}, sums[part]);
  }
}

void sort_by_byte(const uint32_t* from, uint32_t* to, int n, int shift) {
  std::array<std::array<int, 256>, parts> places{};
#pragma omp parallel for
  for (int part = 0; part < parts; ++part) {
    for (const uint32_t key : part_of(from, n, part)) ++places[part][key >> shift & 255];
  }
  for (int digit = 0, next = 0; digit < 256; ++digit) {
    for (auto& counts : places) next += std::exchange(counts[digit], next);
  }
#pragma omp parallel for
  for (int part = 0; part < parts; ++part) {
    for (const uint32_t key : part_of(from, n, part)) to[places[part][key >> shift & 255]++] = key;
  }
}

void radix_sort(const uint32_t* a, const uint32_t* /*b*/, uint32_t* out, int n) {
  static std::vector<uint32_t> spare(n);
  for (const int shift : {0, 16}) {
    sort_by_byte(shift == 0 ? a : out, spare.data(), n, shift);
    sort_by_byte(spare.data(), out, n, shift + 8);
  }
}

// Each part takes a stretch of `a`, and the keys of `b` that fall within it.
void merge_runs(std::span<const uint32_t> a, std::span<const uint32_t> b, uint32_t* out) {
  const auto split = [&](size_t i) { return i == a.size() ? b.end() : std::ranges::lower_bound(b, a[i]); };
#pragma omp parallel for
  for (int part = 0; part < parts; ++part) {
    const size_t first = a.size() * part / parts, end = a.size() * (part + 1) / parts;
    const auto from = part == 0 ? b.begin() : split(first);
    std::ranges::merge(a.subspan(first, end - first), std::span(from, split(end)), out + first + (from - b.begin()));
  }
}

void merge(const uint32_t* a, const uint32_t* b, uint32_t* out, int n) {
  merge_runs({a, size_t(n / 2)}, {b, size_t(n / 2)}, out);
}

void merge_sort(const uint32_t* a, const uint32_t* /*b*/, uint32_t* out, int n) {
  static std::vector<uint32_t> spare(n);
  std::copy_n(a, n, out);
#pragma omp parallel for
  for (int part = 0; part < parts; ++part) std::ranges::stable_sort(part_of(out, n, part));
  // There is an even number of rounds.
  uint32_t *from = out, *to = spare.data();
  for (size_t run = n / parts; run < size_t(n); run *= 2, std::swap(from, to)) {
    for (size_t at = 0; at < size_t(n); at += 2 * run) merge_runs({from + at, run}, {from + at + run, run}, to + at);
  }
}

using Loop = void (*)(const void* a, const void* b, void* out, int n);

template <class T, void (*Typed)(const T*, const T*, T*, int)>
void on(const void* a, const void* b, void* out, int n) {
  Typed(static_cast<const T*>(a), static_cast<const T*>(b), static_cast<T*>(out), n);
}

const std::map<std::string, Loop> loops = {
    {"streaming_add", on<float, streaming_add>},
    {"strided_add", on<float, streaming_add>},
    {"strided_saxpy", on<float, strided_saxpy>},
    {"stencil", on<float, stencil>},
    {"debug::stencil", on<float, stencil>},
    {"transpose", on<float, transpose>},
    {"reduction", on<float, reduction>},
    {"debug::reduction", on<float, reduction>},
    {"histogram", on<uint32_t, histogram<256>>},
    {"global_atomics", on<uint32_t, histogram<atomic_bins>>},
    {"n_body", on<float, n_body>},
    {"softmax", on<float, softmax>},
    {"convolution", on<double, convolution>},
    {"cub_scan", on<uint32_t, scan>},
    {"cub_radix_sort", on<uint32_t, radix_sort>},
    {"corank_merge", on<uint32_t, merge>},
    {"corank_sort", on<uint32_t, merge_sort>},
};

class LoopSide : public Side {
 public:
  explicit LoopSide(const Workload& work)
      : loop_(loops.at(work.kernel)), n_(work.n), a_(work.a.generate()), b_(work.b.generate()), out_(work.out_words) {}

  std::string device_name() override { return "the host"; }
  void clear_output() override { std::ranges::fill(out_, 0); }
  void launch() override { loop_(a_.data(), b_.data(), out_.data(), n_); }
  std::vector<uint32_t> read_output() override { return out_; }

 private:
  Loop loop_;
  int n_;
  std::vector<uint32_t> a_;
  std::vector<uint32_t> b_;
  std::vector<uint32_t> out_;
};

std::unique_ptr<Side> prepare(const Workload& work) { return std::make_unique<LoopSide>(work); }

}  // namespace
}  // namespace bench

int main(int count, char** arguments) { return bench::measure(count, arguments, bench::prepare); }
