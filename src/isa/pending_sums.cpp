#include "isa/pending_sums.h"

#include <algorithm>
#include <mutex>
#include <utility>

namespace drywarp::isa {
namespace {

[[gnu::tls_model("initial-exec")]] thread_local PendingSums* threads_sums = nullptr;

template <class T>
void add_all(uintptr_t address, void* sums, size_t size) {
  for (size_t i = 0; i < size / sizeof(T); ++i) {
    if (const T sum = std::exchange(static_cast<T*>(sums)[i], 0); sum != 0)
      __atomic_fetch_add(reinterpret_cast<T*>(address) + i, sum, __ATOMIC_SEQ_CST);
  }
}

}  // namespace

PendingSums::PendingSums() { threads_sums = this; }
PendingSums::~PendingSums() { threads_sums = nullptr; }
PendingSums& PendingSums::of_this_thread() { return *threads_sums; }

bool PendingSums::claim(uintptr_t tag) {
  const size_t place = place_of(tag);
  if (tags_[place] != 0) return false;
  // A piece lies within one page, so if this does not fault, the flush will not.
  __atomic_load_n(reinterpret_cast<const volatile char*>(tag), __ATOMIC_RELAXED);
  sums_.resize(piece_size * pieces / sizeof(uint64_t));
  const uintptr_t start = tag - tag % piece_size;
  const uintptr_t first = claimed_.empty() ? start : std::min(range_.first, start);
  range_ = {first, std::max(range_.first + range_.size, start + piece_size) - first};
  claimed_.push_back(place);
  tags_[place] = tag;
  return true;
}

void PendingSums::make_room_in_list(Adder adder) {
  constexpr size_t most = 1 << 15, between_attempts = 1 << 11;
  work_off_list(adder != adder_ || addends_.size() >= most);
  adder_ = adder;
  next_attempt_ = addends_.size() + between_attempts;
}

void PendingSums::work_off_list(bool must) {
  if (addends_.empty()) return;
  // It only keeps the counters in one core's cache: the additions are atomic without it.
  static std::mutex turn;
  std::unique_lock lock(turn, std::try_to_lock);
  if (!lock && !must) return;
  if (!lock) lock.lock();
  adder_(addends_);
  addends_.clear();
}

void PendingSums::flush_claimed() {
  work_off_list(true);
  range_ = {};
  for (const size_t place : claimed_) {
    const uintptr_t tag = std::exchange(tags_[place], 0);
    const size_t size = tag % piece_size;
    (size == sizeof(uint32_t) ? add_all<uint32_t> : add_all<uint64_t>)(tag - size,
                                                                       &sums_[place * piece_size / sizeof(uint64_t)],
                                                                       piece_size);
  }
  claimed_.clear();
}

}  // namespace drywarp::isa
