// Which devices a streamed call uses, and how much of their memory: the first argument of all in streamed.cuh.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

namespace corank {

// What calls have moved, in bytes. Each call adds to it.
struct traffic {
  std::uint64_t uploaded = 0;       // From host memory to a device.
  std::uint64_t downloaded = 0;     // From a device to host memory.
  std::uint64_t peer_copied = 0;    // Straight from one device to another.
  std::uint64_t relayed = 0;        // From one device to another through the host.
  std::uint64_t exchanged = 0;      // Items sent to other MPI ranks.
  std::uint64_t coordinated = 0;    // All that came from other ranks, apart from items.
  std::uint64_t search_rounds = 0;  // Of the search among MPI ranks; a count, not bytes.
};

namespace detail {

using counter = std::uint64_t traffic::*;

struct budget_settings {
  std::size_t device_bytes;
  std::optional<std::vector<int>> devices = std::nullopt;
  bool peer_copies = true;
  std::optional<int> copy_threads = std::nullopt;
  std::function<void*(std::size_t)> spill = nullptr;
  std::function<void(double)> progress = nullptr;
  traffic* counts = nullptr;
};

}  // namespace detail

class budget {
 public:
  explicit budget(std::size_t device_bytes) : settings_{device_bytes} {}

  // Shares the work among these devices, each with the whole budget, instead of using the current one.
  [[nodiscard]] budget on_devices(std::vector<int> devices) const {
    return with(&settings::devices, std::move(devices));
  }

  // Data goes from one device to another through the host, even where the two could be peers.
  [[nodiscard]] budget without_peer_copies() const { return with(&settings::peer_copies, false); }

  // So many threads, for each device and direction, copy between pageable memory and the pinned buffers.
  [[nodiscard]] budget with_copy_threads(int threads) const { return with(&settings::copy_threads, threads); }

  // A sort whose runs do not fit on the devices keeps them in `allocate(bytes)` instead of on the heap. It asks once at
  // most, and the memory stays the caller's.
  [[nodiscard]] budget with_spill(std::function<void*(std::size_t bytes)> allocate) const {
    return with(&settings::spill, std::move(allocate));
  }

  // `report(fraction)` is called as data moves, by one thread at a time. If it throws, the call ends with that.
  [[nodiscard]] budget with_progress(std::function<void(double fraction)> report) const {
    return with(&settings::progress, std::move(report));
  }

  [[nodiscard]] budget with_traffic(traffic* counts) const { return with(&settings::counts, counts); }

  const detail::budget_settings& values() const { return settings_; }

 private:
  using settings = detail::budget_settings;

  template <class Field, class Value>
  budget with(Field settings::* field, Value value) const {
    budget result = *this;
    result.settings_.*field = std::move(value);
    return result;
  }

  settings settings_;
};

// At most so many bytes of each device's memory, and never more than seven eighths of what is free.
inline budget within(std::size_t device_bytes) { return budget(device_bytes); }
inline budget within_free_memory() { return budget(SIZE_MAX); }

}  // namespace corank
