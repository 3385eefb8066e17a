// The readers of a word for which shadow memory has no room.
#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "check/races/record.h"

namespace drywarp::check {

// Only a word whose first reader is `crowded` has any. All members may be called from any thread.
class MoreReaders {
 public:
  // So many may each launch or copy add, and a block after that has been spent. A forgotten wait shows in most words.
  static constexpr int64_t allowance = 4096, block_allowance = 64;

  bool empty() const { return size_.load(std::memory_order_relaxed) == 0; }
  // Those below `known_to_all` may be dropped.
  void add(uint64_t word, Record reader, Record known_to_all = 0);
  std::vector<Record> of(uint64_t word, bool forgets);
  void clear();

 private:
  std::mutex mutex_;
  std::unique_ptr<std::unordered_map<uint64_t, std::vector<Record>>> words_;
  std::atomic<uint32_t> size_ = 0;
  uint32_t next_sweep_ = allowance;
};

}  // namespace drywarp::check
