#include "runtime/graphs/graph.h"

#include <algorithm>
#include <array>

namespace drywarp::runtime {
namespace {

std::atomic<uint64_t> next_node_id = 1;

}  // namespace

Node::Node(Graph& graph, Operation initial) : operation(std::move(initial)), graph_(graph), id_(next_node_id++) {}

cudaGraphNodeType Node::type() const {
  constexpr std::array by_alternative{
      cudaGraphNodeTypeEmpty,    cudaGraphNodeTypeKernel,  cudaGraphNodeTypeMemcpy,      cudaGraphNodeTypeMemset,
      cudaGraphNodeTypeHost,     cudaGraphNodeTypeGraph,   cudaGraphNodeTypeEventRecord, cudaGraphNodeTypeWaitEvent,
      cudaGraphNodeTypeMemAlloc, cudaGraphNodeTypeMemFree, cudaGraphNodeTypeConditional, cudaGraphNodeTypeKernel};
  static_assert(by_alternative.size() == std::variant_size_v<Operation>);
  return by_alternative[operation.index()];
}

Node& Graph::add(Operation operation, std::span<Node* const> dependencies) {
  std::vector<Node*> sorted(dependencies.begin(), dependencies.end());
  std::ranges::sort(sorted);
  require(std::ranges::adjacent_find(sorted) == sorted.end());
  for (const Node* dependency : dependencies) require(&dependency->graph_ == this);

  Node& node = *nodes_.emplace_back(std::make_unique<Node>(*this, std::move(operation)));
  node.index_ = nodes_.size() - 1;
  node.dependencies_.assign(dependencies.begin(), dependencies.end());
  for (Node* dependency : dependencies) dependency->dependents_.push_back(&node);
  return node;
}

void Graph::remove(Node& node) {
  for (Node* dependency : node.dependencies_) std::erase(dependency->dependents_, &node);
  for (Node* dependent : node.dependents_) std::erase(dependent->dependencies_, &node);
  for (auto later = nodes_.erase(nodes_.begin() + node.index_); later != nodes_.end(); ++later) --(*later)->index_;
}

void Graph::connect(Node& from, Node& to) {
  require(&from.graph_ == this && &to.graph_ == this && &from != &to);
  require(std::ranges::count(to.dependencies_, &from) == 0);
  to.dependencies_.push_back(&from);
  from.dependents_.push_back(&to);
}

void Graph::disconnect(Node& from, Node& to) {
  require(&to.graph_ == this && std::erase(to.dependencies_, &from) != 0);
  std::erase(from.dependents_, &to);
}

std::shared_ptr<Graph> Graph::clone() const {
  auto copy = std::make_shared<Graph>();
  copy->conditions = conditions;
  copy->user_objects = user_objects;
  for (const auto& node : nodes_) {
    Node& twin = copy->add(node->operation, {});
    twin.original_id_ = node->id_;
    twin.hints = node->hints;
    for (std::shared_ptr<Graph>& inner : graphs_within(twin.operation)) inner = inner->clone();
  }
  for (const auto& node : nodes_) {
    Node& twin = *copy->nodes_[node->index_];
    for (const Node* dependency : node->dependencies_)
      twin.dependencies_.push_back(copy->nodes_[dependency->index_].get());
    for (const Node* dependent : node->dependents_) twin.dependents_.push_back(copy->nodes_[dependent->index_].get());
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

void Graph::sort() {
  order_.clear();
  std::vector<size_t> unmet;
  for (const auto& node : nodes_) {
    unmet.push_back(node->dependencies_.size());
    if (node->dependencies_.empty()) order_.push_back(node.get());
    for (const auto& inner : graphs_within(node->operation)) inner->sort();
  }
  for (size_t next = 0; next < order_.size(); ++next) {
    for (Node* dependent : order_[next]->dependents_) {
      if (--unmet[dependent->index_] == 0) order_.push_back(dependent);
    }
  }
  require(order_.size() == nodes_.size());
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
