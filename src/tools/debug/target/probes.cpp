#include "debug_target/probes.h"

#include <cmath>

#include "ptx/passes/passes.h"

namespace drywarp::debug {
namespace {

using machine::Probe;
using ptx::Instruction;
using ptx::Opcode;

struct RealLayout {
  RealFormat format;
  unsigned count = 1;  // of 16 bits each, where there are two
};

// Moves are left out, since programs keep NaNs as marks.
std::optional<RealLayout> computed_reals(const Instruction& instruction) {
  if (instruction.opcode == Opcode::mov || instruction.opcode == Opcode::selp) return std::nullopt;
  switch (instruction.type()) {
    case ptx::Type::f64: return RealLayout{RealFormat::f64};
    case ptx::Type::f32: return RealLayout{RealFormat::f32};
    case ptx::Type::f16: return RealLayout{RealFormat::f16};
    case ptx::Type::bf16: return RealLayout{RealFormat::bf16};
    case ptx::Type::f16x2: return RealLayout{RealFormat::f16, 2};
    case ptx::Type::bf16x2: return RealLayout{RealFormat::bf16, 2};
    default: return std::nullopt;
  }
}

isa::Mask lanes_with_nan(RealLayout layout, const isa::Operation& operation, const isa::Warp& warp, isa::Mask active) {
  isa::Mask found = 0;
  for (size_t index = 0; index < operation.instruction->sources.size(); ++index) {
    isa::for_each_lane(active, [&](unsigned lane) {
      const uint64_t bits = layout.format == RealFormat::f64 ? operation.source<uint64_t>(warp, index)[lane]
                                                             : operation.source<uint32_t>(warp, index)[lane];
      for (unsigned part = 0; part < layout.count; ++part) {
        if (std::isnan(decode_real(layout.format, bits >> 16 * part))) found |= isa::lane_bit(lane);
      }
    });
  }
  return found;
}

// Code that is built with -G reaches its local and shared memory through generic addresses.
class WindowPointers {
 public:
  explicit WindowPointers(const ptx::Body& body) : holds_(body.registers.size()) {
    std::vector<uint32_t> definitions(body.registers.size());
    for (const Instruction& instruction : body.instructions)
      instruction.for_each_definition([&](ptx::Register reg) { ++definitions[reg]; });
    for (const Instruction& instruction : body.instructions) {
      const bool converts = instruction.opcode == Opcode::cvta && !instruction.has(ptx::Modifier::to) &&
                            (instruction.space() == ptx::Space::local || instruction.space() == ptx::Space::shared);
      const bool passes_on = (instruction.opcode == Opcode::mov || instruction.opcode == Opcode::add) &&
                             std::ranges::any_of(instruction.sources, [&](const auto& each) { return holds(each); });
      if (converts || passes_on)
        instruction.for_each_definition([&](ptx::Register reg) { holds_[reg] = definitions[reg] == 1; });
    }
  }

  bool holds(const ptx::Operand& operand) const { return operand.is_register() && holds_[operand.index]; }

 private:
  std::vector<bool> holds_;
};

// A checker may have put a probe of its own in an instruction's place.
Instruction original_of(const Instruction& instruction) {
  const auto* probe = dynamic_cast<const Probe*>(instruction.attachment.get());
  return probe != nullptr && probe->subject_definition().run != nullptr ? probe->subject() : instruction;
}

std::vector<Probe::Extra> real_results(const ptx::Body& body, const Instruction& instruction) {
  std::vector<Probe::Extra> results;
  instruction.for_each_definition([&](ptx::Register reg) {
    if (const ptx::Storage storage = storage_of(body.registers[reg]); storage == storage_of(instruction.type()))
      results.push_back({ptx::Operand::of(reg), storage});
  });
  return results;
}

}  // namespace

void Site::run(const isa::Operation& operation, isa::Warp& warp, isa::Mask active) const {
  if (kind == Kind::nan) active = lanes_with_nan(*computed_reals(subject()), operation, warp, active);
  if (active != 0) listener_->visit(*this, operation, warp, active);
}

void insert_probes(const machine::FunctionCode& function, ProbeChoice choice, Listener* const& listener) {
  ptx::Code& code = function.code;
  const WindowPointers windows(code.body);
  uint32_t at = 0;
  std::vector<bool> is_latch(code.body.instructions.size());  // which must stay alone in its block
  for (const ptx::BasicBlock& block : code.blocks) is_latch[block.end - 1] = block.is_latch;

  ptx::rewrite_instructions(code, [&](Instruction instruction, std::vector<Instruction>& out) {
    if (is_latch[at++]) return out.push_back(std::move(instruction));
    const Instruction subject = original_of(instruction);
    const auto add = [&](Site::Kind kind, Probe::Role role, std::span<const Probe::Extra> sources = {}) {
      const auto site = std::make_shared<Site>(kind, make_pc(function.function.unit, subject.position.line), listener);
      out.push_back(Probe::make(site, subject, role, sources));
    };
    if (instruction.opcode == Opcode::pmevent) return add(Site::Kind::statement, Probe::Role::beside);
    if (instruction.opcode == Opcode::brkpt) return add(Site::Kind::brkpt, Probe::Role::beside);

    const isa::Description description = isa::describe(subject);
    const bool writes_global = std::ranges::any_of(description.accesses, [&](const isa::Access& access) {
      return access.writes && access.may_be_global() && !windows.holds(subject.sources[access.address]);
    });
    if (writes_global || choice.all_instructions) {
      const bool needs_sources = !description.accesses.empty() || description.flow == isa::Flow::permutation;
      add(Site::Kind::instruction, needs_sources ? Probe::Role::before : Probe::Role::beside);
      if (subject.effect() == ptx::Effect::control) out.back().guard = {};
    }
    out.push_back(std::move(instruction));
    const bool computes = description.unit == isa::Unit::arithmetic || description.unit == isa::Unit::tensor;
    if (!choice.nans || !computes || !computed_reals(subject)) return;
    if (const auto results = real_results(code.body, subject); !results.empty())
      add(Site::Kind::nan, Probe::Role::beside, results);
  });
}

}  // namespace drywarp::debug
