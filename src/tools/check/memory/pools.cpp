#include "check/memory/pools.h"

namespace drywarp::check {

void Pools::change(PoolEvent event, uint64_t start, size_t size) {
  const std::unique_lock lock(mutex_);
  if (event == PoolEvent::add_piece) {
    pieces_[start] = {size, HostTrace::capture()};
  } else if (event == PoolEvent::remove_piece) {
    pieces_.erase(start);
  } else if (event == PoolEvent::add_pool) {
    pools_[start] = size;
  } else if (const auto pool = pools_.find(start); pool != pools_.end()) {
    pieces_.erase(pieces_.lower_bound(start), pieces_.lower_bound(start + pool->second));
    if (event == PoolEvent::remove_pool) pools_.erase(pool);
  }
}

std::optional<Pools::Miss> Pools::find_miss(uint64_t address, uint64_t size) const {
  const std::shared_lock lock(mutex_);
  auto pool = pools_.upper_bound(address);
  if (pool == pools_.begin()) return std::nullopt;
  --pool;
  if (address - pool->first >= pool->second) return std::nullopt;
  const auto next = pieces_.upper_bound(address);
  if (next == pieces_.begin() || std::prev(next)->first < pool->first) return Miss{};
  const auto& [start, piece] = *std::prev(next);
  if (address + size <= start + piece.size) return std::nullopt;
  return Miss{RegionInfo{.start = start, .size = piece.size, .allocated_by = {piece.added_at}}};
}

}  // namespace drywarp::check
