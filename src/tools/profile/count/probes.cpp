#include "profile/count/probes.h"

#include "isa/host.h"
#include "isa/memory/address.h"
#include "profile/count/tally.h"

namespace drywarp::profile {
namespace {

using isa::Mask;
using isa::Operation;
using machine::Probe;

thread_local const Tally* caller = nullptr;

Tally& tally_of(const isa::Warp& warp) { return machine::ClusterObserver::of<Tally>(warp); }

enum class Ending : uint8_t { plain, condition, table, call };

template <Ending End>
struct SegmentProbe {
  uint32_t segment;
  uint32_t instructions;

  void operator()(const Operation& operation, const isa::Warp& warp, Mask active) const {
    Mask together = active;
    if constexpr (End == Ending::condition) together &= operation.predicate(warp, 0);
    if constexpr (End == Ending::table) {
      const auto& indices = operation.source<uint32_t>(warp, 0);
      isa::for_each_lane(active, [&](unsigned lane) {
        if (indices[lane] != indices[isa::first_lane(active)]) together &= ~isa::lane_bit(lane);
      });
    }
    if constexpr (End == Ending::call) caller = &tally_of(warp);
    tally_of(warp).ran(segment, instructions, warp, active, together != 0 && together != active);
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

class FootprintProbe final : public Probe {
 public:
  FootprintProbe(const isa::Access& access, uint32_t site) : access_(access), requests_{{site, 0, isa::all_lanes}} {}

  void run(const Operation& operation, isa::Warp& warp, Mask active) const override {
    Addresses pieces{};
    unsigned count = 0;
    const uint64_t width = access_.size;
    const Operation& subject = tally_of(warp).subject = subject_of(operation);
    isa::for_each_stretch(access_, subject, warp, active, [&](isa::Stretch stretch) {
      for (uint64_t at = stretch.address / width * width; at < stretch.address + stretch.size; at += width) {
        pieces[count++] = at;
        if (count == isa::warp_size) requests_.count(pieces, warp, isa::all_lanes);
        count %= isa::warp_size;
      }
    });
    if (count != 0) requests_.count(pieces, warp, isa::lane_bit(count) - 1);
  }

 private:
  isa::Access access_;
  GenericProbe requests_;
};

template <class Body>
class PortableProbe final : public Probe {
 public:
  explicit PortableProbe(Body body) : body_(body) {}
  void run(const Operation& operation, isa::Warp& warp, Mask active) const override { body_(operation, warp, active); }

 private:
  Body body_;
};

template <class Body>
class WideProbe final : public Probe {
 public:
  explicit WideProbe(Body body) : body_(body) {}
  DRYWARP_WIDE_VECTORS void run(const Operation& operation, isa::Warp& warp, Mask active) const override {
    body_(operation, warp, active);
  }

 private:
  Body body_;
};

template <class Body>
ptx::Instruction make_probe(Body body, const ptx::Instruction& subject, std::optional<Probe::Extra> source = {}) {
  using Pointer = std::shared_ptr<Probe>;
  const Pointer probe = isa::uses_wide_vectors() ? Pointer(std::make_shared<WideProbe<Body>>(body))
                                                 : Pointer(std::make_shared<PortableProbe<Body>>(body));
  return Probe::make(probe, subject, Probe::Role::beside, {source ? &*source : nullptr, size_t(source.has_value())});
}

}  // namespace

ptx::Instruction probe_segment(const ptx::Instruction& terminator, uint32_t segment, uint32_t instructions) {
  if (terminator.guard) {
    ptx::Instruction probe = make_probe(SegmentProbe<Ending::condition>{segment, instructions}, terminator,
                                        {{ptx::Operand::of(terminator.guard.predicate), ptx::Storage::predicate}});
    probe.guard = {};
    return probe;
  }
  if (terminator.opcode == ptx::Opcode::brx)
    return make_probe(SegmentProbe<Ending::table>{segment, instructions}, terminator, {{terminator.sources[0]}});
  if (terminator.opcode == ptx::Opcode::call)
    return make_probe(SegmentProbe<Ending::call>{segment, instructions}, terminator);
  return make_probe(SegmentProbe<Ending::plain>{segment, instructions}, terminator);
}

ptx::Instruction probe_access(const ptx::Instruction& subject, const ptx::Operand& address, ptx::Space space,
                              uint32_t site, Mask lanes) {
  if (ptx::is_window(space))
    return make_probe(AccessProbe<uint32_t>{site, uint32_t(address.offset), lanes}, subject, {{address}});
  const AccessProbe<uint64_t> body{site, uint64_t(address.offset), lanes};
  const Probe::Extra pointer{address, ptx::Storage::double_word};
  return space == ptx::Space::global ? make_probe(body, subject, pointer)
                                     : make_probe(GenericProbe{body}, subject, pointer);
}

ptx::Instruction probe_footprint(const ptx::Instruction& subject, const isa::Access& access, uint32_t site) {
  return Probe::make(std::make_shared<FootprintProbe>(access, site), subject, Probe::Role::before);
}

const Tally* calling_tally() { return caller; }

}  // namespace drywarp::profile
