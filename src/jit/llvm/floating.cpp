// Single and double precision, in the cases where the host's default rounding gives the card's bits.
#include <cmath>

#include "isa/arithmetic/floating.h"
#include "jit/llvm/arithmetic.h"
#include "jit/plan/raw_nans.h"

namespace drywarp::jit {
namespace {

using llvm::CmpInst;
using ptx::Modifier;
using ptx::Opcode;
using ptx::Type;

bool is_real(Type type) { return type == Type::f32 || type == Type::f64; }

class FloatingLowering {
 public:
  FloatingLowering(WarpBuilder& ir, const ptx::Instruction& instruction, const Values& sources)
      : ir_(ir), instruction_(instruction), sources_(sources) {
    std::ranges::remove_copy(instruction.modifiers, std::back_inserter(modifiers_), Modifier::ftz);
  }

  std::optional<Computed> result() {
    llvm::Value* value = nullptr;
    if (instruction_.results.size() != 1 || instruction_.types.empty()) return std::nullopt;
    if (instruction_.opcode == Opcode::cvt) {
      value = conversion(instruction_.types[0], instruction_.types[1]);
    } else if (!is_real(instruction_.type()) || instruction_.types.size() != 1) {
      return std::nullopt;
    } else if (instruction_.opcode == Opcode::setp) {
      value = comparison();
    } else if (instruction_.opcode == Opcode::copysign) {
      value = ir_.CreateBinaryIntrinsic(llvm::Intrinsic::copysign, source(1), source(0));
    } else if (has_only({}) || has_only({Modifier::rn})) {
      value = arithmetic();
      // Which of several NaNs survives is the card's choice, and LLVM is free to swap operands.
      if (value != nullptr && !is_plain_single_arithmetic(instruction_)) doubt(may_be_nan(value));
    } else if (instruction_.type() == Type::f32) {
      value = directed_multiply_add();
    }
    if (value == nullptr || (instruction_.has(Modifier::ftz) && !doubt_subnormals(value))) return std::nullopt;
    return Computed{{bits_of(value)}, doubtful_};
  }

 private:
  // Apart from .ftz.
  bool has_only(std::initializer_list<Modifier> modifiers) const { return std::ranges::equal(modifiers_, modifiers); }
  void doubt(llvm::Value* flags) { doubtful_ = doubtful_ == nullptr ? flags : ir_.CreateOr(doubtful_, flags); }

  // Flushing changes nothing unless an operand is subnormal, or the result was before its rounding. False where the
  // operands are not all of single precision.
  bool doubt_subnormals(llvm::Value* result) {
    if (std::ranges::count(instruction_.types, Type::f64) != 0) return false;
    Values operands = instruction_.types.back() == Type::f32 ? sources_ : Values{};
    if (instruction_.type() == Type::f32 && instruction_.opcode != Opcode::setp) operands.push_back(bits_of(result));
    llvm::Value* least = nullptr;
    for (llvm::Value* bits : operands) {
      // Without the sign, and with zero wrapped round to the top.
      llvm::Value* rank = ir_.CreateSub(ir_.CreateShl(bits, 1), word(1));
      least = least == nullptr ? rank : ir_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, least, rank);
    }
    doubt(ir_.CreateICmpULT(least, word(2 * isa::to_stored(std::numeric_limits<float>::min()))));
    return true;
  }

  llvm::Value* word(uint32_t value) { return WarpBuilder::number(type_for(Type::u32), value); }
  llvm::Value* magnitude(llvm::Value* value) { return ir_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, value); }
  llvm::Value* multiply_add(llvm::Value* a, llvm::Value* b, llvm::Value* c) {
    return ir_.CreateIntrinsic(llvm::Intrinsic::fma, {a->getType()}, {a, b, c});
  }

  // expf() rounds a product down by adding a large number. While the sum keeps that number's exponent, their
  // difference is exact, and the sign of the remainder tells which way the nearest result went.
  llvm::Value* directed_multiply_add() {
    if (instruction_.opcode != Opcode::fma || !has_only({Modifier::rm})) return nullptr;
    const ptx::Operand& addend = instruction_.sources[2];
    const auto large = isa::from_stored<float>(uint32_t(addend.bits_as(Type::f32)));
    if (!addend.is_immediate() || !std::isnormal(large) || large < 0) return nullptr;
    llvm::Value* nearest = multiply_add(source(0), source(1), source(2));
    llvm::Value* remainder = multiply_add(source(0), source(1), ir_.CreateFSub(source(2), nearest));
    constexpr uint32_t mantissa = (1U << 23) - 1;
    doubt(ir_.CreateICmpUGT(ir_.CreateXor(bits_of(nearest), sources_[2]), word(mantissa)));
    return ir_.CreateSub(bits_of(nearest), ir_.CreateLShr(bits_of(remainder), 31));
  }

  llvm::Type* type_for(Type type) {
    llvm::Type* element = type == Type::f32   ? ir_.getFloatTy()
                          : type == Type::f64 ? ir_.getDoubleTy()
                                              : ir_.getIntNTy(info(type).bits);
    return sources_[0]->getType()->getWithNewType(element);
  }
  llvm::Value* source(size_t index) { return ir_.CreateBitCast(sources_[index], type_for(instruction_.types.back())); }
  llvm::Value* bits_of(llvm::Value* value) {
    return ir_.CreateBitCast(value,
                             value->getType()->getWithNewType(ir_.getIntNTy(value->getType()->getScalarSizeInBits())));
  }
  llvm::Value* is_nan(llvm::Value* value) { return ir_.CreateFCmpUNO(value, value); }
  // Without mask registers it is much quicker to ask this of all lanes at once, idle ones too.
  llvm::Value* may_be_nan(llvm::Value* value) {
    if (ir_.host().avx512 || !value->getType()->isVectorTy()) return is_nan(value);
    constexpr unsigned half = isa::warp_size / 2;
    return ir_.CreateOrReduce(ir_.CreateFCmpUNO(ir_.slice(value, 0, half), ir_.slice(value, half, half)));
  }
  static llvm::Value* like(llvm::Value* model, double value) { return llvm::ConstantFP::get(model->getType(), value); }

  llvm::Value* arithmetic() {
    llvm::Value* a = source(0);
    switch (instruction_.opcode) {
      case Opcode::add: return ir_.CreateFAdd(a, source(1));
      case Opcode::sub: return ir_.CreateFSub(a, source(1));
      case Opcode::mul: return ir_.CreateFMul(a, source(1));
      case Opcode::div: return ir_.CreateFDiv(a, source(1));
      case Opcode::rcp: return ir_.CreateFDiv(like(a, 1), a);
      case Opcode::fma:
      case Opcode::mad: return multiply_add(a, source(1), source(2));
      case Opcode::sqrt: return ir_.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, a);
      case Opcode::abs: return magnitude(a);
      case Opcode::neg: return ir_.CreateFNeg(a);
      case Opcode::min:
      case Opcode::max:
        return sources_.size() == 2 ? extremum(a, source(1), instruction_.opcode == Opcode::max) : nullptr;
      default: return nullptr;
    }
  }

  // Prefers a number to a NaN, and orders -0 before +0.
  llvm::Value* extremum(llvm::Value* a, llvm::Value* b, bool greater) {
    llvm::Value* takes_a = ir_.CreateOr(greater ? ir_.CreateFCmpOGT(a, b) : ir_.CreateFCmpOLT(a, b), is_nan(b));
    llvm::Value* either_zero =
        greater ? ir_.CreateAnd(sources_[0], sources_[1]) : ir_.CreateOr(sources_[0], sources_[1]);
    return ir_.CreateSelect(ir_.CreateFCmpOEQ(a, b), ir_.CreateBitCast(either_zero, a->getType()),
                            ir_.CreateSelect(takes_a, a, b));
  }

  llvm::Value* comparison() {
    constexpr std::array<std::pair<Modifier, CmpInst::Predicate>, 14> predicates{{
        {Modifier::eq, CmpInst::FCMP_OEQ},
        {Modifier::ne, CmpInst::FCMP_ONE},
        {Modifier::lt, CmpInst::FCMP_OLT},
        {Modifier::le, CmpInst::FCMP_OLE},
        {Modifier::gt, CmpInst::FCMP_OGT},
        {Modifier::ge, CmpInst::FCMP_OGE},
        {Modifier::equ, CmpInst::FCMP_UEQ},
        {Modifier::neu, CmpInst::FCMP_UNE},
        {Modifier::ltu, CmpInst::FCMP_ULT},
        {Modifier::leu, CmpInst::FCMP_ULE},
        {Modifier::gtu, CmpInst::FCMP_UGT},
        {Modifier::geu, CmpInst::FCMP_UGE},
        {Modifier::num, CmpInst::FCMP_ORD},
        {Modifier::nan, CmpInst::FCMP_UNO},
    }};
    for (const auto& [modifier, predicate] : predicates) {
      if (has_only({modifier})) return ir_.CreateFCmp(predicate, source(0), source(1));
    }
    return nullptr;
  }

  llvm::Value* conversion(Type to, Type from) {
    const bool to_nearest = has_only({Modifier::rn});
    if (is_real(to) && is_integer(from) && to_nearest) {
      llvm::Value* integer = ir_.CreateTrunc(sources_[0], type_for(from));
      return is_signed(from) ? ir_.CreateSIToFP(integer, type_for(to)) : ir_.CreateUIToFP(integer, type_for(to));
    }
    if (!is_real(from)) return nullptr;
    llvm::Value* value = source(0);
    // LLVM drops a widening and the narrowing after it, though they would make a signalling NaN quiet.
    if (to == Type::f64 && from == Type::f32) doubt(may_be_nan(value));
    if (is_real(to) && to != from) return to_nearest || has_only({}) ? ir_.CreateFPCast(value, type_for(to)) : nullptr;
    if (to == Type::f32 && has_only({Modifier::sat})) {
      llvm::Value* at_most_one = ir_.CreateSelect(ir_.CreateFCmpOLT(value, like(value, 1)), value, like(value, 1));
      return ir_.CreateSelect(ir_.CreateFCmpOGT(value, like(value, 0)), at_most_one, like(value, 0));
    }
    llvm::Value* integral = round_to_integral(value);
    if (integral == nullptr || (!is_real(to) && !is_integer(to))) return nullptr;
    if (is_integer(to)) {
      llvm::Value* integer = to_integer(instruction_.has(Modifier::rzi) ? value : integral, to, from);
      return size_of(to) >= 4 ? integer : ir_.CreateIntCast(integer, type_for(Type::u32), is_signed(to));
    }
    if (to == Type::f64) {
      doubt(may_be_nan(value));
      return integral;
    }
    return ir_.CreateSelect(is_nan(value),
                            WarpBuilder::number(sources_[0]->getType(), isa::to_stored(isa::canonical_nan)),
                            bits_of(integral));
  }

  llvm::Value* round_to_integral(llvm::Value* value) {
    if (has_only({Modifier::rni})) return ir_.CreateUnaryIntrinsic(llvm::Intrinsic::rint, value);
    if (has_only({Modifier::rzi})) return ir_.CreateUnaryIntrinsic(llvm::Intrinsic::trunc, value);
    if (has_only({Modifier::rmi})) return ir_.CreateUnaryIntrinsic(llvm::Intrinsic::floor, value);
    return has_only({Modifier::rpi}) ? ir_.CreateUnaryIntrinsic(llvm::Intrinsic::ceil, value) : nullptr;
  }

  // Truncates and saturates.
  llvm::Value* to_integer(llvm::Value* value, Type to, Type from) {
    llvm::Type* type = type_for(to);
    const unsigned bits = info(to).bits;
    const uint64_t top = uint64_t{1} << (bits - 1);
    const double limit = std::ldexp(1.0, int(is_signed(to) ? bits - 1 : bits));
    llvm::Value* result = bits < 32       ? ir_.CreateTrunc(ir_.CreateFPToSI(value, type_for(Type::s32)), type)
                          : is_signed(to) ? ir_.CreateFPToSI(value, type)
                                          : ir_.CreateFPToUI(value, type);
    result = ir_.CreateSelect(ir_.CreateFCmpOLT(value, like(value, is_signed(to) ? -limit : 0)),
                              WarpBuilder::number(type, is_signed(to) ? top : 0), result);
    result = ir_.CreateSelect(ir_.CreateFCmpOGE(value, like(value, limit)),
                              WarpBuilder::number(type, is_signed(to) ? top - 1 : UINT64_MAX), result);
    return ir_.CreateSelect(is_nan(value), WarpBuilder::number(type, from == Type::f64 || bits == 64 ? top : 0),
                            result);
  }

  WarpBuilder& ir_;
  const ptx::Instruction& instruction_;
  const Values& sources_;
  llvm::SmallVector<Modifier, 4> modifiers_;
  llvm::Value* doubtful_ = nullptr;
};

}  // namespace

std::optional<Computed> compute_floating(WarpBuilder& ir, const ptx::Instruction& instruction, const Values& sources) {
  return FloatingLowering(ir, instruction, sources).result();
}

}  // namespace drywarp::jit
