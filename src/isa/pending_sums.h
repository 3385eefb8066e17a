// Atomic additions to global memory that a host thread has gathered, and not yet made.
//
// Threads that add to the same few counters would pass those cache lines back and forth all the time. Where nothing in
// the kernel can tell when an addition happens, each thread keeps sums of its own instead.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace drywarp::isa {

class PendingSums {
 public:
  // Makes this the calling thread's.
  PendingSums();
  PendingSums(const PendingSums&) = delete;
  PendingSums& operator=(const PendingSums&) = delete;
  ~PendingSums();

  static PendingSums& of_this_thread();

  // Faults at once where `target` is not mapped.
  template <class T>
  void add(T* target, T value) {
    const auto address = reinterpret_cast<uintptr_t>(target);
    const size_t place = address / piece_size % pieces;
    const uintptr_t tag = address - address % piece_size + sizeof(T);
    if (tags_[place] == tag || claim(place, tag)) [[likely]] {
      reinterpret_cast<T*>(sums_.data())[address % (piece_size * pieces) / sizeof(T)] += value;
    } else {
      __atomic_fetch_add(target, value, __ATOMIC_SEQ_CST);
    }
  }

  void flush() {
    if (!claimed_.empty()) flush_claimed();
  }

 private:
  static constexpr size_t piece_size = 256;
  static constexpr size_t pieces = 256;

  bool claim(size_t place, uintptr_t tag);
  void flush_claimed();

  std::array<uintptr_t, pieces> tags_{};  // a piece's address plus the size of its counters, or 0
  std::vector<uint64_t> sums_;
  std::vector<size_t> claimed_;
};

}  // namespace drywarp::isa
