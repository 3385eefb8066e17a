// A graph of work, as the program builds it. As on a card, one thread at a time may use a graph.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <variant>
#include <vector>

#include "runtime/graphs/graph_memory.h"
#include "runtime/graphs/user_object.h"
#include "runtime/handles.h"
#include "runtime/streams/work.h"

namespace drywarp::runtime {

class Event;
class Graph;
class Node;

// The value behind a cudaGraphConditionalHandle, which kernels set.
struct Condition : Tracked<Condition>, std::enable_shared_from_this<Condition> {
  std::atomic<unsigned> value = 0;
  std::optional<unsigned> value_at_launch;
  bool has_node = false;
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
  std::shared_ptr<GraphBuffer> buffer;
};

struct FreeMemory {
  Device* device = nullptr;
  std::shared_ptr<GraphBuffer> buffer;
};

struct Conditional {
  std::shared_ptr<Condition> condition;
  cudaGraphConditionalNodeType type = cudaGraphCondTypeIf;
  std::vector<std::shared_ptr<Graph>> bodies;
};

using Operation = std::variant<Marker, KernelLaunch, Copy, Fill, HostCall, ChildGraph, RecordEvent, WaitForEvent,
                               AllocateMemory, FreeMemory, Conditional, LibraryWork>;

// One end of an edge. Every edge is a full dependency here, which satisfies whatever its data asks for.
struct Edge {
  Node* node = nullptr;
  cudaGraphEdgeData data{};

  bool has_data() const { return data.from_port != 0 || data.type != 0; }
};

using Edges = std::vector<Edge>;

constexpr cudaGraphEdgeData programmatic_edge{cudaGraphKernelNodePortProgrammatic, 0,
                                              cudaGraphDependencyTypeProgrammatic};

class Node : public Tracked<Node> {
 public:
  Node(Graph& graph, Operation initial);

  Graph& graph() const { return graph_; }
  cudaGraphNodeType type() const;
  const Edges& dependencies() const { return dependencies_; }
  const Edges& dependents() const { return dependents_; }
  size_t index() const { return index_; }
  bool is_clone_of(const Node& original) const { return original_id_ == original.id_; }

  void replace(Operation wanted);

  // Fails unless the node is of that kind.
  template <class Kind>
  Kind& as() {
    require(std::holds_alternative<Kind>(operation));
    return std::get<Kind>(operation);
  }

  Operation operation;
  bool enabled = true;
  std::vector<void*> lent_pointers;  // an array that a call has returned, which lives as long as the node

 private:
  friend class Graph;

  Graph& graph_;
  uint64_t id_;
  uint64_t original_id_ = 0;
  size_t index_ = 0;  // in the graph's list
  Edges dependencies_;
  Edges dependents_;
};

// Graphs and executable graphs are numbered together.
unsigned next_graph_id();

// Owned by a shared_ptr.
class Graph : public Tracked<Graph>, public std::enable_shared_from_this<Graph> {
 public:
  // In the order of their creation.
  std::span<const std::unique_ptr<Node>> nodes() const { return nodes_; }

  // The node that holds it as a child graph or as a body, if any.
  const Node* holder() const { return holder_; }

  // These fail as a card does.
  Node& add(Operation operation, const Edges& dependencies);
  void remove(Node& node);
  void connect(const Edge& from, Node& to);
  void disconnect(const Edge& from, Node& to);

  // With the graphs within it.
  std::shared_ptr<Graph> clone() const;
  // Searches child graphs too; null if there is none.
  Node* find_clone_of(const Node& original) const;

  // Puts this graph and those within it in an order in which they can run. Gives a node that a cycle holds up, or null.
  Node* sort();
  std::span<Node* const> order() const { return order_; }

  // Whether a node of this graph, or of one within it, has one of these types.
  bool contains(std::initializer_list<cudaGraphNodeType> types) const;

  const unsigned id = next_graph_id();
  std::vector<std::shared_ptr<Condition>> conditions;
  std::map<std::shared_ptr<UserObject>, uint64_t> user_objects;  // with the number of references
  // Lives while an executable graph has this one's allocations or conditions, which only one at a time may.
  std::weak_ptr<void> instance;

 private:
  friend class Node;

  Node& append(Operation operation);
  void admit(const Operation& operation);
  void require_no_memory_nodes() const;

  const Node* holder_ = nullptr;
  std::set<Address> allocated_;
  std::set<Address> freed_;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::vector<Node*> order_;
};

cudaGraphNodeType type_of(const Operation& operation);

// A child graph, or the bodies of a conditional.
std::span<std::shared_ptr<Graph>> graphs_within(Operation& operation);

}  // namespace drywarp::runtime
