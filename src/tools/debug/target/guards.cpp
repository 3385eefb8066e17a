#include "debug_target/guards.h"

#include <fmt/core.h>

#include "debug_target/probes.h"
#include "ptx/syntax/parser.h"

namespace drywarp::debug {
namespace {

class GuardWriter {
 public:
  GuardWriter(const ptx::Module& module, const ptx::Function& function)
      : module_(module), function_(function), body_(ptx::parse_body(module, function, &names_)) {}

  std::string write(const Term& condition) && {
    const std::string guard = require(condition);
    if (guard.empty()) return std::string(statement_mark);
    return fmt::format(
        "{{ .reg .pred %drywarp_p<{0}>; .reg .b32 %drywarp_w<{0}>; .reg .b64 %drywarp_d<{0}>; {1}@{2} {3} }}", count_,
        text_, guard, statement_mark);
  }

 private:
  using Op = Term::Op;
  struct Untranslatable {};

  static bool is_conjunction(const Term& term) {
    return term.op == Op::choose && term.operands[2].is_constant() && term.operands[2].value == 0;
  }

  // Returns a predicate, or nothing. A part of a conjunction that cannot be translated is left to the trace.
  std::string require(const Term& term) {
    if (is_conjunction(term)) {
      const std::string left = require(term.operands[0]), right = require(term.operands[1]);
      return left.empty() || right.empty() ? left + right : emit("and.pred", left + ", " + right, 'p');
    }
    const size_t length = text_.size();
    try {
      return test(term);
    } catch (const Untranslatable&) {
      text_.resize(length);
      return {};
    }
  }

  // Returns the result, a new register: a double word, a word or a predicate.
  std::string emit(std::string_view opcode, std::string_view sources, char width = 'd') {
    std::string result = fmt::format("%drywarp_{}{}", width, count_++);
    text_ += fmt::format("{} {}, {}; ", opcode, result, sources);
    return result;
  }

  unsigned bits_of_register(const std::string& name) const {
    const auto reg = names_.find(name);
    // A further use could keep a product from being fused.
    if (reg == names_.end() || !module_.units[function_.unit].debug) throw Untranslatable();
    return info(body_.registers[reg->second]).bits;
  }

  static bool fits_word(const Term& term, Term::Kind kind) {
    if (term.is_constant()) return term.value <= INT32_MAX;
    if (term.op == Op::special) return kind == Term::Kind::unsigned_;
    return term.op == Op::extend && term.value == 32 && term.kind == kind;
  }

  // The low 32 bits. The JIT knows best how those vary from lane to lane.
  std::string word(const Term& term) {
    if (term.is_constant()) return fmt::format("{:#x}", uint32_t(term.value));
    if (term.op == Op::special) return emit("mov.u32", term.name, 'w');
    if (term.op == Op::reg && bits_of_register(term.name) == 32) return term.name;
    if (term.op == Op::extend && term.value == 32) return word(term.operands[0]);
    return emit("cvt.u32.u64", value(term), 'w');
  }

  // A predicate that holds where the term is not zero.
  std::string test(const Term& term) {
    if (term.op < Op::equal || term.op > Op::less_equal) return emit("setp.ne.u64", value(term) + ", 0", 'p');
    const Term &left = term.operands[0], &right = term.operands[1];
    const bool is_narrow = fits_word(left, term.kind) && fits_word(right, term.kind) && term.kind != Term::Kind::real;
    const std::string first = is_narrow ? word(left) : value(left), second = is_narrow ? word(right) : value(right);
    const char* relation = term.op == Op::equal ? "eq" : term.op == Op::less ? "lt" : "le";
    return emit(fmt::format("setp.{}.{}{}", relation, "usf"[size_t(term.kind)], is_narrow ? 32 : 64),
                first + ", " + second, 'p');
  }

  std::string read_register(const std::string& name) {
    const unsigned bits = bits_of_register(name);
    if (bits == 1) return emit("selp.b64", "1, 0, " + name);
    if (bits > 64) throw Untranslatable();
    return emit(bits == 64 ? "mov.b64" : fmt::format("cvt.u64.u{}", bits), name);
  }

  std::string_view space_of(const std::string& name) const {
    auto variable = std::ranges::find(body_.variables, name, &ptx::Variable::name);
    if (variable == body_.variables.end()) {
      variable = std::ranges::find(module_.variables, name, &ptx::Variable::name);
      if (variable == module_.variables.end()) throw Untranslatable();
    }
    switch (variable->space) {
      case ptx::Space::local: return "local";
      case ptx::Space::shared: return "shared";
      case ptx::Space::constant: return "const";
      case ptx::Space::param: return "param";
      default: return "global";
    }
  }

  std::string load(const Term& term) {
    if (!std::has_single_bit(term.value)) throw Untranslatable();
    const Term& address = term.operands[0];
    const bool has_offset = address.op == Op::add && address.operands[1].is_constant();
    const Term& base = has_offset ? address.operands[0] : address;
    if (base.op != Op::symbol) return emit(fmt::format("ld.u{}", 8 * term.value), "[" + value(address) + "]");
    return emit(fmt::format("ld.{}.u{}", space_of(base.name), 8 * term.value),
                fmt::format("[{}+{}]", base.name, has_offset ? int64_t(address.operands[1].value) : 0));
  }

  std::string combine(const Term& term, char kind) {
    const std::string left = value(term.operands[0]), right = value(term.operands[1]), both = left + ", " + right;
    const auto typed = [&](std::string_view name, std::string_view for_real = ".rn", std::string_view otherwise = "") {
      return fmt::format("{}{}.{}64", name, kind == 'f' ? for_real : otherwise, kind);
    };
    switch (term.op) {
      case Op::add: return emit(typed("add"), both);
      case Op::subtract: return emit(typed("sub"), both);
      case Op::multiply: return emit(typed("mul", ".rn", ".lo"), both);
      case Op::bit_and: return emit("and.b64", both);
      case Op::bit_or: return emit("or.b64", both);
      case Op::bit_xor: return emit("xor.b64", both);
      case Op::shift_left: return emit("shl.b64", left + ", " + emit("cvt.sat.u32.u64", right, 'w'));
      case Op::shift_right: return emit(typed("shr"), left + ", " + emit("cvt.sat.u32.u64", right, 'w'));
      case Op::divide: return emit(typed("div"), both);
      default: return emit(typed("rem"), both);
    }
  }

  std::string value(const Term& term) {
    const char kind = "usf"[size_t(term.kind)];
    const auto operand = [&](size_t index) { return value(term.operands[index]); };
    switch (term.op) {
      case Op::constant: return emit("mov.b64", fmt::format("{:#x}", term.value));
      case Op::reg: return read_register(term.name);
      case Op::special: return emit("cvt.u64.u32", emit("mov.u32", term.name, 'w'));
      case Op::symbol: return emit(fmt::format("cvta.{}.u64", space_of(term.name)), term.name);
      case Op::load: return load(term);
      case Op::extend:
        if (term.value != 8 && term.value != 16 && term.value != 32) throw Untranslatable();
        return emit(fmt::format("cvt.{0}64.{0}{1}", kind, term.value), operand(0));
      case Op::widen:
        if (RealFormat(term.value) != RealFormat::f32) throw Untranslatable();
        return emit("cvt.f64.f32", emit("cvt.u32.u64", operand(0), 'w'));
      case Op::narrow: return emit("cvt.u64.u32", emit("cvt.rn.f32.f64", operand(0), 'w'));
      case Op::to_real: return emit(fmt::format("cvt.rn.f64.{}64", kind), operand(0));
      case Op::to_integer: throw Untranslatable();
      case Op::equal:
      case Op::less:
      case Op::less_equal: return emit("selp.b64", "1, 0, " + test(term));
      case Op::choose: {
        const std::array sources{operand(1), operand(2), test(term.operands[0])};
        return emit("selp.b64", fmt::format("{}, {}, {}", sources[0], sources[1], sources[2]));
      }
      default: return combine(term, kind);
    }
  }

  const ptx::Module& module_;
  const ptx::Function& function_;
  ptx::RegisterNames names_;
  const ptx::Body body_;
  std::string text_;
  unsigned count_ = 0;
};

}  // namespace

std::string guarded_mark(const ptx::Module& module, const Alarms::Break& breakpoint) {
  const ptx::Function* holder = nullptr;
  for (const ptx::Function& function : module.functions) {
    if (!function.is_defined() || function.unit != breakpoint.pc >> 32) continue;
    const uint32_t line = function.body_position.line;
    if (line <= uint32_t(breakpoint.pc) && (holder == nullptr || line > holder->body_position.line)) holder = &function;
  }
  if (holder == nullptr || breakpoint.condition.is_constant()) return std::string(statement_mark);
  return GuardWriter(module, *holder).write(breakpoint.condition);
}

}  // namespace drywarp::debug
