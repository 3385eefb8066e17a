// f16, bf16, tf32 and the floats of eight bits, by way of single precision.
#include "isa/arithmetic/small_float.h"
#include "jit/llvm/arithmetic.h"

namespace drywarp::jit {
namespace {

using ptx::Modifier;
using ptx::Opcode;
using ptx::Type;

bool is_f16(Type type) { return type == Type::f16 || type == Type::f16x2; }
bool is_bf16(Type type) { return type == Type::bf16 || type == Type::bf16x2; }
bool is_fp8_pair(Type type) { return type == Type::e4m3x2 || type == Type::e5m2x2; }

class HalfLowering {
 public:
  HalfLowering(WarpBuilder& ir, const ptx::Instruction& instruction, const Values& sources)
      : ir_(ir), instruction_(instruction), sources_(sources), words_(sources[0]->getType()) {}

  std::optional<Computed> result() {
    llvm::Value* value = instruction_.opcode == Opcode::cvt ? conversion() : on_elements();
    return value != nullptr ? std::optional(Computed{{value}, doubtful_}) : std::nullopt;
  }

 private:
  bool is_at_hand(Type type) const { return is_bf16(type) || (is_f16(type) && ir_.host().f16c); }
  llvm::Type* of(llvm::Type* element) { return words_->getWithNewType(element); }
  llvm::Value* word(uint32_t value) { return WarpBuilder::number(words_, value); }
  llvm::Value* real(llvm::Value* bits) { return ir_.CreateBitCast(bits, of(ir_.getFloatTy())); }
  llvm::Value* bits_of(llvm::Value* value) { return ir_.CreateBitCast(value, words_); }
  llvm::Value* pair(llvm::Value* upper, llvm::Value* lower) { return ir_.CreateOr(ir_.CreateShl(upper, 16), lower); }
  llvm::Value* unless_nan(llvm::Value* value, llvm::Value* bits, uint32_t nan) {
    return ir_.CreateSelect(ir_.CreateFCmpUNO(value, value), word(nan), bits);
  }

  llvm::Value* magnitude(llvm::Value* value) { return ir_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, value); }
  llvm::Value* number(float value) { return llvm::ConstantFP::get(of(ir_.getFloatTy()), value); }

  llvm::Value* conversion() {
    const Type to = instruction_.type(), from = instruction_.types[1];
    if (to == Type::f32 && is_at_hand(from) && instruction_.modifiers.empty()) {
      llvm::Value* value = widen(sources_[0], from);
      return from == Type::bf16 ? bits_of(value)
                                : unless_nan(value, bits_of(value), isa::to_stored(isa::canonical_nan));
    }
    if (is_integer(to) && is_at_hand(from) && !instruction_.has(Modifier::ftz))
      return in_single(Opcode::cvt, {to, Type::f32}, {bits_of(widen(sources_[0], from))});
    if (to == Type::tf32 && has_modifiers(instruction_, {Modifier::rna})) {
      constexpr uint32_t unit = 1U << isa::tf32_unused_bits;
      llvm::Value* is_finite = ir_.CreateICmpULT(ir_.CreateShl(sources_[0], 1), word(0xff000000));
      return ir_.CreateAnd(ir_.CreateSelect(is_finite, ir_.CreateAdd(sources_[0], word(unit / 2)), sources_[0]),
                           word(-unit));
    }
    if (is_fp8_pair(to) && has_modifiers(instruction_, {Modifier::rn, Modifier::satfinite})) {
      if (from != Type::f32 && !is_at_hand(from)) return nullptr;
      llvm::Value* upper = from == Type::f32 ? real(sources_[0]) : widen(ir_.CreateLShr(sources_[0], 16), from);
      llvm::Value* lower = from == Type::f32 ? real(sources_[1]) : widen(sources_[0], from);
      return ir_.CreateOr(ir_.CreateShl(narrow_to_byte(upper), 8), narrow_to_byte(lower));
    }
    if (!is_at_hand(to) || !has_modifiers(instruction_, {Modifier::rn})) return nullptr;
    if (to == Type::f16x2 && is_fp8_pair(from))
      return pair(byte_as_half(ir_.CreateLShr(sources_[0], 8)), byte_as_half(sources_[0]));
    if (is_integer(from)) {
      llvm::Value* single = real(in_single(Opcode::cvt, {Type::f32, from}, sources_));
      if (is_bf16(to)) doubt(ir_.CreateFCmpOGT(magnitude(single), number(0x1p24F)));
      return round(single);
    }
    if (from != Type::f32) return nullptr;
    llvm::Value* first = narrow(real(sources_[0]));
    return isa::is_packed(to) ? pair(first, narrow(real(sources_[1]))) : first;
  }

  // As isa::SmallFloat::encode_nearest, of the nearest finite value.
  llvm::Value* narrow_to_byte(llvm::Value* value) {
    const isa::SmallFloat format = *isa::small_float_of(instruction_.type());
    const unsigned dropped = 23 - format.fraction_bits;
    const uint32_t rebias = uint32_t(127 - format.bias()) << 23, carrier = rebias + ((dropped + 1) << 23);
    llvm::Value* bits = ir_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, bits_of(magnitude(value)),
                                                  word(isa::to_stored(format.decode(format.largest()))));
    llvm::Value* is_odd = ir_.CreateAnd(ir_.CreateLShr(bits, dropped), 1);
    llvm::Value* normal =
        ir_.CreateLShr(ir_.CreateAdd(ir_.CreateAdd(bits, word((1U << (dropped - 1)) - 1 - rebias)), is_odd), dropped);
    llvm::Value* subnormal = ir_.CreateSub(bits_of(ir_.CreateFAdd(real(bits), real(word(carrier)))), word(carrier));
    llvm::Value* rounded = ir_.CreateSelect(ir_.CreateICmpULT(bits, word(rebias + (1U << 23))), subnormal, normal);
    return unless_nan(value,
                      ir_.CreateOr(rounded, ir_.CreateAnd(ir_.CreateLShr(bits_of(value), 24), format.sign_bit())),
                      format.nan());
  }

  // With its fields in the places of an f16's, the value lacks only the difference of the biases.
  llvm::Value* byte_as_half(llvm::Value* byte) {
    const isa::SmallFloat format = *isa::small_float_of(instruction_.types[1]);
    llvm::Value* size = ir_.CreateAnd(byte, format.nan());
    llvm::Value* bits = ir_.CreateOr(ir_.CreateShl(size, 10 - format.fraction_bits),
                                     ir_.CreateShl(ir_.CreateAnd(byte, format.sign_bit()), 8));
    if (const int lacking = isa::f16_format.bias() - format.bias(); lacking != 0)
      bits = round(ir_.CreateFMul(widen(bits, Type::f16), number(float(1 << lacking))));
    return ir_.CreateSelect(ir_.CreateICmpUGT(size, word(format.largest() + format.specials - 1)),
                            word(isa::f16_format.nan()), bits);
  }

  // Keeps LLVM from computing in halves, which the host would have to imitate.
  llvm::Value* fenced(llvm::Value* value) { return ir_.CreateArithmeticFence(value, value->getType()); }

  llvm::Value* widen(llvm::Value* bits, Type from) {
    if (is_bf16(from)) return real(ir_.CreateShl(bits, 16));
    llvm::Value* half = ir_.CreateBitCast(ir_.CreateTrunc(bits, of(ir_.getInt16Ty())), of(ir_.getHalfTy()));
    return fenced(ir_.CreateFPExt(half, of(ir_.getFloatTy())));
  }

  // To the instruction's type.
  llvm::Value* narrow(llvm::Value* value) { return unless_nan(value, round(value), isa::f16_format.nan()); }

  llvm::Value* round(llvm::Value* value) {
    llvm::Value* bits = bits_of(value);
    if (is_bf16(instruction_.type())) {
      llvm::Value* is_odd = ir_.CreateAnd(ir_.CreateLShr(bits, 16), 1);
      bits = ir_.CreateLShr(ir_.CreateAdd(ir_.CreateAdd(bits, word(0x7fff)), is_odd), 16);
    } else {
      llvm::Value* half = ir_.CreateFPTrunc(fenced(value), of(ir_.getHalfTy()));
      bits = ir_.CreateZExt(ir_.CreateBitCast(half, of(ir_.getInt16Ty())), words_);
    }
    return bits;
  }

  llvm::Value* on_elements() {
    const Type type = instruction_.type();
    if (!is_at_hand(type) || instruction_.types.back() != type) return nullptr;
    llvm::Value* lower = element(0);
    if (lower == nullptr || !isa::is_packed(type)) return lower;
    return instruction_.opcode == Opcode::setp ? nullptr : pair(element(16), lower);
  }

  // A float has enough bits that rounding one operation twice does no harm.
  llvm::Value* element(unsigned shift) {
    const Opcode opcode = instruction_.opcode;
    const bool compares = opcode == Opcode::set || opcode == Opcode::setp;
    const bool is_plain = compares ? sources_.size() == 2 && !instruction_.has(Modifier::ftz)
                                   : instruction_.modifiers.empty() || has_modifiers(instruction_, {Modifier::rn});
    if (!is_plain) return nullptr;
    Values singles;
    for (llvm::Value* source : sources_)
      singles.push_back(bits_of(widen(ir_.CreateLShr(source, shift), instruction_.type())));
    if (opcode == Opcode::fma)
      return narrow(add_to_odd(exact_product(real(singles[0]), real(singles[1])), real(singles[2])));

    llvm::Value* value = in_single(compares ? Opcode::setp : opcode, {Type::f32}, singles);
    if (value == nullptr) return nullptr;
    if (opcode != Opcode::set) return compares ? value : narrow(real(value));
    return ir_.CreateSelect(value, word(isa::small_float_of(instruction_.type())->encode_nearest(1)), word(0));
  }

  // With the instruction's modifiers. Null where that is not inlined either.
  llvm::Value* in_single(Opcode opcode, std::vector<Type> types, const Values& sources) {
    ptx::Instruction single =
        instruction_.companion(opcode, std::move(types), instruction_.results, instruction_.sources);
    single.modifiers = instruction_.modifiers;
    const std::optional<Computed> computed = compute_floating(ir_, single, sources);
    return computed && computed->doubtful == nullptr ? computed->results[0] : nullptr;
  }

  void doubt(llvm::Value* flags) { doubtful_ = doubtful_ == nullptr ? flags : ir_.CreateOr(doubtful_, flags); }

  // A float has the precision for every product, and the range for those of f16.
  llvm::Value* exact_product(llvm::Value* a, llvm::Value* b) {
    llvm::Value* product = ir_.CreateFMul(a, b);
    if (is_f16(instruction_.type())) return product;
    llvm::Value* is_tiny = ir_.CreateAnd({ir_.CreateFCmpOLT(magnitude(product), number(0x1p-126F)),
                                          ir_.CreateFCmpONE(a, number(0)), ir_.CreateFCmpONE(b, number(0))});
    doubt(ir_.CreateOr(is_tiny, ir_.CreateFCmpOGT(magnitude(product), number(0x1p126F))));
    return product;
  }

  // As isa::add_to_odd.
  llvm::Value* add_to_odd(llvm::Value* a, llvm::Value* b) {
    llvm::Value* sum = ir_.CreateFAdd(a, b);
    llvm::Value* b_part = ir_.CreateFSub(sum, a);
    llvm::Value* a_error = ir_.CreateFSub(a, ir_.CreateFSub(sum, b_part));
    llvm::Value* error = ir_.CreateFAdd(a_error, ir_.CreateFSub(b, b_part));
    llvm::Value* rounded_outward = ir_.CreateLShr(ir_.CreateXor(bits_of(sum), bits_of(error)), 31);
    llvm::Value* odd = real(ir_.CreateOr(ir_.CreateSub(bits_of(sum), rounded_outward), 1));
    return ir_.CreateSelect(ir_.CreateFCmpONE(error, real(word(0))), odd, sum);
  }

  WarpBuilder& ir_;
  const ptx::Instruction& instruction_;
  const Values& sources_;
  llvm::Type* words_;
  llvm::Value* doubtful_ = nullptr;
};

}  // namespace

std::optional<Computed> compute_half(WarpBuilder& ir, const ptx::Instruction& instruction, const Values& sources) {
  if (instruction.results.size() != 1 || !sources[0]->getType()->isIntOrIntVectorTy(32)) return std::nullopt;
  return HalfLowering(ir, instruction, sources).result();
}

}  // namespace drywarp::jit
