// Times an algorithm beside its peer and a copy of as many bytes, once their results have been found equal.
//
//     PROGRAM [--sizes 28,24,20] [--profile] [REGEX]
//
// A size is a number of items, or up to 28 its log2, and REGEX picks rows by name. --profile times nothing, and runs
// corank's side once, for `ncu --profile-from-start off`.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

#include <corank/execution.cuh>

namespace bench {

using std::int64_t;
using std::uint32_t;
using std::uint64_t;

void check(cudaError_t status);

struct bytes {
  void* data;
  std::size_t size;
};

template <class T>
class array {
 public:
  explicit array(int64_t count) : count_(count) {
    T* memory = nullptr;
    check(cudaMalloc(&memory, count * sizeof(T)));
    memory_.reset(memory);
  }

  explicit array(const std::vector<T>& items) : array(static_cast<int64_t>(items.size())) {
    check(cudaMemcpy(begin(), items.data(), count_ * sizeof(T), cudaMemcpyHostToDevice));
  }

  T* begin() const { return memory_.get(); }
  T* end() const { return begin() + count_; }
  int64_t size() const { return count_; }
  bytes first(int64_t count) const { return {begin(), count * sizeof(T)}; }
  operator bytes() const { return first(count_); }

 private:
  struct release {
    void operator()(T* memory) const { cudaFree(memory); }
  };

  int64_t count_;
  std::unique_ptr<T, release> memory_;
};

// Not corank::less or std::less, so that neither side can recognise the natural order and use a radix sort.
struct opaque_less {
  template <class T>
  __host__ __device__ bool operator()(const T& a, const T& b) const {
    return a < b;
  }
};

template <class T>
inline const std::string type_name = (std::is_integral_v<T> ? "u" : "f") + std::to_string(8 * sizeof(T));

// Uniformly random bits under `mask`; for uint32_t, uint64_t and, as whole numbers, float and double.
template <class T>
void fill_random(T* first, int64_t count, uint64_t seed, uint64_t mask = ~uint64_t{0});

template <class T>
void fill_sorted(T* first, int64_t count, uint64_t seed, uint64_t mask = ~uint64_t{0});

// How two sorted inputs, side by side in one array, relate.
enum class overlap { random, equal, disjoint, reversed, short_first, short_second };
inline constexpr overlap awkward_overlaps[] = {overlap::equal, overlap::disjoint, overlap::reversed,
                                               overlap::short_first, overlap::short_second};
std::string suffix(overlap kind);

// Returns the length of the first input.
template <class T>
int64_t fill_two_sorted(const array<T>& items, overlap kind, uint64_t mask = ~uint64_t{0});

// Offsets of segments that cover `count` items, with P(length > x) = 4 / x up to 65,536.
std::vector<int> power_law_offsets(int64_t count);
std::vector<int> regular_offsets(int64_t count, int length);

// Both sides take scratch from the same memory, which is allocated beforehand.
bytes scratch();
corank::execution where();

// Lets Thrust allocate from scratch().
struct scratch_allocator {
  using value_type = char;
  char* allocate(std::ptrdiff_t size);
  void deallocate(char*, std::size_t) {}

  std::size_t used = 0;
};

template <class T>
void copy(const array<T>& from, const array<T>& to) {
  check(cudaMemcpyAsync(to.begin(), from.begin(), from.size() * sizeof(T), cudaMemcpyDeviceToDevice));
}

struct job {
  std::string name;
  std::string peer_name;
  int64_t items;
  double moved_bytes;          // The least that must be read and written.
  std::vector<bytes> outputs;  // Where both sides write their results.
  std::function<void()> ours;
  std::function<void()> peer;
  std::function<void()> reset = nullptr;  // Runs, untimed, before each run of a job that works in place.
};

bool wanted(const std::string& name);

// Prints one row of CSV. Throws if the two sides' outputs differ in any bit.
void measure(const job& job);

// Calls `rows(items)` for each size.
int run(int argc, char** argv, void (*rows)(int64_t items));

}  // namespace bench
