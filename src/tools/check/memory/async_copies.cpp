#include "check/memory/async_copies.h"

namespace drywarp::check {

void AsyncCopies::start_cluster() {
  for (std::vector<Copy>& copies : warps_) copies.clear();
}

void AsyncCopies::issue(const Access& access, const Group& group, unsigned lane, std::span<const Taint> taints) {
  Copy& copy =
      warps_[scene_.index_of(*access.warp)].emplace_back(Copy{group, access.addresses[lane], access.size, lane});
  std::ranges::copy(taints.first(std::min(taints.size(), copy.taints.size())), copy.taints.begin());
  std::array<Taint, 4> early{};
  early.fill(unwritten_.from_unfinished_copy(access.site));
  unwritten_.store_words(access, group, lane, early);
}

void AsyncCopies::commit(const isa::Warp& warp, isa::Mask lanes) {
  for (Copy& copy : warps_[scene_.index_of(warp)]) copy.age += lanes >> copy.lane & 1;
}

void AsyncCopies::wait(const isa::Warp& warp, isa::Mask lanes, std::optional<uint32_t> kept) {
  Access access{.warp = &warp, .writes = true};
  std::erase_if(warps_[scene_.index_of(warp)], [&](const Copy& copy) {
    if ((lanes >> copy.lane & 1) == 0 || (kept && copy.age <= *kept)) return false;
    access.size = copy.size;
    access.addresses[copy.lane] = copy.address;
    unwritten_.store_words(access, copy.group, copy.lane, copy.taints);
    return true;
  });
}

}  // namespace drywarp::check
