#include "check/probes/memory_probes.h"

#include "isa/memory/address.h"

namespace drywarp::check {

using ptx::Instruction;
using ptx::Space;

namespace {

// It is isa::to_generic in a form that becomes vector code.
void make_generic(const isa::Operation& subject, const isa::Warp& warp, size_t source, Space space, uint64_t offset,
                  isa::Lanes<uint64_t>& __restrict addresses) {
  if (!ptx::is_window(space)) {
    const auto& bases = subject.source<uint64_t>(warp, source);
    for (unsigned lane = 0; lane < isa::warp_size; ++lane) addresses[lane] = bases[lane] + offset;
    return;
  }
  const auto& bases = subject.source<uint32_t>(warp, source);
  if (space == Space::constant) {
    const uint64_t start = warp.grid().constant_base;
    for (unsigned lane = 0; lane < isa::warp_size; ++lane)
      addresses[lane] = start + uint64_t(int64_t{int32_t(bases[lane] + uint32_t(offset))});
    return;
  }
  const uint64_t window = isa::generic_window(space);
  for (unsigned lane = 0; lane < isa::warp_size; ++lane)
    addresses[lane] = window | uint32_t(bases[lane] + uint32_t(offset));
}

}  // namespace

void find_generic_addresses(const isa::Operation& subject, const isa::Warp& warp, size_t source, Space space,
                            isa::Lanes<uint64_t>& __restrict addresses) {
  vectorized([&] { make_generic(subject, warp, source, space, uint64_t(subject.offset(source)), addresses); });
}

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

  const auto check = [=, space = transfer.space, offset = uint64_t(instruction.sources[0].offset), reads = info.reads,
                      writes = info.writes, strength = info.strength,
                      proxy = transfer.ordering.proxy](const ProbeCall& call) {
    Access access;  // its addresses need no zeros
    access.warp = &call.warp;
    access.site = site;
    access.reads = reads;
    access.writes = writes;
    access.strength = strength;
    access.proxy = proxy;
    access.size = access.alignment = elements * element_size;
    access.element_size = element_size;
    make_generic(call.operation, call.warp, 0, space, offset, access.addresses);
    for (size_t index = 0; index < elements && writes; ++index)
      access.values[index] = call.operation.sources[1 + index].in(call.warp);
    call.checker.transfer(call.probe, call.operation, call.warp, call.active, access, operands);
  };
  return make_probe(
      instruction, Role::instead, [check](const ProbeCall& call) { isa::on_best_vectors([&] { check(call); }); },
      sources, results);
}

bool is_data_source(const Instruction& instruction, const isa::Definition& definition, size_t index) {
  const isa::Description& description = definition.description;
  const ptx::Storage storage = definition.sources[index];
  if (instruction.sources[index].is_address || storage == ptx::Storage::predicate || storage == ptx::Storage::quad_word)
    return false;
  if (description.unit == isa::Unit::tensor)
    return std::ranges::count(description.accesses, index, &isa::Access::address) == 0;
  return !description.accesses.empty() && description.accesses[0].writes &&
         description.accesses[0].data != isa::Access::Data::signal;
}

Instruction make_footprint_probe(const Instruction& instruction, SiteId site, const ShadowRegisters& shadows) {
  const isa::Definition definition = isa::define(instruction).value();
  TaintLayout layout;
  Extras sources, results;
  for (size_t index = 0; index < instruction.sources.size(); ++index) {
    const ptx::Operand shadow = shadows.of_source(instruction.sources[index]);
    if (!shadow.is_register() || !is_data_source(instruction, definition, index)) continue;
    layout.sources.push_back(uint16_t(index));
    sources.push_back({shadow});
  }
  for (size_t index = 0; index < instruction.results.size(); ++index) {
    const ptx::Operand shadow = shadows.of_result(instruction.results[index]);
    if (!shadow.is_register()) continue;
    layout.results.push_back(uint16_t(index));
    results.push_back({shadow});
  }
  const auto check = [site, layout](const ProbeCall& call) {
    call.checker.footprints.run(call.checker.subject_of(call.probe, call.operation), call.warp, call.active, site,
                                layout);
  };
  return make_probe(instruction, Role::instead, check, sources, results);
}

}  // namespace drywarp::check
