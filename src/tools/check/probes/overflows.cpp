#include "check/probes/overflows.h"

#include <fmt/core.h>

#include <cmath>

namespace drywarp::check {
namespace {

bool is_scalar_float(ptx::Type type) {
  return type == ptx::Type::f16 || type == ptx::Type::bf16 || type == ptx::Type::f32 || type == ptx::Type::f64;
}

double value_of(const std::byte* lanes, ptx::Type type, unsigned lane) {
  if (type == ptx::Type::f64) return reinterpret_cast<const double*>(lanes)[lane];
  const uint32_t bits = reinterpret_cast<const uint32_t*>(lanes)[lane];
  if (type != ptx::Type::f16) return std::bit_cast<float>(type == ptx::Type::f32 ? bits : bits << 16);
  const bool is_finite = (bits & 0x7C00) != 0x7C00;
  const auto scaled =
      std::bit_cast<float>((bits & 0x8000) << 16 | (bits & 0x7FFF) << 13 | (is_finite ? 0 : 0xFFU << 23));
  return std::ldexp(double{scaled}, 112);
}

void check_overflow(const ProbeCall& call, SiteId site) {
  const ptx::Instruction& subject = call.probe.subject();
  const size_t count = subject.sources.size();
  std::array<isa::Lanes<double>, 3> operands{};
  isa::Mask finite = call.active;
  for (size_t index = 0; index < count; ++index) {
    isa::for_each_lane(call.active, [&](unsigned lane) {
      operands[index][lane] = value_of(call.operation.sources[index].in(call.warp), subject.types.back(), lane);
      // The math library makes its own special results by multiplying with such constants.
      if (!std::isfinite(operands[index][lane]) && subject.sources[index].is_register()) finite &= ~isa::lane_bit(lane);
    });
  }
  call.run_subject();
  Taints taints = call.words(count);
  isa::for_each_lane(finite, [&](unsigned lane) {
    const double result = value_of(call.operation.results[0].in(call.warp), subject.type(), lane);
    if (std::isfinite(result)) return;
    const Taint taint = call.checker.unwritten.from_overflow(site, [&] {
      const Context& context = call.checker.context;
      std::string text = fmt::format("{}: {}(", context.activity->thread_name(context.who(call.warp, lane, site)),
                                     ptx::info(subject.opcode).spelling);
      for (size_t index = 0; index < count; ++index)
        text += fmt::format("{}{:g}", index == 0 ? "" : ", ", operands[index][lane]);
      return text + (std::isnan(result) ? ") = nan" : fmt::format(") = {}", result));
    });
    if (taints[lane] == 0) taints[lane] = taint;
  });
  call.set_words(1, taints);
}

}  // namespace

bool may_overflow(const ptx::Instruction& instruction) {
  using enum ptx::Opcode;
  constexpr std::array opcodes{add, sub, mul, fma, mad, div, rcp, sqrt, rsqrt, lg2, ex2, cvt};
  return std::ranges::count(opcodes, instruction.opcode) != 0 && instruction.results.size() == 1 &&
         instruction.results[0].is_register() && (instruction.types.size() == 1 || instruction.opcode == cvt) &&
         std::ranges::all_of(instruction.types, is_scalar_float);
}

ptx::Instruction make_overflow_probe(const ptx::Instruction& instruction, SiteId site, const ptx::Operand& taint) {
  return make_probe(instruction, Role::instead, [site](const ProbeCall& call) { check_overflow(call, site); },
                    {{taint}}, {{taint}});
}

}  // namespace drywarp::check
