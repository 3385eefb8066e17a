#include "runtime/modules/function.h"

#include <fmt/format.h>

#include <algorithm>

#include "machine/program/kernel.h"
#include "runtime/device/device.h"
#include "runtime/modules/module.h"
#include "runtime/status.h"
#include "support/demangle.h"
#include "support/error.h"
#include "support/report.h"

namespace drywarp::runtime {
namespace {

constexpr int most_registers = 255;

// A warp's registers come in units of 256, from one of the four quarters of the multiprocessor's file.
uint64_t max_threads_with(const DeviceDescription& card, int registers) {
  constexpr uint64_t quarters = 4;
  const uint64_t per_warp = round_up(uint64_t(std::max(registers, 1)) * isa::warp_size, 256);
  return card[cudaDevAttrMaxRegistersPerBlock] / per_warp / quarters * quarters * isa::warp_size;
}

}  // namespace

std::shared_ptr<Function> Function::share() { return {module_.shared_from_this(), this}; }

Function::Prepared Function::prepare(const Device& device) {
  {
    const std::scoped_lock lock(mutex_);
    if (prepared_.kernel != nullptr) return prepared_;
  }
  machine::Program& program = module_.program(device);
  const ptx::Function* signature = program.find_kernel(name_);
  if (signature == nullptr) {
    refuse(fmt::format("the PTX for this card has no kernel {}; is it instantiated only under some __CUDA_ARCH__?",
                       demangle(name_)),
           cudaErrorInvalidDeviceFunction);
  }
  try {
    machine::Kernel& kernel = program.prepare(*signature);
    const machine::KernelResources declared = machine::resources_of(kernel);
    const auto calls = [&](std::string_view part) {
      return std::ranges::any_of(kernel.externals(),
                                 [&](std::string_view name) { return name.find(part) != name.npos; });
    };
    const std::scoped_lock lock(mutex_);
    return prepared_ = {signature,
                        &kernel,
                        declared.static_shared,
                        declared.local,
                        calls("vprintf"),
                        calls("malloc") || calls("Malloc") || calls("free"),
                        calls("LaunchDevice")};
  } catch (const Error& error) {
    refuse(error.what());
  }
}

FunctionSettings Function::settings(const Device& device) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = settings_.find(device.index());
  return entry == settings_.end() ? FunctionSettings{} : entry->second;
}

void Function::set_attribute(const Device& device, cudaFuncAttribute attribute, int value) {
  const Prepared prepared = prepare(device);
  const std::scoped_lock lock(mutex_);
  FunctionSettings& chosen = settings_[device.index()];
  const auto set_cluster_side = [&](uint32_t& side) {
    require(!prepared.signature->bounds.required_cluster, cudaErrorNotPermitted);
    require(value >= 0);
    side = value;
  };
  switch (attribute) {
    case cudaFuncAttributeMaxDynamicSharedMemorySize:
      require(value >= 0 &&
              int64_t{value} + prepared.static_shared <= device.card()[cudaDevAttrMaxSharedMemoryPerBlockOptin]);
      chosen.max_dynamic_shared = value;
      break;
    case cudaFuncAttributePreferredSharedMemoryCarveout:
      require(value >= cudaSharedmemCarveoutDefault && value <= cudaSharedmemCarveoutMaxShared);
      chosen.carveout = value;
      break;
    case cudaFuncAttributeRequiredClusterWidth: set_cluster_side(chosen.required_cluster.x); break;
    case cudaFuncAttributeRequiredClusterHeight: set_cluster_side(chosen.required_cluster.y); break;
    case cudaFuncAttributeRequiredClusterDepth: set_cluster_side(chosen.required_cluster.z); break;
    case cudaFuncAttributeNonPortableClusterSizeAllowed: chosen.large_clusters_allowed = value != 0; break;
    case cudaFuncAttributeClusterSchedulingPolicyPreference:
      require(value >= 0 && value <= cudaClusterSchedulingPolicyLoadBalancing);
      chosen.cluster_policy = value;
      break;
    default: fail(cudaErrorInvalidValue);
  }
}

void Function::set_cache_preference(const Device& device, cudaFuncCache preference) {
  require(unsigned(preference) <= cudaFuncCachePreferEqual);
  const std::scoped_lock lock(mutex_);
  settings_[device.index()].cache_preference = preference;
}

void Function::reset(const Device& device) {
  const std::scoped_lock lock(mutex_);
  settings_.erase(device.index());
}

cudaFuncAttributes Function::attributes(const Device& device) {
  const DeviceDescription& card = device.card();
  const Prepared prepared = prepare(device);
  const machine::Program& program = module_.program(device);
  const ptx::LaunchBounds& bounds = prepared.signature->bounds;
  const FunctionSettings chosen = settings(device);
  const auto assembled = module_.resources(name_, device);
  const isa::Dim3 cluster = bounds.required_cluster ? to_dim3(*bounds.required_cluster) : chosen.required_cluster;

  cudaFuncAttributes result{};
  result.sharedSizeBytes = assembled ? assembled->shared_bytes : prepared.static_shared;
  result.constSizeBytes = assembled ? assembled->constant_bytes : program.size_of(machine::Segment::constant);
  result.localSizeBytes = assembled ? assembled->local_bytes : prepared.local;
  result.numRegs = registers(device);
  uint64_t max_threads =
      std::min<uint64_t>(card[cudaDevAttrMaxThreadsPerBlock], max_threads_with(card, result.numRegs));
  if (bounds.max_threads) max_threads = std::min(max_threads, to_dim3(*bounds.max_threads).volume());
  if (!bounds.max_threads && module_.max_threads) max_threads = std::min<uint64_t>(max_threads, *module_.max_threads);
  result.maxThreadsPerBlock = int(max_threads);
  result.ptxVersion = int(program.module().units[prepared.signature->unit].target);
  result.binaryVersion = int(card.architecture());
  result.maxDynamicSharedSizeBytes = max_dynamic_shared(device);
  result.preferredShmemCarveout = chosen.carveout;
  result.clusterDimMustBeSet = int(bounds.explicit_cluster);
  result.requiredClusterWidth = int(cluster.x);
  result.requiredClusterHeight = int(cluster.y);
  result.requiredClusterDepth = int(cluster.z);
  result.clusterSchedulingPolicyPreference = chosen.cluster_policy;
  result.nonPortableClusterSizeAllowed = int(chosen.large_clusters_allowed);
  return result;
}

int Function::registers(const Device& device) {
  if (const auto assembled = module_.resources(name_, device)) return int(assembled->registers);
  constexpr int assumed = 32;
  static std::once_flag warned;
  std::call_once(warned, [&] {
    report_warning(
        fmt::format("neither ptxas nor the binary gives the register count of {}; assuming {} for such kernels",
                    function_name(name_), assumed));
  });
  return assumed;
}

bool Function::registers_suffice(const Device& device, uint64_t threads) {
  const auto fit = [&](int count) { return threads <= max_threads_with(device.card(), count); };
  if (fit(most_registers)) return true;
  // The assembler keeps to launch bounds, by spilling if need be.
  const ptx::LaunchBounds& bounds = prepare(device).signature->bounds;
  if (bounds.max_threads || bounds.required_threads) return true;
  // Counts differ between architectures, but hardly by half.
  const auto embedded = module_.embedded_resources(name_, device);
  if (embedded && fit(int(embedded->registers + embedded->registers / 2))) return true;
  const auto assembled = module_.resources(name_, device);
  return !assembled || fit(int(assembled->registers));
}

// Most kernels are spared the assembler.
void Function::provide_stack(Device& device) {
  machine::Kernel& kernel = *prepare(device).kernel;
  if (kernel.stack_bound() && *kernel.stack_bound() <= device.limits().get(cudaLimitStackSize)) return;
  const auto assembled = module_.resources(name_, device);
  device.limits().grow_stack(assembled ? assembled->local_bytes : kernel.stack_bound().value_or(0));
  if (!kernel.stack_bound()) kernel.set_card_frames([&] { return module_.frame_sizes(name_, device); });
}

int Function::max_dynamic_shared(const Device& device) {
  const int unused = device.card()[cudaDevAttrMaxSharedMemoryPerBlock] - int(prepare(device).static_shared);
  return settings(device).max_dynamic_shared.value_or(std::max(unused, 0));
}

std::optional<isa::Dim3> Function::required_cluster(const Device& device) {
  if (const auto& declared = prepare(device).signature->bounds.required_cluster) return to_dim3(*declared);
  const isa::Dim3 chosen = settings(device).required_cluster;
  return chosen != isa::Dim3{0, 0, 0} ? std::optional(chosen) : std::nullopt;
}

}  // namespace drywarp::runtime
