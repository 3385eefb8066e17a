// A kernel with its configuration and arguments, checked as a card checks them.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "machine/program/program.h"

namespace drywarp::runtime {

class Device;
class Function;

struct LaunchShape {
  isa::Dim3 grid;
  isa::Dim3 block;
  size_t dynamic_shared = 0;
  std::optional<isa::Dim3> cluster;
  bool cooperative = false;
  std::optional<int> priority;  // the stream's unless set
};

struct KernelLaunch {
  std::shared_ptr<Function> function;
  Device* device = nullptr;
  LaunchShape shape;
  std::vector<std::byte> parameters;

  machine::Kernel* kernel = nullptr;
  machine::SegmentAddresses segments;
  uint32_t max_resident_blocks = 0;
};

// Fails with the card's code for a launch that it would not start. The parameters are zero.
KernelLaunch plan_launch(Function& function, Device& device, LaunchShape shape);

// Plans the launch anew, and keeps its arguments.
void reshape(KernelLaunch& launch, const LaunchShape& shape);

// Copies the values that `arguments` points to, one for each of the kernel's parameters.
void set_arguments(KernelLaunch& launch, void* const* arguments);

}  // namespace drywarp::runtime
