// f16 and bf16, by way of single precision.
#include "isa/arithmetic/small_float.h"
#include "jit/llvm/arithmetic.h"

namespace drywarp::jit {
namespace {

using ptx::Modifier;
using ptx::Opcode;
using ptx::Type;

bool is_f16(Type type) { return type == Type::f16 || type == Type::f16x2; }
bool is_bf16(Type type) { return type == Type::bf16 || type == Type::bf16x2; }

class HalfLowering {
 public:
  HalfLowering(WarpBuilder& ir, const ptx::Instruction& instruction, const Values& sources)
      : ir_(ir), instruction_(instruction), sources_(sources), words_(sources[0]->getType()) {}

  llvm::Value* result() {
    const Type type = instruction_.type();
    const bool to_nearest = has_modifiers(instruction_, {Modifier::rn});
    if (instruction_.opcode != Opcode::cvt) {
      if (!is_f16(type) || !is_at_hand(type) || (!to_nearest && !instruction_.modifiers.empty())) return nullptr;
      llvm::Value* lower = arithmetic(0);
      return lower != nullptr && type == Type::f16x2 ? pair(arithmetic(16), lower) : lower;
    }
    const Type from = instruction_.types[1];
    if (type == Type::f32 && is_at_hand(from) && instruction_.modifiers.empty()) {
      if (from == Type::bf16) return ir_.CreateShl(sources_[0], 16);
      llvm::Value* value = widen(sources_[0]);
      return unless_nan(value, bits_of(value), isa::to_stored(isa::canonical_nan));
    }
    if (from != Type::f32 || !is_at_hand(type) || !to_nearest) return nullptr;
    llvm::Value* first = narrow(real(sources_[0]));
    return isa::is_packed(type) ? pair(first, narrow(real(sources_[1]))) : first;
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

  llvm::Value* widen(llvm::Value* bits) {
    llvm::Value* half = ir_.CreateBitCast(ir_.CreateTrunc(bits, of(ir_.getInt16Ty())), of(ir_.getHalfTy()));
    return ir_.CreateFPExt(half, of(ir_.getFloatTy()));
  }

  // To the instruction's type.
  llvm::Value* narrow(llvm::Value* value) {
    llvm::Value* bits = bits_of(value);
    if (is_bf16(instruction_.type())) {
      llvm::Value* is_odd = ir_.CreateAnd(ir_.CreateLShr(bits, 16), 1);
      bits = ir_.CreateLShr(ir_.CreateAdd(ir_.CreateAdd(bits, word(0x7fff)), is_odd), 16);
    } else {
      // The fence keeps LLVM from doing the arithmetic in halves, which the host would have to imitate.
      llvm::Value* half = ir_.CreateFPTrunc(ir_.CreateArithmeticFence(value, value->getType()), of(ir_.getHalfTy()));
      bits = ir_.CreateZExt(ir_.CreateBitCast(half, of(ir_.getInt16Ty())), words_);
    }
    return unless_nan(value, bits, isa::f16_format.nan());
  }

  // A float has enough bits that rounding one operation twice does no harm, and holds every product exactly.
  llvm::Value* arithmetic(unsigned shift) {
    const auto source = [&](size_t index) { return widen(ir_.CreateLShr(sources_[index], shift)); };
    if (sources_.size() < 2) return nullptr;
    llvm::Value* a = source(0);
    llvm::Value* b = source(1);
    switch (instruction_.opcode) {
      case Opcode::add: return narrow(ir_.CreateFAdd(a, b));
      case Opcode::sub: return narrow(ir_.CreateFSub(a, b));
      case Opcode::mul: return narrow(ir_.CreateFMul(a, b));
      case Opcode::fma: return narrow(add_to_odd(ir_.CreateFMul(a, b), source(2)));
      default: return nullptr;
    }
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
};

}  // namespace

std::optional<Computed> compute_half(WarpBuilder& ir, const ptx::Instruction& instruction, const Values& sources) {
  if (instruction.results.size() != 1 || !sources[0]->getType()->isIntOrIntVectorTy(32)) return std::nullopt;
  llvm::Value* result = HalfLowering(ir, instruction, sources).result();
  return result != nullptr ? std::optional(Computed{{result}}) : std::nullopt;
}

}  // namespace drywarp::jit
