// Integers, bits, predicates and moves.
#include "isa/memory/address.h"
#include "jit/llvm/arithmetic.h"

namespace drywarp::jit {
namespace {

using llvm::CmpInst;
using ptx::Modifier;
using ptx::Opcode;
using ptx::Type;

class IntegerLowering {
 public:
  IntegerLowering(WarpBuilder& ir, const ptx::Instruction& instruction, const Values& sources)
      : ir_(ir),
        instruction_(instruction),
        sources_(sources),
        bits_(info(instruction.type()).bits),
        is_signed_(is_signed(instruction.type())) {}

  Values results() {
    const Opcode opcode = instruction_.opcode;
    if (opcode == Opcode::mov) return move();
    if (instruction_.has(Modifier::cc) || opcode == Opcode::addc || opcode == Opcode::subc || opcode == Opcode::madc)
      return sum_with_carry();
    llvm::Value* result = instruction_.results.size() == 1 ? single_result() : nullptr;
    if (result == nullptr) return {};
    const unsigned bits = result->getType()->getScalarSizeInBits();
    return {bits == 1 || bits >= 32 ? result : resize(result, 32, is_signed_)};
  }

 private:
  llvm::Value* resize(llvm::Value* value, unsigned bits, bool is_signed = false) {
    return ir_.CreateIntCast(value, value->getType()->getWithNewBitWidth(bits), is_signed);
  }
  llvm::Value* source(size_t index) { return resize(sources_[index], bits_); }
  llvm::Value* wide(size_t index) { return resize(source(index), 2 * bits_, is_signed_); }
  static llvm::Value* like(llvm::Value* model, uint64_t value) { return WarpBuilder::number(model->getType(), value); }
  llvm::Value* intrinsic(llvm::Intrinsic::ID id, llvm::Value* a, llvm::Value* b) {
    return ir_.CreateBinaryIntrinsic(id, a, b);
  }

  Values move() {
    const auto parts = unsigned(std::max(sources_.size(), instruction_.results.size()));
    if (parts == 1) return sources_;
    const unsigned part_bits = bits_ / parts;
    Values results;
    if (sources_.size() == 1) {
      for (unsigned part = 0; part < parts; ++part)
        results.push_back(resize(resize(ir_.CreateLShr(sources_[0], uint64_t{part} * part_bits), part_bits), 32));
      return results;
    }
    llvm::Value* whole = nullptr;
    for (unsigned part = 0; part < parts; ++part) {
      llvm::Value* placed =
          ir_.CreateShl(resize(resize(sources_[part], part_bits), std::max(bits_, 32U)), uint64_t{part} * part_bits);
      whole = part == 0 ? placed : ir_.CreateOr(whole, placed);
    }
    return {whole};
  }

  llvm::Value* single_result() {
    const Opcode opcode = instruction_.opcode;
    if (opcode == Opcode::selp) return ir_.CreateSelect(sources_[2], sources_[0], sources_[1]);
    if (opcode == Opcode::cvta) return converted_address();
    if (!std::ranges::all_of(instruction_.types, [](Type type) { return is_integer(type) || type == Type::pred; }))
      return nullptr;
    if (opcode == Opcode::setp) return comparison();
    if (opcode == Opcode::mul || opcode == Opcode::mad || opcode == Opcode::mul24 || opcode == Opcode::mad24) {
      llvm::Value* result = instruction_.modifiers.size() == 1 ? product() : nullptr;
      if (result == nullptr || sources_.size() == 2) return result;
      return ir_.CreateAdd(result, resize(sources_[2], result->getType()->getScalarSizeInBits()));
    }
    if (opcode == Opcode::cvt && has_modifiers(instruction_, {Modifier::sat})) return saturated();
    if (opcode == Opcode::dp4a || opcode == Opcode::dp2a) return dot_product();
    if (opcode == Opcode::shf) return funnel_shift();
    if (opcode == Opcode::bfind) return highest_bit();
    if (!instruction_.modifiers.empty()) return nullptr;
    switch (opcode) {
      case Opcode::add: return ir_.CreateAdd(source(0), source(1));
      case Opcode::sub: return ir_.CreateSub(source(0), source(1));
      case Opcode::neg: return ir_.CreateNeg(source(0));
      case Opcode::abs: return intrinsic(llvm::Intrinsic::abs, source(0), ir_.getFalse());
      case Opcode::min:
        return intrinsic(is_signed_ ? llvm::Intrinsic::smin : llvm::Intrinsic::umin, source(0), source(1));
      case Opcode::max:
        return intrinsic(is_signed_ ? llvm::Intrinsic::smax : llvm::Intrinsic::umax, source(0), source(1));
      case Opcode::div:
      case Opcode::rem: return division();
      case Opcode::and_: return ir_.CreateAnd(source(0), source(1));
      case Opcode::or_: return ir_.CreateOr(source(0), source(1));
      case Opcode::xor_: return ir_.CreateXor(source(0), source(1));
      case Opcode::not_: return ir_.CreateNot(source(0));
      case Opcode::shl: return shift(llvm::Instruction::Shl, source(0), sources_[1]);
      case Opcode::shr: return shift_right(source(0), sources_[1]);
      case Opcode::popc: return resize(ir_.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, source(0)), 32);
      case Opcode::clz: return resize(intrinsic(llvm::Intrinsic::ctlz, source(0), ir_.getFalse()), 32);
      case Opcode::brev: return ir_.CreateUnaryIntrinsic(llvm::Intrinsic::bitreverse, source(0));
      case Opcode::bfe:
      case Opcode::bfi: return bit_field();
      case Opcode::sad: {
        llvm::Value* greater =
            intrinsic(is_signed_ ? llvm::Intrinsic::smax : llvm::Intrinsic::umax, source(0), source(1));
        llvm::Value* lesser =
            intrinsic(is_signed_ ? llvm::Intrinsic::smin : llvm::Intrinsic::umin, source(0), source(1));
        return ir_.CreateAdd(source(2), ir_.CreateSub(greater, lesser));
      }
      case Opcode::lop3:
        return instruction_.sources[3].is_immediate() ? by_table(instruction_.sources[3].value, 0) : nullptr;
      case Opcode::prmt: return permutation();
      case Opcode::cvt:
        return resize(resize(sources_[0], info(instruction_.types[1]).bits), bits_, is_signed(instruction_.types[1]));
      default: return nullptr;
    }
  }

  llvm::Value* converted_address() {
    const ptx::Space space = instruction_.space();
    if (space == ptx::Space::global) return sources_[0];
    if (space == ptx::Space::constant) return nullptr;
    llvm::Value* within = ir_.CreateAnd(sources_[0], UINT32_MAX);
    return instruction_.has(Modifier::to) ? within : ir_.CreateOr(within, isa::generic_window(space));
  }

  llvm::Value* comparison() {
    if (instruction_.modifiers.size() != 1) return nullptr;
    const auto compare = [&](CmpInst::Predicate as_unsigned, CmpInst::Predicate as_signed) {
      return ir_.CreateICmp(is_signed_ ? as_signed : as_unsigned, source(0), source(1));
    };
    switch (instruction_.modifiers[0]) {
      case Modifier::eq: return compare(CmpInst::ICMP_EQ, CmpInst::ICMP_EQ);
      case Modifier::ne: return compare(CmpInst::ICMP_NE, CmpInst::ICMP_NE);
      case Modifier::lt:
      case Modifier::lo: return compare(CmpInst::ICMP_ULT, CmpInst::ICMP_SLT);
      case Modifier::le:
      case Modifier::ls: return compare(CmpInst::ICMP_ULE, CmpInst::ICMP_SLE);
      case Modifier::gt:
      case Modifier::hi: return compare(CmpInst::ICMP_UGT, CmpInst::ICMP_SGT);
      case Modifier::ge:
      case Modifier::hs: return compare(CmpInst::ICMP_UGE, CmpInst::ICMP_SGE);
      default: return nullptr;
    }
  }

  bool is_vector() const { return sources_[0]->getType()->isVectorTy(); }

  llvm::Value* product() {
    if (instruction_.opcode == Opcode::mul24 || instruction_.opcode == Opcode::mad24) {
      const auto factor = [&](size_t index) {
        return shift_right(ir_.CreateShl(source(index), 8), like(source(index), 8));
      };
      return instruction_.has(Modifier::lo) ? ir_.CreateMul(factor(0), factor(1)) : nullptr;
    }
    if (instruction_.has(Modifier::wide)) return ir_.CreateMul(wide(0), wide(1));
    if (!instruction_.has(Modifier::hi)) return ir_.CreateMul(source(0), source(1));
    return bits_ == 64 && is_vector() ? upper_product_by_words()
                                      : resize(ir_.CreateLShr(ir_.CreateMul(wide(0), wide(1)), bits_), bits_);
  }

  // A subtraction adds the complement, as in isa/arithmetic/carry.cpp.
  Values sum_with_carry() {
    const Opcode opcode = instruction_.opcode;
    const bool multiplies = opcode == Opcode::mad || opcode == Opcode::madc;
    const bool subtracts = opcode == Opcode::sub || opcode == Opcode::subc;
    llvm::Value* a = multiplies ? product() : source(0);
    llvm::Value* b = source(multiplies ? 2 : 1);
    llvm::Value* partial = ir_.CreateAdd(a, subtracts ? ir_.CreateNot(b) : b);
    const bool reads_carry = sources_.back()->getType()->isIntOrIntVectorTy(1);
    llvm::Value* total =
        ir_.CreateAdd(partial, reads_carry ? resize(sources_.back(), bits_) : like(a, subtracts ? 1 : 0));
    if (!instruction_.has(Modifier::cc)) return {total};
    llvm::Value* overflows = ir_.CreateICmpULT(partial, a);
    return {total, ir_.CreateOr(overflows, ir_.CreateICmpULT(total, partial))};
  }

  llvm::Value* saturated() {
    const Type from = instruction_.types[1];
    const unsigned from_bits = info(from).bits, size_bits = bits_ - (is_signed_ ? 1 : 0);
    llvm::Value* value = resize(sources_[0], from_bits);
    if (is_signed(from) && (!is_signed_ || bits_ < from_bits))
      value = intrinsic(llvm::Intrinsic::smax, value, like(value, is_signed_ ? UINT64_MAX << size_bits : 0));
    if (size_bits < from_bits - (is_signed(from) ? 1 : 0))
      value = intrinsic(is_signed(from) ? llvm::Intrinsic::smin : llvm::Intrinsic::umin, value,
                        like(value, ~(UINT64_MAX << size_bits)));
    return resize(value, bits_, is_signed(from));
  }

  // The table's upper half is for where the source has ones. The host's compiler merges the steps again.
  llvm::Value* by_table(uint64_t table, unsigned source) {
    if (source == 3) return like(sources_[0], -(table & 1));
    llvm::Value* ones = ir_.CreateAnd(by_table(table >> (4 >> source), source + 1), sources_[source]);
    return ir_.CreateOr(ones, ir_.CreateAnd(by_table(table, source + 1), ir_.CreateNot(sources_[source])));
  }

  llvm::Value* dot_product() {
    const auto element = [&](size_t source, unsigned bits, unsigned index) {
      llvm::Value* on_top = ir_.CreateShl(sources_[source], 32 - bits * (index + 1));
      return is_signed(instruction_.types[source]) ? ir_.CreateAShr(on_top, 32 - bits)
                                                   : ir_.CreateLShr(on_top, 32 - bits);
    };
    const unsigned count = instruction_.opcode == Opcode::dp4a ? 4 : 2, first = instruction_.has(Modifier::hi) ? 2 : 0;
    llvm::Value* sum = sources_[2];
    for (unsigned i = 0; i < count; ++i)
      sum = ir_.CreateAdd(sum, ir_.CreateMul(element(0, 32 / count, i), element(1, 8, first + i)));
    return sum;
  }

  llvm::Value* upper_product_by_words() {
    const auto low = [&](llvm::Value* value) { return ir_.CreateAnd(value, UINT32_MAX); };
    const auto high = [&](llvm::Value* value) { return ir_.CreateLShr(value, 32); };
    llvm::Value* a = source(0);
    llvm::Value* b = source(1);
    llvm::Value* first = ir_.CreateAdd(ir_.CreateMul(high(a), low(b)), high(ir_.CreateMul(low(a), low(b))));
    llvm::Value* second = ir_.CreateAdd(ir_.CreateMul(low(a), high(b)), low(first));
    llvm::Value* upper = ir_.CreateAdd(ir_.CreateMul(high(a), high(b)), ir_.CreateAdd(high(first), high(second)));
    if (!is_signed_) return upper;
    return ir_.CreateSub(
        upper, ir_.CreateAdd(ir_.CreateAnd(ir_.CreateAShr(a, 63), b), ir_.CreateAnd(ir_.CreateAShr(b, 63), a)));
  }

  llvm::Value* highest_bit() {
    llvm::Value* bits = is_signed_ ? ir_.CreateXor(source(0), ir_.CreateAShr(source(0), bits_ - 1)) : source(0);
    llvm::Value* zeros = resize(intrinsic(llvm::Intrinsic::ctlz, bits, ir_.getFalse()), 32);
    if (!instruction_.has(Modifier::shiftamt)) return ir_.CreateSub(like(zeros, bits_ - 1), zeros);
    return ir_.CreateSelect(ir_.CreateIsNull(bits), like(zeros, UINT32_MAX), zeros);
  }

  llvm::Value* division() {
    llvm::Value* a = source(0);
    llvm::Value* b = source(1);
    const bool is_constant = llvm::isa<llvm::Constant>(b);
    if (is_vector() && bits_ == 64 && !is_constant) return nullptr;
    // The host would trap on these two divisors.
    llvm::Value* by_zero = ir_.CreateIsNull(b);
    llvm::Value* negates = is_signed_ ? ir_.CreateICmpEQ(b, like(b, UINT64_MAX)) : like(by_zero, 0);
    llvm::Value* divisor = ir_.CreateSelect(ir_.CreateOr(by_zero, negates), like(b, 1), b);
    llvm::Value* quotient = nullptr;
    if (is_constant || !is_vector()) {
      quotient = is_signed_ ? ir_.CreateSDiv(a, divisor) : ir_.CreateUDiv(a, divisor);
    } else {  // vector units divide only reals, and a double holds every quotient of words closely enough
      llvm::Type* real = a->getType()->getWithNewType(ir_.getDoubleTy());
      const auto as_real = [&](llvm::Value* value) {
        return is_signed_ ? ir_.CreateSIToFP(value, real) : ir_.CreateUIToFP(value, real);
      };
      llvm::Value* ratio = ir_.CreateFDiv(as_real(a), as_real(divisor));
      quotient = is_signed_ ? ir_.CreateFPToSI(ratio, a->getType()) : ir_.CreateFPToUI(ratio, a->getType());
    }
    quotient = ir_.CreateSelect(negates, ir_.CreateNeg(a), quotient);
    llvm::Value* result = instruction_.opcode == Opcode::div ? quotient : ir_.CreateSub(a, ir_.CreateMul(quotient, b));
    return ir_.CreateSelect(by_zero, like(a, UINT64_MAX), result);
  }

  // Amounts past the width shift everything out.
  llvm::Value* shift(llvm::Instruction::BinaryOps kind, llvm::Value* value, llvm::Value* amount) {
    llvm::Value* fits = ir_.CreateICmpULT(amount, like(amount, bits_));
    llvm::Value* shifted =
        ir_.CreateBinOp(kind, value, resize(ir_.CreateSelect(fits, amount, like(amount, bits_ - 1)), bits_));
    const auto* known = llvm::dyn_cast<llvm::Constant>(fits);
    if (kind == llvm::Instruction::AShr || (known != nullptr && known->isAllOnesValue())) return shifted;
    return ir_.CreateSelect(fits, shifted, like(value, 0));
  }

  llvm::Value* shift_right(llvm::Value* value, llvm::Value* amount) {
    return shift(is_signed_ ? llvm::Instruction::AShr : llvm::Instruction::LShr, value, amount);
  }

  llvm::Value* funnel_shift() {
    const bool left = instruction_.has(Modifier::l);
    llvm::Value* wrapped = ir_.CreateIntrinsic(left ? llvm::Intrinsic::fshl : llvm::Intrinsic::fshr,
                                               {sources_[0]->getType()}, {sources_[1], sources_[0], sources_[2]});
    if (instruction_.has(Modifier::wrap)) return wrapped;
    return ir_.CreateSelect(ir_.CreateICmpULT(sources_[2], like(sources_[2], 32)), wrapped, sources_[left ? 0 : 1]);
  }

  llvm::Value* bit_field() {
    const bool extracts = instruction_.opcode == Opcode::bfe;
    const auto byte = [&](size_t index) {
      return bits_ == 32 ? ir_.CreateAnd(sources_[index], 0xff) : sources_[index];
    };
    llvm::Value* position = byte(extracts ? 1 : 2);
    if (extracts && is_signed_) {
      llvm::Value* unused = intrinsic(llvm::Intrinsic::usub_sat, like(position, bits_), byte(2));
      return shift_right(shift(llvm::Instruction::Shl, shift_right(sources_[0], position), unused), unused);
    }
    llvm::Value* ones =
        ir_.CreateNot(shift(llvm::Instruction::Shl, like(sources_[0], UINT64_MAX), byte(extracts ? 2 : 3)));
    if (extracts) return ir_.CreateAnd(shift(llvm::Instruction::LShr, sources_[0], position), ones);
    llvm::Value* field = shift(llvm::Instruction::Shl, ir_.CreateAnd(sources_[0], ones), position);
    return ir_.CreateOr(field,
                        ir_.CreateAnd(sources_[1], ir_.CreateNot(shift(llvm::Instruction::Shl, ones, position))));
  }

  llvm::Value* permutation() {
    llvm::Value* result = like(sources_[0], 0);
    for (uint64_t place = 0; place < 4; ++place) {
      llvm::Value* choice = ir_.CreateLShr(sources_[2], 4 * place);
      const auto by_bit = [&](uint64_t bit, llvm::Value* set, llvm::Value* clear) {
        return ir_.CreateSelect(ir_.CreateIsNotNull(ir_.CreateAnd(choice, bit)), set, clear);
      };
      llvm::Value* word = by_bit(4, sources_[1], sources_[0]);
      llvm::Value* on_top = ir_.CreateShl(word, ir_.CreateShl(ir_.CreateAnd(ir_.CreateNot(choice), 3), 3));
      llvm::Value* byte = ir_.CreateAnd(ir_.CreateAShr(on_top, by_bit(8, like(word, 31), like(word, 24))), 0xff);
      result = ir_.CreateOr(result, ir_.CreateShl(byte, 8 * place));
    }
    return result;
  }

  WarpBuilder& ir_;
  const ptx::Instruction& instruction_;
  const Values& sources_;
  unsigned bits_;
  bool is_signed_;
};

}  // namespace

std::optional<Computed> compute_integer(WarpBuilder& ir, const ptx::Instruction& instruction, const Values& sources) {
  Values results = IntegerLowering(ir, instruction, sources).results();
  return results.empty() ? std::nullopt : std::optional(Computed{std::move(results)});
}

}  // namespace drywarp::jit
