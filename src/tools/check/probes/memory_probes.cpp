#include "check/probes/memory_probes.h"

#include "isa/matrix/fragment.h"
#include "isa/memory/address.h"

namespace drywarp::check {
namespace {

using ptx::Instruction;
using ptx::Modifier;
using ptx::Opcode;
using ptx::Space;

// Of all lanes, from source `index`.
void find_generic_addresses(const ProbeCall& call, size_t index, Space space,
                            isa::Lanes<uint64_t>& __restrict addresses) {
  const auto offset = uint64_t(call.probe.subject().sources[index].offset);
  if (!ptx::is_window(space)) {
    const auto& bases = call.operation.source<uint64_t>(call.warp, index);
    for (unsigned lane = 0; lane < isa::warp_size; ++lane) addresses[lane] = bases[lane] + offset;
    return;
  }
  const isa::Lanes<uint32_t> bases = call.words(index);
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

// What one of the bulk instructions does, lane by lane.
class Bulk {
 public:
  Bulk(const ProbeCall& call, SiteId site) : call_(call), instruction_(call.probe.subject()), site_(site) {}

  void run() const {
    switch (instruction_.opcode) {
      case Opcode::mbarrier: return use_mbarrier();
      case Opcode::cp: copy(); break;
      case Opcode::wmma:
      case Opcode::ldmatrix:
      case Opcode::stmatrix: move_matrix(); break;
      default: store_and_signal();
    }
    call_.run_subject();
  }

 private:
  Access access_at(size_t source, Space space, bool writes, uint32_t alignment) const {
    Access access{.warp = &call_.warp,
                  .site = site_,
                  .reads = !writes,
                  .writes = writes,
                  .alignment = alignment,
                  .element_size = alignment};
    if (writes && (instruction_.has(Modifier::reduce) || instruction_.opcode == Opcode::red))
      access.strength = Strength::strong;
    find_generic_addresses(call_, source, space, access.addresses);
    return access;
  }

  void signal(size_t source, Space space) const {
    const Access barrier = access_at(source, space, false, 1);
    uint64_t previous = 0;
    isa::for_each_lane(call_.active, [&](unsigned lane) {
      if (barrier.addresses[lane] != std::exchange(previous, barrier.addresses[lane]))
        call_.checker.ordering.release_in_cluster(call_.warp, uint32_t(previous));
    });
  }

  // The machine completes a copy at once, so it counts as the issuing thread's own reads and writes.
  void copy() const {
    AsyncCopies& copies = call_.checker.async_copies;
    if (instruction_.has(Modifier::commit_group)) return copies.commit(call_.warp, call_.active);
    if (instruction_.has(Modifier::wait_group))
      return copies.wait(call_.warp, call_.active, call_.words(0)[isa::first_lane(call_.active)]);
    if (instruction_.has(Modifier::wait_all)) return copies.wait(call_.warp, call_.active, std::nullopt);
    if (instruction_.has(Modifier::arrive)) {
      copies.wait(call_.warp, call_.active, std::nullopt);
      return signal(0, instruction_.space());
    }
    const bool is_bulk = instruction_.has(Modifier::bulk);
    const bool is_partial =
        !is_bulk && instruction_.sources.size() > size_t{3} + instruction_.has(Modifier::l2_cache_hint);
    const uint32_t alignment = is_bulk ? 16 : uint32_t(instruction_.sources[2].value);
    const Space to_space = is_bulk ? instruction_.spaces[0] : Space::shared;
    Access from = access_at(1, is_bulk ? instruction_.spaces[1] : Space::global, false, alignment);
    Access to = access_at(0, to_space, true, alignment);
    isa::for_each_lane(call_.active, [&](unsigned lane) {
      to.size = call_.words(2)[lane];
      from.size = is_partial ? std::min(to.size, call_.words(3)[lane]) : to.size;
      call_.checker.touch(from, lane, true);
      if (!instruction_.has(Modifier::multicast_cluster)) return call_.checker.touch(to, lane, true, !is_bulk);
      const uint64_t own = isa::generic_window(Space::shared) | to.addresses[lane] % (1U << isa::cluster_rank_shift);
      isa::for_each_lane(uint16_t(call_.words(4)[lane]), [&](unsigned rank) {
        to.addresses[lane] = own | (rank + 1) << isa::cluster_rank_shift;
        call_.checker.touch(to, lane, true);
      });
    });
    if (is_bulk && to_space != Space::global) signal(3, to_space);
  }

  void store_and_signal() const {
    const size_t values = instruction_.sources.size() - 2;
    const auto size = uint32_t(values * ptx::size_of(instruction_.type()));
    Access to = access_at(0, instruction_.space(), true, size);
    to.size = size;
    isa::for_each_lane(call_.active, [&](unsigned lane) { call_.checker.touch(to, lane); });
    signal(values + 1, instruction_.space());
  }

  void use_mbarrier() const {
    Access barrier = access_at(0, instruction_.space(), true, sizeof(uint64_t));
    barrier.size = sizeof(uint64_t);
    call_.checker.bounds.locate(barrier, call_.active);
    const bool tests = instruction_.has(Modifier::test_wait) || instruction_.has(Modifier::try_wait);
    if (!tests && !instruction_.has(Modifier::init) && !instruction_.has(Modifier::inval))
      signal(0, instruction_.space());
    call_.run_subject();
    if (!tests) return;
    const auto complete = *reinterpret_cast<const isa::Mask*>(call_.operation.results[0].in(call_.warp));
    isa::for_each_lane(complete & call_.active, [&](unsigned lane) {
      call_.checker.ordering.acquire_in_cluster(call_.warp, uint32_t(barrier.addresses[lane]));
    });
  }

  // The warp makes these accesses as one, whichever lane gives the address.
  void move_matrix() const {
    const bool stores = instruction_.opcode == Opcode::stmatrix || instruction_.has(Modifier::store);
    call_.checker.ordering.lanes_meet(call_.warp, call_.active);
    if (instruction_.opcode == Opcode::wmma) {
      move_fragment(stores);
    } else {
      constexpr uint32_t row_size = 16;
      const unsigned rows = instruction_.has(Modifier::x4) ? 32 : instruction_.has(Modifier::x2) ? 16 : 8;
      Access row = access_at(0, instruction_.space(), stores, row_size);
      row.size = row_size;
      isa::for_each_lane(call_.active & (isa::all_lanes >> (isa::warp_size - rows)),
                         [&](unsigned lane) { call_.checker.touch(row, lane); });
    }
    call_.checker.ordering.lanes_meet(call_.warp, call_.active);
  }

  void move_fragment(bool stores) const {
    const isa::Shape shape = *[&] {
      isa::Form form(instruction_);
      return isa::take_shape(form);
    }();
    uint32_t lines = instruction_.has(Modifier::b) ? shape.k : shape.m;
    uint32_t length = instruction_.has(Modifier::a) ? shape.k : shape.n;
    if (instruction_.has(Modifier::col)) std::swap(lines, length);
    const uint32_t element_size = ptx::size_of(instruction_.type());
    const size_t unstrided =
        1 + (stores ? size_t{shape.m} * shape.n * element_size / isa::warp_size / std::max(element_size, 4U) : 0);
    const unsigned leader = isa::first_lane(call_.active);
    const uint64_t stride = instruction_.sources.size() > unstrided ? call_.words(unstrided)[leader] : length;
    Access line = access_at(0, instruction_.space(), stores, element_size);
    line.size = length * element_size;
    for (uint32_t index = 0; index < lines; ++index, line.addresses[leader] += stride * element_size)
      call_.checker.touch(line, leader);
  }

  const ProbeCall& call_;
  const Instruction& instruction_;
  SiteId site_;
};

}  // namespace

Instruction make_transfer_probe(const Instruction& instruction, SiteId site, const Site& info,
                                const ShadowRegisters& shadows) {
  const auto elements = uint32_t(ptx::vector_width(instruction));
  const TaintOperands operands{.address = uint8_t(instruction.sources.size()),
                               .values = uint8_t(info.writes ? elements + info.compares : 0),
                               .first_result = uint8_t(instruction.results.size()),
                               .results = uint8_t(instruction.results.size())};
  Extras sources, results;
  for (const ptx::Operand& source : std::span(instruction.sources).first(1 + operands.values))
    sources.push_back({shadows.of_source(source)});
  for (const ptx::Operand& result : instruction.results) results.push_back({shadows.of_result(result)});

  const uint32_t element_size = ptx::size_of(instruction.type());
  const auto transfer = [=, space = instruction.space(), reads = info.reads, writes = info.writes,
                         strength = info.strength](const ProbeCall& call) {
    Access access;  // its addresses need no zeros
    access.warp = &call.warp;
    access.site = site;
    access.reads = reads;
    access.writes = writes;
    access.strength = strength;
    access.size = access.alignment = elements * element_size;
    access.element_size = element_size;
    vectorized([&] { find_generic_addresses(call, 0, space, access.addresses); });
    for (size_t index = 0; index < elements && !reads; ++index)
      access.values[index] = call.operation.sources[1 + index].in(call.warp);
    call.checker.transfer(call.probe, call.operation, call.warp, call.active, access, operands);
  };
  return make_probe(instruction, Role::instead, transfer, sources, results);
}

bool is_bulk_access(const Instruction& instruction) {
  if (instruction.opcode == Opcode::cp && !instruction.has(Modifier::bulk)) return true;
  if (instruction.sources.empty() || !instruction.sources[0].is_address) return false;
  switch (instruction.opcode) {
    case Opcode::cp: return !instruction.has(Modifier::prefetch);
    case Opcode::st:
    case Opcode::red: return instruction.has(Modifier::async_);
    case Opcode::mbarrier:
    case Opcode::wmma:
    case Opcode::ldmatrix:
    case Opcode::stmatrix: return true;
    default: return false;
  }
}

Instruction make_bulk_probe(const Instruction& instruction, SiteId site) {
  return make_probe(instruction, Role::instead, [site](const ProbeCall& call) { Bulk(call, site).run(); });
}

}  // namespace drywarp::check
