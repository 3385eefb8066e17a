// Entry points for adding nodes to graphs, and for reading and changing their parameters.
#include "arguments.h"
#include "graph_handles.h"

#include <algorithm>

#include "launch_attributes.h"
#include "runtime/modules/function.h"

using namespace drywarp::api;

namespace {

using Describe = std::function<Operation()>;
using Dependencies = const cudaGraphNode_t*;

// Several of these serve both versions of a structure.

template <class Parameters>
Operation kernel_operation(const Parameters& given) {
  return launch_of(given.func, shape_of(given.gridDim, given.blockDim, given.sharedMemBytes), given.kernelParams,
                   given.extra);
}

template <class Transfer>
Operation transfer_operation(Transfer transfer) {
  require_no_fault();
  if (transfer.extent.empty()) fail(cudaErrorInvalidValue, {"a node cannot copy or set 0 bytes"});
  return transfer;
}

template <class Parameters>
Operation fill_operation(const Parameters& given) {
  return transfer_operation(
      fill_of({given.dst, given.pitch, given.value, given.elementSize, given.width, given.height}));
}

std::shared_ptr<Event> event_for_node(cudaEvent_t handle) {
  require(handle != nullptr);
  return event_of(handle);
}

template <class Parameters>
Operation host_operation(const Parameters& given) {
  require(given.fn != nullptr);
  return HostCall{.function = given.fn, .argument = given.userData};
}

template <class Parameters>
Operation allocate_operation(Parameters& given) {
  require(given.poolProps.allocType == cudaMemAllocationTypePinned &&
          given.poolProps.location.type == cudaMemLocationTypeDevice);
  Device& device = Runtime::get().device(given.poolProps.location.id);
  require(given.poolProps.handleTypes == cudaMemHandleTypeNone, cudaErrorNotSupported);
  drywarp::machine::DeviceSet users = 0;
  for (const cudaMemAccessDesc& grant : array_at(given.accessDescs, given.accessDescCount)) {
    require(grant.flags > cudaMemAccessFlagsProtRead, cudaErrorNotSupported);
    require(grant.flags == cudaMemAccessFlagsProtReadWrite);
    users |= drywarp::machine::DeviceSet{1} << Runtime::get().device(grant.location.id).index();
  }
  const auto buffer = device.graph_memory().reserve(given.bytesize);
  Runtime::get().memory().space().grant(buffer->address(), buffer->size(), {users, users});
  given.dptr = pointer_to(buffer->address());
  return AllocateMemory{&device, buffer};
}

Operation free_operation(void* pointer) {
  const std::optional<Allocation> allocation = Runtime::get().memory().find(address_of(pointer));
  Device& device = Runtime::get().device(allocation ? int(allocation->device) : 0);
  return FreeMemory{&device, device.graph_memory().find(address_of(pointer))};
}

Operation child_operation(const cudaChildGraphNodeParams& given) {
  Graph& graph = graph_of(given.graph);
  require(!graph.contains({cudaGraphNodeTypeConditional}), cudaErrorNotSupported);
  if (given.ownership == cudaGraphChildGraphOwnershipMove) return ChildGraph{Runtime::get().graphs.remove(&graph)};
  require(!graph.contains({cudaGraphNodeTypeMemAlloc, cudaGraphNodeTypeMemFree}), cudaErrorNotSupported);
  return ChildGraph{graph.clone()};
}

Operation conditional_operation(const cudaConditionalNodeParams& given) {
  const unsigned most = given.type == cudaGraphCondTypeSwitch ? 1 << 16 : given.type == cudaGraphCondTypeIf ? 2 : 1;
  require(unsigned(given.type) <= cudaGraphCondTypeSwitch && given.size >= 1 && given.size <= most);
  Conditional conditional{Condition::from_handle(pointer_to(given.handle)).shared_from_this(), given.type};
  std::generate_n(std::back_inserter(conditional.bodies), given.size, std::make_shared<Graph>);
  return conditional;
}

bool is_zero(const auto& words) {
  return std::ranges::all_of(words, [](auto word) { return word == decltype(word){}; });
}

size_t used_size(const cudaGraphNodeParams& given) {
  switch (given.type) {
    case cudaGraphNodeTypeHost: return sizeof given.host;
    case cudaGraphNodeTypeGraph: return sizeof given.graph;
    case cudaGraphNodeTypeWaitEvent:
    case cudaGraphNodeTypeEventRecord:
    case cudaGraphNodeTypeMemFree: return sizeof given.free;
    case cudaGraphNodeTypeEmpty: return 0;
    default: return sizeof given.memcpy;  // the largest: the driver's forms of the others have more fields
  }
}

Operation operation_of(cudaGraphNodeParams& given) {
  const size_t used = used_size(given);
  if (!is_zero(given.reserved0) || given.reserved2 != 0 ||
      !is_zero(std::span(given.reserved1).subspan(used / sizeof(long long))))
    fail(cudaErrorInvalidValue, {"the unused bytes of the node's parameters must be 0"});
  switch (given.type) {
    case cudaGraphNodeTypeKernel: return kernel_operation(given.kernel);
    case cudaGraphNodeTypeMemcpy:
      require(given.memcpy.flags == 0 && is_zero(std::as_bytes(std::span(&given.memcpy.reserved, 1))));
      return transfer_operation(copy_of(given.memcpy.copyParams));
    case cudaGraphNodeTypeMemset: return fill_operation(given.memset);
    case cudaGraphNodeTypeHost: return host_operation(given.host);
    case cudaGraphNodeTypeGraph: return child_operation(given.graph);
    case cudaGraphNodeTypeEmpty: return Marker{};
    case cudaGraphNodeTypeWaitEvent: return WaitForEvent{event_for_node(given.eventWait.event)};
    case cudaGraphNodeTypeEventRecord: return RecordEvent{event_for_node(given.eventRecord.event)};
    case cudaGraphNodeTypeMemAlloc: return allocate_operation(given.alloc);
    case cudaGraphNodeTypeMemFree: return free_operation(given.free.dptr);
    case cudaGraphNodeTypeConditional: return conditional_operation(given.conditional);
    case cudaGraphNodeTypeExtSemaphoreSignal:
    case cudaGraphNodeTypeExtSemaphoreWait: refuse("external semaphores are not supported");
    default: fail(cudaErrorInvalidValue);
  }
}

LaunchShape with_attributes_of(LaunchShape source, const LaunchShape& sizes) {
  source.grid = sizes.grid;
  source.block = sizes.block;
  source.dynamic_shared = sizes.dynamic_shared;
  return source;
}

// New parameters leave a kernel node's attributes as they were.
Operation replacing(const Node& node, Operation operation) {
  require(node.operation.index() == operation.index());
  require(node.type() != cudaGraphNodeTypeMemAlloc && node.type() != cudaGraphNodeTypeMemFree &&
              node.type() != cudaGraphNodeTypeConditional,
          cudaErrorNotSupported);
  if (auto* launch = std::get_if<KernelLaunch>(&operation)) {
    const auto& old = std::get<KernelLaunch>(node.operation);
    LaunchShape shape = with_attributes_of(old.shape, launch->shape);
    if (launch->shape.cluster || old.function->required_cluster(*old.device)) shape.cluster = launch->shape.cluster;
    reshape(*launch, shape);
  }
  return operation;
}

cudaError_t add(cudaGraphNode_t* node, cudaGraph_t handle, Dependencies after, size_t count, const Describe& describe,
                const cudaGraphEdgeData* edges = nullptr) {
  return call([&] {
    require(node != nullptr);
    Graph& graph = graph_of(handle);
    const Edges dependencies = edges_from(after, edges, count);
    *node = Handle{graph.add(describe(), dependencies).handle()};
  });
}

cudaError_t set(cudaGraphNode_t node, const Describe& describe) {
  return call([&] { node_of(node).replace(replacing(node_of(node), describe())); });
}

cudaError_t set(cudaGraphExec_t executable, cudaGraphNode_t node, const Describe& describe) {
  return call([&] {
    const std::shared_ptr<ExecutableGraph> graph = executable_of(executable);
    graph->set_operation(node_of(node), replacing(graph->node_for(node_of(node)), describe()));
  });
}

Node& switchable_node(cudaGraphExec_t executable, cudaGraphNode_t handle) {
  Node& node = executable_of(executable)->node_for(node_of(handle));
  require(node.type() == cudaGraphNodeTypeKernel || node.type() == cudaGraphNodeTypeMemcpy ||
          node.type() == cudaGraphNodeTypeMemset);
  return node;
}

cudaMemcpy3DParms parameters_of(const Copy& copy) {
  cudaMemcpy3DParms parameters{.srcPtr = {pointer_to(copy.from.start), copy.from.pitch},
                               .dstPtr = {pointer_to(copy.to.start), copy.to.pitch},
                               .extent = {copy.extent.width, copy.extent.height, copy.extent.depth},
                               .kind = copy.direction};
  if (copy.description) parameters = *copy.description;
  parameters.srcPtr.xsize = parameters.dstPtr.xsize = 0;  // a card does not keep them
  return parameters;
}

}  // namespace

#define UNPARENTHESIZE(...) __VA_ARGS__

// The three entry points that take the same description of a node: to add it to a graph, to change it there, and to
// change it in an instantiated graph.
#define NODE_FUNCTIONS(add_name, set_name, executable_set_name, parameters, operation)                           \
  cudaError_t add_name(cudaGraphNode_t* node, cudaGraph_t graph, Dependencies after, size_t count,               \
                       UNPARENTHESIZE parameters) {                                                              \
    return add(node, graph, after, count, [&] { return operation; });                                            \
  }                                                                                                              \
  cudaError_t set_name(cudaGraphNode_t node, UNPARENTHESIZE parameters) {                                        \
    return set(node, [&] { return operation; });                                                                 \
  }                                                                                                              \
  cudaError_t executable_set_name(cudaGraphExec_t executable, cudaGraphNode_t node, UNPARENTHESIZE parameters) { \
    return set(executable, node, [&] { return operation; });                                                     \
  }

// clang-format off
NODE_FUNCTIONS(cudaGraphAddKernelNode, cudaGraphKernelNodeSetParams, cudaGraphExecKernelNodeSetParams,
               (const cudaKernelNodeParams* given), kernel_operation(at(given)))
NODE_FUNCTIONS(cudaGraphAddMemcpyNode, cudaGraphMemcpyNodeSetParams, cudaGraphExecMemcpyNodeSetParams,
               (const cudaMemcpy3DParms* given), transfer_operation(copy_of(at(given))))
NODE_FUNCTIONS(cudaGraphAddMemcpyNode1D, cudaGraphMemcpyNodeSetParams1D, cudaGraphExecMemcpyNodeSetParams1D,
               (void* to, const void* from, size_t size, cudaMemcpyKind direction),
               transfer_operation(linear_copy(to, from, size, direction)))
NODE_FUNCTIONS(cudaGraphAddMemcpyNodeToSymbol, cudaGraphMemcpyNodeSetParamsToSymbol,
               cudaGraphExecMemcpyNodeSetParamsToSymbol,
               (const void* symbol, const void* from, size_t size, size_t offset, cudaMemcpyKind direction),
               transfer_operation(copy_to_symbol(symbol, from, size, offset, direction)))
NODE_FUNCTIONS(cudaGraphAddMemcpyNodeFromSymbol, cudaGraphMemcpyNodeSetParamsFromSymbol,
               cudaGraphExecMemcpyNodeSetParamsFromSymbol,
               (void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind direction),
               transfer_operation(copy_from_symbol(to, symbol, size, offset, direction)))
NODE_FUNCTIONS(cudaGraphAddMemsetNode, cudaGraphMemsetNodeSetParams, cudaGraphExecMemsetNodeSetParams,
               (const cudaMemsetParams* given), fill_operation(at(given)))
NODE_FUNCTIONS(cudaGraphAddHostNode, cudaGraphHostNodeSetParams, cudaGraphExecHostNodeSetParams,
               (const cudaHostNodeParams* given), host_operation(at(given)))
NODE_FUNCTIONS(cudaGraphAddEventRecordNode, cudaGraphEventRecordNodeSetEvent, cudaGraphExecEventRecordNodeSetEvent,
               (cudaEvent_t event), RecordEvent{event_for_node(event)})
NODE_FUNCTIONS(cudaGraphAddEventWaitNode, cudaGraphEventWaitNodeSetEvent, cudaGraphExecEventWaitNodeSetEvent,
               (cudaEvent_t event), WaitForEvent{event_for_node(event)})
// clang-format on

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* node, cudaGraph_t graph, Dependencies after, size_t count) {
  return add(node, graph, after, count, [] { return Marker{}; });
}

cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t* node, cudaGraph_t graph, Dependencies after, size_t count,
                                       cudaGraph_t child) {
  return add(node, graph, after, count, [&] { return child_operation({child}); });
}

cudaError_t cudaGraphExecChildGraphNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node, cudaGraph_t child) {
  return set(executable, node, [&] { return child_operation({child}); });
}

cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t* node, cudaGraph_t graph, Dependencies after, size_t count,
                                     cudaMemAllocNodeParams* given) {
  return add(node, graph, after, count, [&] { return allocate_operation(at(given)); });
}

cudaError_t cudaGraphAddMemFreeNode(cudaGraphNode_t* node, cudaGraph_t graph, Dependencies after, size_t count,
                                    void* pointer) {
  return add(node, graph, after, count, [&] { return free_operation(pointer); });
}

cudaError_t cudaGraphAddNode(cudaGraphNode_t* handle, cudaGraph_t graph, Dependencies after,
                             const cudaGraphEdgeData* edges, size_t count, cudaGraphNodeParams* given) {
  const cudaError_t status = add(
      handle, graph, after, count,
      [&] {
        require(at(given).type != cudaGraphNodeTypeGraph || given->graph.graph != graph);
        return operation_of(*given);
      },
      edges);
  if (status != cudaSuccess || given->type != cudaGraphNodeTypeConditional) return status;
  return call([&] {
    Node& node = node_of(*handle);
    for (const auto& body : graphs_within(node.operation)) node.lent_pointers.push_back(body->handle());
    given->conditional.phGraph_out = reinterpret_cast<cudaGraph_t*>(node.lent_pointers.data());
  });
}

cudaError_t cudaGraphNodeSetParams(cudaGraphNode_t node, cudaGraphNodeParams* given) {
  return set(node, [&] { return operation_of(at(given)); });
}

cudaError_t cudaGraphExecNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node, cudaGraphNodeParams* given) {
  return set(executable, node, [&] { return operation_of(at(given)); });
}

cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node, unsigned enabled) {
  return call([&] { switchable_node(executable, node).enabled = enabled != 0; });
}

cudaError_t cudaGraphNodeGetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node, unsigned* enabled) {
  return call([&] { at(enabled) = unsigned(switchable_node(executable, node).enabled); });
}

cudaError_t cudaGraphKernelNodeGetParams(cudaGraphNode_t handle, cudaKernelNodeParams* parameters) {
  return call([&] {
    Node& node = node_of(handle);
    auto& launch = node.as<KernelLaunch>();
    node.lent_pointers.clear();
    for (const auto& parameter : launch.function->prepare(*launch.device).signature->parameters) {
      node.lent_pointers.push_back(&launch.parameters[parameter.frame_offset]);
    }
    const auto& [grid, block] = std::pair(launch.shape.grid, launch.shape.block);
    at(parameters) = {const_cast<void*>(launch.function->host_address),
                      {grid.x, grid.y, grid.z},
                      {block.x, block.y, block.z},
                      unsigned(launch.shape.dynamic_shared),
                      node.lent_pointers.data()};
  });
}

cudaError_t cudaGraphKernelNodeSetAttribute(cudaGraphNode_t handle, cudaKernelNodeAttrID attribute,
                                            const cudaKernelNodeAttrValue* value) {
  return call([&] {
    require_no_fault();
    auto& launch = node_of(handle).as<KernelLaunch>();
    LaunchShape shape = launch.shape;
    set_attribute(shape, AttributeUse::node, attribute, at(value));
    reshape(launch, shape);
  });
}

cudaError_t cudaGraphKernelNodeGetAttribute(cudaGraphNode_t node, cudaKernelNodeAttrID attribute,
                                            cudaKernelNodeAttrValue* value) {
  return call(
      [&] { at(value) = get_attribute(node_of(node).as<KernelLaunch>().shape, AttributeUse::node, attribute); });
}

cudaError_t cudaGraphKernelNodeCopyAttributes(cudaGraphNode_t to, cudaGraphNode_t from) {
  return call([&] {
    auto& launch = node_of(to).as<KernelLaunch>();
    reshape(launch, with_attributes_of(node_of(from).as<KernelLaunch>().shape, launch.shape));
  });
}

cudaError_t cudaGraphMemcpyNodeGetParams(cudaGraphNode_t node, cudaMemcpy3DParms* parameters) {
  return call([&] { at(parameters) = parameters_of(node_of(node).as<Copy>()); });
}

cudaError_t cudaGraphMemsetNodeGetParams(cudaGraphNode_t node, cudaMemsetParams* parameters) {
  return call([&] {
    const Fill& fill = node_of(node).as<Fill>();
    at(parameters) = {
        pointer_to(fill.to.start), fill.to.pitch, fill.value, fill.element_size, fill.extent.width / fill.element_size,
        fill.extent.height};
  });
}

cudaError_t cudaGraphHostNodeGetParams(cudaGraphNode_t node, cudaHostNodeParams* parameters) {
  return call([&] {
    const HostCall& host = node_of(node).as<HostCall>();
    at(parameters) = {host.function, host.argument};
  });
}

cudaError_t cudaGraphChildGraphNodeGetGraph(cudaGraphNode_t node, cudaGraph_t* graph) {
  return call([&] { at(graph) = Handle{node_of(node).as<ChildGraph>().graph->handle()}; });
}

cudaError_t cudaGraphEventRecordNodeGetEvent(cudaGraphNode_t node, cudaEvent_t* event) {
  return call([&] { at(event) = Handle{node_of(node).as<RecordEvent>().event.get()}; });
}

cudaError_t cudaGraphEventWaitNodeGetEvent(cudaGraphNode_t node, cudaEvent_t* event) {
  return call([&] { at(event) = Handle{node_of(node).as<WaitForEvent>().event.get()}; });
}

cudaError_t cudaGraphMemAllocNodeGetParams(cudaGraphNode_t node, cudaMemAllocNodeParams* parameters) {
  return call([&] {
    const auto& [device, buffer] = node_of(node).as<AllocateMemory>();
    at(parameters) = {.poolProps = {.allocType = cudaMemAllocationTypePinned,
                                    .location = {cudaMemLocationTypeDevice, int(device->index())}},
                      .bytesize = buffer->size(),
                      .dptr = pointer_to(buffer->address())};
  });
}

cudaError_t cudaGraphMemFreeNodeGetParams(cudaGraphNode_t node, void* pointer) {
  return call([&] { at(static_cast<void**>(pointer)) = pointer_to(node_of(node).as<FreeMemory>().buffer->address()); });
}
