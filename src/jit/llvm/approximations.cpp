// The special function unit. The definitions' own code runs here on values that emit instructions.
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

#include "isa/arithmetic/special_functions.h"
#include "jit/llvm/arithmetic.h"

namespace drywarp::jit {
namespace {

using ptx::Modifier;
using ptx::Opcode;
namespace sfu = isa::sfu;

// A scalar or a vector of flags, unsigned integers or floats. isa/arithmetic/interpolator.h says what its functions do.
class Emitted {
 public:
  Emitted(WarpBuilder& ir, llvm::Value* value) : ir_(&ir), value_(value) {}

  llvm::Value* value() const { return value_; }

  friend Emitted like(Emitted model, uint32_t constant) {
    return model.with(WarpBuilder::number(model.value_->getType(), constant));
  }

  Emitted combined(Emitted other, llvm::Instruction::BinaryOps on_integers,
                   llvm::Instruction::BinaryOps on_reals) const {
    return with(ir_->CreateBinOp(value_->getType()->isFPOrFPVectorTy() ? on_reals : on_integers, value_, other.value_));
  }

#define DRYWARP_OPERATOR(symbol, on_integers, on_reals)                                                     \
  friend Emitted operator symbol(Emitted a, Emitted b) {                                                    \
    return a.combined(b, llvm::Instruction::on_integers, llvm::Instruction::on_reals);                      \
  }                                                                                                         \
  friend Emitted operator symbol(Emitted a, std::integral auto b) { return a symbol like(a, uint32_t(b)); } \
  friend Emitted operator symbol(std::integral auto a, Emitted b) { return like(b, uint32_t(a)) symbol b; }
  DRYWARP_OPERATOR(+, Add, FAdd)
  DRYWARP_OPERATOR(-, Sub, FSub)
  DRYWARP_OPERATOR(*, Mul, FMul)
  DRYWARP_OPERATOR(&, And, And)
  DRYWARP_OPERATOR(|, Or, Or)
  DRYWARP_OPERATOR(^, Xor, Xor)
  DRYWARP_OPERATOR(<<, Shl, Shl)
  DRYWARP_OPERATOR(>>, LShr, LShr)
#undef DRYWARP_OPERATOR

  Emitted operator-() const { return with(ir_->CreateFNeg(value_)); }
  Emitted operator*(float factor) const { return *this * with(llvm::ConstantFP::get(value_->getType(), factor)); }
  Emitted operator<(uint32_t limit) const { return with(ir_->CreateICmpULT(value_, like(*this, limit).value_)); }
  Emitted operator==(uint32_t other) const { return with(ir_->CreateICmpEQ(value_, like(*this, other).value_)); }

  friend Emitted as_real(Emitted x) { return x.cast(llvm::Instruction::BitCast, x.ir_->getFloatTy()); }
  friend Emitted as_word(Emitted x) { return x.cast(llvm::Instruction::BitCast, x.ir_->getInt32Ty()); }
  friend Emitted to_real(Emitted x) { return x.cast(llvm::Instruction::SIToFP, x.ir_->getFloatTy()); }
  friend Emitted to_word(Emitted x) { return x.cast(llvm::Instruction::FPToSI, x.ir_->getInt32Ty()); }
  // A vector of halves has lanes 0, 16, 1, 17 and so on, so packing and unpacking it moves nothing between words.
  friend Emitted low_half(Emitted x) {
    if (!x.is_vector()) return x.cast(llvm::Instruction::Trunc, x.ir_->getInt16Ty());
    const Emitted first = x.half_warp(0), second = x.half_warp(1);
    return x.with(
        x.ir_->CreateBitCast(((first & 0xffff) | second << 16).value_, x.ir_->vector_of(x.ir_->getInt16Ty())));
  }
  friend Emitted widen(Emitted x) {
    if (!x.is_vector()) return x.cast(llvm::Instruction::ZExt, x.ir_->getInt32Ty());
    return x.join(x.pairs() & 0xffff, x.pairs() >> 16);
  }
  friend Emitted shift_signed(Emitted x, uint32_t amount) { return x.with(x.ir_->CreateAShr(x.value_, amount)); }
  friend Emitted choose(Emitted condition, Emitted chosen, Emitted other) {
    return chosen.with(chosen.ir_->CreateSelect(condition.value_, chosen.value_, other.value_));
  }
  friend Emitted multiply_add(Emitted a, Emitted b, Emitted c) {
    return a.with(a.ir_->CreateIntrinsic(llvm::Intrinsic::fma, {a.value_->getType()}, {a.value_, b.value_, c.value_}));
  }
  friend Emitted high_product(Emitted a, Emitted b) { return a.multiply_high(b); }
  friend Emitted look_up(std::span<const uint32_t> table, Emitted index) {
    if (!index.can_permute()) return index.load(llvm::ArrayRef(table.data(), table.size()));
    const Emitted low = low_half(index).permute(table, 0).pairs(), high = low_half(index).permute(table, 16).pairs();
    return index.join((low & 0xffff) | high << 16, low >> 16 | (high & 0xffff0000));
  }
  // Where each lane must load its own entry, it loads both columns at once.
  template <size_t Segments>
  friend std::pair<Emitted, Emitted> look_up(const sfu::Table<Segments>& table, Emitted index) {
    if (index.can_permute()) return {look_up(table.constants, index), look_up(table.slopes, index)};
    std::array<uint64_t, Segments> rows{};
    for (size_t at = 0; at < Segments; ++at) rows[at] = table.constants[at] | uint64_t{table.slopes[at]} << 32;
    const Emitted row = index.load(llvm::ArrayRef(rows));
    llvm::Type* word = index.ir_->getInt32Ty();
    return {row.cast(llvm::Instruction::Trunc, word), (row >> 32).cast(llvm::Instruction::Trunc, word)};
  }

 private:
  static constexpr unsigned half_warp_size = isa::warp_size / 2;

  Emitted with(llvm::Value* value) const { return {*ir_, value}; }
  bool is_vector() const { return value_->getType()->isVectorTy(); }
  bool can_permute() const { return is_vector() && ir_->host().avx512; }
  Emitted cast(llvm::Instruction::CastOps how, llvm::Type* element) const {
    return with(ir_->CreateCast(how, value_, value_->getType()->getWithNewType(element)));
  }

  Emitted half_warp(unsigned which) const { return with(ir_->slice(value_, which * half_warp_size, half_warp_size)); }
  Emitted join(Emitted first, Emitted second) const { return with(ir_->concatenate({first.value_, second.value_})); }
  Emitted pairs() const { return with(ir_->CreateBitCast(value_, ir_->vector_of(ir_->getInt32Ty(), half_warp_size))); }

  // The passes would move the masks of the factors into the wider type, where the instruction is no longer recognized.
  Emitted multiply_high(Emitted other) const {
    if (!is_vector() || !ir_->host().avx2) return low_half(widen(*this) * widen(other) >> 16);
    const auto call = [&](llvm::Intrinsic::ID name, Emitted a, Emitted b) {
      return with(ir_->CreateIntrinsic(name, {}, {a.value_, b.value_}));
    };
    if (ir_->host().avx512) return call(llvm::Intrinsic::x86_avx512_pmulhu_w_512, *this, other);
    return join(call(llvm::Intrinsic::x86_avx2_pmulhu_w, half_warp(0), other.half_warp(0)),
                call(llvm::Intrinsic::x86_avx2_pmulhu_w, half_warp(1), other.half_warp(1)));
  }

  template <class Entry>
  Emitted load(llvm::ArrayRef<Entry> table) const {
    llvm::Module& module = *ir_->function().getParent();
    llvm::Constant* words = llvm::ConstantDataArray::get(ir_->getContext(), table);
    const auto found = llvm::find_if(module.globals(), [&](const llvm::GlobalVariable& variable) {
      return variable.hasInitializer() && variable.getInitializer() == words;
    });
    llvm::Value* start =
        found != module.global_end()
            ? &*found
            : new llvm::GlobalVariable(module, words->getType(), true, llvm::GlobalValue::PrivateLinkage, words);
    llvm::Type* entry = words->getType()->getArrayElementType();
    llvm::Value* places = ir_->CreateGEP(entry, start, (*this & (table.size() - 1)).value_);
    if (!is_vector()) return with(ir_->CreateLoad(entry, places));
    return with(ir_->CreateMaskedGather(WarpBuilder::vector_of(entry), places, llvm::Align(sizeof(Entry))));
  }

  // 16 bits of each entry. One permutation reads 64 of those for a whole warp, far faster than a gather.
  Emitted permute(std::span<const uint32_t> table, unsigned shift) const {
    if (table.size() > size_t{2} * isa::warp_size) {
      const size_t half = table.size() / 2;
      return choose((*this & half) == 0, permute(table.first(half), shift), permute(table.last(half), shift));
    }
    const auto part = [&](unsigned first) {
      return ir_->table(ir_->getInt16Ty(), [&](unsigned at) { return table[(first + at) % table.size()] >> shift; });
    };
    return with(ir_->CreateIntrinsic(llvm::Intrinsic::x86_avx512_vpermi2var_hi_512, {},
                                     {part(0), value_, part(isa::warp_size)}));
  }

  WarpBuilder* ir_;
  llvm::Value* value_;
};

template <class Function>
Computed evaluate(WarpBuilder& ir, Emitted x) {
  return {{Function::of(x).value()}, ir.CreateNot(Function::covers(x).value())};
}

// Without .ftz, the results for arguments between these are subnormal.
Computed gradual_power_of_two(WarpBuilder& ir, Emitted x) {
  constexpr auto first = std::bit_cast<uint32_t>(-126.0F) + 1, end = std::bit_cast<uint32_t>(-151.0F);
  Computed computed = evaluate<sfu::Ex2>(ir, x);
  computed.doubtful = ir.CreateOr(computed.doubtful, (x - first < end - first).value());
  return computed;
}

}  // namespace

std::optional<Computed> compute_approximation(WarpBuilder& ir, const ptx::Instruction& instruction,
                                              const Values& sources) {
  const Emitted x(ir, sources.back());
  if (instruction.opcode == Opcode::scale_for_division)
    return Computed{{sources[0]}, ir.CreateNot(sfu::Rcp::covers(x).value())};
  if (!instruction.has(Modifier::approx) || instruction.type() != ptx::Type::f32) return std::nullopt;
  switch (instruction.opcode) {
    case Opcode::rcp: return evaluate<sfu::Rcp>(ir, x);
    case Opcode::rsqrt: return evaluate<sfu::Rsqrt>(ir, x);
    case Opcode::sqrt: return evaluate<sfu::Sqrt>(ir, x);
    case Opcode::lg2: return evaluate<sfu::Lg2>(ir, x);
    case Opcode::ex2: return instruction.has(Modifier::ftz) ? evaluate<sfu::Ex2>(ir, x) : gradual_power_of_two(ir, x);
    case Opcode::sin: return evaluate<sfu::Sin>(ir, x);
    case Opcode::cos: return evaluate<sfu::Cos>(ir, x);
    case Opcode::tanh: return evaluate<sfu::Tanh>(ir, x);
    default: return std::nullopt;
  }
}

}  // namespace drywarp::jit
