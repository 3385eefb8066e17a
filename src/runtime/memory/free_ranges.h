// A best-fit allocator of addresses that keeps no state in the memory that it manages.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace drywarp::runtime {

class FreeRanges {
 public:
  // Ranges never join across a multiple of `fence`, so that pages can be given back one by one. 0 sets no fence.
  explicit FreeRanges(uint64_t fence = 0) : fence_(fence) {}

  // Returns the size of the free range that the addresses have become part of.
  uint64_t add(uint64_t start, uint64_t size);
  std::optional<uint64_t> take(uint64_t size, uint64_t alignment = 1);
  // Withdraws the whole free range that begins at `start`.
  void remove(uint64_t start);

 private:
  void insert(uint64_t start, uint64_t size);
  bool may_join_at(uint64_t address) const { return fence_ == 0 || address % fence_ != 0; }

  uint64_t fence_;
  std::map<uint64_t, uint64_t> sizes_by_start_;
  std::set<std::pair<uint64_t, uint64_t>> by_size_;  // size, then start
};

constexpr uint64_t round_up(uint64_t value, uint64_t step) { return (value + step - 1) / step * step; }

}  // namespace drywarp::runtime
