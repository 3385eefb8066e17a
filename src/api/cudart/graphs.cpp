// Entry points for whole graphs: their structure, instantiation, launch, memory and user objects.
#include "graph_handles.h"

#include <algorithm>
#include <climits>

#include "runtime/graphs/graph_picture.h"
#include "runtime/graphs/graph_rules.h"
#include "support/error.h"
#include "support/file.h"

using namespace drywarp::api;

namespace {

// With no array, counts the nodes; otherwise fills it, with null past the last node.
void list_nodes(std::span<const Edge> edges, cudaGraphNode_t* nodes, cudaGraphEdgeData* data, size_t* count) {
  if (nodes == nullptr) {
    require(data == nullptr);
    at(count) = edges.size();
    return;
  }
  if (data == nullptr) require_no_edge_data(edges);
  for (size_t index = 0; index < at(count); ++index) {
    nodes[index] = Handle{index < edges.size() ? edges[index].node->handle() : nullptr};
    if (data != nullptr) data[index] = index < edges.size() ? edges[index].data : cudaGraphEdgeData{};
  }
  *count = std::min(*count, edges.size());
}

Edges nodes_in(cudaGraph_t graph, bool only_roots) {
  Edges nodes;
  for (const auto& node : graph_of(graph).nodes()) {
    if (!only_roots || node->dependencies().empty()) nodes.push_back({node.get()});
  }
  return nodes;
}

cudaError_t change_edges(cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                         const cudaGraphEdgeData* data, size_t count, void (Graph::*change)(const Edge&, Node&)) {
  return call([&] {
    const Edges sources = edges_from(from, data, count);
    const Edges targets = edges_from(to, nullptr, count);
    for (size_t index = 0; index < count; ++index) (graph_of(graph).*change)(sources[index], *targets[index].node);
  });
}

void require_not_being_captured(const Graph& graph) {
  if (Runtime::get().issue_order().is_being_captured(graph))
    fail(cudaErrorIllegalState, {"a stream is being captured into the graph"});
}

void instantiate(cudaGraphExec_t* executable, cudaGraph_t graph, uint64_t flags) {
  usable_device();
  require(executable != nullptr);
  *executable = Handle{Runtime::get().executable_graphs.add(std::make_shared<ExecutableGraph>(graph_of(graph), flags))};
}

}  // namespace

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  return call([&] {
    require(graph != nullptr && flags == 0);
    *graph = Handle{Runtime::get().graphs.add(std::make_shared<Graph>())->handle()};
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return call([&] {
    require_not_being_captured(graph_of(graph));
    Runtime::get().graphs.remove(&graph_of(graph));
  });
}

cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t original) {
  return call([&] {
    require(clone != nullptr);
    const Node* holder = graph_of(original).holder();
    require(!is_exclusive(graph_of(original)) && (holder == nullptr || holder->type() != cudaGraphNodeTypeConditional),
            cudaErrorNotSupported);
    *clone = Handle{Runtime::get().graphs.add(graph_of(original).clone())->handle()};
  });
}

cudaError_t cudaGraphNodeFindInClone(cudaGraphNode_t* node, cudaGraphNode_t original, cudaGraph_t clone) {
  return call([&] { at(node) = Handle{at(graph_of(clone).find_clone_of(node_of(original))).handle()}; });
}

cudaError_t cudaGraphDestroyNode(cudaGraphNode_t handle) {
  return call([&] {
    Node& node = node_of(handle);
    require_not_being_captured(node.graph());
    node.graph().remove(node);
  });
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
  return call([&] { at(type) = node_of(node).type(); });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return call([&] { list_nodes(nodes_in(graph, false), nodes, nullptr, count); });
}

cudaError_t cudaGraphGetRootNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return call([&] { list_nodes(nodes_in(graph, true), nodes, nullptr, count); });
}

cudaError_t cudaGraphGetEdges(cudaGraph_t graph, cudaGraphNode_t* from, cudaGraphNode_t* to, cudaGraphEdgeData* edges,
                              size_t* count) {
  return call([&] {
    require((from == nullptr) == (to == nullptr));
    Edges sources;
    Edges targets;
    for (const auto& node : graph_of(graph).nodes()) {
      std::ranges::copy(node->dependencies(), std::back_inserter(sources));
      targets.resize(sources.size(), {node.get()});
    }
    size_t room = at(count);
    list_nodes(sources, from, edges, &room);
    list_nodes(targets, to, nullptr, count);
  });
}

cudaError_t cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t* nodes, cudaGraphEdgeData* edges,
                                         size_t* count) {
  return call([&] { list_nodes(node_of(node).dependencies(), nodes, edges, count); });
}

cudaError_t cudaGraphNodeGetDependentNodes(cudaGraphNode_t node, cudaGraphNode_t* nodes, cudaGraphEdgeData* edges,
                                           size_t* count) {
  return call([&] { list_nodes(node_of(node).dependents(), nodes, edges, count); });
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                                     const cudaGraphEdgeData* edges, size_t count) {
  return change_edges(graph, from, to, edges, count, &Graph::connect);
}

cudaError_t cudaGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                                        const cudaGraphEdgeData* edges, size_t count) {
  return change_edges(graph, from, to, edges, count, &Graph::disconnect);
}

// The picture always has the same details.
cudaError_t cudaGraphDebugDotPrint(cudaGraph_t graph, const char* path, unsigned /*details*/) {
  return call([&] {
    const std::string picture = draw_graph(graph_of(graph));
    try {
      drywarp::write_file(&at(path), picture);
    } catch (const drywarp::Error&) {
      fail(cudaErrorOperatingSystem);
    }
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  return call_outside_capture([&] { instantiate(executable, graph, flags); });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(executable, graph, flags);
}

cudaError_t cudaGraphInstantiateWithParams(cudaGraphExec_t* executable, cudaGraph_t graph,
                                           cudaGraphInstantiateParams* parameters) {
  return call_outside_capture([&] {
    at(parameters).errNode_out = nullptr;
    parameters->result_out = cudaGraphInstantiateError;
    try {
      instantiate(executable, graph, parameters->flags & ~uint64_t{cudaGraphInstantiateFlagUpload});
    } catch (const InstantiationError& error) {
      parameters->result_out = error.result;
      if (error.node != nullptr) parameters->errNode_out = Handle{error.node->handle()};
      throw;
    }
    parameters->result_out = cudaGraphInstantiateSuccess;
  });
}

cudaError_t cudaGraphExecGetFlags(cudaGraphExec_t executable, unsigned long long* flags) {
  return call([&] { at(flags) = executable_of(executable)->flags(); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return call_outside_capture([&] { Runtime::get().executable_graphs.remove(executable); });
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphExecUpdateResultInfo* verdict) {
  return call([&] {
    store_if_wanted(verdict, cudaGraphExecUpdateResultInfo{cudaGraphExecUpdateError});
    try {
      executable_of(executable)->update(graph_of(graph));
    } catch (const UpdateError& error) {
      store_if_wanted(verdict, error.info);
      throw;
    }
    store_if_wanted(verdict, cudaGraphExecUpdateResultInfo{cudaGraphExecUpdateSuccess});
  });
}

// There is nowhere to upload to.
cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t stream) {
  return call([&] { require(executable_of(executable) && uncaptured_stream_of(stream)); });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return call([&] { executable_of(executable)->launch(*stream_of(stream)); });
}

cudaError_t cudaGraphConditionalHandleCreate(cudaGraphConditionalHandle* handle, cudaGraph_t graph, unsigned value,
                                             unsigned flags) {
  return call([&] {
    device_of_current_context();
    require(handle != nullptr && flags <= cudaGraphCondAssignDefault);
    Condition& condition = *graph_of(graph).conditions.emplace_back(std::make_shared<Condition>());
    if (flags == cudaGraphCondAssignDefault) condition.value_at_launch = value;
    *handle = address_of(condition.handle());
  });
}

cudaError_t cudaDeviceGraphMemTrim(int device) {
  return call([&] { Runtime::get().device(device).graph_memory().trim(); });
}

cudaError_t cudaDeviceGetGraphMemAttribute(int device, cudaGraphMemAttributeType attribute, void* value) {
  return call(
      [&] { at(static_cast<uint64_t*>(value)) = Runtime::get().device(device).graph_memory().attribute(attribute); });
}

cudaError_t cudaDeviceSetGraphMemAttribute(int device, cudaGraphMemAttributeType attribute, void* value) {
  return call([&] {
    require(at(static_cast<uint64_t*>(value)) == 0);
    Runtime::get().device(device).graph_memory().reset_high_water_mark(attribute);
  });
}

cudaError_t cudaUserObjectCreate(cudaUserObject_t* handle, void* pointer, cudaHostFn_t destroy, unsigned count,
                                 unsigned flags) {
  return call_from_anywhere([&] {
    require(handle != nullptr && destroy != nullptr && count != 0 && count <= INT_MAX &&
            flags == cudaUserObjectNoDestructorSync);
    *handle = Handle{UserObject::create(destroy, pointer, count).handle()};
  });
}

cudaError_t cudaUserObjectRetain(cudaUserObject_t object, unsigned count) {
  return call_from_anywhere([&] { UserObject::from_handle(object).retain(count); });
}

cudaError_t cudaUserObjectRelease(cudaUserObject_t object, unsigned count) {
  return call_from_anywhere([&] { UserObject::from_handle(object).release(count); });
}

cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t handle, unsigned count, unsigned flags) {
  return call_from_anywhere([&] {
    require(count != 0 && flags <= cudaGraphUserObjectMove);
    const std::shared_ptr<UserObject> object = UserObject::from_handle(handle).shared_from_this();
    auto& references = graph_of(graph).user_objects;
    if (flags == cudaGraphUserObjectMove) object->release(count);
    references[object] += count;
  });
}

cudaError_t cudaGraphReleaseUserObject(cudaGraph_t graph, cudaUserObject_t handle, unsigned count) {
  return call_from_anywhere([&] {
    auto& references = graph_of(graph).user_objects;
    const auto entry = references.find(UserObject::from_handle(handle).shared_from_this());
    require(entry != references.end() && count != 0 && count <= entry->second);
    entry->second -= count;
    if (entry->second == 0) references.erase(entry);
  });
}
