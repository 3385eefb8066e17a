// st.bulk, which clears a range of the block's shared memory.
#include "isa/memory/address.h"
#include "isa/types.h"

namespace drywarp::isa {
namespace {

constexpr uint32_t bulk_store_unit = 8;

Stretch cleared_range(const Operation& operation, const Warp& warp, unsigned lane) {
  const auto space = ptx::Space(operation.options);
  const uint64_t address = to_generic({space, lane_address(operation, warp, 0, space, lane)}, warp.grid());
  const uint64_t size = operation.source<uint64_t>(warp, 1)[lane];
  if (classify(address).space != ptx::Space::shared_cluster)
    raise({FaultKind::invalid_address_space, &operation, lane, address});
  if ((address | size) % bulk_store_unit != 0) raise({FaultKind::misaligned_address, &operation, lane, address});
  if (size > 1U << cluster_rank_shift) raise({FaultKind::illegal_address, &operation, lane, address});
  return {lane, address, uint32_t(size)};
}

void list_cleared_ranges(const Operation& operation, const Warp& warp, Mask active, StretchVisitor visit) {
  for_each_lane(active, [&](unsigned lane) {
    if (const Stretch range = cleared_range(operation, warp, lane); range.size != 0) visit(range);
  });
}

void clear_ranges(const Operation& operation, Warp& warp, Mask active) {
  list_cleared_ranges(operation, warp, active, [&](Stretch range) {
    std::memset(resolve(operation, warp, range.lane, classify(range.address), range.size, 1, true), 0, range.size);
  });
}

}  // namespace

Choice define_bulk_store(Form& form) {
  const ptx::Instruction& instruction = form.instruction();
  const ptx::Space space = instruction.space();
  form.ignore({ptx::Modifier::bulk, ptx::Modifier::weak});
  if (instruction.sources.size() != 3 || instruction.sources[2] != ptx::Operand::integer(0)) return std::nullopt;
  return Definition{.run = clear_ranges,
                    .sources = {address_storage(space), ptx::Storage::double_word, ptx::Storage::word},
                    .options = uint64_t(space),
                    .description = {.unit = Unit::memory,
                                    .accesses = {{.space = space,
                                                  .data = Access::Data::other,
                                                  .writes = true,
                                                  .size = bulk_store_unit,
                                                  .element_size = bulk_store_unit,
                                                  .footprint = list_cleared_ranges}}}};
}

}  // namespace drywarp::isa
