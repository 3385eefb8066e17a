// What the tests work on: guarded device arrays, awkward item types, computed ranges and seeded data.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <numeric>
#include <random>
#include <vector>

#include <corank/execution.cuh>

#include "check.cuh"

using std::int64_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

inline const corank::execution now = corank::on(nullptr);

// An array on the device, `shift` items past an aligned address, between guards that read() finds untouched.
// What nothing wrote holds the guards' pattern.
template <class T>
class device_array {
 public:
  explicit device_array(std::size_t count, int shift = 0) : count_(count), lead_(guard_bytes + shift * sizeof(T)) {
    void* memory = nullptr;
    check::cuda(cudaMalloc(&memory, total_bytes()));
    memory_.reset(static_cast<uint8_t*>(memory));
    check::cuda(cudaMemset(memory, pattern, total_bytes()));
  }

  explicit device_array(const std::vector<T>& items, int shift = 0) : device_array(items.size(), shift) {
    check::cuda(cudaMemcpy(begin(), items.data(), count_ * sizeof(T), cudaMemcpyHostToDevice));
  }

  T* begin() const { return reinterpret_cast<T*>(memory_.get() + lead_); }
  T* end() const { return begin() + count_; }
  std::size_t size() const { return count_; }

  std::vector<T> read() const { return read(count_); }

  // The first `count` items; all the rest must be unwritten.
  std::vector<T> read(std::size_t count) const {
    CHECK(count <= count_);
    std::vector<uint8_t> bytes(total_bytes());
    check::cuda(cudaMemcpy(bytes.data(), memory_.get(), bytes.size(), cudaMemcpyDeviceToHost));
    const auto untouched = [](uint8_t byte) { return byte == pattern; };
    check::that(std::all_of(bytes.begin(), bytes.begin() + lead_, untouched), "wrote before the array");
    check::that(std::all_of(bytes.begin() + lead_ + count * sizeof(T), bytes.end(), untouched), "wrote past the end");
    const T* first = reinterpret_cast<const T*>(bytes.data() + lead_);
    return {first, first + count};
  }

 private:
  static constexpr std::size_t guard_bytes = 256;
  static constexpr uint8_t pattern = 0xa5;

  struct release {
    void operator()(uint8_t* memory) const { cudaFree(memory); }
  };

  std::size_t total_bytes() const { return lead_ + count_ * sizeof(T) + guard_bytes; }

  std::size_t count_;
  std::size_t lead_;
  std::unique_ptr<uint8_t, release> memory_;
};

// A key, a tag that shows whether equal keys kept their order, and a seal that no stray memory would match.
// It has no default constructor.
template <int Words>
struct sealed {
  __host__ __device__ sealed(uint32_t key_, uint32_t tag) : key(key_) {
    for (uint32_t& word : tags) word = tag;
    seal = expected_seal();
  }

  __host__ __device__ uint32_t expected_seal() const { return (key * 0x9e3779b1u + tags[Words - 3]) ^ 0x5bd1e995u; }

  uint32_t key;
  uint32_t tags[Words - 2];
  uint32_t seal;
};

using record = sealed<3>;
using wide_record = sealed<96>;
static_assert(sizeof(wide_record) == 384 && !std::is_default_constructible_v<record>);

// Stops the kernel if it is shown anything but a real item.
struct by_sealed_key {
  template <int Words>
  __host__ __device__ bool operator()(const sealed<Words>& a, const sealed<Words>& b) const {
#ifdef __CUDA_ARCH__
    if (a.seal != a.expected_seal() || b.seal != b.expected_seal()) __trap();
#endif
    return a.key < b.key;
  }
};

// Orders integers by all but their low byte, which then shows whether the order is stable.
struct by_high_bits {
  template <class T>
  __host__ __device__ bool operator()(T a, T b) const {
    return (a >> 8) < (b >> 8);
  }
};

// The range function(0), function(1), ..., which takes no memory.
template <class Function>
struct computed {
  using value_type = decltype(std::declval<Function>()(int64_t{}));
  using reference = value_type;
  using pointer = void;
  using difference_type = int64_t;
  using iterator_category = std::random_access_iterator_tag;

  __host__ __device__ value_type operator[](int64_t offset) const { return function(index + offset); }
  __host__ __device__ computed operator+(int64_t offset) const { return {function, index + offset}; }
  __host__ __device__ int64_t operator-(const computed& other) const { return index - other.index; }

  Function function;
  int64_t index = 0;
};

// first, first + step, first + 2 * step, ...
struct progression {
  __host__ __device__ int64_t operator()(int64_t index) const { return first + index * step; }

  int64_t first;
  int64_t step;
};

inline computed<progression> counting(int64_t first, int64_t step = 1) { return {{first, step}}; }

inline constexpr int64_t beyond_32_bits = (int64_t{1} << 32) + 12'345;
inline constexpr int64_t beyond_31_bits = (int64_t{1} << 31) + 12'345;

template <class A, class B>
__global__ void count_differences(A a, B b, int64_t count, unsigned long long* differences) {
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    if (a[i] != b[i]) atomicAdd(differences, 1);
  }
}

// For ranges too large to bring to the host.
template <class A, class B>
bool equal_on_device(A a, B b, int64_t count) {
  const device_array<unsigned long long> differences(std::vector<unsigned long long>{0});
  count_differences<<<1024, 256>>>(a, b, count, differences.begin());
  return differences.read()[0] == 0;
}

inline int64_t random_below(int64_t limit) { return static_cast<int64_t>(check::generator() % limit); }

// Keys below `distinct`. Integers carry a random low byte beneath the key, for by_high_bits; records a random tag.
template <class T>
std::vector<T> random_items(int64_t count, int64_t distinct) {
  std::vector<T> items;
  items.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_integral_v<T>) {
      items.push_back(static_cast<T>(random_below(distinct << 8)));
    } else {
      const auto key = static_cast<uint32_t>(random_below(distinct));
      items.emplace_back(key, static_cast<uint32_t>(check::generator()));
    }
  }
  return items;
}

template <class T>
using order_for = std::conditional_t<std::is_integral_v<T>, by_high_bits, by_sealed_key>;

template <class T>
std::vector<T> sorted_items(int64_t count, int64_t distinct) {
  std::vector<T> items = random_items<T>(count, distinct);
  std::stable_sort(items.begin(), items.end(), order_for<T>{});
  return items;
}

template <class T>
std::vector<T> sequence(int64_t count, T first = 0) {
  std::vector<T> items(count);
  std::iota(items.begin(), items.end(), first);
  return items;
}

template <class T>
std::vector<T> permuted(const std::vector<T>& items, const std::vector<int>& order) {
  std::vector<T> result;
  result.reserve(order.size());
  for (const int index : order) result.push_back(items[index]);
  return result;
}

// The order that sorts `keys` stably within each segment.
template <class Key>
std::vector<int> stable_order(const std::vector<Key>& keys, const std::vector<int>& offsets) {
  std::vector<int> order = sequence<int>(keys.size());
  for (std::size_t k = 0; k + 1 < offsets.size(); ++k) {
    std::stable_sort(order.begin() + offsets[k], order.begin() + offsets[k + 1],
                     [&](int i, int j) { return order_for<Key>{}(keys[i], keys[j]); });
  }
  return order;
}

// Offsets from `first` to `last` of segments whose lengths are below 2^bits, many of them far below, some empty.
inline std::vector<int> ragged_offsets(int first, int last, int bits) {
  std::vector<int> offsets{first};
  while (offsets.back() < last) {
    const auto length = static_cast<int>(random_below(int64_t{1} << random_below(bits + 1)));
    offsets.push_back(std::min(last, offsets.back() + length));
  }
  return offsets;
}

// Ways to cut `count` items that are hard on anything that works in tiles.
inline std::vector<std::vector<int>> awkward_offsets(int count, int tile) {
  std::vector<int> mostly_empty(3 * tile, count / 2);
  mostly_empty.front() = 0;
  mostly_empty.back() = count;
  std::vector<int> at_seams;
  for (int seam = 0; seam < count; seam += tile) at_seams.insert(at_seams.end(), {seam, seam});
  return {{0},
          {count / 2},
          {0, count},
          {1, tile - 1, tile + 1, count - 1},
          at_seams,
          mostly_empty,
          sequence<int>(count + 1),
          ragged_offsets(0, count, 4),
          ragged_offsets(0, count, 15),
          ragged_offsets(tile + 7, count - tile / 2, 11)};
}

// Offsets in no order, some outside the range.
inline std::vector<int> wild_offsets(int count) {
  std::vector<int> offsets(300);
  for (int& offset : offsets) offset = static_cast<int>(random_below(2 * count)) - count / 2;
  return offsets;
}

// Lengths at and beside the boundaries of a thread's, a warp's and a block's share.
template <class Shape>
std::vector<int> boundary_lengths() {
  std::vector<int> lengths{0, 1, 2};
  for (const int boundary : {Shape::items, 32 * Shape::items, Shape::tile, 2 * Shape::tile, 3 * Shape::tile}) {
    lengths.insert(lengths.end(), {boundary - 1, boundary, boundary + 1});
  }
  return lengths;
}

inline constexpr int graph_replays = 2;

// Captures what `calls(execution)` does in a graph, and replays the graph.
template <class Calls>
void run_as_graph(Calls calls) {
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check::cuda(cudaStreamCreate(&stream));
  check::cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  calls(corank::on(stream));
  check::cuda(cudaStreamEndCapture(stream, &graph));
  check::cuda(cudaGraphInstantiate(&executable, graph));
  for (int replay = 0; replay < graph_replays; ++replay) check::cuda(cudaGraphLaunch(executable, stream));
  check::cuda(cudaStreamSynchronize(stream));
  check::cuda(cudaGraphExecDestroy(executable));
  check::cuda(cudaGraphDestroy(graph));
  check::cuda(cudaStreamDestroy(stream));
}
