// A kernel of a module, with the attributes that the program has set for it on each device.
#pragma once

#include <driver_types.h>

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "machine/program/program.h"

namespace drywarp::runtime {

class Device;
class Module;

struct FunctionSettings {
  std::optional<int> max_dynamic_shared;
  int carveout = cudaSharedmemCarveoutDefault;
  cudaFuncCache cache_preference = cudaFuncCachePreferNone;
  isa::Dim3 required_cluster{0, 0, 0};
  bool large_clusters_allowed = false;
  int cluster_policy = 0;
};

// Lives as long as its module. All members may be called from any thread.
class Function {
 public:
  struct Prepared {
    const ptx::Function* signature = nullptr;
    machine::Kernel* kernel = nullptr;
    uint32_t static_shared = 0;
    uint32_t local = 0;
    // Which of the runtime's services its code can reach.
    bool prints = false;
    bool allocates = false;
    bool launches_kernels = false;
  };

  Function(Module& module, std::string_view name) : module_(module), name_(name) {}

  Module& module() const { return module_; }
  const std::string& name() const { return name_; }
  // Keeps the module alive.
  std::shared_ptr<Function> share();

  // Reports the cause and fails if the kernel cannot run here.
  Prepared prepare(const Device& device);

  FunctionSettings settings(const Device& device) const;
  void set_attribute(const Device& device, cudaFuncAttribute attribute, int value);
  void set_cache_preference(const Device& device, cudaFuncCache preference);
  void reset(const Device& device);

  // These two need the register count, and so may run the assembler.
  cudaFuncAttributes attributes(const Device& device);
  int registers(const Device& device);
  // Whether the card has registers for a block. It runs the assembler only when the answer could be no.
  bool registers_suffice(const Device& device, uint64_t threads);

  // Raises the device's limit as a launch does, and tells the machine how large a card's frames are.
  void provide_stack(Device& device);
  int max_dynamic_shared(const Device& device);
  // From the source's __cluster_dims__, or else from the attributes.
  std::optional<isa::Dim3> required_cluster(const Device& device);

  // By which the program knows it; null for a kernel that only device code names.
  const void* host_address = nullptr;
  // Launches so far: those that the host has put into a stream, and those that have begun.
  std::atomic<uint64_t> issued = 0;
  std::atomic<uint64_t> started = 0;

 private:
  Module& module_;
  std::string name_;
  mutable std::mutex mutex_;
  Prepared prepared_;
  std::map<unsigned, FunctionSettings> settings_;  // by device
};

inline isa::Dim3 to_dim3(const ptx::LaunchBounds::Extent& extent) { return {extent[0], extent[1], extent[2]}; }

}  // namespace drywarp::runtime
