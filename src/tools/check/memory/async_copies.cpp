#include "check/memory/async_copies.h"

#include "isa/async/in_flight.h"

namespace drywarp::check {

void AsyncCopies::issue(const Access& access, const Group& group, unsigned lane, std::span<const Taint> taints) {
  Copy& copy = operations_[access.warp->block->in_flight->next_id()].emplace_back(
      Copy{access.warp, group, access.addresses[lane], access.size, lane});
  if (std::ranges::any_of(taints, std::identity{})) copy.taints.assign(taints.begin(), taints.end());
  unfinished_.assign((access.size + 3) / 4, unwritten_.from_unfinished_copy(access.site));
  unwritten_.store_words(access, group, lane, unfinished_);
}

void AsyncCopies::complete(uint64_t id, isa::Mask lanes) {
  const auto operation = operations_.find(id);
  if (operation == operations_.end()) return;
  Access access{.writes = true};
  std::erase_if(operation->second, [&](const Copy& copy) {
    if ((lanes & isa::lane_bit(copy.lane)) == 0) return false;
    access.warp = copy.warp;
    access.size = copy.size;
    access.addresses[copy.lane] = copy.address;
    unwritten_.store_words(access, copy.group, copy.lane, copy.taints);
    return true;
  });
  if (operation->second.empty()) operations_.erase(operation);
}

}  // namespace drywarp::check
