// cuFFT's plans, as its entry points for one device and for several share them.
#pragma once

// The definitions take their visibility from these declarations, so this header must come first.
#pragma GCC visibility push(default)
#include <cufft.h>
#include <cufftXt.h>
#pragma GCC visibility pop

#include "transform.h"

namespace drywarp::cufft {

struct Problem {
  cufftType type{};  // that of single precision for the halves
  int rank = 1;
  Side in;
  Side out;
  bool has_basic_layout = false;  // in which a transform in place pads the real rows
  size_t work_size = 0;           // about what a card needs, which is nothing for short transforms
  std::shared_ptr<Transform> transform;

  // Tests the direction and the type that a function is for, and gives the sides their addresses.
  Problem prepared(const char* function, std::optional<cufftType> expected, void* from, void* to, int direction) const;
};

struct Plan {
  std::optional<Problem> problem;
  cudaStream_t stream = nullptr;
  bool allocates = true;
  void* work_area = nullptr;  // the program's
  bool is_patient = false;
  std::vector<int> devices;  // if there are several
};

Plan& plan_of(cufftHandle handle);
const Problem& problem_of(const Plan& plan);

// Fails unless a card can share the problem among so many devices.
void require_divisible(const Problem& problem, size_t devices);

}  // namespace drywarp::cufft
