// The pieces that a program's own allocator has handed out, as far as it describes them through NVTX.
#pragma once

#include "check/host/pool_annotations.h"
#include "check/memory/region.h"

namespace drywarp::check {

// All members may be called from any thread.
class Pools {
 public:
  struct Miss {
    std::optional<RegionInfo> piece_below;  // in the same pool
  };

  void change(PoolEvent event, uint64_t start, size_t size);
  // Nothing unless the bytes are in a pool, and in none of its pieces.
  std::optional<Miss> find_miss(uint64_t address, uint64_t size) const;

 private:
  struct Piece {
    size_t size = 0;
    HostTrace added_at;
  };

  mutable std::shared_mutex mutex_;
  std::map<uint64_t, size_t> pools_;
  std::map<uint64_t, Piece> pieces_;
};

}  // namespace drywarp::check
