// A routine's loaded machine code, and the conversion of a warp's registers to and from the form that it keeps.
#pragma once

#include <memory>

#include "jit/baseline/generator.h"
#include "jit/cache/executable_memory.h"
#include "jit/plan/plan.h"

namespace drywarp::jit {

class NativeRoutine final : public machine::CompiledRoutine {
 public:
  // These take what LLVM or the baseline compiler made of the plan.
  NativeRoutine(std::unique_ptr<const Plan> plan, std::string_view object);
  NativeRoutine(std::unique_ptr<const Plan> plan, const baseline::Code& code);

  std::optional<OsrEntry> enter(machine::WarpContext& context,
                                std::span<const machine::LaneGroup> groups) const override;
  void leave(machine::WarpContext& context, const SideExit& side_exit,
             std::vector<machine::LaneGroup>& groups) const override;
  void deliver(machine::WarpContext& context, const SideExit& side_exit, uint32_t result) const override;

 private:
  // A live register of which the code assumes something. Calls cross a boundary often, so they are listed beforehand.
  struct ShapedRegister {
    Register reg = 0;
    const LaneShape* shape = nullptr;
    ptx::Storage storage{};
    uint32_t slot = 0;
    uint32_t spill_slot = 0;
    bool is_uniform = false;
    bool is_live = false;  // in the block that runs; otherwise only in those where lanes wait

    bool compress(std::byte* registers, isa::Mask lanes) const;
    void expand(std::byte* registers) const;
  };

  struct Entry {
    OsrEntry place;
    const Boundary* boundary = nullptr;
    bool may_lack_lanes = false;
    std::vector<ShapedRegister> registers;
  };

  void describe_to_machine();
  OsrEntry entry_at(BasicBlockId block) const { return {regions_[plan_->region_of(block)], block}; }
  ShapedRegister shaped(Register reg) const;

  std::unique_ptr<const Plan> plan_;
  ExecutableMemory memory_;
  std::vector<decltype(OsrEntry::code)> regions_;
  std::vector<std::unique_ptr<const Entry>> entries_;     // by step
  std::vector<std::vector<ShapedRegister>> left_linear_;  // by side exit
};

}  // namespace drywarp::jit
