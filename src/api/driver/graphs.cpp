// Functions for graphs whose structures or arguments differ from the runtime's.
#include "call.h"

#include "runtime/modules/function.h"

using namespace drywarp::api;
using namespace drywarp::api::driver;

namespace {

using NodeList = const CUgraphNode*;

// For both versions of the driver's structure, and of the runtime's.
template <class Result = cudaKernelNodeParams, class Given>
Result kernel_node(const Given& given) {
  return {given.func != nullptr ? static_cast<void*>(given.func) : given.kern,
          {given.gridDimX, given.gridDimY, given.gridDimZ},
          {given.blockDimX, given.blockDimY, given.blockDimZ},
          given.sharedMemBytes,
          given.kernelParams,
          given.extra};
}

// Calls a runtime function whose last argument is the node's description.
template <class Function, class... Arguments>
CUresult with_node(const CUDA_KERNEL_NODE_PARAMS* given, Function function, Arguments... arguments) {
  return answer([&] {
    const cudaKernelNodeParams kernel = kernel_node(at(given));
    return function(arguments..., &kernel);
  });
}

template <class Function, class... Arguments>
CUresult with_node(const CUDA_MEMCPY3D* given, Function function, Arguments... arguments) {
  return answer([&] {
    const cudaMemcpy3DParms copy = runtime_form(at(given));
    return function(arguments..., &copy);
  });
}

// The other kinds of node are laid out alike, and two of them have results.
template <class Function, class... Arguments>
CUresult with_node(CUgraphNodeParams* given, Function function, Arguments... arguments) {
  return answer([&] {
    if (at(given).type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP) refuse("nodes of memory operations are not supported");
    auto node = std::bit_cast<cudaGraphNodeParams>(*given);
    if (given->type == CU_GRAPH_NODE_TYPE_KERNEL || given->type == CU_GRAPH_NODE_TYPE_MEMCPY)
      std::ranges::fill(node.reserved1, 0);
    if (given->type == CU_GRAPH_NODE_TYPE_KERNEL) node.kernel = kernel_node<cudaKernelNodeParamsV2>(given->kernel);
    if (given->type == CU_GRAPH_NODE_TYPE_MEMCPY) node.memcpy = {.copyParams = runtime_form(given->memcpy.copyParams)};
    const cudaError_t status = function(arguments..., &node);
    if (given->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) given->alloc.dptr = address_of(node.alloc.dptr);
    if (given->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) given->conditional.phGraph_out = node.conditional.phGraph_out;
    return status;
  });
}

}  // namespace

CUresult cuGraphAddKernelNode_v2(CUgraphNode* node, CUgraph graph, NodeList after, size_t count,
                                 const CUDA_KERNEL_NODE_PARAMS* given) {
  return with_node(given, cudaGraphAddKernelNode, node, graph, after, count);
}

CUresult cuGraphKernelNodeSetParams_v2(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* given) {
  return with_node(given, cudaGraphKernelNodeSetParams, node);
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec executable, CUgraphNode node,
                                           const CUDA_KERNEL_NODE_PARAMS* given) {
  return with_node(given, cudaGraphExecKernelNodeSetParams, executable, node);
}

CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* parameters) {
  return answer([&] {
    require(parameters != nullptr);
    cudaKernelNodeParams kernel{};
    const cudaError_t status = cudaGraphKernelNodeGetParams(node, &kernel);
    if (status != cudaSuccess) return status;
    const auto [grid, block] = std::pair(kernel.gridDim, kernel.blockDim);
    const Handle function{Node::from_handle(node).as<KernelLaunch>().function.get()};
    *parameters = {function,           grid.x, grid.y, grid.z, block.x, block.y, block.z, kernel.sharedMemBytes,
                   kernel.kernelParams};
    return status;
  });
}

CUresult cuGraphAddMemcpyNode(CUgraphNode* node, CUgraph graph, NodeList after, size_t count,
                              const CUDA_MEMCPY3D* given, CUcontext /*context*/) {
  return with_node(given, cudaGraphAddMemcpyNode, node, graph, after, count);
}

CUresult cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D* given) {
  return with_node(given, cudaGraphMemcpyNodeSetParams, node);
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_MEMCPY3D* given,
                                        CUcontext /*context*/) {
  return with_node(given, cudaGraphExecMemcpyNodeSetParams, executable, node);
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* parameters) {
  return answer([&] {
    cudaMemcpy3DParms copy{};
    const cudaError_t status = cudaGraphMemcpyNodeGetParams(node, &copy);
    if (status == cudaSuccess) at(parameters) = driver_form(copy);
    return status;
  });
}

CUresult cuGraphAddMemsetNode(CUgraphNode* node, CUgraph graph, NodeList after, size_t count,
                              const CUDA_MEMSET_NODE_PARAMS* given, CUcontext /*context*/) {
  return answer_by(cudaGraphAddMemsetNode, node, graph, after, count, given);
}

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* given,
                                        CUcontext /*context*/) {
  return answer_by(cudaGraphExecMemsetNodeSetParams, executable, node, given);
}

CUresult cuGraphAddNode_v2(CUgraphNode* node, CUgraph graph, NodeList after, const CUgraphEdgeData* edges, size_t count,
                           CUgraphNodeParams* given) {
  return with_node(given, cudaGraphAddNode, node, graph, after, as<const cudaGraphEdgeData*>(edges), count);
}

CUresult cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams* given) {
  return with_node(given, cudaGraphNodeSetParams, node);
}

CUresult cuGraphExecNodeSetParams(CUgraphExec executable, CUgraphNode node, CUgraphNodeParams* given) {
  return with_node(given, cudaGraphExecNodeSetParams, executable, node);
}

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle* handle, CUgraph graph, CUcontext context,
                                        unsigned value, unsigned flags) {
  return answer([&] {
    Contexts::push(Contexts::get().from_handle(context));
    const cudaError_t status = pass(cudaGraphConditionalHandleCreate, handle, graph, value, flags);
    Contexts::pop();
    return status;
  });
}

// The versions from before edges had data, and from before instantiation had flags.

CUresult cuGraphAddNode(CUgraphNode* node, CUgraph graph, NodeList after, size_t count, CUgraphNodeParams* given) {
  return cuGraphAddNode_v2(node, graph, after, nullptr, count, given);
}

CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, size_t* count) {
  return answer_by(cudaGraphGetEdges, graph, from, to, nullptr, count);
}

CUresult cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode* nodes, size_t* count) {
  return answer_by(cudaGraphNodeGetDependencies, node, nodes, nullptr, count);
}

CUresult cuGraphNodeGetDependentNodes(CUgraphNode node, CUgraphNode* nodes, size_t* count) {
  return answer_by(cudaGraphNodeGetDependentNodes, node, nodes, nullptr, count);
}

CUresult cuGraphAddDependencies(CUgraph graph, NodeList from, NodeList to, size_t count) {
  return answer_by(cudaGraphAddDependencies, graph, from, to, nullptr, count);
}

CUresult cuGraphRemoveDependencies(CUgraph graph, NodeList from, NodeList to, size_t count) {
  return answer_by(cudaGraphRemoveDependencies, graph, from, to, nullptr, count);
}

CUresult cuGraphInstantiate_v2(CUgraphExec* executable, CUgraph graph, CUgraphNode* faulty_node, char* log,
                               size_t log_size) {
  store_if_wanted(faulty_node, nullptr);
  if (log_size != 0) store_if_wanted(log, '\0');
  return answer_by(cudaGraphInstantiateWithFlags, executable, graph, 0ULL);
}
