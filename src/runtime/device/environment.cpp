#include "runtime/device/environment.h"

#include <cstdlib>
#include <string_view>

#include "runtime/status.h"

namespace drywarp::runtime {

CudaEnvironment CudaEnvironment::read() {
  const auto text = [](const char* name) { return std::string_view(std::getenv(name) ? std::getenv(name) : ""); };
  const auto is_on = [&](const char* name) { return text(name) == "1"; };
  // The cards are all alike, so both orders are the same.
  const std::string_view order = text("CUDA_DEVICE_ORDER");
  require(order.empty() || order == "FASTEST_FIRST" || order == "PCI_BUS_ID", cudaErrorInvalidDevice);
  return {.visible_devices = std::getenv("CUDA_VISIBLE_DEVICES"),
          .launches_block = is_on("CUDA_LAUNCH_BLOCKING"),
          .loads_eagerly = text("CUDA_MODULE_LOADING") == "EAGER",
          .may_compile_ptx = !is_on("CUDA_DISABLE_PTX_JIT") && !is_on("CUDA_DISABLE_JIT"),
          .may_use_machine_code = !is_on("CUDA_FORCE_PTX_JIT") && !is_on("CUDA_FORCE_JIT")};
}

}  // namespace drywarp::runtime
