#include "profile/count/probes.h"

#include <atomic>
#include <utility>

#include "isa/async/mbarrier.h"
#include "isa/lane_loops.h"
#include "isa/memory/address.h"
#include "profile/count/tally.h"

namespace drywarp::profile {
namespace {

using isa::Mask;
using isa::Operation;
using machine::Probe;
using machine::ProbeShortcut;

Tally& tally_of(const isa::Warp& warp) { return machine::ClusterObserver::of<Tally>(warp); }

enum class Ending : uint8_t { plain, condition, table };

template <Ending End>
struct SegmentProbe {
  uint32_t segment;

  void operator()(const Operation& operation, const isa::Warp& warp, Mask active) const {
    Mask together = active;
    if constexpr (End == Ending::condition) together &= operation.predicate(warp, 0);
    if constexpr (End == Ending::table) {
      const auto& indices = operation.source<uint32_t>(warp, 0);
      isa::for_each_lane(active, [&](unsigned lane) {
        if (indices[lane] != indices[isa::first_lane(active)]) together &= ~isa::lane_bit(lane);
      });
    }
    tally_of(warp).ran(segment, warp, active, together != 0 && together != active);
  }
};

template <class Address>
struct AccessProbe {
  uint32_t site;
  Address offset;
  Mask lanes;

  void operator()(const Operation& operation, const isa::Warp& warp, Mask active) const {
    if ((active & lanes) != 0)
      tally_of(warp).accessed(site, warp, active & lanes, operation.source<Address>(warp, 0), offset);
  }
};

struct GenericProbe : AccessProbe<uint64_t> {
  void operator()(const Operation& operation, const isa::Warp& warp, Mask active) const {
    count(operation.source<uint64_t>(warp, 0), warp, active);
  }

  void count(const Addresses& addresses, const isa::Warp& warp, Mask active) const {
    std::array<Mask, 3> by_space{};
    isa::Lanes<uint32_t> within;
    for (unsigned lane = 0; lane < isa::warp_size; ++lane) {
      const auto window = uint32_t((addresses[lane] + offset) >> 32);
      const auto lies_in = [&](ptx::Space space) {
        return window == isa::generic_window(space) >> 32 ? isa::lane_bits[lane] : 0;
      };
      within[lane] = uint32_t(addresses[lane] + offset);
      by_space[0] |= lies_in(ptx::Space::param);
      by_space[1] |= lies_in(ptx::Space::shared);
      by_space[2] |= lies_in(ptx::Space::local);
    }
    active &= lanes;
    const Mask global = active & ~(by_space[0] | by_space[1] | by_space[2]);
    if (global != 0) tally_of(warp).accessed(site, warp, global, addresses, offset);
    for (const uint32_t space : {1U, 2U}) {
      if (const Mask some = active & by_space[space]) tally_of(warp).accessed(site + space, warp, some, within, 0U);
    }
  }
};

// Lanes that all ask for one bulk store get it once.
Mask issuing_lanes(const Operation& subject, const isa::Warp& warp, Mask active) {
  const isa::Description& description = subject.definition->description;
  if (description.completion != isa::Completion::bulk_group ||
      description.accesses[1].update != isa::Access::Update::none)
    return active;
  bool agree = true;
  const auto compare = [&](const auto& values) {
    isa::for_each_lane(active,
                       [&](unsigned lane) { agree = agree && values[lane] == values[isa::first_lane(active)]; });
  };
  for (size_t source = 0; source < subject.definition->sources.size(); ++source) {
    if (subject.definition->sources[source] == ptx::Storage::double_word) {
      compare(subject.source<uint64_t>(warp, source));
    } else {
      compare(subject.source<uint32_t>(warp, source));
    }
  }
  return agree ? active & -active : active;
}

class FootprintProbe final : public Probe {
 public:
  FootprintProbe(const isa::Access& access, uint32_t site, unsigned width, bool is_fragment)
      : access_(access), requests_{{site, 0, isa::all_lanes}}, width_(width), is_fragment_(is_fragment) {}

  void run(const Operation& operation, isa::Warp& warp, Mask active) const override {
    const Operation& subject = tally_of(warp).subject = subject_of(operation);
    Addresses pieces{};
    unsigned count = 0;
    const auto in_order = [&](isa::Stretch stretch) {
      for (uint64_t at = stretch.address & -width_; at < stretch.address + stretch.size; at += width_) {
        pieces[count++] = at;
        if (count == isa::warp_size) requests_.count(pieces, warp, isa::all_lanes);
        count %= isa::warp_size;
      }
    };
    const auto by_rows = [&](isa::Stretch row) {
      for (unsigned piece = 0; piece < 4; ++piece)
        pieces[count++] = (row.address & -width_) + piece * width_ % row.size;
      count %= isa::warp_size;
      for (uint64_t at = 0; count == 0 && at < row.size; at += 4 * width_) {
        requests_.count(pieces, warp, isa::all_lanes);
        for (uint64_t& piece : pieces) piece += 4 * width_;
      }
    };
    isa::for_each_stretch(access_, subject, warp, issuing_lanes(subject, warp, active),
                          is_fragment_ ? isa::StretchVisitor(by_rows) : isa::StretchVisitor(in_order));
    if (count != 0) requests_.count(pieces, warp, isa::lane_bit(count) - 1);
  }

 private:
  isa::Access access_;
  GenericProbe requests_;
  uint64_t width_;
  bool is_fragment_;
};

class VolumeProbe final : public Probe {
 public:
  VolumeProbe(const isa::Access& access, uint32_t site, bool is_fixed)
      : access_(access), site_(site), is_fixed_(is_fixed) {}

  void run(const Operation& operation, isa::Warp& warp, Mask active) const override {
    // A warpgroup's warps may have unequal parts.
    std::atomic<uint32_t>& known = known_[warp.index % known_.size()];
    uint32_t bytes = known.load(std::memory_order_relaxed);
    if (bytes == 0) {
      const Operation& subject = tally_of(warp).subject = subject_of(operation);
      isa::for_each_stretch(access_, subject, warp, issuing_lanes(subject, warp, active),
                            [&](isa::Stretch stretch) { bytes += stretch.size; });
      if (is_fixed_) known.store(bytes, std::memory_order_relaxed);
    }
    if (bytes != 0) tally_of(warp).moved(site_, warp, bytes);
  }

 private:
  isa::Access access_;
  uint32_t site_;
  bool is_fixed_;
  mutable std::array<std::atomic<uint32_t>, 4> known_{};
};

// A cluster's blocks are alike, so only the signals within one are traced.
class MbarrierProbe final : public Probe {
 public:
  MbarrierProbe(const isa::Access& access, uint32_t step, size_t result)
      : access_(access), step_(step), result_(result) {}

  void run(const Operation& operation, isa::Warp& warp, Mask active) const override {
    Tally& tally = tally_of(warp);
    if (access_.reads && !tally.tested(step_, warp, (operation.predicate(warp, result_) & active) != 0)) return;
    if (!tally.is_tracing(warp)) return;
    const std::byte* previous = nullptr;
    isa::for_each_stretch(access_, tally.subject = subject_of(operation), warp, active, [&](isa::Stretch stretch) {
      const std::byte* memory =
          isa::find_memory(warp, stretch.lane, isa::classify(stretch.address), sizeof(isa::Mbarrier));
      const uint64_t offset = reinterpret_cast<uintptr_t>(memory) - reinterpret_cast<uintptr_t>(warp.block->shared);
      if (offset > INT32_MAX || std::exchange(previous, memory) == memory) return;
      const bool parity =
          isa::Mbarrier::find(tally.subject, warp, stretch.lane, isa::classify(stretch.address)).phase();
      tally.trace_gate(access_.reads ? BlockTrace::Event::Kind::wait : BlockTrace::Event::Kind::signal, step_, warp,
                       isa::barrier_count + uint32_t(offset), parity);
    });
  }

 private:
  isa::Access access_;
  uint32_t step_;
  size_t result_;
};

struct ArrivalProbe {
  uint32_t step;

  void operator()(const Operation& operation, const isa::Warp& warp, Mask active) const {
    if (!tally_of(warp).is_tracing(warp)) return;
    tally_of(warp).trace_gate(BlockTrace::Event::Kind::signal, step, warp,
                              operation.source<uint32_t>(warp, 0)[isa::first_lane(active)] % isa::barrier_count, false);
  }
};

template <class Body>
class VectorProbe final : public Probe {
 public:
  explicit VectorProbe(Body body) : body_(body) {}
  void run(const Operation& operation, isa::Warp& warp, Mask active) const override {
    isa::on_best_vectors([&] { body_(operation, warp, active); });
  }

 private:
  Body body_;
};

template <class Body>
ptx::Instruction make_probe(Body body, const ptx::Instruction& subject, std::optional<Probe::Extra> source = {},
                            std::optional<ProbeShortcut> shortcut = {}) {
  const auto probe = std::make_shared<VectorProbe<Body>>(body);
  probe->shortcut = shortcut;
  return Probe::make(probe, subject, Probe::Role::beside, {source ? &*source : nullptr, size_t(source.has_value())});
}

}  // namespace

ptx::Instruction probe_segment(const ptx::Instruction& terminator, uint32_t segment) {
  const ProbeShortcut shortcut{ProbeShortcut::Kind::visit, segment};
  if (terminator.guard) {
    ptx::Instruction probe =
        make_probe(SegmentProbe<Ending::condition>{segment}, terminator,
                   {{ptx::Operand::of(terminator.guard.predicate), ptx::Storage::predicate}}, shortcut);
    probe.guard = {};
    return probe;
  }
  if (terminator.opcode == ptx::Opcode::brx)
    return make_probe(SegmentProbe<Ending::table>{segment}, terminator, {{terminator.sources[0]}});
  return make_probe(SegmentProbe<Ending::plain>{segment}, terminator, {}, shortcut);
}

ptx::Instruction probe_access(const ptx::Instruction& subject, const ptx::Operand& address, ptx::Space space,
                              uint32_t site, const Site& mapped, Mask lanes) {
  std::optional<ProbeShortcut> shortcut;
  if (lanes == isa::all_lanes)
    shortcut = {ProbeShortcut::Kind::request, site, moves_sectors(mapped.kind) ? 0 : period_of(mapped)};
  if (ptx::is_window(space))
    return make_probe(AccessProbe<uint32_t>{site, uint32_t(address.offset), lanes}, subject, {{address}}, shortcut);
  const AccessProbe<uint64_t> body{site, uint64_t(address.offset), lanes};
  const Probe::Extra pointer{address, ptx::Storage::double_word};
  return space == ptx::Space::global ? make_probe(body, subject, pointer, shortcut)
                                     : make_probe(GenericProbe{body}, subject, pointer);
}

ptx::Instruction probe_footprint(const ptx::Instruction& subject, const isa::Access& access, uint32_t site,
                                 unsigned width, bool is_fragment) {
  return Probe::make(std::make_shared<FootprintProbe>(access, site, width, is_fragment), subject, Probe::Role::before);
}

ptx::Instruction probe_volume(const ptx::Instruction& subject, const isa::Access& access, uint32_t site,
                              bool is_fixed) {
  return Probe::make(std::make_shared<VolumeProbe>(access, site, is_fixed), subject, Probe::Role::before);
}

ptx::Instruction probe_mbarrier(const ptx::Instruction& subject, const isa::Access& access, uint32_t step) {
  std::vector<Probe::Extra> result;
  if (access.reads) result.push_back({subject.results[0], ptx::Storage::predicate});
  return Probe::make(std::make_shared<MbarrierProbe>(access, step, subject.sources.size()), subject,
                     Probe::Role::before, result);
}

ptx::Instruction probe_arrival(const ptx::Instruction& subject, uint32_t step) {
  return make_probe(ArrivalProbe{step}, subject, {{subject.sources[0]}});
}

}  // namespace drywarp::profile
