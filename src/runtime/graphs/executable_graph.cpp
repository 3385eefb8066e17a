#include "runtime/graphs/executable_graph.h"

#include <algorithm>

#include "runtime/device/device.h"
#include "runtime/graphs/graph_rules.h"
#include "runtime/streams/event.h"
#include "runtime/streams/stream.h"

namespace drywarp::runtime {
namespace {

using Tasks = std::span<const TaskPtr>;

TaskPtr submit_graph(const Graph& graph, Device& device, Tasks after, Origin origin);

// Keeps `object` alive until the work before it is done.
Steps holding(std::shared_ptr<const void> object) {
  return {[object = std::move(object)](Task& /*own*/) { return TaskPtr(); }};
}

// Makes a node's task. Events and allocations change state now, in the order of issue, as they do in a stream.
struct NodeSubmitter {
  Device& device;
  std::vector<TaskPtr>& after;
  const Node& node;
  Origin origin;  // the body of a conditional node has no events or allocations

  TaskPtr operator()(const KernelLaunch& planned) const {
    KernelLaunch kernel = planned;
    for (size_t index = 0; index < node.dependencies().size(); ++index) {
      if (node.dependencies()[index].data.type == cudaGraphDependencyTypeProgrammatic)
        kernel.overlapped.push_back(after[index].get());
    }
    return planned.device->submit(std::move(kernel), after, origin);
  }
  TaskPtr operator()(const ChildGraph& child) const { return submit_graph(*child.graph, device, after, origin); }
  TaskPtr operator()(const auto& work) const { return device.submit(work, after, origin); }

  TaskPtr operator()(const RecordEvent& record) const { return record.event->record_after(device, after); }

  TaskPtr operator()(const WaitForEvent& wait) const {
    after.push_back(wait.event->latest_record().task);
    return device.submit(Marker{}, after);
  }

  TaskPtr operator()(const AllocateMemory& allocation) const {
    allocation.device->graph_memory().begin_use(allocation.buffer);
    return device.submit(Marker{}, after);
  }

  TaskPtr operator()(const FreeMemory& free) const {
    return device.submit(holding(free.device->graph_memory().end_use(free.buffer->address())), after);
  }

  TaskPtr operator()(const Conditional& conditional) const {
    Steps steps{[conditional, &device = device, first = true](Task& own) mutable -> TaskPtr {
      const bool repeats = conditional.type == cudaGraphCondTypeWhile;
      if (!(std::exchange(first, false) || repeats) || device.executor().interrupted()) return nullptr;
      const unsigned value = conditional.condition->value;
      const size_t body = conditional.type == cudaGraphCondTypeSwitch ? value : size_t{value == 0};
      return body < conditional.bodies.size() ? submit_graph(*conditional.bodies[body], device, {}, {&own}) : nullptr;
    }};
    return device.submit(std::move(steps), after, origin);
  }
};

TaskPtr submit_graph(const Graph& graph, Device& device, Tasks after, Origin origin) {
  std::vector<TaskPtr> tasks(graph.nodes().size());
  std::vector<TaskPtr> leaves(after.begin(), after.end());
  std::vector<TaskPtr> before;
  for (const Node* node : graph.order()) {
    before.clear();
    if (node->dependencies().empty()) before.assign(after.begin(), after.end());
    for (const Edge& edge : node->dependencies()) before.push_back(tasks[edge.node->index()]);
    tasks[node->index()] = node->enabled ? std::visit(NodeSubmitter{device, before, *node, origin}, node->operation)
                                         : device.submit(Marker{}, before, origin);
    if (node->dependents().empty()) leaves.push_back(tasks[node->index()]);
  }
  return device.submit(Marker{}, leaves, origin);
}

template <class Visit>
void for_each_graph(const Graph& graph, const Visit& visit) {
  visit(graph);
  for (const auto& node : graph.nodes()) {
    for (const auto& inner : graphs_within(node->operation)) for_each_graph(*inner, visit);
  }
}

// The nodes of `current` keep their identity. Bodies of conditionals may be in use, so they are replaced whole.
void adopt(Graph& current, Graph& sorted_copy) {
  current.conditions = sorted_copy.conditions;
  current.user_objects = sorted_copy.user_objects;
  for (size_t index = 0; Node * node : pair_nodes(current, sorted_copy)) {
    Operation& wanted = sorted_copy.nodes()[index++]->operation;
    if (const auto* child = std::get_if<ChildGraph>(&wanted)) {
      adopt(*node->as<ChildGraph>().graph, *child->graph);
    } else {
      node->replace(std::move(wanted));
    }
  }
}

std::shared_ptr<Graph> sorted_clone(const Graph& graph) {
  auto copy = graph.clone();
  copy->sort();
  return copy;
}

}  // namespace

// The rules keep events and allocations out of bodies, which unfold on threads that may not touch the order of issue.
ExecutableGraph::ExecutableGraph(Graph& graph, uint64_t flags) : flags_(flags) {
  check_instantiation(graph, flags);
  graph_ = sorted_clone(graph);
  claim(graph);
}

void ExecutableGraph::claim(Graph& original) {
  claim_ = is_exclusive(original) ? std::make_shared<bool>() : nullptr;
  original.instance = claim_;
}

void ExecutableGraph::launch(Stream& stream) {
  stream.issue([&](Tasks after) { return submit(stream.device(), after); }, graph_->nodes().size() + 1);
  stream.block_if_asked();
}

TaskPtr ExecutableGraph::submit(Device& device, Tasks after) {
  std::vector<std::shared_ptr<Condition>> conditions;
  auto kept = std::make_shared<std::vector<std::shared_ptr<const void>>>();
  const auto is_in_use = [](const auto& memory) {
    return memory.device->graph_memory().in_use(memory.buffer->address());
  };
  for_each_graph(*graph_, [&](const Graph& graph) {
    std::ranges::copy(graph.conditions, std::back_inserter(conditions));
    for (const auto& [object, references] : graph.user_objects) kept->push_back(object);
    for (const auto& node : graph.nodes()) {
      if (const auto* allocation = std::get_if<AllocateMemory>(&node->operation)) {
        if ((flags_ & cudaGraphInstantiateFlagAutoFreeOnLaunch) == 0 && is_in_use(*allocation))
          fail(cudaErrorInvalidValue, {"what the graph allocated at its last launch has not been freed"});
        kept->push_back(allocation->buffer);
      } else if (const auto* free = std::get_if<FreeMemory>(&node->operation)) {
        if (!free->buffer->is_freed_by_own_graph && !is_in_use(*free))
          fail(cudaErrorInvalidValue, {"the graph frees memory that is not allocated now"});
      }
    }
  });
  std::ranges::copy(conditions, std::back_inserter(*kept));

  // Launches of one graph never overlap, whatever their streams.
  std::vector<TaskPtr> before(after.begin(), after.end());
  before.push_back(last_launch_);
  Steps assign_defaults{[conditions = std::move(conditions)](Task& /*own*/) {
    for (const auto& condition : conditions) condition->value = condition->value_at_launch.value_or(condition->value);
    return TaskPtr();
  }};
  const TaskPtr start = device.submit(std::move(assign_defaults), before);
  const TaskPtr end = submit_graph(*graph_, device, {&start, 1}, {});
  last_launch_ = device.submit(holding(std::move(kept)), {&end, 1});
  return last_launch_;
}

Node& ExecutableGraph::node_for(const Node& original) const {
  Node* node = graph_->find_clone_of(original);
  require(node != nullptr);
  return *node;
}

void ExecutableGraph::set_operation(const Node& original, Operation operation) {
  Node& node = node_for(original);
  require(node.operation.index() == operation.index());
  const auto* child = std::get_if<ChildGraph>(&operation);
  try {
    check_update(node.operation, operation, flags_, nullptr);
  } catch (const UpdateError& error) {
    fail(child != nullptr ? error.code() : cudaErrorInvalidValue, error.cause());
  }
  if (child != nullptr) return adopt(*node.as<ChildGraph>().graph, *sorted_clone(*child->graph));
  node.replace(std::move(operation));
}

void ExecutableGraph::update(Graph& graph) {
  check_update(*graph_, graph, flags_);
  adopt(*graph_, *sorted_clone(graph));
  claim(graph);
}

}  // namespace drywarp::runtime
