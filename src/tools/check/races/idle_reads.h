// Tells whether what a lane has read came to any result. Compilers that replicate a small tile over a block let all
// threads load it and only some store, so the others race with those stores and no harm is done.
#pragma once

#include "check/context.h"

namespace drywarp::check {

class IdleReads {
 public:
  explicit IdleReads(Context& context) : context_(context), stored_(context.warp_count() * context.sites.size()) {}

  void start_cluster();
  void note_store(const isa::Warp& warp, isa::Mask lanes, SiteId site) {
    const size_t index = context_.index_of(warp) * context_.sites.size() + site;
    if (stored_[index] == 0) used_.push_back(index);
    stored_[index] |= lanes;
  }

  // So far. False for a thread of another cluster.
  bool is_idle(const Accessor& reader);

 private:
  struct Outlet {
    SiteId store = 0;
    bool by_any_lane = false;
  };

  // None if the value matters in any case.
  std::vector<Outlet> outlets_of(SiteId read) const;

  Context& context_;
  std::vector<isa::Mask> stored_;  // by warp and site
  std::vector<size_t> used_;
  std::map<SiteId, std::vector<Outlet>> outlets_;
};

}  // namespace drywarp::check
