// Entry points for whole graphs: their structure, instantiation, launch, memory and user objects.
#include "graph_handles.h"

#include <algorithm>
#include <climits>

#include "runtime/graphs/capture.h"
#include "runtime/graphs/graph_picture.h"
#include "support/error.h"
#include "support/file.h"

using namespace drywarp::api;

namespace {

// With no array, counts the nodes; otherwise fills it, with null past the last node.
void list_nodes(std::span<Node* const> nodes, cudaGraphNode_t* array, cudaGraphEdgeData* edges, size_t* count) {
  if (array == nullptr) {
    at(count) = nodes.size();
    return;
  }
  for (size_t index = 0; index < at(count); ++index) {
    array[index] = Handle{index < nodes.size() ? nodes[index]->handle() : nullptr};
    if (edges != nullptr) edges[index] = {};
  }
  *count = std::min(*count, nodes.size());
}

std::vector<Node*> nodes_in(cudaGraph_t graph, bool only_roots) {
  std::vector<Node*> nodes;
  for (const auto& node : graph_of(graph).nodes()) {
    if (!only_roots || node->dependencies().empty()) nodes.push_back(node.get());
  }
  return nodes;
}

cudaError_t change_edges(cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to, size_t count,
                         void (Graph::*change)(Node&, Node&)) {
  return call([&] {
    const std::vector<Node*> sources = nodes_of(from, count);
    const std::vector<Node*> targets = nodes_of(to, count);
    for (size_t index = 0; index < count; ++index) (graph_of(graph).*change)(*sources[index], *targets[index]);
  });
}

}  // namespace

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  return call([&] {
    require(graph != nullptr && flags == 0);
    *graph = Handle{Runtime::get().graphs.add(std::make_shared<Graph>())->handle()};
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return call([&] { Runtime::get().graphs.remove(&graph_of(graph)); });
}

cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t original) {
  return call([&] {
    require(clone != nullptr);
    require(!graph_of(original).contains(
                {cudaGraphNodeTypeMemAlloc, cudaGraphNodeTypeMemFree, cudaGraphNodeTypeConditional}),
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
    require(node.type() != cudaGraphNodeTypeMemAlloc && node.type() != cudaGraphNodeTypeMemFree, cudaErrorNotSupported);
    const std::scoped_lock lock(Runtime::get().platform().issue_mutex);
    for (const auto& capture : Runtime::get().platform().captures)
      require(&capture->graph() != &node.graph(), cudaErrorIllegalState);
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
    std::vector<Node*> sources;
    std::vector<Node*> targets;
    for (const auto& node : graph_of(graph).nodes()) {
      std::ranges::copy(node->dependencies(), std::back_inserter(sources));
      targets.resize(sources.size(), node.get());
    }
    size_t room = at(count);
    list_nodes(sources, from, edges, &room);
    list_nodes(targets, to, edges, count);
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
                                     const cudaGraphEdgeData* /*edges*/, size_t count) {
  return change_edges(graph, from, to, count, &Graph::connect);
}

cudaError_t cudaGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                                        const cudaGraphEdgeData* /*edges*/, size_t count) {
  return change_edges(graph, from, to, count, &Graph::disconnect);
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
  return call([&] {
    usable_device();
    require(executable != nullptr);
    *executable =
        Handle{Runtime::get().executable_graphs.add(std::make_shared<ExecutableGraph>(graph_of(graph), flags))};
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(executable, graph, flags);
}

cudaError_t cudaGraphInstantiateWithParams(cudaGraphExec_t* executable, cudaGraph_t graph,
                                           cudaGraphInstantiateParams* parameters) {
  if (parameters == nullptr) return cudaError_t(record_error(cudaErrorInvalidValue));
  const cudaError_t status = cudaGraphInstantiateWithFlags(executable, graph, parameters->flags);
  parameters->errNode_out = nullptr;
  parameters->result_out = status == cudaSuccess ? cudaGraphInstantiateSuccess : cudaGraphInstantiateError;
  return status;
}

cudaError_t cudaGraphExecGetFlags(cudaGraphExec_t executable, unsigned long long* flags) {
  return call([&] { at(flags) = executable_of(executable)->flags() & ~uint64_t{cudaGraphInstantiateFlagUpload}; });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return call([&] { Runtime::get().executable_graphs.remove(executable); });
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphExecUpdateResultInfo* verdict) {
  return call([&] {
    at(verdict) = {cudaGraphExecUpdateError};
    *verdict = executable_of(executable)->update(graph_of(graph));
    require(verdict->result == cudaGraphExecUpdateSuccess, cudaErrorGraphExecUpdateFailure);
  });
}

// There is nowhere to upload to.
cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t stream) {
  return call([&] { require(executable_of(executable) && stream_of(stream)); });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return call([&] { executable_of(executable)->launch(*stream_of(stream)); });
}

cudaError_t cudaGraphConditionalHandleCreate(cudaGraphConditionalHandle* handle, cudaGraph_t graph, unsigned value,
                                             unsigned flags) {
  return call([&] {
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
  return call([&] {
    require(handle != nullptr && destroy != nullptr && count != 0 && count <= INT_MAX &&
            flags == cudaUserObjectNoDestructorSync);
    *handle = Handle{UserObject::create(destroy, pointer, count).handle()};
  });
}

cudaError_t cudaUserObjectRetain(cudaUserObject_t object, unsigned count) {
  return call([&] { UserObject::from_handle(object).retain(count); });
}

cudaError_t cudaUserObjectRelease(cudaUserObject_t object, unsigned count) {
  return call([&] { UserObject::from_handle(object).release(count); });
}

cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t handle, unsigned count, unsigned flags) {
  return call([&] {
    require(count != 0 && flags <= cudaGraphUserObjectMove);
    const std::shared_ptr<UserObject> object = UserObject::from_handle(handle).shared_from_this();
    auto& references = graph_of(graph).user_objects;
    if (flags == cudaGraphUserObjectMove) object->release(count);
    references[object] += count;
  });
}

cudaError_t cudaGraphReleaseUserObject(cudaGraph_t graph, cudaUserObject_t handle, unsigned count) {
  return call([&] {
    auto& references = graph_of(graph).user_objects;
    const auto entry = references.find(UserObject::from_handle(handle).shared_from_this());
    require(entry != references.end() && count != 0 && count <= entry->second);
    entry->second -= count;
    if (entry->second == 0) references.erase(entry);
  });
}
