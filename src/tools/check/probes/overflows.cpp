#include "check/probes/overflows.h"

#include <fmt/core.h>

#include <cmath>

namespace drywarp::check {
namespace {

bool is_pair(ptx::Type type) { return type == ptx::Type::f16x2 || type == ptx::Type::bf16x2; }

bool is_float(ptx::Type type) {
  using enum ptx::Type;
  return type == f16 || type == bf16 || type == f32 || type == f64 || is_pair(type);
}

double value_of(const std::byte* lanes, ptx::Type type, unsigned lane, unsigned half) {
  if (type == ptx::Type::f64) return reinterpret_cast<const double*>(lanes)[lane];
  const uint32_t bits = reinterpret_cast<const uint32_t*>(lanes)[lane] >> (is_pair(type) ? 16 * half : 0);
  if (type != ptx::Type::f16 && type != ptx::Type::f16x2)
    return std::bit_cast<float>(type == ptx::Type::f32 ? bits : bits << 16);
  const bool is_finite = (bits & 0x7C00) != 0x7C00;
  const auto scaled =
      std::bit_cast<float>((bits & 0x8000) << 16 | (bits & 0x7FFF) << 13 | (is_finite ? 0 : 0xFFU << 23));
  return std::ldexp(double{scaled}, 112);
}

void check_overflow(const ProbeCall& call, SiteId site) {
  const ptx::Instruction& subject = call.probe.subject();
  const bool is_logarithm = subject.opcode == ptx::Opcode::selp;
  const unsigned halves = is_pair(subject.type()) ? 2 : 1;
  // A conversion to a pair takes each half from a source of its own, the upper one first.
  const bool packs = halves == 2 && !is_pair(subject.types.back());
  const size_t count = is_logarithm ? 0 : packs ? 1 : subject.sources.size();
  std::array<std::array<isa::Lanes<double>, 3>, 2> operands{};
  std::array finite{call.active, call.active};
  if (is_logarithm) finite[0] &= *reinterpret_cast<const isa::Mask*>(call.operation.sources[2].in(call.warp));
  for (unsigned half = 0; half < halves; ++half) {
    for (size_t index = 0; index < count; ++index) {
      const size_t source = packs ? 1 - half : index;
      isa::for_each_lane(call.active, [&](unsigned lane) {
        const double value = value_of(call.operation.sources[source].in(call.warp), subject.types.back(), lane, half);
        operands[half][index][lane] = value;
        // The math library makes its own special results by multiplying with such constants.
        if (!std::isfinite(value) && subject.sources[source].is_register()) finite[half] &= ~isa::lane_bit(lane);
      });
    }
  }
  call.run_subject();
  Taints taints = call.words(subject.sources.size());
  for (unsigned half = 0; half < halves; ++half) {
    isa::for_each_lane(finite[half], [&](unsigned lane) {
      const double result = value_of(call.operation.results[0].in(call.warp), subject.type(), lane, half);
      if (std::isfinite(result)) return;
      const Taint taint =
          call.checker.unwritten.from_overflow(site, halves == 2 || ptx::size_of(subject.type()) == 2, [&] {
            const Context& context = call.checker.context;
            std::string text = context.activity->thread_name(context.who(call.warp, lane, site)) + ": ";
            text += is_logarithm ? "log(0" : fmt::format("{}(", ptx::info(subject.opcode).spelling);
            for (size_t index = 0; index < count; ++index)
              text += fmt::format("{}{:g}", index == 0 ? "" : ", ", operands[half][index][lane]);
            return text + (std::isnan(result) ? ") = nan" : fmt::format(") = {}", result));
          });
      if (taints[lane] == 0) taints[lane] = taint;
    });
  }
  call.set_words(1, taints);
}

bool may_overflow(const ptx::Instruction& instruction) {
  using enum ptx::Opcode;
  constexpr std::array opcodes{add, sub, mul, fma, mad, div, rcp, sqrt, rsqrt, lg2, ex2, cvt};
  return std::ranges::count(opcodes, instruction.opcode) != 0 && instruction.results.size() == 1 &&
         instruction.results[0].is_register() && (instruction.types.size() == 1 || instruction.opcode == cvt) &&
         std::ranges::all_of(instruction.types, is_float);
}

// The math library makes the logarithm of a number that is not positive as `x == 0 ? -inf : fma(x, inf, inf)`.
bool chooses_logarithm_of_zero(std::span<const ptx::Instruction> up_to) {
  constexpr size_t reach = 8;
  const ptx::Instruction& choice = up_to.back();
  if (choice.opcode != ptx::Opcode::selp || !is_float(choice.type()) || !choice.sources[0].is_immediate() ||
      !choice.sources[1].is_register())
    return false;
  return std::ranges::any_of(up_to.last(std::min(reach, up_to.size())), [&](const ptx::Instruction& earlier) {
    return earlier.opcode == ptx::Opcode::fma && earlier.sources[1] == earlier.sources[2] &&
           earlier.results[0].index == choice.sources[1].index;
  });
}

}  // namespace

std::set<uint32_t> find_overflows(const ptx::Body& body) {
  std::set<uint32_t> found;
  for (uint32_t at = 0; at < body.instructions.size(); ++at) {
    if (may_overflow(body.instructions[at]) || chooses_logarithm_of_zero(std::span(body.instructions).first(at + 1)))
      found.insert(found.end(), at);
  }
  return found;
}

ptx::Instruction make_overflow_probe(const ptx::Instruction& instruction, SiteId site, const ptx::Operand& taint) {
  return make_probe(instruction, Role::instead, [site](const ProbeCall& call) { check_overflow(call, site); },
                    {{taint}}, {{taint}});
}

}  // namespace drywarp::check
