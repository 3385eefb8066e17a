#include "runtime/memory/managed_advice.h"

#include <optional>

namespace drywarp::runtime {

void ManagedAdvice::change(Address start, size_t size, const std::function<void(Advice&)>& edit) {
  constexpr size_t page = 4096;
  const std::scoped_lock lock(mutex_);
  const auto end = split_at(round_up(start + size, page));
  for (auto run = split_at(start / page * page); run != end; ++run) edit(run->second);
}

Advice ManagedAdvice::common_to(Address start, size_t size) {
  std::optional<Advice> common;
  change(start, size, [&](const Advice& advice) {
    if (!common) common = advice;
    common->read_mostly &= advice.read_mostly;
    common->accessed_by &= advice.accessed_by;
    for (const auto location : {&Advice::preferred_location, &Advice::last_prefetch_location}) {
      if (*common.*location != advice.*location) *common.*location = cudaInvalidDeviceId;
    }
  });
  return common.value_or(Advice{});
}

ManagedAdvice::Runs::iterator ManagedAdvice::split_at(Address address) {
  return runs_.try_emplace(address, std::prev(runs_.upper_bound(address))->second).first;
}

}  // namespace drywarp::runtime
