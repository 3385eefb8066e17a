#include "runtime/modules/kernel_launch.h"

#include <fmt/core.h>

#include <cstring>

#include "runtime/device/device.h"
#include "runtime/modules/module.h"
#include "runtime/modules/occupancy.h"
#include "runtime/status.h"

namespace drywarp::runtime {
namespace {

void require_within(uint64_t amount, uint64_t limit, std::string_view what) {
  if (amount > limit)
    fail(cudaErrorInvalidValue, {fmt::format("{} is {}, and may be at most {}", what, amount, limit)});
}

// The attributes for y and z follow that for x.
void check_extent(isa::Dim3 extent, const DeviceDescription& card, cudaDeviceAttr limit_of_x) {
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (extent[axis] == 0) fail(cudaErrorInvalidValue, {"a side of the grid or the block is 0"});
    require_within(extent[axis], card.attributes[limit_of_x + axis],
                   limit_of_x == cudaDevAttrMaxGridDimX ? "a side of the grid" : "a side of the block");
  }
}

void check_block(Function& function, const Device& device, const ptx::LaunchBounds& bounds, isa::Dim3 block) {
  require_within(block.volume(), device.card()[cudaDevAttrMaxThreadsPerBlock], "the number of threads in a block");
  if (bounds.max_threads)
    require_within(block.volume(), to_dim3(*bounds.max_threads).volume(),
                   "the number of threads under __launch_bounds__");
  if (const auto most = function.module().max_threads; most && !bounds.max_threads)
    require_within(block.volume(), *most, "the number of threads under CU_JIT_MAX_THREADS_PER_BLOCK");
  require(!bounds.required_threads || block == to_dim3(*bounds.required_threads));
  require(function.registers_suffice(device, block.volume()), cudaErrorLaunchOutOfResources);
}

void settle_cluster(Function& function, const Device& device, const ptx::LaunchBounds& bounds, LaunchShape& shape) {
  if (const auto required = function.required_cluster(device)) {
    require(!shape.cluster || shape.cluster == required, cudaErrorInvalidClusterSize);
    shape.cluster = required;
  }
  require(shape.cluster || !bounds.explicit_cluster, cudaErrorInvalidClusterSize);
  if (!shape.cluster) return;
  for (unsigned axis = 0; axis < 3; ++axis) {
    const uint32_t side = (*shape.cluster)[axis];
    require(side != 0 && shape.grid[axis] % side == 0, cudaErrorInvalidClusterSize);
  }
  require(shape.cluster->volume() <= max_cluster_blocks(function, device), cudaErrorInvalidClusterSize);
}

// The launch gives the block's declared size or (1,1,1), and its grid counts clusters.
void apply_declared_sizes(const ptx::LaunchBounds& bounds, LaunchShape& shape) {
  if (bounds.required_threads && shape.block.volume() == 1) shape.block = to_dim3(*bounds.required_threads);
  const isa::Dim3 cluster = bounds.required_cluster ? to_dim3(*bounds.required_cluster) : isa::Dim3{};
  const auto side = [&](unsigned axis) {
    return uint32_t(std::min<uint64_t>(uint64_t{shape.grid[axis]} * cluster[axis], UINT32_MAX));
  };
  shape.grid = {side(0), side(1), side(2)};
}

// Here the grid counts blocks.
KernelLaunch plan_blocks(Function& function, Device& device, LaunchShape shape) {
  const DeviceDescription& card = device.card();
  const Function::Prepared prepared = function.prepare(device);
  const ptx::LaunchBounds& bounds = prepared.signature->bounds;
  check_extent(shape.grid, card, cudaDevAttrMaxGridDimX);
  check_extent(shape.block, card, cudaDevAttrMaxBlockDimX);
  check_block(function, device, bounds, shape.block);
  require_within(shape.dynamic_shared, function.max_dynamic_shared(device), "the dynamic shared memory in bytes");
  settle_cluster(function, device, bounds, shape);
  function.provide_stack(device);
  if (prepared.prints) device.limits().freeze(cudaLimitPrintfFifoSize);
  if (prepared.allocates) {
    device.heap().provide(device.limits().get(cudaLimitMallocHeapSize));
    device.limits().freeze(cudaLimitMallocHeapSize);
  }

  const auto threads = int(shape.block.volume());
  const uint32_t multiprocessors = card[cudaDevAttrMultiProcessorCount];
  if (shape.cooperative) {
    require(card[cudaDevAttrCooperativeLaunch] != 0, cudaErrorNotSupported);
    const uint64_t resident =
        uint64_t(active_blocks(function, device, threads, shape.dynamic_shared)) * multiprocessors;
    require(shape.grid.volume() <= resident, cudaErrorCooperativeLaunchTooLarge);
  }
  return {
      .function = function.share(),
      .device = &device,
      .shape = shape,
      .parameters = std::vector<std::byte>(prepared.signature->signature_size),
      .kernel = prepared.kernel,
      .segments = function.module().load(device),
      .max_resident_blocks =
          active_blocks_bound(card, threads, prepared.static_shared + shape.dynamic_shared) * multiprocessors,
  };
}

}  // namespace

KernelLaunch plan_launch(Function& function, Device& device, LaunchShape shape) {
  const ptx::LaunchBounds& bounds = function.prepare(device).signature->bounds;
  if (bounds.grid_counts_clusters) apply_declared_sizes(bounds, shape);
  return plan_blocks(function, device, shape);
}

void reshape(KernelLaunch& launch, const LaunchShape& shape) {
  KernelLaunch planned = plan_blocks(*launch.function, *launch.device, shape);
  planned.parameters = std::move(launch.parameters);
  launch = std::move(planned);
}

void set_arguments(KernelLaunch& launch, void* const* arguments) {
  for (const ptx::Variable& parameter : launch.function->prepare(*launch.device).signature->parameters) {
    require(arguments != nullptr && *arguments != nullptr);
    std::memcpy(launch.parameters.data() + parameter.frame_offset, *arguments++, parameter.size);
  }
}

}  // namespace drywarp::runtime
