#include "runtime/graphs/graph_rules.h"

#include <algorithm>
#include <cstring>

#include "runtime/modules/function.h"

namespace drywarp::runtime {
namespace {

// Where a graph's nodes are started from.
enum class Launcher : uint8_t { host, conditional, device };

bool is_array(const Rows& rows) { return rows.owner == Owner::runtime; }

void check_for_device(Node& node, Launcher launcher) {
  const auto reject = [&](cudaGraphInstantiateResult result, const char* what) {
    const char* const place =
        launcher == Launcher::device ? "a graph that the device launches" : "a conditional's body";
    throw InstantiationError(cudaErrorInvalidValue, result, &node, std::string(place) + " cannot hold " + what);
  };
  if (const auto* copy = std::get_if<Copy>(&node.operation)) {
    if (is_array(copy->to) || is_array(copy->from))
      reject(cudaGraphInstantiateNodeOperationNotSupported, "a copy of an array");
    if (copy->to.pageable() || copy->from.pageable())
      reject(cudaGraphInstantiateMultipleDevicesNotSupported, "a copy of pageable memory");
    return;
  }
  const cudaGraphNodeType type = node.type();
  if (type == cudaGraphNodeTypeKernel || type == cudaGraphNodeTypeMemset || type == cudaGraphNodeTypeGraph) return;
  if (launcher == Launcher::device || (type != cudaGraphNodeTypeEmpty && type != cudaGraphNodeTypeConditional))
    reject(cudaGraphInstantiateNodeOperationNotSupported, "a node of this type");
}

void check_nodes(const Graph& graph, Launcher launcher) {
  for (const auto& node : graph.nodes()) {
    if (launcher != Launcher::host) check_for_device(*node, launcher);
    for (const auto& inner : graphs_within(node->operation))
      check_nodes(*inner, node->type() == cudaGraphNodeTypeConditional ? Launcher::conditional : launcher);
  }
  for (const auto& condition : graph.conditions) {
    if (condition->has_node) continue;
    throw InstantiationError(cudaErrorInvalidValue, cudaGraphInstantiateConditionalHandleUnused, nullptr,
                             "a conditional handle has no node");
  }
}

// The memory of pools, graphs and mappings belongs to no context.
bool has_same_context(const Rows& first, const Rows& second) {
  const auto has_context = [](const Rows& rows) {
    return rows.owner != Owner::pool && rows.owner != Owner::graph && rows.owner != Owner::mapping;
  };
  const bool are_on_devices = first.kind == MemoryKind::device && second.kind == MemoryKind::device;
  return has_context(first) == has_context(second) && (!are_on_devices || first.device == second.device);
}

const char* forbidden_change(const Copy& current, const Copy& wanted) {
  if (current.direction != wanted.direction || is_array(current.to) != is_array(wanted.to) ||
      is_array(current.from) != is_array(wanted.from))
    return "a copy's direction or kinds of memory cannot change";
  if (!has_same_context(current.to, wanted.to) || !has_same_context(current.from, wanted.from))
    return "a copy's memory must stay in the same context, or in pools";
  const auto is_linear = [](const Copy& copy) { return copy.extent.bytes() == copy.extent.width; };
  const auto place = [](const Rows& rows) { return std::tuple(rows.start, rows.pitch, rows.slice_pitch); };
  const bool is_same = current.extent == wanted.extent && place(current.to) == place(wanted.to) &&
                       place(current.from) == place(wanted.from);
  return is_same || (is_linear(current) && is_linear(wanted)) ? nullptr : "a copy of several rows cannot change";
}

const char* forbidden_change(const Fill& current, const Fill& wanted) {
  const auto rows = [](const Fill& fill) {
    return fill.extent.height == 1 ? std::tuple(Extent{}, size_t{}, 0U)
                                   : std::tuple(fill.extent, fill.to.pitch, fill.element_size);
  };
  return rows(current) == rows(wanted) ? nullptr : "a memset of several rows can change only its address and value";
}

void check_kernel_update(const KernelLaunch& current, const KernelLaunch& wanted, uint64_t flags, Node* node) {
  const auto launches = [](const KernelLaunch& launch) {
    return launch.function->prepare(*launch.device).launches_kernels;
  };
  if (current.device != wanted.device || (launches(wanted) && !launches(current))) {
    throw UpdateError(cudaGraphExecUpdateErrorUnsupportedFunctionChange,
                      "a kernel node cannot move to another device, or begin to launch kernels", node);
  }
  if (current.shape.cooperative != wanted.shape.cooperative)
    throw UpdateError(cudaGraphExecUpdateErrorAttributesChanged, "whether a launch is cooperative cannot change", node);
  if ((flags & cudaGraphInstantiateFlagUseNodePriority) != 0 &&
      current.shape.priority.value_or(0) != wanted.shape.priority.value_or(0))
    throw UpdateError(cudaGraphExecUpdateErrorAttributesChanged, "a node's priority cannot change", node);
}

}  // namespace

UpdateError::UpdateError(cudaGraphExecUpdateResult result, std::string reason, Node* node, Node* from)
    : CudaError(cudaErrorGraphExecUpdateFailure, {std::move(reason)}),
      info{result, static_cast<cudaGraphNode_t>(node != nullptr ? node->handle() : nullptr),
           static_cast<cudaGraphNode_t>(from != nullptr ? from->handle() : nullptr)} {}

void check_instantiation(Graph& graph, uint64_t flags) {
  constexpr uint64_t from_device = cudaGraphInstantiateFlagDeviceLaunch;
  constexpr uint64_t auto_free = cudaGraphInstantiateFlagAutoFreeOnLaunch;
  require((flags & ~(from_device | auto_free | cudaGraphInstantiateFlagUseNodePriority)) == 0);
  require((flags & from_device) == 0 || ((flags & auto_free) == 0 && !graph.nodes().empty()));
  if (graph.holder() != nullptr && (graph.holder()->type() == cudaGraphNodeTypeConditional || is_exclusive(graph)))
    fail(cudaErrorNotSupported, {"the graph is a part of another"});
  if (!graph.instance.expired())
    fail(cudaErrorNotSupported, {"a graph with allocations or conditionals can have one executable graph at a time"});
  if (Node* stuck = graph.sort())
    throw InstantiationError(cudaErrorInvalidValue, cudaGraphInstantiateInvalidStructure, stuck,
                             "the graph has a cycle");
  check_nodes(graph, (flags & from_device) != 0 ? Launcher::device : Launcher::host);
}

bool is_exclusive(const Graph& graph) {
  return graph.contains({cudaGraphNodeTypeMemAlloc, cudaGraphNodeTypeMemFree, cudaGraphNodeTypeConditional});
}

// The nodes that nothing depends on pair up in the order of their creation, and the others by the order of edges.
std::vector<Node*> pair_nodes(const Graph& current, const Graph& wanted) {
  const auto reject = [](const char* what, Node* node = nullptr, Node* from = nullptr) {
    throw UpdateError(cudaGraphExecUpdateErrorTopologyChanged, std::string("the graphs differ in ") + what, node, from);
  };
  if (current.nodes().size() != wanted.nodes().size()) reject("their number of nodes");
  const auto exits_of = [](const Graph& graph) {
    std::vector<Node*> exits;
    for (const auto& node : graph.nodes()) {
      if (node->dependents().empty()) exits.push_back(node.get());
    }
    return exits;
  };
  const std::vector<Node*> exits = exits_of(current);
  std::vector<Node*> pending = exits_of(wanted);
  if (exits.size() != pending.size())
    reject("the nodes that come last", pending.size() > exits.size() ? pending.back() : nullptr);

  std::vector<Node*> partners(wanted.nodes().size());
  std::vector<bool> is_taken(partners.size());
  for (size_t index = 0; index < exits.size(); ++index) partners[pending[index]->index()] = exits[index];
  while (!pending.empty()) {
    Node* const node = pending.back();
    pending.pop_back();
    const Edges& known = partners[node->index()]->dependencies();
    if (known.size() != node->dependencies().size()) reject("a node's number of dependencies", node);
    for (size_t index = 0; index < known.size(); ++index) {
      const Edge& edge = node->dependencies()[index];
      Node*& partner = partners[edge.node->index()];
      if (partner == nullptr && !is_taken[known[index].node->index()]) {
        partner = known[index].node;
        is_taken[partner->index()] = true;
        pending.push_back(edge.node);
      }
      if (partner != known[index].node || std::memcmp(&edge.data, &known[index].data, sizeof edge.data) != 0)
        reject("an edge", node, edge.node);
    }
  }
  if (std::ranges::count(partners, nullptr) != 0) reject("that one has a cycle");
  return partners;
}

void check_update(const Graph& current, const Graph& wanted, uint64_t flags) {
  const std::vector<Node*> partners = pair_nodes(current, wanted);
  for (const auto& node : wanted.nodes())
    check_update(partners[node->index()]->operation, node->operation, flags, node.get());
}

void check_update(Operation& current, Operation& wanted, uint64_t flags, Node* node) {
  if (type_of(current) != type_of(wanted))
    throw UpdateError(cudaGraphExecUpdateErrorNodeTypeChanged, "a node has another type", node);
  const auto inner = graphs_within(current);
  const auto wanted_inner = graphs_within(wanted);
  if (const auto* conditional = std::get_if<Conditional>(&current)) {
    if (conditional->type != std::get<Conditional>(wanted).type || inner.size() != wanted_inner.size())
      throw UpdateError(cudaGraphExecUpdateErrorNotSupported, "a conditional node cannot change", node);
  }
  for (size_t index = 0; index < inner.size(); ++index) check_update(*inner[index], *wanted_inner[index], flags);

  const char* reason = nullptr;
  if (const auto* copy = std::get_if<Copy>(&current)) reason = forbidden_change(*copy, std::get<Copy>(wanted));
  if (const auto* fill = std::get_if<Fill>(&current)) reason = forbidden_change(*fill, std::get<Fill>(wanted));
  if (reason != nullptr) throw UpdateError(cudaGraphExecUpdateErrorParametersChanged, reason, node);
  // A library's work is a kernel node too.
  if (std::holds_alternative<KernelLaunch>(current) && std::holds_alternative<KernelLaunch>(wanted))
    check_kernel_update(std::get<KernelLaunch>(current), std::get<KernelLaunch>(wanted), flags, node);
}

}  // namespace drywarp::runtime
