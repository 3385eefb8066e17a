// The numbers of one generator, in a card's order.
#pragma once

// The definitions take their visibility from these declarations, so this header must come first.
#pragma GCC visibility push(default)
#include <curand.h>
#pragma GCC visibility pop

#include "replacement/replacement.h"

namespace drywarp::curand {

using namespace replacement;

enum class Distribution : uint8_t { bits, uniform, normal, log_normal, poisson };

struct Request {
  Distribution distribution;
  size_t width;  // of a number, in bytes
  size_t count;
  double mean = 0, deviation = 0;
  std::optional<curandMethod_t> method;
};

// Each member fails with the real library's status.
class Sequence {
 public:
  virtual ~Sequence() = default;

  virtual void set_seed(uint64_t seed) = 0;
  virtual void set_offset(uint64_t offset) = 0;
  virtual void set_ordering(curandOrdering_t ordering) = 0;
  virtual void set_dimensions(unsigned dimensions) = 0;
  // Does what the first request after a new setting would.
  virtual void start(cudaStream_t stream) = 0;
  // Takes the request's place in the sequence. The result writes the numbers, once for each launch of a graph.
  virtual std::function<void(void*)> reserve(const Request& request, cudaStream_t stream) = 0;
};

// For XORWOW, MRG32k3a and Philox on a device; otherwise null.
std::unique_ptr<Sequence> sequence_of_lanes(curandRngType_t type);
// On NVIDIA's own generator for the host.
std::unique_ptr<Sequence> wrapped_sequence(curandRngType_t type, bool is_on_host);

}  // namespace drywarp::curand
