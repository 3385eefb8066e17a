// A resource that does one thing at a time. Work may be booked out of order, and then fills the gaps that others left.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace drywarp::profile {

class Server {
 public:
  struct Service {
    double start = 0;
    double end = 0;
  };

  // No later call asks for a time before `now`.
  Service serve(double now, double from, double cycles) {
    if (now - origin_ > horizon * slot_cycles / 4) forget_before(now);
    double start = -1;
    for (auto index = size_t(std::min((from - origin_) / slot_cycles, double(horizon))); index < horizon; ++index) {
      index = first_open(index);
      if (index == horizon) break;
      Slot& slot = slots_[index];
      const double opening = origin_ + double(index) * slot_cycles;
      from = std::max(from, opening + slot.used);
      if (start < 0) start = from;
      const double part = std::min(cycles, opening + slot_cycles - from);
      slot.used += float(part);
      slot.skip = uint32_t(slot.used > slot_cycles - 0.01);
      from += part;
      cycles -= part;
      if (cycles <= 0) return {start, from};
    }
    // So far ahead, work simply queues.
    from = std::max({from, queue_end_, origin_ + horizon * slot_cycles});
    queue_end_ = from + cycles;
    return {start < 0 ? from : start, queue_end_};
  }

 private:
  static constexpr double slot_cycles = 16;
  static constexpr size_t horizon = 1 << 14;  // in slots

  struct Slot {
    float used = 0;
    uint32_t skip = 0;  // so many are full, from this one on
  };

  size_t first_open(size_t first) {
    size_t index = first;
    while (index < slots_.size() && slots_[index].skip != 0) index += slots_[index].skip;
    if (index != first) slots_[first].skip = uint32_t(index - first);
    if (index >= slots_.size() && index < horizon) slots_.resize(std::min(index + 32, horizon));
    return index;
  }

  void forget_before(double now) {
    const double old_end = origin_ + horizon * slot_cycles;
    const auto past = uint64_t((now - origin_) / slot_cycles);
    slots_.erase(slots_.begin(), slots_.begin() + ptrdiff_t(std::min<uint64_t>(past, slots_.size())));
    origin_ += double(past) * slot_cycles;
    if (queue_end_ <= std::max(old_end, origin_)) return;
    slots_.assign(size_t(std::min((queue_end_ - origin_) / slot_cycles, double(horizon))), {slot_cycles, 1});
  }

  std::vector<Slot> slots_;
  double origin_ = 0;
  double queue_end_ = 0;
};

}  // namespace drywarp::profile
