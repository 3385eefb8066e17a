// An instantiated graph: a private copy that can be launched and updated.
#pragma once

#include <memory>

#include "runtime/graphs/graph.h"

namespace drywarp::runtime {

class Stream;

// Changes affect only later launches. As on a card, one thread at a time may use it.
class ExecutableGraph {
 public:
  // These fail with the errors of graph_rules.h too.
  ExecutableGraph(Graph& graph, uint64_t flags);

  uint64_t flags() const { return flags_; }
  void launch(Stream& stream);

  // The counterpart of a node of the graph that was instantiated.
  Node& node_for(const Node& original) const;
  void set_operation(const Node& original, Operation operation);
  // Takes the parameters of a graph of the same shape, or else changes nothing.
  void update(Graph& graph);

  const unsigned id = next_graph_id();

 private:
  TaskPtr submit(Device& device, std::span<const TaskPtr> after);

  void claim(Graph& original);

  std::shared_ptr<Graph> graph_;
  std::shared_ptr<void> claim_;  // see Graph::instance
  uint64_t flags_;
  TaskPtr last_launch_;
};

}  // namespace drywarp::runtime
