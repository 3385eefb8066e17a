#include "machine/execution/grid.h"

#include <fmt/core.h>

#include "machine/program/places.h"
#include "support/demangle.h"

namespace drywarp::machine {
namespace {

// So that the host's threads end together.
constexpr uint64_t least_clusters_per_thread = 8;

Grouping choose_grouping(const Launch& launch, unsigned threads) {
  const Regrouping& regrouping = launch.kernel->regrouping();
  const Grouping launched{regrouping.orient(launch.grid), regrouping.orient(launch.block)};
  return launch.cluster ? launched : regrouping.choose(launched, least_clusters_per_thread * threads);
}

}  // namespace

Grid::Grid(Launch launch, uint64_t id, const AddressSpace& memory, Tiering& tiering, unsigned threads)
    : launch_(std::move(launch)),
      memory_(memory),
      tiering_(tiering),
      grouping_(choose_grouping(launch_, threads)),
      geometry_(Geometry::of(grouping_.block)) {
  launch_.parameters.resize(kernel().function().signature_size);
  const isa::Dim3 cluster = kernel().regrouping().orient(launch_.cluster.value_or(isa::Dim3{}));
  cluster_extent_ = launch_.cluster ? cluster : isa::Dim3{choose_batch_size(threads)};
  clusters_ = {grouping_.grid.x / cluster_extent_.x, grouping_.grid.y / cluster.y, grouping_.grid.z / cluster.z};
  // A card's whole bank can be read, not only the variables in it; here as much of it as is surely mapped.
  const size_t constant_size = ptx::align_up(kernel().program().size_of(Segment::constant), 256);
  state_ = {.services = this,
            .size = grouping_.grid,
            .block_size = grouping_.block,
            .cluster_size = cluster,
            .explicit_cluster = launch_.cluster.has_value(),
            .has_ranked_addresses = kernel().has_ranked_addresses(),
            .sums_exactly = policy().sums_exactly,
            .parameters = launch_.parameters.data(),
            .parameter_size = uint32_t(launch_.parameters.size()),
            .constant_size = uint32_t(constant_size),
            .constant_base = launch_.segments.constant,
            .global_base = launch_.segments.global,
            .managed_base = launch_.segments.managed,
            .static_shared_size = kernel().resources().static_shared,
            .dynamic_shared_size = launch_.dynamic_shared,
            .multiprocessors = launch_.multiprocessors,
            .warps_per_multiprocessor = launch_.warps_per_multiprocessor,
            .clock_khz = launch_.clock_khz,
            .id = id,
            .cooperative_workspace = launch_.cooperative_workspace};
  memory.open_window(state_, launch_.device);
}

// Enough blocks to read a few pages in a row, as long as every host thread still gets several batches.
uint32_t Grid::choose_batch_size(unsigned threads) const {
  constexpr uint64_t wanted_threads = 4096, most_blocks = 32, most_shared = 48 << 10;
  if (!kernel().gains_from_batches()) return 1;
  const uint64_t blocks = std::min({wanted_threads / grouping_.block.volume(), most_blocks, most_shared / shared_size(),
                                    grouping_.grid.volume() / (least_clusters_per_thread * threads)});
  return std::max(greatest_divisor(grouping_.grid.x, uint32_t(blocks), 1), 1U);
}

std::byte* Grid::find(uint64_t address, size_t size, bool writes) const {
  return memory_.find(address, size, {launch_.device, launch_.peers}, writes);
}

// Each launch has a minute of its own, so its times do not depend on how others ran.
std::optional<uint64_t> Grid::virtual_time() const {
  constexpr uint64_t launch_time = uint64_t{1} << 36, step = 256;
  if (policy().allows(Liberty::host_clock)) return std::nullopt;
  return state_.id * launch_time + step * clock_reads_++;
}

void Grid::count_trigger() const {
  if (launch_.triggered && ++triggers_ == launch_.grid.volume()) launch_.triggered();
}

std::optional<uint64_t> Grid::claim_cluster(uint64_t rank) const {
  if (rank >= max_resident_clusters()) rank = max_resident_clusters() + dequeued_clusters_++;
  return rank < clusters_.volume() ? std::optional(rank) : std::nullopt;
}

std::optional<isa::Dim3> Grid::cancel_cluster() const {
  const std::optional<uint64_t> rank = claim_cluster(UINT64_MAX);
  if (!rank) return std::nullopt;
  const isa::Dim3 index = clusters_.point(*rank);
  return isa::Dim3{index.x * cluster_extent_.x, index.y * cluster_extent_.y, index.z * cluster_extent_.z};
}

void Grid::sample(Routine& routine, uint64_t order, Stage stage) const {
  tiering_.sample(routine, geometry_, stage,
                  {state_.id, clusters_.volume(), order + 1, launch_.backlog, launch_.owner});
}

std::string Grid::describe() const {
  return fmt::format("{}<<<{}, {}>>>", function_name(kernel().function().name), coordinates(launch_.grid, launch_.grid),
                     coordinates(launch_.block, launch_.block));
}

}  // namespace drywarp::machine
