// What the tests of streamed calls share: one item type, and arrays in every kind of memory.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <memory>
#include <vector>

#include <corank/streamed.cuh>

#include "../corank/fixtures.cuh"

// While this is not negative it counts the host's comparisons down, and the one that finds 0 throws.
inline std::atomic<int64_t> comparisons_until_failure = -1;

struct planted_failure : std::runtime_error {
  planted_failure() : std::runtime_error("planted") {}
};

struct fallible_order {
  __host__ __device__ bool operator()(const record& a, const record& b) const {
#ifndef __CUDA_ARCH__
    if (comparisons_until_failure >= 0 && comparisons_until_failure-- == 0) throw planted_failure();
#endif
    return by_sealed_key{}(a, b);
  }
};

// The kernels are compiled once, in steps.cu, for all programs.
namespace corank::detail {
extern template step sort_step<record>(fallible_order);
extern template step merge_step<record>(fallible_order);
extern template step multiway_merge_step<record>(fallible_order);
extern template step sort_step<uint32_t, uint64_t>(less);
extern template step merge_step<uint32_t, uint64_t>(less);
extern template step multiway_merge_step<uint32_t, uint64_t>(less);
}  // namespace corank::detail

inline int device_count() {
  int count = 0;
  check::cuda(cudaGetDeviceCount(&count));
  return count;
}

inline std::vector<record> in_order(std::vector<record> items) {
  std::stable_sort(items.begin(), items.end(), by_sealed_key{});
  return items;
}

inline std::vector<record> joined(const std::vector<std::vector<record>>& runs) {
  std::vector<record> all;
  for (const auto& run : runs) all.insert(all.end(), run.begin(), run.end());
  return all;
}

inline std::vector<record> blanks(std::size_t count) { return {count, record(~0u, ~0u)}; }

// One key for all, a few, or hardly two alike.
inline int64_t some_variety() {
  constexpr int64_t varieties[] = {1, 3, 200, int64_t{1} << 31};
  return varieties[random_below(4)];
}

enum class place { heap, pinned, file, managed, device };

inline place some_place() { return static_cast<place>(random_below(5)); }

// Items between two guards, which read() finds untouched.
template <class T>
class placed_array {
 public:
  placed_array(const std::vector<T>& items, place where, int device = 0)
      : count_(items.size()), memory_(allocate(where, device, bytes())) {
    std::vector<T> guarded(count_ + 2, guard());
    std::copy(items.begin(), items.end(), guarded.begin() + 1);
    check::cuda(cudaMemcpy(memory_.get(), guarded.data(), bytes(), cudaMemcpyDefault));
    check::cuda(cudaStreamSynchronize(nullptr));  // a copy from pageable memory may land after its call
  }

  T* begin() const { return static_cast<T*>(memory_.get()) + 1; }
  T* end() const { return begin() + count_; }

  std::vector<T> read() const {
    std::vector<T> guarded(count_ + 2, guard());
    check::cuda(cudaMemcpy(guarded.data(), memory_.get(), bytes(), cudaMemcpyDefault));
    check::equal<T>({guarded.front(), guarded.back()}, {guard(), guard()});
    return {guarded.begin() + 1, guarded.end() - 1};
  }

 private:
  static T guard() {
    if constexpr (std::is_same_v<T, record>) {
      return {0xa5a5a5a5, 0x5a5a5a5a};
    } else {
      return 0x5a5a5a5a;
    }
  }

  std::size_t bytes() const { return (count_ + 2) * sizeof(T); }

  static std::shared_ptr<void> allocate(place where, int device, std::size_t bytes) {
    void* memory = nullptr;
    if (where == place::heap) return {std::malloc(bytes), std::free};
    if (where == place::file) {
      const std::shared_ptr<std::FILE> file(std::tmpfile(), std::fclose);
      CHECK(ftruncate(fileno(file.get()), static_cast<off_t>(bytes)) == 0);
      memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file.get()), 0);
      CHECK(memory != MAP_FAILED);
      return {memory, [bytes](void* mapped) { munmap(mapped, bytes); }};
    }
    if (where == place::pinned) {
      check::cuda(cudaMallocHost(&memory, bytes));
      return {memory, cudaFreeHost};
    }
    check::cuda(cudaSetDevice(device));
    check::cuda(where == place::managed ? cudaMallocManaged(&memory, bytes) : cudaMalloc(&memory, bytes));
    check::cuda(cudaSetDevice(0));
    return {memory, cudaFree};
  }

  std::size_t count_;
  std::shared_ptr<void> memory_;
};

using placed = placed_array<record>;

// Records taken apart. The values are the more strictly aligned, and so lead wherever the two share memory.
inline std::vector<uint32_t> keys_of(const std::vector<record>& items) {
  std::vector<uint32_t> keys;
  for (const record& item : items) keys.push_back(item.key);
  return keys;
}

inline std::vector<uint64_t> values_of(const std::vector<record>& items) {
  std::vector<uint64_t> values;
  for (const record& item : items) values.push_back(uint64_t{item.seal} << 32 | item.tags[0]);
  return values;
}

struct placed_pairs {
  placed_pairs(const std::vector<record>& items, place of_keys, place of_values)
      : keys(keys_of(items), of_keys), values(values_of(items), of_values) {}

  void check_holds(const std::vector<record>& wanted) const {
    check::equal(keys.read(), keys_of(wanted));
    check::equal(values.read(), values_of(wanted));
  }

  placed_array<uint32_t> keys;
  placed_array<uint64_t> values;
};

// A sorted run of any length that takes next to no memory: its keys are 0, but for the last `ones`, which are 1.
class sparse_run {
 public:
  sparse_run(int64_t count, int64_t ones) : count_(count) {
    const std::size_t bytes = count * sizeof(record);
    const std::size_t written = (count - ones) * sizeof(record) / getpagesize() * getpagesize();
    void* const memory = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(memory != MAP_FAILED);
    memory_ = {memory, [bytes](void* mapped) { munmap(mapped, bytes); }};
    CHECK(mprotect(static_cast<char*>(memory) + written, bytes - written, PROT_READ | PROT_WRITE) == 0);
    std::fill(end() - ones, end(), record(1, 0));
  }

  record* begin() const { return static_cast<record*>(memory_.get()); }
  record* end() const { return begin() + count_; }

 private:
  int64_t count_;
  std::shared_ptr<void> memory_;
};
