// What an instruction can see: its warp, its block and its grid. Compiled code reads these as plain data.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace drywarp::isa {

inline constexpr unsigned warp_size = 32;
inline constexpr unsigned warpgroup_warps = 4;

using Mask = uint32_t;  // one bit a lane
inline constexpr Mask all_lanes = ~Mask{0};

template <class T>
using Lanes = std::array<T, warp_size>;

constexpr Mask lane_bit(unsigned lane) { return Mask{1} << lane; }
constexpr unsigned first_lane(Mask mask) { return unsigned(std::countr_zero(mask)); }

template <class Visit>
constexpr void for_each_lane(Mask mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1) visit(first_lane(mask));
}

struct Dim3 {
  uint32_t x = 1, y = 1, z = 1;

  constexpr uint64_t volume() const { return uint64_t{x} * y * z; }
  constexpr uint32_t operator[](unsigned axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  // The point of this extent that comes `rank`-th, with x running fastest.
  constexpr Dim3 point(uint64_t rank) const {
    return {uint32_t(rank % x), uint32_t(rank / x % y), uint32_t(rank / x / y)};
  }
  friend constexpr bool operator==(Dim3, Dim3) = default;
};

// What only the machine can do for a grid's instructions.
class GridServices {
 public:
  // For global memory outside the grid's window: that of peers, and host memory that the program registered. Null where
  // the grid's device may not make the access.
  virtual std::byte* find(uint64_t address, size_t size, bool writes) const = 0;
  // In nanoseconds; nothing where the host's clock is to be used.
  virtual std::optional<uint64_t> virtual_time() const = 0;
  // One more block lets the dependent launch start.
  virtual void count_trigger() const = 0;
  // Whether the launch that this one depends on has ended.
  virtual bool has_primary_ended() const = 0;
  // Keeps a cluster for which the card has no room yet from starting, and gives its first block.
  virtual std::optional<Dim3> cancel_cluster() const = 0;

 protected:
  ~GridServices() = default;
};

struct Grid {
  // An address in the window is backed at a fixed offset. Unallocated pages there are unmapped, and the processor's
  // fault becomes the kernel's.
  uint64_t window_start = 0;
  uint64_t window_size = 0;
  uint64_t backing_offset = 0;
  const GridServices* services = nullptr;

  Dim3 size;
  Dim3 block_size;
  Dim3 cluster_size;
  bool explicit_cluster = false;
  bool has_ranked_addresses = false;  // see ptx::mask_shared_addresses
  bool sums_exactly = true;           // otherwise the tensor cores' sums are the host's FMA

  const std::byte* parameters = nullptr;
  uint32_t parameter_size = 0;
  uint32_t constant_size = 0;
  uint64_t constant_base = 0;  // these three are global addresses
  uint64_t global_base = 0;
  uint64_t managed_base = 0;

  uint32_t static_shared_size = 0;
  uint32_t dynamic_shared_size = 0;
  uint32_t multiprocessors = 1;
  uint32_t warps_per_multiprocessor = 64;
  uint32_t clock_khz = 1'000'000;
  uint64_t id = 0;
  uint64_t cooperative_workspace = 0;
};

class InFlight;
class DeferredAtomics;
class TensorMemory;

struct AddressRange {
  uint64_t first = 0;
  uint64_t size = 0;
};

struct Block {
  const Grid* grid = nullptr;
  // Every signed 32-bit offset from here is either this block's shared memory or unmapped.
  std::byte* shared = nullptr;
  Dim3 index;
  uint32_t cluster_rank = 0;
  std::byte* const* cluster_shared = nullptr;     // `shared` of each block of the cluster, by rank
  TensorMemory* cluster_tensor_memory = nullptr;  // likewise
  void* observer = nullptr;                       // the machine's, for its probes
  InFlight* in_flight = nullptr;                  // the cluster's
  mutable std::optional<Dim3> triggered;          // the latest `index` that has let the dependent launch start
  DeferredAtomics* deferred = nullptr;            // of the host thread that runs it
  mutable AddressRange deferred_range;            // holds every global address at which the block has left one

  // For wherever threads meet. Those that have exited count as there, with all that they did.
  void flush_deferred() const;
};

// All blocks of a cluster run on one host thread at a time, so shared memory needs no host atomics.
struct Warp {
  std::byte* registers = nullptr;  // of the running function
  const Block* block = nullptr;
  // Interleaved as on a card: word w of lane l is local[w * 32 + l], so one offset for all lanes is contiguous.
  uint32_t* local = nullptr;
  uint32_t local_size = 0;  // in bytes a lane
  uint32_t frame_base = 0;  // local address of the running function's frame
  Mask live = 0;            // lanes that have not exited
  uint32_t index = 0;       // within the block
  Dim3 first_thread;        // threadIdx of lane 0

  const Grid& grid() const { return *block->grid; }
};

}  // namespace drywarp::isa
