// Single and double precision, where the host's rounding is the one asked for.
#include <cmath>

#include "isa/floating.h"
#include "jit/llvm/arithmetic.h"
#include "jit/raw_nans.h"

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
      : ir_(ir), instruction_(instruction), sources_(sources) {}

  std::optional<Computed> result() {
    llvm::Value* value = nullptr;
    llvm::Value* doubtful = nullptr;
    if (instruction_.results.size() != 1 || instruction_.types.empty()) return std::nullopt;
    if (instruction_.opcode == Opcode::cvt) {
      value = conversion(instruction_.types[0], instruction_.types[1]);
    } else if (!is_real(instruction_.type()) || instruction_.types.size() != 1) {
      return std::nullopt;
    } else if (instruction_.opcode == Opcode::setp) {
      value = comparison();
    } else if (instruction_.opcode == Opcode::copysign) {
      value = ir_.CreateBinaryIntrinsic(llvm::Intrinsic::copysign, source(1), source(0));
    } else if (has_modifiers(instruction_, {}) || has_modifiers(instruction_, {Modifier::rn})) {
      value = arithmetic();
      // Which of several NaNs survives is the card's choice, and LLVM is free to swap operands.
      if (value != nullptr && !is_plain_single_arithmetic(instruction_)) doubtful = may_be_nan(value);
    }
    if (value == nullptr) return std::nullopt;
    return Computed{{bits_of(value)}, doubtful};
  }

 private:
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
      case Opcode::mad: return ir_.CreateIntrinsic(llvm::Intrinsic::fma, {a->getType()}, {a, source(1), source(2)});
      case Opcode::sqrt: return ir_.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, a);
      case Opcode::abs: return ir_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, a);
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
      if (has_modifiers(instruction_, {modifier})) return ir_.CreateFCmp(predicate, source(0), source(1));
    }
    return nullptr;
  }

  llvm::Value* conversion(Type to, Type from) {
    const bool to_nearest = has_modifiers(instruction_, {Modifier::rn});
    if (is_real(to) && is_integer(from) && to_nearest) {
      llvm::Value* integer = ir_.CreateTrunc(sources_[0], type_for(from));
      return is_signed(from) ? ir_.CreateSIToFP(integer, type_for(to)) : ir_.CreateUIToFP(integer, type_for(to));
    }
    if (!is_real(from)) return nullptr;
    llvm::Value* value = source(0);
    if (is_real(to) && to != from)
      return to_nearest || instruction_.modifiers.empty() ? ir_.CreateFPCast(value, type_for(to)) : nullptr;
    if (to == Type::f32 && has_modifiers(instruction_, {Modifier::sat})) {
      llvm::Value* at_most_one = ir_.CreateSelect(ir_.CreateFCmpOLT(value, like(value, 1)), value, like(value, 1));
      return ir_.CreateSelect(ir_.CreateFCmpOGT(value, like(value, 0)), at_most_one, like(value, 0));
    }
    llvm::Value* integral = round_to_integral(value);
    if (integral == nullptr || (to != Type::f32 && (!is_integer(to) || size_of(to) < 4))) return nullptr;
    if (to != Type::f32) return to_integer(instruction_.has(Modifier::rzi) ? value : integral, to, from);
    return ir_.CreateSelect(is_nan(value),
                            WarpBuilder::number(sources_[0]->getType(), isa::to_stored(isa::canonical_nan)),
                            bits_of(integral));
  }

  llvm::Value* round_to_integral(llvm::Value* value) {
    if (has_modifiers(instruction_, {Modifier::rni})) return ir_.CreateUnaryIntrinsic(llvm::Intrinsic::rint, value);
    if (has_modifiers(instruction_, {Modifier::rzi})) return ir_.CreateUnaryIntrinsic(llvm::Intrinsic::trunc, value);
    if (has_modifiers(instruction_, {Modifier::rmi})) return ir_.CreateUnaryIntrinsic(llvm::Intrinsic::floor, value);
    return has_modifiers(instruction_, {Modifier::rpi}) ? ir_.CreateUnaryIntrinsic(llvm::Intrinsic::ceil, value)
                                                        : nullptr;
  }

  // Truncates and saturates.
  llvm::Value* to_integer(llvm::Value* value, Type to, Type from) {
    llvm::Type* type = type_for(to);
    const unsigned bits = info(to).bits;
    const uint64_t top = uint64_t{1} << (bits - 1);
    const double limit = std::ldexp(1.0, int(is_signed(to) ? bits - 1 : bits));
    llvm::Value* result = is_signed(to) ? ir_.CreateFPToSI(value, type) : ir_.CreateFPToUI(value, type);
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
};

}  // namespace

std::optional<Computed> compute_floating(WarpBuilder& ir, const ptx::Instruction& instruction, const Values& sources) {
  return FloatingLowering(ir, instruction, sources).result();
}

}  // namespace drywarp::jit
