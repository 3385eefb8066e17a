#include "machine/scheduling/regrouping.h"

#include "isa/analysis/positions.h"

namespace drywarp::machine {
namespace {

constexpr uint64_t max_block_threads = 1024;
// A shorter row would leave too many lanes of its last warp idle.
constexpr uint32_t least_ragged_row = 128;

}  // namespace

uint32_t greatest_divisor(uint32_t extent, uint32_t most, uint32_t step) {
  uint32_t divisor = std::min(most, extent) / step * step;
  while (divisor != 0 && extent % divisor != 0) divisor -= step;
  return divisor;
}

Regrouping::Regrouping(const ptx::Code& code, bool is_transposed)
    : is_transposed_(is_transposed), threads_work_alone_(isa::threads_work_alone(code)) {
  if (!threads_work_alone_) return;
  for (unsigned axis = 0; axis < is_free_.size(); ++axis) is_free_[axis] = isa::knows_only_position(code, axis);
  accesses_follow_x_ = isa::accesses_follow_x(code);
  has_loops_ = std::ranges::any_of(code.blocks, &ptx::BasicBlock::is_latch);
}

std::optional<ptx::Code> Regrouping::transpose(const ptx::Code& code) const {
  if (!is_free_[0] || !is_free_[1] || accesses_follow_x_ || !isa::reads_thread_y(code)) return std::nullopt;
  ptx::Code transposed = code;
  isa::exchange_x_and_y(transposed);
  return isa::accesses_follow_x(transposed) ? std::optional(std::move(transposed)) : std::nullopt;
}

Grouping Regrouping::choose(const Grouping& launched, uint64_t least_blocks) const {
  const auto [grid, old] = launched;
  // Tiles are chosen for a reason where accesses run down the columns.
  if (!is_free_[0] || grid.volume() < least_blocks || (!accesses_follow_x_ && old.volume() != old.x)) return launched;
  for (unsigned axis = 0; axis < is_free_.size(); ++axis) {
    if (uint64_t{grid[axis]} * old[axis] > INT32_MAX) return launched;
  }
  const isa::Dim3 extent{grid.x * old.x, grid.y * old.y, grid.z * old.z};
  const uint64_t most_threads =
      std::min(max_block_threads, std::min(grid.volume() / least_blocks, max_block_threads) * old.volume());

  // The rows of a tile often read the same data in a loop, as in a product of matrices.
  const auto may_flatten = [&](unsigned axis) { return is_free_[axis] && !has_loops_; };
  isa::Dim3 block{1, may_flatten(1) ? 1 : old.y, may_flatten(2) ? 1 : old.z};
  const auto room = uint32_t(most_threads / block.volume());
  const bool is_one_row = block.volume() == 1;
  block.x = greatest_divisor(extent.x, room, isa::warp_size);
  if (block.x == 0 && is_one_row) {
    block.x = greatest_divisor(extent.x, room, 1);
    if (block.x < least_ragged_row) return launched;
  } else if (block.x != 0 && may_flatten(1)) {
    block.y = greatest_divisor(extent.y, room / block.x, 1);
  }
  if (block.x <= old.x) return launched;
  return {{extent.x / block.x, extent.y / block.y, extent.z / block.z}, block};
}

}  // namespace drywarp::machine
