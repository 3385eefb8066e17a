// The figures that add up over lines and launches, and from which most metrics are derived.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace drywarp::profile {

inline constexpr unsigned sector_size = 32;
inline constexpr unsigned line_size = 128;

// Of a line's four, given as bits. Plain x86-64 has no instruction for it.
constexpr int sectors_in(uint64_t bits) { return int(0x4332'3221'3221'2110 >> 4 * bits & 0xf); }

// A reduction is an atomic whose result is not used.
enum class Traffic : uint8_t {
  global_load,
  global_store,
  global_atomic,
  global_reduction,
  local_load,
  local_store,
  shared_load,
  shared_store,
  shared_atomic,
  constant_load,
};
inline constexpr size_t traffic_count = size_t(Traffic::constant_load) + 1;

constexpr bool is_global(Traffic kind) { return kind <= Traffic::global_reduction; }
constexpr bool is_local(Traffic kind) { return kind == Traffic::local_load || kind == Traffic::local_store; }
constexpr bool is_shared(Traffic kind) { return kind >= Traffic::shared_load && kind <= Traffic::shared_atomic; }
constexpr bool moves_sectors(Traffic kind) { return is_global(kind) || is_local(kind); }
constexpr bool is_atomic(Traffic kind) {
  return kind == Traffic::global_atomic || kind == Traffic::global_reduction || kind == Traffic::shared_atomic;
}
constexpr bool is_store(Traffic kind) {
  return kind == Traffic::global_store || kind == Traffic::local_store || kind == Traffic::shared_store;
}
constexpr bool is_load(Traffic kind) { return !is_store(kind) && !is_atomic(kind); }

// A request is one instruction of one warp. Its units are sectors in global and local memory, wavefronts in shared
// memory, and distinct addresses in constant memory.
struct Requests {
  uint64_t count = 0;
  uint64_t lanes = 0;
  uint64_t units = 0;
  uint64_t least_units = 0;  // that as much data needs at best
  uint64_t bytes = 0;        // without those that another lane of the request asks for too
  uint64_t passes = 0;       // of atomics: the most lanes of a request that have one address

  void add(const Requests& other, uint64_t times = 1) {
    count += other.count * times;
    lanes += other.lanes * times;
    units += other.units * times;
    least_units += other.least_units * times;
    bytes += other.bytes * times;
    passes += other.passes * times;
  }
  uint64_t excess() const { return units - least_units; }
  friend auto operator<=>(const Requests&, const Requests&) = default;
};

enum class Counter : uint8_t {
  conditions,  // conditional jumps of the PTX, whatever the assembler makes of them
  split_conditions,
  barriers,
  single_flops,
  double_flops,
  tensor_flops,
  single_adds,  // these six by thread
  single_multiplies,
  single_fused,
  double_adds,
  double_multiplies,
  double_fused,
  // The rest are estimates.
  instructions,
  thread_instructions,
  enabled_thread_instructions,  // without lanes that a predicate turns off
  skipped_shared_loads,         // issued, though a predicate turned off every lane
  skipped_shared_stores,
  branches,
  divergent_branches,
  l1_sectors,
  l1_hits,
  l2_sectors,
  dram_read_bytes,
  dram_write_bytes,
  link_bytes,
  nanoseconds,  // the part of the launch's time that is attributed to this line
};
inline constexpr size_t counter_count = size_t(Counter::nanoseconds) + 1;

struct Counters {
  std::array<Requests, traffic_count> traffic{};
  std::array<double, counter_count> values{};
  uint64_t threads = 0;      // distinct ones, so it is no sum
  double conflict_ways = 0;  // of the worst instruction that uses shared memory

  Requests& operator[](Traffic kind) { return traffic[size_t(kind)]; }
  const Requests& operator[](Traffic kind) const { return traffic[size_t(kind)]; }
  double& operator[](Counter which) { return values[size_t(which)]; }
  double operator[](Counter which) const { return values[size_t(which)]; }

  void add(const Counters& other) {
    for (size_t i = 0; i < traffic_count; ++i) traffic[i].add(other.traffic[i]);
    for (size_t i = 0; i < counter_count; ++i) values[i] += other.values[i];
    conflict_ways = std::max(conflict_ways, other.conflict_ways);
  }
};

}  // namespace drywarp::profile
