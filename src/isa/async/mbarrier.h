// What an mbarrier object holds. PTX leaves its 64 bits opaque, so the layout is not a card's.
#pragma once

#include "isa/memory/address.h"

namespace drywarp::isa {

class Mbarrier {
 public:
  explicit Mbarrier(uint32_t count = 0) : expected_(count), pending_(count) {}

  // The one at a lane's address in source `index`. Faults unless that is in shared memory.
  static Mbarrier& find(const Operation& operation, const Warp& warp, unsigned lane, size_t index, ptx::Space space);
  static Mbarrier& find(const Operation& operation, const Warp& warp, unsigned lane, SpaceAddress where);

  bool phase() const { return phase_; }
  uint32_t pending() const { return pending_; }
  // Negative if more have come than were expected.
  int32_t pending_bytes() const { return int32_t(uint32_t(bytes_) << 11) >> 11; }

  void add_pending(uint32_t count) { pending_ += count; }
  void arrive(uint32_t count) {
    pending_ -= count;
    complete_phase_if_due();
  }
  void drop(uint32_t count) { expected_ -= count; }
  void expect_bytes(uint32_t bytes) {
    bytes_ += bytes;
    complete_phase_if_due();
  }
  void complete_bytes(uint32_t bytes) { expect_bytes(-bytes); }

 private:
  void complete_phase_if_due() {
    if (pending_ != 0 || bytes_ != 0) return;
    phase_ ^= 1;
    pending_ = expected_;
  }

  uint64_t expected_ : 21;
  uint64_t pending_ : 21;
  uint64_t bytes_ : 21 = 0;  // wraps, since bytes may complete before they are expected
  uint64_t phase_ : 1 = 0;
};

// How an operation in flight counts its bytes at a barrier.
inline constexpr Ordering completion_signal{Order::release, Scope::cluster, Proxy::async};

// For the description of an instruction whose source `address` names one.
inline Access signal_of(uint8_t address, ptx::Space space, Ordering ordering, bool writes = true) {
  return {.address = address,
          .space = space,
          .data = Access::Data::signal,
          .reads = !writes,
          .writes = writes,
          .ordering = ordering,
          .size = sizeof(Mbarrier),
          .element_size = sizeof(Mbarrier)};
}

}  // namespace drywarp::isa
