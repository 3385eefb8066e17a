#include "runtime/graphs/graph.h"

#include <algorithm>
#include <array>
#include <utility>

namespace drywarp::runtime {
namespace {

std::atomic<uint64_t> next_node_id = 1;

// Only a kernel has other ports than its end, and only a kernel can start early.
void check_edge(const Edge& from, cudaGraphNodeType to) {
  const auto& [port, to_port, type, reserved] = from.data;
  require(to_port == 0 && std::ranges::max(reserved) == 0 && type <= cudaGraphDependencyTypeProgrammatic);
  require(port == cudaGraphKernelNodePortLaunchCompletion || port == type);
  require(port == 0 || from.node->type() == cudaGraphNodeTypeKernel);
  require(type == 0 || to == cudaGraphNodeTypeKernel);
}

size_t erase_edge(Edges& edges, const Node* node) {
  return std::erase_if(edges, [&](const Edge& edge) { return edge.node == node; });
}

}  // namespace

unsigned next_graph_id() {
  static std::atomic<unsigned> last = 0;
  return ++last;
}

Node::Node(Graph& graph, Operation initial) : graph_(graph), id_(next_node_id++) { replace(std::move(initial)); }

void Node::replace(Operation wanted) {
  operation = std::move(wanted);
  for (const auto& inner : graphs_within(operation)) inner->holder_ = this;
}

cudaGraphNodeType Node::type() const { return type_of(operation); }

cudaGraphNodeType type_of(const Operation& operation) {
  constexpr std::array by_alternative{
      cudaGraphNodeTypeEmpty,    cudaGraphNodeTypeKernel,  cudaGraphNodeTypeMemcpy,      cudaGraphNodeTypeMemset,
      cudaGraphNodeTypeHost,     cudaGraphNodeTypeGraph,   cudaGraphNodeTypeEventRecord, cudaGraphNodeTypeWaitEvent,
      cudaGraphNodeTypeMemAlloc, cudaGraphNodeTypeMemFree, cudaGraphNodeTypeConditional, cudaGraphNodeTypeKernel};
  static_assert(by_alternative.size() == std::variant_size_v<Operation>);
  return by_alternative[operation.index()];
}

Node& Graph::add(Operation operation, const Edges& dependencies) {
  std::set<const Node*> distinct;
  for (const Edge& edge : dependencies) {
    require(&edge.node->graph_ == this && distinct.insert(edge.node).second);
    check_edge(edge, type_of(operation));
  }
  admit(operation);
  Node& node = append(std::move(operation));
  node.dependencies_ = dependencies;
  for (const Edge& edge : dependencies) edge.node->dependents_.push_back({&node, edge.data});
  return node;
}

Node& Graph::append(Operation operation) {
  Node& node = *nodes_.emplace_back(std::make_unique<Node>(*this, std::move(operation)));
  node.index_ = nodes_.size() - 1;
  return node;
}

void Graph::admit(const Operation& operation) {
  const bool is_child = holder_ != nullptr && holder_->type() == cudaGraphNodeTypeGraph;
  if (const auto* allocation = std::get_if<AllocateMemory>(&operation)) {
    require(!is_child, cudaErrorNotSupported);
    allocated_.insert(allocation->buffer->address());
  } else if (const auto* free = std::get_if<FreeMemory>(&operation)) {
    require(!is_child, cudaErrorNotSupported);
    if (free->buffer->is_freed_by_own_graph || !freed_.insert(free->buffer->address()).second)
      fail(cudaErrorInvalidValue, {"a node frees that allocation already", free->buffer->address()});
    free->buffer->is_freed_by_own_graph = allocated_.contains(free->buffer->address());
  } else if (const auto* conditional = std::get_if<Conditional>(&operation)) {
    const Graph* maker = this;
    while (maker != nullptr && std::ranges::count(maker->conditions, conditional->condition) == 0)
      maker = maker->holder_ != nullptr ? &maker->holder_->graph_ : nullptr;
    if (maker == nullptr || std::exchange(conditional->condition->has_node, true))
      fail(cudaErrorInvalidValue, {"the conditional handle is another graph's, or another node's"});
  }
}

void Graph::require_no_memory_nodes() const {
  if (!allocated_.empty() || !freed_.empty())
    fail(cudaErrorNotSupported, {"nothing can be taken out of a graph that allocates or frees memory"});
}

void Graph::remove(Node& node) {
  require_no_memory_nodes();
  if (const auto* conditional = std::get_if<Conditional>(&node.operation)) conditional->condition->has_node = false;
  for (const Edge& edge : node.dependencies_) erase_edge(edge.node->dependents_, &node);
  for (const Edge& edge : node.dependents_) erase_edge(edge.node->dependencies_, &node);
  for (auto later = nodes_.erase(nodes_.begin() + node.index_); later != nodes_.end(); ++later) --(*later)->index_;
}

void Graph::connect(const Edge& from, Node& to) {
  require(&from.node->graph_ == this && &to.graph_ == this && from.node != &to);
  check_edge(from, to.type());
  // Either list tells, and one of them is often very long.
  Edges& sources = to.dependencies_;
  Edges& targets = from.node->dependents_;
  require((sources.size() < targets.size() ? std::ranges::count(sources, from.node, &Edge::node)
                                           : std::ranges::count(targets, &to, &Edge::node)) == 0);
  sources.push_back(from);
  targets.push_back({&to, from.data});
}

void Graph::disconnect(const Edge& from, Node& to) {
  require_no_memory_nodes();
  require(&to.graph_ == this && erase_edge(to.dependencies_, from.node) != 0);
  erase_edge(from.node->dependents_, &to);
}

std::shared_ptr<Graph> Graph::clone() const {
  auto copy = std::make_shared<Graph>();
  copy->conditions = conditions;
  copy->user_objects = user_objects;
  for (const auto& node : nodes_) {
    Operation operation = node->operation;
    for (std::shared_ptr<Graph>& inner : graphs_within(operation)) inner = inner->clone();
    Node& cloned = copy->append(std::move(operation));
    cloned.original_id_ = node->id_;
    cloned.dependencies_ = node->dependencies_;
    cloned.dependents_ = node->dependents_;
  }
  for (const auto& cloned : copy->nodes_) {
    for (Edges* edges : {&cloned->dependencies_, &cloned->dependents_}) {
      for (Edge& edge : *edges) edge.node = copy->nodes_[edge.node->index_].get();
    }
  }
  return copy;
}

Node* Graph::find_clone_of(const Node& original) const {
  if (original.index_ < nodes_.size() && nodes_[original.index_]->is_clone_of(original))
    return nodes_[original.index_].get();
  for (const auto& node : nodes_) {
    if (node->is_clone_of(original)) return node.get();
    const auto* child = std::get_if<ChildGraph>(&node->operation);
    if (Node* found = child != nullptr ? child->graph->find_clone_of(original) : nullptr) return found;
  }
  return nullptr;
}

Node* Graph::sort() {
  order_.clear();
  std::vector<size_t> unmet;
  for (const auto& node : nodes_) {
    unmet.push_back(node->dependencies_.size());
    if (node->dependencies_.empty()) order_.push_back(node.get());
    for (const auto& inner : graphs_within(node->operation)) {
      if (Node* stuck = inner->sort()) return stuck;
    }
  }
  for (size_t next = 0; next < order_.size(); ++next) {
    for (const Edge& edge : order_[next]->dependents_) {
      if (--unmet[edge.node->index_] == 0) order_.push_back(edge.node);
    }
  }
  return order_.size() == nodes_.size() ? nullptr : nodes_[std::ranges::max_element(unmet) - unmet.begin()].get();
}

bool Graph::contains(std::initializer_list<cudaGraphNodeType> types) const {
  return std::ranges::any_of(nodes_, [&](const auto& node) {
    return std::ranges::count(types, node->type()) != 0 ||
           std::ranges::any_of(graphs_within(node->operation),
                               [&](const auto& inner) { return inner->contains(types); });
  });
}

std::span<std::shared_ptr<Graph>> graphs_within(Operation& operation) {
  if (auto* child = std::get_if<ChildGraph>(&operation)) return {&child->graph, 1};
  if (auto* conditional = std::get_if<Conditional>(&operation)) return conditional->bodies;
  return {};
}

}  // namespace drywarp::runtime
