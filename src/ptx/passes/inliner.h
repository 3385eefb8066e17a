// Replaces calls of short functions by their bodies. Built with -G, a program calls one for nearly every operator.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>

#include "ptx/ir/module.h"
#include "support/budget.h"

namespace drywarp::ptx {

class Inliner {
 public:
  using Targets = std::function<std::span<const Function* const>()>;

  // Given the functions that a pointer can name, a call through one tests for those that fit it, and inlines them.
  explicit Inliner(const Module& module, Targets indirect_targets = nullptr)
      : module_(module), indirect_targets_(std::move(indirect_targets)) {}

  // Parses a function, and what it calls. The instructions of an inlined function keep their places in the source.
  Body body_of(const Function& function) { return expand(function, 0); }

 private:
  Body expand(const Function& function, int depth);
  std::vector<const Function*> targets_of(const Body& body, const Instruction& call) const;
  const Body* inlinable(const Function& caller, const Function& callee, int depth);

  const Module& module_;
  Targets indirect_targets_;
  // Nothing for a function that is not to be inlined, or is being expanded.
  std::map<const Function*, std::optional<Body>> callees_;
  std::set<const Function*> open_;       // being expanded
  std::set<const Function*> recursive_;  // or leading to a recursion
  // Of the parts that are copied. Functions without instructions could otherwise multiply their labels without end.
  Budget copies_{uint64_t{1} << 22};
};

}  // namespace drywarp::ptx
