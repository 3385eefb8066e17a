// Functions of one lane's values. The same vector code serves for lanes and for the bases of a linear result.
#include <utility>

#include "isa/memory/address.h"
#include "jit/baseline/step_emitter.h"

namespace drywarp::jit::baseline {
namespace {

using ptx::Modifier;
using ptx::Opcode;
using ptx::Storage;
using ptx::Type;

constexpr size_t max_sources = 3;

// Besides those of the sources and the result. The first two hold narrow sources, once they are extended.
constexpr std::array extended{ymm3, ymm4};
constexpr Ymm spare = ymm5, second_spare = ymm6;

// The conditions of vcmpps.
constexpr uint8_t is_unordered = 3;
constexpr std::array<std::pair<Modifier, uint8_t>, 14> real_conditions{{
    {Modifier::eq, 0},
    {Modifier::lt, 17},
    {Modifier::le, 18},
    {Modifier::nan, is_unordered},
    {Modifier::neu, 4},
    {Modifier::geu, 21},
    {Modifier::gtu, 22},
    {Modifier::num, 7},
    {Modifier::equ, 8},
    {Modifier::ltu, 25},
    {Modifier::leu, 26},
    {Modifier::ne, 12},
    {Modifier::ge, 29},
    {Modifier::gt, 30},
}};

class Arithmetic {
 public:
  Arithmetic(StepEmitter& step, size_t result)
      : step_(step),
        a_(step.assembler()),
        operands_(step.operands()),
        instruction_(step.instruction()),
        result_index_(result),
        target_(instruction_.results[result]),
        cut_(operands_.cut_for(target_, element_size())),
        is_wide_(cut_.element == 8),
        bits_(info(instruction_.type()).bits),
        is_signed_(is_signed(instruction_.type())) {
    if (operands_.shape(target_).is_extended()) indexed_ = step.plan().divergence().indexed_source(instruction_);
  }

  bool lower() {
    for (const ptx::Operand& source : instruction_.sources) {
      if (!cut_.into_bases && !operands_.shape(source).is_flat()) operands_.broadcast(source);
    }
    for (piece_ = 0; piece_ < cut_.pieces; ++piece_) {
      result_ = result_register(piece_);
      if (!compute()) return false;
    }
    if (may_give_nans_) leave_nans_to_definition();
    for (unsigned row = 0; indexed_ && row < cut_.pieces; ++row) {
      operands_.load_index(eax, instruction_.sources[*indexed_], cut_.first_lane(row));
      a_.mov(ptr[operands_.index(target_, row)], eax);
    }
    operands_.store_pieces(target_, cut_, step_.mask_for(target_));
    return true;
  }

 private:
  unsigned element_size() const {
    const auto has_doubles = [](const std::vector<Storage>& storages) {
      return std::ranges::count(storages, Storage::double_word) != 0;
    };
    const bool is_product = instruction_.opcode == Opcode::mul || instruction_.opcode == Opcode::mad;
    const bool is_wide = has_doubles(step_.definition().sources) || has_doubles(step_.definition().results) ||
                         (is_product && instruction_.has(Modifier::hi));
    return is_wide ? 8 : 4;
  }

  bool has_only(std::initializer_list<Modifier> modifiers) const {
    return std::ranges::equal(instruction_.modifiers, modifiers);
  }
  Xbyak::Address repeated(uint64_t value) { return a_.splat(cut_.element, value); }

  // A flat source stays in its register from one piece to the next, so nothing may write there.
  Ymm source(size_t index) {
    const ptx::Operand& operand = instruction_.sources[index];
    const Storage storage = step_.definition().sources[index];
    const Ymm target = source_register(index);
    const LaneShape& shape = operands_.shape(operand);
    const unsigned row = shape.row_of(cut_.first_lane(piece_)), part = shape.is_flat() ? row : piece_;
    if (std::exchange(loaded_[index], part) == part) return target;
    if (index != indexed_) {
      operands_.load_piece(target, operand, storage, cut_, piece_);
    } else if (shape.is_extended()) {
      a_.vpbroadcastq(target, ptr[operands_.spill_slot(operand, row)]);
    } else {
      a_.vpxor(target, target, target);
    }
    return target;
  }

  // For the last operand of a host's instruction, which may be in memory. Valid until the next call.
  const Xbyak::Operand& anywhere(size_t index) {
    const ptx::Operand& operand = instruction_.sources[index];
    const bool is_in_slot = !cut_.into_bases && !operands_.shape(operand).is_flat() &&
                            isa::size_of(step_.definition().sources[index]) == cut_.pieces * vector_size;
    if (!is_in_slot) return in_register_ = source(index);
    return in_memory_.emplace(ptr[operands_.slot(operand) + piece_ * vector_size]);
  }

  // From `bits` to a word.
  void extend(const Ymm& target, const Ymm& value, unsigned bits, bool has_sign) {
    if (!has_sign) return a_.vpand(target, value, repeated((uint64_t{1} << bits) - 1));
    a_.vpslld(target, value, uint8_t(32 - bits));
    a_.vpsrad(target, target, uint8_t(32 - bits));
  }

  // One of the first two sources, which are of the instruction's type.
  Ymm integer(size_t index) {
    if (bits_ >= 32) return source(index);
    extend(extended[index], source(index), bits_, is_signed_);
    return extended[index];
  }

  void copy(const Xbyak::Operand& value) { a_.vmovdqa(result_, value); }

  bool compute() {
    switch (instruction_.opcode) {
      case Opcode::mov: return move();
      case Opcode::cvt: return convert();
      case Opcode::cvta: return convert_address();
      case Opcode::selp: select(source(2), source(0), source(1)); return true;
      default: break;
    }
    const Type type = instruction_.type();
    if (instruction_.results.size() != 1 || instruction_.types.size() != 1) return false;
    if (type == Type::f32 || type == Type::f64) return compute_real();
    if (!is_integer(type) || bits_ < 16) return false;
    if (instruction_.opcode == Opcode::setp) return compare_integers();
    if (!compute_integer()) return false;
    if (bits_ < 32 && !instruction_.has(Modifier::wide)) extend(result_, result_, bits_, is_signed_);
    return true;
  }

  void select(const Ymm& signs, const Ymm& if_set, const Ymm& if_clear) {
    is_wide_ ? a_.vblendvpd(result_, if_clear, if_set, signs) : a_.vblendvps(result_, if_clear, if_set, signs);
  }

  bool move() {
    const size_t sources = instruction_.sources.size(), results = instruction_.results.size();
    if (sources == 1 && (results == 1 || (results == 2 && is_wide_))) {
      result_index_ == 0 ? copy(anywhere(0)) : a_.vpsrlq(result_, source(0), 32);
      return true;
    }
    if (sources != 2 || !is_wide_) return false;
    a_.vpsllq(result_, source(1), 32);
    a_.vpor(result_, result_, source(0));
    return true;
  }

  bool convert() {
    if (instruction_.types.size() != 2 || instruction_.sources.size() != 1) return false;
    const Type to = instruction_.types[0], from = instruction_.types[1];
    if (to == Type::f32 && from == Type::s32 && has_only({Modifier::rn})) {
      a_.vcvtdq2ps(result_, anywhere(0));
      return true;
    }
    const unsigned from_bits = info(from).bits;
    if (!is_integer(to) || !is_integer(from) || !has_only({}) || std::min(bits_, from_bits) < 8) return false;
    from_bits < 32 ? extend(result_, source(0), from_bits, is_signed(from)) : copy(anywhere(0));
    if (bits_ < 32) extend(result_, result_, bits_, is_signed_);
    if (bits_ == 64 && from_bits < 64 && is_signed(from)) a_.vpmuldq(result_, result_, repeated(1));
    return true;
  }

  bool convert_address() {
    const ptx::Space space = instruction_.space();
    if (space == ptx::Space::constant || !is_wide_) return false;
    space == ptx::Space::global ? copy(anywhere(0)) : a_.vpand(result_, source(0), repeated(UINT32_MAX));
    if (space != ptx::Space::global && !instruction_.has(Modifier::to))
      a_.vpor(result_, result_, repeated(isa::generic_window(space)));
    return true;
  }

  void subtract(const Ymm& x, const Xbyak::Operand& y) {
    is_wide_ ? a_.vpsubq(result_, x, y) : a_.vpsubd(result_, x, y);
  }

  bool compute_integer() {
    const Opcode opcode = instruction_.opcode;
    if (opcode == Opcode::mul || opcode == Opcode::mad) return multiply();
    if (!has_only({})) return false;
    switch (opcode) {
      case Opcode::add: add_elements(a_, cut_.element, result_, source(0), anywhere(1)); return true;
      case Opcode::sub: subtract(source(0), anywhere(1)); return true;
      case Opcode::and_: a_.vpand(result_, source(0), anywhere(1)); return true;
      case Opcode::or_: a_.vpor(result_, source(0), anywhere(1)); return true;
      case Opcode::xor_: a_.vpxor(result_, source(0), anywhere(1)); return true;
      case Opcode::not_: a_.vpxor(result_, source(0), repeated(UINT64_MAX)); return true;
      case Opcode::neg:
        a_.vpxor(spare, spare, spare);
        subtract(spare, anywhere(0));
        return true;
      case Opcode::min:
      case Opcode::max: choose_extreme(opcode == Opcode::max); return true;
      // The host too shifts everything out with an amount past the width.
      case Opcode::shl:
        is_wide_ ? a_.vpsllvq(result_, source(0), anywhere(1)) : a_.vpsllvd(result_, source(0), anywhere(1));
        return true;
      case Opcode::shr: shift_right(); return true;
      case Opcode::div:
      case Opcode::rem: return divide();
      default: return false;
    }
  }

  bool multiply() {
    const bool is_high = has_only({Modifier::hi}), is_full = has_only({Modifier::wide});
    if (is_high ? bits_ != 32 : !is_full && !has_only({Modifier::lo})) return false;
    const Ymm x = integer(0), y = integer(1);
    if (bits_ == 64) {
      multiply_double_words(a_, result_, x, y, spare);
    } else if (!is_wide_) {
      a_.vpmulld(result_, x, y);
    } else {
      is_signed_ ? a_.vpmuldq(result_, x, y) : a_.vpmuludq(result_, x, y);
    }
    if (is_high) a_.vpsrlq(result_, result_, 32);
    if (instruction_.opcode == Opcode::mad) add_elements(a_, cut_.element, result_, result_, anywhere(2));
    return true;
  }

  void shift_right() {
    const Ymm value = integer(0);
    if (!is_wide_)
      return is_signed_ ? a_.vpsravd(result_, value, anywhere(1)) : a_.vpsrlvd(result_, value, anywhere(1));
    if (!is_signed_) return a_.vpsrlvq(result_, value, anywhere(1));
    a_.vpxor(spare, spare, spare);
    a_.vpcmpgtq(spare, spare, value);
    a_.vpxor(result_, value, spare);
    a_.vpsrlvq(result_, result_, anywhere(1));
    a_.vpxor(result_, result_, spare);
  }

  // By a power of two, where there is no sign to mind.
  bool divide() {
    const ptx::Operand& divisor = instruction_.sources[1];
    const uint64_t value = uint64_t(divisor.value) & UINT64_MAX >> (64 - bits_);
    if (divisor.kind != ptx::Operand::Kind::integer || !std::has_single_bit(value)) return false;
    if (is_signed_ && !step_.plan().divergence().assumes_no_sign(instruction_)) return false;
    const auto amount = uint8_t(std::countr_zero(value));
    if (instruction_.opcode == Opcode::rem) {
      a_.vpand(result_, integer(0), repeated(value - 1));
    } else {
      is_wide_ ? a_.vpsrlq(result_, integer(0), amount) : a_.vpsrld(result_, integer(0), amount);
    }
    return true;
  }

  void greater(const Ymm& target, Ymm x, Ymm y) {
    if (!is_signed_) {
      const Xbyak::Address sign = repeated(uint64_t{1} << (8 * cut_.element - 1));
      a_.vpxor(spare, std::exchange(x, spare), sign);
      a_.vpxor(second_spare, std::exchange(y, second_spare), sign);
    }
    is_wide_ ? a_.vpcmpgtq(target, x, y) : a_.vpcmpgtd(target, x, y);
  }

  void choose_extreme(bool is_maximum) {
    const Ymm x = integer(0), y = integer(1);
    if (is_wide_) {
      greater(spare, x, y);
      is_maximum ? select(spare, x, y) : select(spare, y, x);
    } else if (is_maximum) {
      is_signed_ ? a_.vpmaxsd(result_, x, y) : a_.vpmaxud(result_, x, y);
    } else {
      is_signed_ ? a_.vpminsd(result_, x, y) : a_.vpminud(result_, x, y);
    }
  }

  bool compare_integers() {
    using enum Modifier;
    if (instruction_.modifiers.size() != 1) return false;
    const auto is_one_of = [&](std::initializer_list<Modifier> names) {
      return std::ranges::count(names, instruction_.modifiers[0]) != 0;
    };
    if (!is_one_of({eq, ne, gt, hi, le, ls, lt, lo, ge, hs})) return false;
    const Ymm x = integer(0), y = integer(1);
    if (is_one_of({eq, ne})) {
      is_wide_ ? a_.vpcmpeqq(result_, x, y) : a_.vpcmpeqd(result_, x, y);
    } else {
      is_one_of({gt, hi, le, ls}) ? greater(result_, x, y) : greater(result_, y, x);
    }
    if (is_one_of({ne, le, ls, ge, hs})) a_.vpxor(result_, result_, repeated(UINT64_MAX));
    return true;
  }

  void compare_reals(const Ymm& target, const Ymm& x, const Xbyak::Operand& y, uint8_t condition) {
    is_wide_ ? a_.vcmppd(target, x, y, condition) : a_.vcmpps(target, x, y, condition);
  }

  bool compute_real() {
    if (instruction_.opcode == Opcode::setp) {
      const auto named = std::ranges::find_if(real_conditions, [&](const auto& row) { return has_only({row.first}); });
      if (named != real_conditions.end()) compare_reals(result_, source(0), anywhere(1), named->second);
      return named != real_conditions.end();
    }
    if (!has_only({}) && !has_only({Modifier::rn})) return false;
    may_give_nans_ = true;
    using Binary = void (Assembler::*)(const Xmm&, const Xbyak::Operand&, const Xbyak::Operand&);
    const auto binary = [&](Binary single, Binary wide) {
      (a_.*(is_wide_ ? wide : single))(result_, source(0), anywhere(1));
      return true;
    };
    const uint64_t sign = uint64_t{1} << (bits_ - 1);
    switch (instruction_.opcode) {
      case Opcode::add: return binary(&Assembler::vaddps, &Assembler::vaddpd);
      case Opcode::sub: return binary(&Assembler::vsubps, &Assembler::vsubpd);
      case Opcode::mul: return binary(&Assembler::vmulps, &Assembler::vmulpd);
      case Opcode::div: return binary(&Assembler::vdivps, &Assembler::vdivpd);
      case Opcode::sqrt: is_wide_ ? a_.vsqrtpd(result_, anywhere(0)) : a_.vsqrtps(result_, anywhere(0)); return true;
      case Opcode::neg: a_.vpxor(result_, source(0), repeated(sign)); return true;
      case Opcode::abs: a_.vpand(result_, source(0), repeated(sign - 1)); return true;
      case Opcode::fma:
      case Opcode::mad:
        copy(anywhere(2));
        is_wide_ ? a_.vfmadd231pd(result_, source(0), anywhere(1)) : a_.vfmadd231ps(result_, source(0), anywhere(1));
        return true;
      default: return false;
    }
  }

  // The host's NaNs are not the card's. One in an idle lane costs only time.
  void leave_nans_to_definition() {
    for (unsigned piece = 0; piece < cut_.pieces; piece += 2) {
      const Ymm partner = result_register(std::min(piece + 1, cut_.pieces - 1));
      compare_reals(piece == 0 ? spare : second_spare, result_register(piece), partner, is_unordered);
      if (piece != 0) a_.vorps(spare, spare, second_spare);
    }
    a_.vtestps(spare, spare);
    a_.jnz(step_.by_definition());
  }

  StepEmitter& step_;
  Assembler& a_;
  Operands& operands_;
  const ptx::Instruction& instruction_;
  const size_t result_index_;
  const ptx::Operand& target_;
  const Cut cut_;
  const bool is_wide_;  // elements have 8 bytes
  const unsigned bits_;
  const bool is_signed_;
  std::optional<size_t> indexed_;
  bool may_give_nans_ = false;

  unsigned piece_ = 0;
  Ymm result_;
  std::array<std::optional<unsigned>, max_sources> loaded_;  // the row or piece that each source register holds
  Ymm in_register_;
  std::optional<Xbyak::Address> in_memory_;
};

}  // namespace

bool lower_arithmetic(StepEmitter& step) {
  if (step.instruction().sources.size() > max_sources) return false;
  for (size_t result = 0; result < step.instruction().results.size(); ++result) {
    if (!Arithmetic(step, result).lower()) return false;
  }
  return true;
}

}  // namespace drywarp::jit::baseline
