// Moves a warp's registers between their places in memory and the host's. A varying register is in its slot, and a
// linear one in its spill slot. A predicate is always a mask.
#pragma once

#include "jit/baseline/assembler.h"
#include "jit/plan/plan.h"

namespace drywarp::jit::baseline {

// How an instruction passes through the vector unit: as pieces that each hold some lanes, or the first lane of a row
// of a linear result. Where elements have 8 bytes, words are extended with zeros.
struct Cut {
  unsigned element = 4;
  unsigned pieces = 0;
  bool into_bases = false;

  unsigned first_lane(unsigned piece) const { return piece * (isa::warp_size / pieces); }
};

// Sources come in the first three vector registers, and the pieces of a result wait in the last eight.
inline Ymm source_register(size_t source) { return Ymm(int(source)); }
inline Ymm result_register(unsigned piece) { return Ymm(int(8 + piece)); }
inline Xmm lower_half(const Ymm& vector) { return Xmm(vector.getIdx()); }

class Operands {
 public:
  Operands(Assembler& assembler, const Plan& plan);

  uint32_t register_size() const { return size_; }
  const LaneShape& shape(const ptx::Operand& operand) const;
  RegExp slot(const ptx::Operand& operand) const;
  // Where a predicate's mask is, or the base of a row.
  RegExp spill_slot(const ptx::Operand& operand, unsigned row = 0) const;
  RegExp index(const ptx::Operand& operand, unsigned row) const;

  Cut cut_into_lanes(unsigned element) const { return {element, isa::warp_size * element / vector_size}; }
  Cut cut_for(const ptx::Operand& result, unsigned element) const;

  void load_mask(const Reg32& target, const ptx::Operand& predicate);
  // One lane of a linear operand, or the index behind it. The first changes rcx and rdx.
  void load_lane(const Reg64& target, const ptx::Operand& operand, ptx::Storage storage, unsigned lane);
  void load_index(const Reg32& target, const ptx::Operand& operand, unsigned lane);
  // A predicate comes as the elements' signs. Lanes of a register that is not flat must be in its slot.
  void load_piece(const Ymm& target, const ptx::Operand& operand, ptx::Storage storage, const Cut& cut, unsigned piece);

  // Puts all lanes of a register into its slot, unless they are known to be there. Changes rsi, rdi and ymm0 to ymm3.
  void broadcast(const ptx::Operand& operand);
  // What it broadcasts from here on may be skipped, and what it has broadcast may not be there.
  void forget_broadcasts() { broadcast_.clear(); }
  void note_write(const ptx::Operand& result);

  // Takes a result from the result registers. If `active` is not null, other lanes keep their values.
  void store_pieces(const ptx::Operand& result, const Cut& cut, const Reg32* active);
  // The same from eax, for a mask or a word that all lanes get.
  void store_mask(const ptx::Operand& result, const Reg32* active);
  void store_uniform(const ptx::Operand& result, const Reg32* active);

 private:
  ptx::Storage storage_of(const ptx::Operand& operand) const { return plan_.routine().storage_of(operand.index); }
  void emit_broadcast(const LaneShape& shape, const Cut& cut);
  void keep_idle_lanes(const ptx::Operand& result, const Cut& cut, const Reg32& active);

  Assembler& a_;
  const Plan& plan_;
  std::vector<uint32_t> spill_slots_;
  uint32_t size_;
  std::set<Register> broadcast_;
};

// These work on elements of `size` bytes.
void add_elements(Assembler& a, unsigned size, const Ymm& result, const Ymm& x, const Xbyak::Operand& y);
void broadcast_element(Assembler& a, unsigned size, const Ymm& result, const Xbyak::Operand& value);
// The low half of a product of double words. `result` may be `x`; `scratch` and the register after it change.
void multiply_double_words(Assembler& a, const Ymm& result, const Ymm& x, const Xbyak::Operand& y, const Ymm& scratch);
// Gives each element of a piece its lane's bit as its sign. Every word of `masks` is the mask.
void signs_from_mask(Assembler& a, const Ymm& target, const Ymm& masks, const Cut& cut, unsigned piece);

}  // namespace drywarp::jit::baseline
