// A kernel with its configuration and arguments, checked as a card checks them.
#pragma once

#include <driver_types.h>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "machine/program/program.h"

namespace drywarp::runtime {

class Device;
class Function;
class Task;
class Trigger;

using AttributeValues = std::map<cudaLaunchAttributeID, cudaLaunchAttributeValue>;

struct LaunchShape {
  isa::Dim3 grid;
  isa::Dim3 block;
  size_t dynamic_shared = 0;
  std::optional<isa::Dim3> cluster;
  bool cooperative = false;
  std::optional<int> priority;  // the stream's unless set
  bool is_dependent = false;    // it may start when the kernel before it in its stream has triggered that
  AttributeValues hints;        // which change no result, and are only remembered
};

struct KernelLaunch {
  std::shared_ptr<Function> function;
  Device* device = nullptr;
  LaunchShape shape;
  std::vector<std::byte> parameters;

  machine::Kernel* kernel = nullptr;
  machine::SegmentAddresses segments;
  uint32_t max_resident_blocks = 0;
  std::shared_ptr<Trigger> trigger;  // these two are set by a stream, for launches that may overlap
  std::shared_ptr<Task> primary;
  std::vector<const Task*> overlapped;  // for observers: the predecessors that a card would not wait for
};

// Fails with the card's code for a launch that it would not start. The parameters are zero.
KernelLaunch plan_launch(Function& function, Device& device, LaunchShape shape);

// Plans the launch anew, and keeps its arguments.
void reshape(KernelLaunch& launch, const LaunchShape& shape);

// Copies the values that `arguments` points to, one for each of the kernel's parameters.
void set_arguments(KernelLaunch& launch, void* const* arguments);

}  // namespace drywarp::runtime
