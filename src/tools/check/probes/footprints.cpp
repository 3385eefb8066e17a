#include "check/probes/footprints.h"

#include "check/probes/memory_probes.h"
#include "isa/memory/address.h"

namespace drywarp::check {

using Data = isa::Access::Data;

Footprints::Footprints(ClusterChecker& checker) : checker_(checker), trial_(checker.bounds, checker.unwritten) {}

template <class Visit>
void Footprints::for_each_group(const isa::Access& described, const Visit& visit) {
  const bool is_signal = described.data == Data::signal, updates = described.update != isa::Access::Update::none;
  const bool is_deferred = subject_->definition->description.completion != isa::Completion::at_once;
  // Threads share an mbarrier freely once it is initialized, as they share what they only read.
  const bool writes = is_signal ? checker_.context.sites[site_].initializes_mbarrier : described.writes;
  Access access{.warp = warp_,
                .site = site_,
                .reads = !writes || updates,
                .writes = writes,
                .is_asynchronous = is_deferred && !is_signal && described.data != Data::descriptor,
                .is_signal = is_signal,
                .strength = updates ? Strength::strong : Strength::plain,
                .proxy = is_signal ? isa::Proxy::generic : described.ordering.proxy,
                .size = described.size,
                .alignment = described.element_size,
                .element_size = described.element_size};
  isa::Mask lanes = 0;
  uint64_t address_bits = 0;
  const auto flush = [&] {
    if (lanes == 0) return;
    access.alignment = described.element_size < 4 && address_bits % 4 == 0 && described.footprint != nullptr
                           ? 4
                           : described.element_size;
    for (const Group& group : checker_.bounds.locate(access, std::exchange(lanes, 0))) {
      if (group.region != nullptr) visit(access, group);  // otherwise the machine faults
    }
    has_strayed_ = has_strayed_ || checker_.bounds.has_just_reported();
    access.owner.reset();
    address_bits = 0;
  };
  if (described.footprint == nullptr) {
    find_generic_addresses(*subject_, *warp_, described.address, described.space, access.addresses);
    lanes = active_ & described.lanes;
    return flush();
  }
  access.addresses.fill(0);
  // Either each stretch of a batch is in its own lane's place, or all are of one lane.
  described.footprint(*subject_, *warp_, active_, [&](isa::Stretch stretch) {
    if (stretch.size == 0) return;
    if (stretch.size != access.size || lanes == isa::all_lanes) flush();
    if (!access.owner && lanes == isa::lane_bit(stretch.lane)) {
      access.owner = uint8_t(stretch.lane);
      access.addresses[0] = access.addresses[stretch.lane];
      lanes = 1;
    }
    if (access.owner ? *access.owner != stretch.lane : (lanes & isa::lane_bit(stretch.lane)) != 0) flush();
    const unsigned place = access.owner ? unsigned(std::popcount(lanes)) : stretch.lane;
    access.size = stretch.size;
    address_bits |= access.addresses[place] = stretch.address;
    lanes |= isa::lane_bit(place);
  });
  flush();
}

void Footprints::check_data(const isa::Access& described) {
  for_each_group(described, [&](const Access& access, const Group& group) {
    checker_.check_order(access, group);
    if (access.reads && described.data != Data::descriptor)
      has_unwritten_ = has_unwritten_ || !checker_.unwritten.is_written(access, group);
    if (!access.writes) return;
    checker_.races.conflicts.idle_reads.note_store(*warp_, active_, site_);
    if (!has_unwritten_ || has_strayed_) checker_.unwritten.mark_written(access, group);
  });
}

void Footprints::check_signal(const isa::Access& described) {
  for_each_group(described, [&](const Access& access, const Group& group) {
    if (!group.region->is_shared()) return;  // the machine faults
    checker_.check_order(access, group);
    if (access.writes) checker_.unwritten.mark_written(access, group);
    isa::for_each_lane(group.lanes, [&](unsigned lane) {
      const auto* barrier =
          reinterpret_cast<const isa::Mbarrier*>(group.memory + (access.addresses[lane] - group.base));
      if (barriers_.empty() || barriers_.back().first != barrier) barriers_.emplace_back(barrier, 0);
      barriers_.back().second |= isa::lane_bit(access.thread_of(lane));
    });
  });
}

void Footprints::report_uninitialized(unsigned lane) {
  Context& context = checker_.context;
  context.reporter.report({Kind::uninitialized, context.sites.key(site_)}, [&] {
    Finding finding =
        context.finding("an mbarrier is used before it is initialized",
                        "let one thread run mbarrier.init, and then synchronize with all that use the barrier");
    finding.places = {context.activity->place(context.who(*warp_, lane, site_), "read")};
    return finding;
  });
}

void Footprints::run_with_signals() {
  Operations& operations = checker_.operations;
  const isa::Description& description = subject_->definition->description;
  const bool is_deferred = description.completion != isa::Completion::at_once;
  const bool is_weak = description.accesses.back().ordering.order == isa::Order::weak;
  for (const auto& [barrier, lanes] : barriers_) {
    if (!is_weak && !operations.is_initialized(barrier)) report_uninitialized(isa::first_lane(lanes));
    if (is_deferred) operations.add_signal(*warp_, site_, barrier, description.accesses.size() == 1);
  }
  if (!is_deferred && !is_weak && !description.polls) past_ = checker_.ordering.snapshot(*warp_);
  subject_->run(*subject_, *warp_, active_);
  for (const auto& [barrier, lanes] : std::span(barriers_).first(is_deferred ? 0 : barriers_.size())) {
    if (description.polls) {
      operations.tested(*warp_, site_, barrier,
                        (*reinterpret_cast<const isa::Mask*>(subject_->results[0].in(*warp_)) & lanes) != 0);
    } else if (!is_weak) {
      operations.arrived(barrier, past_);
    } else {
      checker_.context.sites[site_].initializes_mbarrier ? operations.initialize(barrier)
                                                         : operations.invalidate(barrier);
    }
  }
}

void Footprints::run(const isa::Operation& subject, isa::Warp& warp, isa::Mask active, SiteId site,
                     const TaintLayout& taints) {
  subject_ = &subject;
  warp_ = &warp;
  active_ = active;
  site_ = site;
  has_unwritten_ = taints.has_tainted_source(subject, warp, active);
  has_strayed_ = false;
  barriers_.clear();

  const isa::Description& description = subject.definition->description;
  // The warp makes these accesses as one, whichever lane gives the address.
  const bool is_of_warp =
      subject.definition->convergence == isa::Convergence::whole_warp && !description.accesses.empty();
  if (is_of_warp) checker_.ordering.lanes_meet(warp, active);
  if (description.completion != isa::Completion::at_once) checker_.operations.issue(warp, site);
  if (description.completion == isa::Completion::bulk_group)
    checker_.obligations.bulk_store_issued(warp, isa::first_lane(active), site);
  for (const isa::Access& access : description.accesses)
    access.data == Data::signal ? check_signal(access) : check_data(access);

  // Tensor memory has no shadow.
  const bool tries = has_unwritten_ && !has_strayed_ && description.completion != isa::Completion::pipeline;
  if (tries) trial_.run(subject, warp, active, site, taints);
  barriers_.empty() ? subject.run(subject, warp, active) : run_with_signals();
  taints.set_results(subject, warp, active, tries ? trial_.results() : std::span<const Taints>());
  checker_.races.conflicts.judge_changes();

  // A fragment's store is many instructions on a card, between which the lanes may part.
  const bool may_part = is_of_warp && description.accesses[0].writes && description.accesses[0].footprint != nullptr;
  if (is_of_warp && !may_part && description.completion == isa::Completion::at_once)
    checker_.ordering.lanes_meet(warp, active);
}

}  // namespace drywarp::check
