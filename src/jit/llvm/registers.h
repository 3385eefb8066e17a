// The registers of a region: as LLVM values while it runs, and spilled to the frame when it does not.
#pragma once

#include <bitset>
#include <unordered_map>
#include <unordered_set>

#include "jit/llvm/warp_builder.h"

namespace drywarp::jit {

// A warp's worth of one operand. Numbers are i32 or i64, whatever their type in PTX.
struct Value {
  LaneShape shape;
  // Linear: as LaneShape says, the bases before the indices; a predicate is an i1.
  // Varying: one vector; a predicate is a mask.
  Values parts;

  llvm::Value* base(unsigned lane = 0) const { return parts[shape.row_of(lane)]; }
};

// The blocks of a region that may have run since it was entered, counted from its first.
using BlockSet = std::bitset<Region::max_blocks>;

// A register that none of those blocks writes is read from its spill slot when it is needed, and never written back.
// Code between two barriers therefore touches only what it uses.
class Registers {
 public:
  Registers(WarpBuilder& builder, const Plan& plan, const Region& region, const std::vector<bool>& raw_nans);
  // Those of one lane of `warp`, in scalar code. They are spilled to that lane of the interpreter's slots.
  Registers(Registers& warp, const Region& region, llvm::Value* lane);

  bool are_of_one_lane() const { return warp_ != nullptr; }
  void begin_block(const BlockSet& ran);
  const std::vector<bool>& raw_nans() const { return raw_nans_; }

  // `exact` asks for the card's NaNs.
  Value read(const ptx::Operand& operand, ptx::Storage storage, bool exact = true);
  Value read(const ptx::Guard& guard);
  // With `lanes`, the other lanes keep what they had. `is_raw` says that the value may hold the host's NaNs.
  void write(Register reg, Value value, llvm::Value* lanes, bool is_raw);

  // A vector of 32; flags for a predicate.
  llvm::Value* broadcast(const Value& value);
  llvm::Value* mask_of(const Value& predicate);
  Value gather(llvm::Value* vector);
  // One lane of a linear value, or of the index behind it.
  llvm::Value* lane_of(const Value& value, unsigned lane);
  llvm::Value* index_of(const Value& value, unsigned lane);
  // Where all hold, the row that starts at that lane is linear, even if the value is extended.
  Values conditions_of_no_wrap(const Value& value, unsigned first);

  // The slots in which the instructions' definitions find their operands.
  void store_to_slot(Register reg);
  Value load_from_slot(const ptx::Operand& result, ptx::Storage storage, const LaneShape& shape, llvm::Value* lanes);

  void save(const ptx::RegisterSet& live);
  void restore(const ptx::RegisterSet& live);

  // While one lives, code goes into a side branch: what is loaded there is not remembered.
  class Detour {
   public:
    explicit Detour(Registers& registers) : registers_(registers) { ++registers_.detours_; }
    ~Detour() { --registers_.detours_; }

   private:
    Registers& registers_;
  };

 private:
  struct Known {
    Value value;
    bool is_written;
  };

  ptx::Storage storage_of(Register reg) const { return plan_.routine().storage_of(reg); }
  LaneShape shape_of(Register reg) const;
  llvm::Value* slot_of(Register reg);
  llvm::Type* lane_type(ptx::Storage storage);
  llvm::SmallVector<llvm::Type*, 4> part_types(Register reg);
  bool may_be_written(Register reg) const;
  const llvm::SmallVector<llvm::AllocaInst*, 4>& variables_of(Register reg);
  Value read(Register reg, bool exact);
  Value load_from_spill_slot(Register reg);
  void store_to_spill_slot(Register reg, const Value& value);
  Value load_lane(Register reg);
  void store_lane(Register reg, llvm::Value* value);
  Value with_card_nans(Value value);
  Value reshape(const Value& value, const LaneShape& shape);

  WarpBuilder& ir_;
  const Plan& plan_;
  const std::vector<bool>& raw_nans_;
  Registers* warp_ = nullptr;
  llvm::Value* lane_ = nullptr;
  std::unordered_map<Register, BlockSet> writers_;
  std::unordered_map<Register, llvm::SmallVector<llvm::AllocaInst*, 4>> variables_;
  std::unordered_map<Register, Known> known_;  // in the current block
  std::unordered_set<Register> outlive_their_block_;
  BlockSet ran_;
  int detours_ = 0;
};

}  // namespace drywarp::jit
