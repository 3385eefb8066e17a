// What the files that make probes have in common.
#pragma once

#include "check/cluster_checker.h"

namespace drywarp::check {

using Role = machine::Probe::Role;
using Extras = std::vector<machine::Probe::Extra>;

// One run of a probe.
struct ProbeCall {
  const machine::Probe& probe;
  const isa::Operation& operation;
  isa::Warp& warp;
  isa::Mask active;
  ClusterChecker& checker;

  void run_subject() const { checker.run_subject(probe, operation, warp, active); }
  const isa::Lanes<uint32_t>& words(size_t source) const { return operation.source<uint32_t>(warp, source); }
  void set_words(size_t result, const isa::Lanes<uint32_t>& values) const {
    set_lanes(operation.result<uint32_t>(warp, result), values, active);
  }
};

// The instruction that calls `body(ProbeCall)`.
template <class Body>
ptx::Instruction make_probe(const ptx::Instruction& subject, Role role, Body body, const Extras& sources = {},
                            const Extras& results = {}) {
  class Bound final : public machine::Probe {
   public:
    explicit Bound(Body bound) : body_(std::move(bound)) {}
    void run(const isa::Operation& operation, isa::Warp& warp, isa::Mask active) const override {
      body_(ProbeCall{*this, operation, warp, active, ClusterChecker::of(warp)});
    }

   private:
    Body body_;
  };
  return machine::Probe::make(std::shared_ptr<machine::Probe>(new Bound(std::move(body))), subject, role, sources,
                              results);
}

// The operand that is a register of a probe's own.
template <class T>
isa::Slot slot_of(T& lanes) {
  return {reinterpret_cast<uintptr_t>(&lanes), 0};
}

}  // namespace drywarp::check
