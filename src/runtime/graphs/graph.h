// A graph of work, as the program builds it. As on a card, one thread at a time may use a graph.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "runtime/graphs/user_object.h"
#include "runtime/handles.h"
#include "runtime/streams/work.h"

namespace drywarp::runtime {

class Event;
class Graph;

using AttributeValues = std::map<cudaLaunchAttributeID, cudaLaunchAttributeValue>;

// The value behind a cudaGraphConditionalHandle, which kernels set.
struct Condition : Tracked<Condition>, std::enable_shared_from_this<Condition> {
  std::atomic<unsigned> value = 0;
  std::optional<unsigned> value_at_launch;
};

struct ChildGraph {
  std::shared_ptr<Graph> graph;
};

struct RecordEvent {
  std::shared_ptr<Event> event;
};

struct WaitForEvent {
  std::shared_ptr<Event> event;
};

struct AllocateMemory {
  Device* device = nullptr;
  std::shared_ptr<const Buffer> buffer;
};

struct FreeMemory {
  Device* device = nullptr;
  Address address = 0;
};

struct Conditional {
  std::shared_ptr<Condition> condition;
  cudaGraphConditionalNodeType type = cudaGraphCondTypeIf;
  std::vector<std::shared_ptr<Graph>> bodies;
};

using Operation = std::variant<Marker, KernelLaunch, Copy, Fill, HostCall, ChildGraph, RecordEvent, WaitForEvent,
                               AllocateMemory, FreeMemory, Conditional, LibraryWork>;

class Node : public Tracked<Node> {
 public:
  Node(Graph& graph, Operation initial);

  Graph& graph() const { return graph_; }
  cudaGraphNodeType type() const;
  std::span<Node* const> dependencies() const { return dependencies_; }
  std::span<Node* const> dependents() const { return dependents_; }
  size_t index() const { return index_; }
  bool is_clone_of(const Node& original) const { return original_id_ == original.id_; }

  // Fails unless the node is of that kind.
  template <class Kind>
  Kind& as() {
    require(std::holds_alternative<Kind>(operation));
    return std::get<Kind>(operation);
  }

  Operation operation;
  bool enabled = true;
  AttributeValues hints;
  std::vector<void*> lent_pointers;  // an array that a call has returned, which lives as long as the node

 private:
  friend class Graph;

  Graph& graph_;
  uint64_t id_;
  uint64_t original_id_ = 0;
  size_t index_ = 0;  // in the graph's list
  std::vector<Node*> dependencies_;
  std::vector<Node*> dependents_;
};

// Owned by a shared_ptr.
class Graph : public Tracked<Graph>, public std::enable_shared_from_this<Graph> {
 public:
  // In the order of their creation.
  std::span<const std::unique_ptr<Node>> nodes() const { return nodes_; }

  Node& add(Operation operation, std::span<Node* const> dependencies);
  void remove(Node& node);
  void connect(Node& from, Node& to);
  void disconnect(Node& from, Node& to);

  // With the graphs within it.
  std::shared_ptr<Graph> clone() const;
  // Searches child graphs too; null if there is none.
  Node* find_clone_of(const Node& original) const;

  // Puts this graph and those within it in an order in which they can run. Fails if there is a cycle.
  void sort();
  std::span<Node* const> order() const { return order_; }

  // Whether a node of this graph, or of one within it, has one of these types.
  bool contains(std::initializer_list<cudaGraphNodeType> types) const;

  std::vector<std::shared_ptr<Condition>> conditions;
  std::map<std::shared_ptr<UserObject>, uint64_t> user_objects;  // with the number of references

 private:
  std::vector<std::unique_ptr<Node>> nodes_;
  std::vector<Node*> order_;
};

// A child graph, or the bodies of a conditional.
std::span<std::shared_ptr<Graph>> graphs_within(Operation& operation);

}  // namespace drywarp::runtime
