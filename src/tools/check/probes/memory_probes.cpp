#include "check/probes/memory_probes.h"

#include "isa/memory/address.h"

namespace drywarp::check {
namespace {

using ptx::Instruction;
using ptx::Space;

// Of all lanes, from the first source. It is isa::to_generic in a form that becomes vector code.
void find_generic_addresses(const ProbeCall& call, Space space, isa::Lanes<uint64_t>& __restrict addresses) {
  const auto offset = uint64_t(call.probe.subject().sources[0].offset);
  if (!ptx::is_window(space)) {
    const auto& bases = call.operation.source<uint64_t>(call.warp, 0);
    for (unsigned lane = 0; lane < isa::warp_size; ++lane) addresses[lane] = bases[lane] + offset;
    return;
  }
  const isa::Lanes<uint32_t> bases = call.words(0);
  if (space == Space::constant) {
    const uint64_t start = call.warp.grid().constant_base;
    for (unsigned lane = 0; lane < isa::warp_size; ++lane)
      addresses[lane] = start + uint64_t(int64_t{int32_t(bases[lane] + uint32_t(offset))});
    return;
  }
  const uint64_t window = isa::generic_window(space);
  for (unsigned lane = 0; lane < isa::warp_size; ++lane)
    addresses[lane] = window | uint32_t(bases[lane] + uint32_t(offset));
}

// Passes each stretch of an instruction through the checkers. An operation in flight counts as its thread's own
// accesses at its issue, and what it writes to shared memory is tainted until it completes.
class FootprintCheck {
 public:
  FootprintCheck(const ProbeCall& call, SiteId site)
      : call_(call),
        checker_(call.checker),
        site_(site),
        subject_(checker_.subject_of(call.probe, call.operation)),
        description_(call.probe.subject_definition().description) {}

  void run() const {
    checker_.races.conflicts.idle_reads.note_store(call_.warp, call_.active, site_);
    if (call_.probe.subject_definition().convergence == isa::Convergence::whole_warp) {
      // The warp makes these accesses as one, whichever lane gives the address.
      checker_.ordering.lanes_meet(call_.warp, call_.active);
      check_data(call_.active);
      checker_.ordering.lanes_meet(call_.warp, call_.active);
    } else {
      isa::for_each_lane(call_.active, [&](unsigned lane) { check_data(isa::lane_bit(lane)); });
    }
    for_each_signal(call_.active, [&](const isa::Access& signal, isa::Stretch stretch) {
      checker_.bounds.locate(access_of(signal, stretch), isa::lane_bit(stretch.lane));
      if (signal.writes && signal.ordering.order != isa::Order::weak)
        checker_.ordering.release_in_cluster(call_.warp, uint32_t(stretch.address));
    });
    call_.run_subject();
    checker_.races.conflicts.judge_changes();
    if (!description_.polls) return;
    const auto complete = *reinterpret_cast<const isa::Mask*>(call_.operation.results[0].in(call_.warp));
    for_each_signal(complete & call_.active, [&](const isa::Access& /*signal*/, isa::Stretch stretch) {
      checker_.ordering.acquire_in_cluster(call_.warp, uint32_t(stretch.address));
    });
  }

 private:
  Access access_of(const isa::Access& described, isa::Stretch stretch) const {
    Access access{.warp = &call_.warp,
                  .site = site_,
                  .reads = described.reads,
                  .writes = described.writes,
                  .strength = described.update != isa::Access::Update::none ? Strength::strong : Strength::plain,
                  .size = stretch.size,
                  .alignment = described.element_size,
                  .element_size = described.element_size};
    access.addresses.fill(stretch.address);
    return access;
  }

  void check_data(isa::Mask lanes) const {
    for (const isa::Access& access : description_.accesses) {
      if (access.data == isa::Access::Data::signal) continue;
      isa::for_each_stretch(access, subject_, call_.warp, lanes, [&](isa::Stretch stretch) {
        checker_.touch(access_of(access, stretch), stretch.lane, access.data == isa::Access::Data::copy,
                       description_.completion != isa::Completion::at_once);
      });
    }
  }

  // Skips repeats in a row.
  template <class Visit>
  void for_each_signal(isa::Mask lanes, Visit visit) const {
    for (const isa::Access& access : description_.accesses) {
      if (access.data != isa::Access::Data::signal) continue;
      uint64_t previous = 0;
      isa::for_each_stretch(access, subject_, call_.warp, lanes, [&](isa::Stretch stretch) {
        if (stretch.address != std::exchange(previous, stretch.address)) visit(access, stretch);
      });
    }
  }

  const ProbeCall& call_;
  ClusterChecker& checker_;
  SiteId site_;
  const isa::Operation& subject_;
  const isa::Description& description_;
};

}  // namespace

Instruction make_transfer_probe(const Instruction& instruction, const isa::Access& transfer, SiteId site,
                                const Site& info, const ShadowRegisters& shadows) {
  const uint32_t element_size = transfer.element_size, elements = transfer.size / element_size;
  const TaintOperands operands{.address = uint8_t(instruction.sources.size()),
                               .values = uint8_t(info.writes ? elements + info.compares : 0),
                               .first_result = uint8_t(instruction.results.size()),
                               .results = uint8_t(instruction.results.size())};
  Extras sources, results;
  for (const ptx::Operand& source : std::span(instruction.sources).first(1 + operands.values))
    sources.push_back({shadows.of_source(source)});
  for (const ptx::Operand& result : instruction.results) results.push_back({shadows.of_result(result)});

  const auto check = [=, space = transfer.space, reads = info.reads, writes = info.writes,
                      strength = info.strength](const ProbeCall& call) {
    Access access;  // its addresses need no zeros
    access.warp = &call.warp;
    access.site = site;
    access.reads = reads;
    access.writes = writes;
    access.strength = strength;
    access.size = access.alignment = elements * element_size;
    access.element_size = element_size;
    vectorized([&] { find_generic_addresses(call, space, access.addresses); });
    for (size_t index = 0; index < elements && !reads; ++index)
      access.values[index] = call.operation.sources[1 + index].in(call.warp);
    call.checker.transfer(call.probe, call.operation, call.warp, call.active, access, operands);
  };
  return make_probe(instruction, Role::instead, check, sources, results);
}

Instruction make_footprint_probe(const Instruction& instruction, SiteId site) {
  return make_probe(instruction, Role::instead, [site](const ProbeCall& call) { FootprintCheck(call, site).run(); });
}

}  // namespace drywarp::check
