#include "machine/program/program.h"

#include <cstring>

#include "machine/program/kernel.h"
#include "ptx/syntax/parser.h"
#include "support/error.h"
#include "support/hash.h"

namespace drywarp::machine {
namespace {

// Low, so that using one as a data pointer faults.
constexpr uint64_t first_function_address = 0x1000;
constexpr uint64_t function_spacing = 16;

bool has_storage(const ptx::Variable& variable) {
  return variable.space != ptx::Space::shared && variable.linkage != ptx::Linkage::external;
}

}  // namespace

Program::Program(std::vector<ptx::Source> sources, const ExternalFunctions& externals, ProgramOptions options)
    : module_(ptx::parse_module(std::move(sources))),
      externals_(externals),
      options_(options),
      placements_(module_.variables.size()) {
  for (size_t index = 0; index < placements_.size(); ++index) {
    const ptx::Variable& variable = module_.variables[index];
    if (!has_storage(variable)) continue;
    const Segment segment = variable.managed                         ? Segment::managed
                            : variable.space == ptx::Space::constant ? Segment::constant
                                                                     : Segment::global;
    // Programs rely on a card's generous alignment of global variables, as they do on cudaMalloc's.
    const uint32_t alignment = std::max(alignment_of(variable), segment == Segment::constant ? 1U : 256U);
    size_t& end = segment_sizes_[size_t(segment)];
    const uint64_t gap = gap_around(variable.size);
    placements_[index] = {segment, ptx::align_up(end + gap, alignment), variable.size};
    end = placements_[index].offset + variable.size + gap;
  }
  for (const ptx::Function& function : module_.functions) {
    if (function.is_kernel && function.is_defined()) kernels_by_name_.emplace(function.name, &function);
  }
}

Program::~Program() = default;

uint64_t Program::gap_around(uint64_t size) const {
  return observer() != nullptr && observer()->wants_gaps() ? std::clamp<uint64_t>(size, 1 << 10, 16 << 10) : 0;
}

void Program::initialize(Segment segment, std::span<std::byte> memory, const SegmentAddresses& addresses) const {
  const auto address_of = [&](const ptx::Relocation& relocation) -> uint64_t {
    const uint32_t index = relocation.target.index;
    if (relocation.target.kind == ptx::Operand::Kind::function) return function_address(index);
    if (!has_storage(module_.variables[index])) return 0;
    const Placement& target = placements_[index];
    const bool in_bank = target.segment == Segment::constant && !relocation.generic;
    return (in_bank ? 0 : addresses[target.segment]) + target.offset + uint64_t(relocation.target.offset);
  };
  for (size_t index = 0; index < placements_.size(); ++index) {
    const ptx::Variable& variable = module_.variables[index];
    if (!has_storage(variable) || placements_[index].segment != segment) continue;
    const std::span bytes = memory.subspan(placements_[index].offset, variable.size);
    std::ranges::copy(variable.initial, bytes.begin());
    for (const ptx::Relocation& relocation : variable.relocations) {
      const uint64_t value = address_of(relocation) >> relocation.shift;
      std::memcpy(&bytes[relocation.at], &value, relocation.size);
    }
  }
}

std::optional<Placement> Program::find_variable(std::string_view name) const {
  for (const ptx::Unit& unit : module_.units) {
    const auto symbol = unit.symbols.find(name);
    if (symbol == unit.symbols.end() || symbol->second.kind != ptx::Operand::Kind::module_variable) continue;
    if (has_storage(module_.variables[symbol->second.index])) return placements_[symbol->second.index];
  }
  return std::nullopt;
}

const ptx::Function* Program::find_kernel(std::string_view name) const {
  const auto found = kernels_by_name_.find(name);
  return found == kernels_by_name_.end() ? nullptr : found->second;
}

uint64_t Program::function_address(uint32_t function) { return first_function_address + function * function_spacing; }

const ptx::Function* Program::function_at(uint64_t address) const {
  const uint64_t index = (address - first_function_address) / function_spacing;
  return address % function_spacing == 0 && index < module_.functions.size() ? &module_.functions[index] : nullptr;
}

Kernel& Program::prepare(const ptx::Function& kernel) {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<Kernel>& prepared = kernels_[&kernel];
  if (!prepared) prepared = std::make_unique<Kernel>(*this, kernel);
  return *prepared;
}

const std::string& Program::fingerprint() const {
  std::call_once(fingerprint_once_, [this] {
    Hasher hasher;
    for (const ptx::Unit& unit : module_.units) hasher.add(unit.source->text);
    if (observer() != nullptr) hasher.add(observer()->identity());
    if (options_.keeps_source_form) hasher.add("source form");
    hasher.add(policy().liberties.to_string());
    fingerprint_ = hasher.hex();
  });
  return fingerprint_;
}

const std::vector<const ptx::Function*>& Program::indirect_targets() const {
  std::call_once(indirect_targets_once_, [this] {
    std::vector<bool> taken(module_.functions.size());
    const auto note = [&](const ptx::Operand& operand) {
      if (operand.kind == ptx::Operand::Kind::function) taken[operand.index] = true;
    };
    for (const ptx::Variable& variable : module_.variables) {
      for (const ptx::Relocation& relocation : variable.relocations) note(relocation.target);
    }
    for (const ptx::Function& function : module_.functions) {
      try {
        if (!function.is_defined()) continue;
        for (const ptx::Instruction& instruction : ptx::parse_body(module_, function).instructions) {
          if (instruction.opcode != ptx::Opcode::call) std::ranges::for_each(instruction.sources, note);
        }
      } catch (const Error&) {
        continue;  // it can never run, and says why if a kernel needs it
      }
    }
    for (size_t index = 0; index < taken.size(); ++index) {
      const ptx::Function& function = module_.functions[index];
      if (taken[index] && function.is_defined() && !function.is_kernel) indirect_targets_.push_back(&function);
    }
  });
  return indirect_targets_;
}

}  // namespace drywarp::machine
