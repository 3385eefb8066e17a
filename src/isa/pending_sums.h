// Atomic additions to global memory that a host thread has gathered, and not yet made.
//
// Threads that add to the same few counters would pass those cache lines back and forth all the time. Where nothing in
// the kernel can tell when an addition happens, each thread keeps sums of its own instead. Reals must be rounded after
// each addition, as on a card, so those are only listed, and the threads take turns to work off their lists.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "isa/state.h"

namespace drywarp::isa {

class PendingSums {
 public:
  struct Addend {
    void* target;
    uint64_t bits;
  };
  // Makes atomic additions of one type, in order.
  using Adder = void (*)(std::span<const Addend>);

  // Makes this the calling thread's.
  PendingSums();
  PendingSums(const PendingSums&) = delete;
  PendingSums& operator=(const PendingSums&) = delete;
  ~PendingSums();

  static PendingSums& of_this_thread();

  // Whether additions to `target` can be gathered. Faults at once where it is not mapped.
  template <class T>
  bool has_room_for(const T* target) {
    const auto address = reinterpret_cast<uintptr_t>(target);
    const uintptr_t tag = address - address % piece_size + sizeof(T);
    return tags_[place_of(address)] == tag || claim(tag);
  }

  template <class T>
  void add(const T* target, T value) {
    reinterpret_cast<T*>(sums_.data())[reinterpret_cast<uintptr_t>(target) % (piece_size * pieces) / sizeof(T)] +=
        value;
  }

  // Comes before a warp's calls of `list`.
  void begin_list(Adder adder) {
    if (adder != adder_ || addends_.size() >= next_attempt_) make_room_in_list(adder);
  }
  void list(void* target, uint64_t bits) { addends_.push_back({target, bits}); }

  // These are in the host's addresses, and may say too much.
  bool holds(uintptr_t address) const { return tags_[place_of(address)] / piece_size == address / piece_size; }
  AddressRange range() const { return range_; }

  void flush() {
    if (!claimed_.empty()) flush_claimed();
  }

 private:
  static constexpr size_t piece_size = 256;
  static constexpr size_t pieces = 256;

  static size_t place_of(uintptr_t address) { return address / piece_size % pieces; }
  bool claim(uintptr_t tag);
  void make_room_in_list(Adder adder);
  void work_off_list(bool must);
  void flush_claimed();

  std::array<uintptr_t, pieces> tags_{};  // a piece's address plus the size of its counters, or 0
  std::vector<uint64_t> sums_;
  std::vector<size_t> claimed_;
  AddressRange range_;
  std::vector<Addend> addends_;
  Adder adder_ = nullptr;
  size_t next_attempt_ = 0;
};

}  // namespace drywarp::isa
