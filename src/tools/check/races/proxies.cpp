#include "check/races/proxies.h"

#include "check/races/advice.h"

namespace drywarp::check {

using isa::Proxy;

Proxies::Proxies(Context& context, Ordering& ordering)
    : context_(context),
      ordering_(ordering),
      fences_(context.sites.has().proxy_fences[size_t(Proxy::async)] ? context.warp_count() : 0) {}

void Proxies::start_cluster() {
  for (Fences& fences : fences_) fences = {};
}

void Proxies::fence(const isa::Warp& warp) {
  const size_t index = context_.index_of(warp);
  fences_[index].epochs.push_back(ordering_.next_epoch(warp));
  fences_[index].floor = ordering_.floor_of(index);
  fences_[index].known = ordering_.clock_of(index);
}

// In shared memory the writer runs the fence before whatever tells the issuer, or else the issuer of a matrix
// instruction runs it afterwards. For bulk copies that second order has been reported to fail. In global memory either
// side may run it, and no card is known to tell the two apart.
bool Proxies::is_fenced(const Access& access, const Ordering::View& view, const Party& writer, bool is_shared) const {
  if (access.proxy == Proxy::texture) return false;
  const std::optional<size_t> warp = context_.index_of(writer.who);
  if (!is_shared || access.proxy != Proxy::async)
    return context_.sites.has().proxy_fences[size_t(access.proxy)] || (!warp && access.proxy == Proxy::async);
  if (fences_.empty() || !warp) return false;
  const isa::Completion completion = context_.sites[access.site].completion;
  if (completion == isa::Completion::warpgroup || completion == isa::Completion::pipeline) {
    const Fences& own = fences_[context_.index_of(*access.warp)];
    const bool is_of_block = writer.who.block == context_.who(*access.warp, 0, 0).block;
    if ((is_of_block && writer.who.epoch < own.floor) || writer.activity.knows_thread(own.known, writer.who))
      return true;
  }
  const auto fence = std::ranges::upper_bound(fences_[*warp].epochs, writer.who.epoch);
  if (fence == fences_[*warp].epochs.end()) return false;
  Accessor fencer = writer.who;
  fencer.epoch = *fence;
  return *warp == context_.index_of(*access.warp) || view.follows(ordering_.record_of(fencer) | record::writes, 0);
}

void Proxies::check_words(const Access& access, const Group& group) {
  if (!ordering_.has_access_ids()) return;
  const Region& region = *group.region;
  const Ordering::View view(ordering_, access);
  const Record oldest = context_.activity->first_record;
  const Record passes = access.proxy == Proxy::texture ? 0 : record::asynchronous;
  Record cleared = 0;
  // Returns false after a finding.
  const auto test = [&](unsigned lane, uint64_t word, Record write, Record bytes) {
    if (write < oldest || write == cleared || (write & passes) != 0 || !record::clash(write, bytes)) return true;
    // A write that has been read has landed. One that races is reported as such.
    const Era* era = ordering_.era_of(write);
    if (era != nullptr && era->activity == context_.activity && view.follows(write, access.thread_of(lane)) &&
        !(access.writes && peek(region.reads[word]) != 0) &&
        !is_fenced(access, view, era->party(write), region.is_shared())) {
      report(access, group, lane, word, era->party(write));
      return false;
    }
    cleared = write;
    return true;
  };
  isa::for_each_lane(group.lanes, [&](unsigned lane) {
    const uint64_t begin = access.addresses[lane] - group.base, end = begin + access.size;
    for (uint64_t word = begin / 4; word * 4 < end; ++word) {
      const Record bytes = record::bytes_within(word, begin, end);
      if (!test(lane, word, peek(region.writes[word]), bytes) || !test(lane, word, peek(region.reads[word]), bytes))
        return;
    }
  });
}

void Proxies::report(const Access& access, const Group& group, unsigned lane, uint64_t word, const Party& writer) {
  context_.reporter.report(
      {Kind::race, context_.sites.key(access.site), writer.activity.key(writer.who), UINT64_MAX}, [&] {
        Party later{*context_.activity, context_.who(*access.warp, access.thread_of(lane), access.site), access.writes,
                    false, access.is_asynchronous};
        later.who.epoch = ordering_.epoch_of(*access.warp);
        Advice advice{
            "with no proxy fence in between",
            "asynchronous operations do not see ordinary stores by themselves: let each thread that writes run "
            "fence.proxy.async after its stores, and before the barrier"};
        if (access.proxy == Proxy::tensor_map) {
          advice.help = "a tensor map that a kernel has changed needs fence.proxy.tensormap::generic before it is used";
        } else if (access.proxy == Proxy::texture) {
          advice = {"through a cache that does not see the kernel's own writes",
                    "__ldg, textures and const __restrict__ pointers are for data that the launch does not write: use "
                    "a plain "
                    "load, or write in an earlier launch"};
        }
        const uint64_t offset = std::max(access.addresses[lane] - group.base, 4 * word);
        return describe_race(writer, later, *group.region, offset, access.element_size, advice);
      });
}

}  // namespace drywarp::check
