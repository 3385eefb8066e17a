// An instantiated graph: a private copy that can be launched and updated.
#pragma once

#include <memory>

#include "runtime/graphs/graph.h"

namespace drywarp::runtime {

class Stream;

// Changes affect only later launches. As on a card, one thread at a time may use it.
class ExecutableGraph {
 public:
  ExecutableGraph(const Graph& graph, uint64_t flags);

  uint64_t flags() const { return flags_; }
  void launch(Stream& stream);

  // The counterpart of a node of the graph that was instantiated.
  Node& node_for(const Node& original) const;
  void set_operation(const Node& original, Operation operation);
  // Takes the parameters of a graph of the same shape, or else changes nothing.
  cudaGraphExecUpdateResultInfo update(const Graph& graph);

 private:
  TaskPtr submit(Device& device, std::span<const TaskPtr> after);

  std::shared_ptr<Graph> graph_;
  uint64_t flags_;
  TaskPtr last_launch_;
};

}  // namespace drywarp::runtime
