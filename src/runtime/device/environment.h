// The variables of CUDA's own that change what a program sees. The others only tune a card, or its cache of code.
#pragma once

namespace drywarp::runtime {

struct CudaEnvironment {
  // Fails as a card does on a bad value.
  static CudaEnvironment read();

  const char* visible_devices = nullptr;  // CUDA_VISIBLE_DEVICES
  bool launches_block = false;            // CUDA_LAUNCH_BLOCKING
  bool loads_eagerly = false;             // CUDA_MODULE_LOADING
  bool may_compile_ptx = true;            // CUDA_DISABLE_PTX_JIT, CUDA_DISABLE_JIT
  bool may_use_machine_code = true;       // CUDA_FORCE_PTX_JIT, CUDA_FORCE_JIT
};

}  // namespace drywarp::runtime
