// A routine's loaded machine code, and the conversion of a warp's registers to and from the form that it keeps.
#pragma once

#include <memory>

#include "jit/loaded_object.h"
#include "jit/plan.h"

namespace drywarp::jit {

class NativeRoutine final : public machine::CompiledRoutine {
 public:
  // `object` is what the code generator made of the plan.
  NativeRoutine(std::unique_ptr<const Plan> plan, std::string_view object);

  std::optional<Entry> enter(machine::WarpContext& context, std::span<const machine::LaneGroup> groups) const override;
  void leave(machine::WarpContext& context, const Stop& stop, std::vector<machine::LaneGroup>& groups) const override;
  void deliver(machine::WarpContext& context, const Stop& stop, uint32_t result) const override;

 private:
  Entry entry_at(BlockId block) const { return {regions_[plan_->region_of(block)], block}; }
  bool compress(std::byte* registers, Register reg, isa::Mask lanes) const;
  void expand(std::byte* registers, Register reg) const;

  std::unique_ptr<const Plan> plan_;
  LoadedObject object_;
  std::vector<decltype(Entry::code)> regions_;
};

}  // namespace drywarp::jit
