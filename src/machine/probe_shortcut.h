// What optimized code may do in the place of a probe that only counts.
//
// It raises a counter, or else leaves a note in a log, which the observer reads before it next needs the order of
// events. The other tiers call the probe, and so does optimized code for an address that is not linear in the lane.
#pragma once

#include <array>
#include <cstdint>

#include "isa/analysis/lane_shape.h"

namespace drywarp::machine {

struct ProbeShortcut {
  enum class Kind : uint8_t {
    visit,    // its source, if it has one, is the condition of a branch
    request,  // its source is an address
  };

  Kind kind = Kind::visit;
  uint32_t number = 0;  // among those of its kind
  // Requests are alike if they have the same lanes, and their addresses differ by one multiple of this power of two.
  // With 0, each is logged.
  uint32_t period = 0;
};

struct VisitCounter {
  uint64_t visits = 0;
  uint64_t idle_lanes = 0;
  uint64_t splits = 0;  // in which the condition held in only some lanes
};

// Counts the requests of one row that have its key, in the place of the log. No request has the key 0.
struct RepeatCounter {
  static constexpr unsigned phase_shift = 32;

  uint64_t key = 0;  // the lanes, and above them lane 0's address modulo the period
  uint64_t repeats = 0;
};

// How the lanes' addresses follow from those of the first lanes of their rows.
struct RowLayout {
  uint64_t rows = 1;
  isa::Lanes<uint64_t> distances{};
};

struct WarpCounters;

struct ProbeNote {
  WarpCounters* warp = nullptr;
  const RowLayout* layout = nullptr;  // null for a visit; it lives as long as the kernel
  uint32_t number = 0;
  isa::Mask active = 0;
  std::array<uint64_t, isa::LaneShape::max_rows> values{};  // the address of each row, or whether a visit splits
};

// A cluster's. It is never left full.
struct ProbeLog {
  ProbeNote* next = nullptr;
  ProbeNote* end = nullptr;
  void (*drain)(ProbeLog& log) = nullptr;
};

// The pointers change only between clusters.
struct WarpCounters {
  ProbeLog* log = nullptr;
  VisitCounter* visits = nullptr;
  isa::Mask* visitors = nullptr;  // the lanes that have made each visit
  RepeatCounter* repeats = nullptr;
  bool logs_visits = false;  // in the place of counting them
};

}  // namespace drywarp::machine
