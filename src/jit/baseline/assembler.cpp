#include "jit/baseline/assembler.h"

namespace drywarp::jit::baseline {
namespace {

constexpr size_t initial_size = size_t{1} << 15;

}  // namespace

Assembler::Assembler() : CodeGenerator(initial_size, Xbyak::AutoGrow, this) { setDefaultJmpNEAR(true); }

Xbyak::Address Assembler::place_of(const Constant& constant) {
  return ptr[constants + constants_.try_emplace(constant, constants_.size()).first->second * vector_size];
}

Label& Assembler::aside(Emitter emit) { return *asides_.emplace_back(&add_label(), std::move(emit)).first; }

Label& Assembler::subroutine(const std::string& name, const Emitter& emit) {
  Label*& label = subroutines_[name];
  if (label != nullptr) return *label;
  label = &aside([this, emit] {
    emit();
    ret();
  });
  return *label;
}

RegExp Assembler::block_member(const Reg64& scratch, size_t offset) {
  mov(scratch, ptr[context + offsetof(machine::WarpContext, warp.block)]);
  return scratch + offset;
}

RegExp Assembler::grid_member(const Reg64& scratch, size_t offset) {
  mov(scratch, ptr[block_member(scratch, offsetof(isa::Block, grid))]);
  return scratch + offset;
}

std::string_view Assembler::finish() {
  for (; !asides_.empty(); asides_.pop_front()) {
    L(*asides_.front().first);
    asides_.front().second();
  }
  while (getSize() % vector_size != 0) int3();
  L(constants_start_);
  std::vector<Constant> pool(constants_.size());
  for (const auto& [constant, index] : constants_) pool[index] = constant;
  db(reinterpret_cast<const uint8_t*>(pool.data()), pool.size() * vector_size);
  ready();
  return {reinterpret_cast<const char*>(getCode()), getSize()};
}

}  // namespace drywarp::jit::baseline
