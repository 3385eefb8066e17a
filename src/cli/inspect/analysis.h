// Finds out what a file holds, and whether drywarp can run it, without running it.
#pragma once

#include "inspect/report.h"
#include "runtime/device/description.h"
#include "support/kernel_choice.h"

namespace drywarp::inspect {

struct Question {
  runtime::DeviceDescription card;
  KernelChoice kernels;
  std::optional<int> block;  // By default 256 threads, or as many as the kernel's launch bounds say.
  uint64_t dynamic_shared = 0;
  bool wants_ptx = false;
  bool wants_sass = false;
  std::string llvm;  // The IR that the file was compiled from, where that is known.
};

// Throws an Error on damage.
Report analyze(const Input& input, const Question& question);

}  // namespace drywarp::inspect
