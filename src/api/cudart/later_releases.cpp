// The functions that CUDA 13.1 and later have added. The toolkit's headers may or may not declare them, so each has a
// name of its own here, and the real one as its symbol. The loader's hooks give the others a stub that names them.
#include "graph_handles.h"

#include "runtime/modules/registry.h"

using namespace drywarp::api;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LATER_FUNCTION(name, ...)                                  \
  DRYWARP_EXPORT cudaError_t later_##name(__VA_ARGS__) asm(#name); \
  cudaError_t later_##name(__VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

LATER_FUNCTION(cudaFuncGetParamCount, const void* kernel, size_t* count) {
  return call(
      [&] { at(count) = Registry::get().function(kernel)->prepare(usable_device()).signature->parameters.size(); });
}

// The mode says whether the thread that runs host functions sleeps or spins.
LATER_FUNCTION(cudaLaunchHostFunc_v2, cudaStream_t stream, cudaHostFn_t function, void* argument, unsigned mode) {
  return mode <= 1 ? cudaLaunchHostFunc(stream, function, argument) : call([] { require(false); });
}

LATER_FUNCTION(cudaLaunchHostFunc_v2_ptsz, cudaStream_t stream, cudaHostFn_t function, void* argument, unsigned mode) {
  const PerThreadDefault scope;
  return later_cudaLaunchHostFunc_v2(stream, function, argument, mode);
}

LATER_FUNCTION(cudaMemcpyWithAttributesAsync, void* to, const void* from, size_t size, cudaMemcpyAttributes* attributes,
               cudaStream_t stream) {
  size_t first = 0;
  return cudaMemcpyBatchAsync(&to, &from, &size, 1, attributes, &first, 1, stream);
}

LATER_FUNCTION(cudaMemcpyWithAttributesAsync_ptsz, void* to, const void* from, size_t size,
               cudaMemcpyAttributes* attributes, cudaStream_t stream) {
  const PerThreadDefault scope;
  return later_cudaMemcpyWithAttributesAsync(to, from, size, attributes, stream);
}

// No call gives a program another context than the current one, which null stands for.
LATER_FUNCTION(cudaGraphConditionalHandleCreate_v2, cudaGraphConditionalHandle* handle, cudaGraph_t graph,
               void* context, unsigned value, unsigned flags) {
  return context == nullptr ? cudaGraphConditionalHandleCreate(handle, graph, value, flags)
                            : call([] { require(false); });
}

LATER_FUNCTION(cudaGraphNodeGetContainingGraph, cudaGraphNode_t node, cudaGraph_t* graph) {
  return call([&] { at(graph) = reinterpret_cast<cudaGraph_t>(&node_of(node).graph()); });
}

LATER_FUNCTION(cudaGraphGetId, cudaGraph_t graph, unsigned* id) {
  return call([&] { at(id) = graph_of(graph).id; });
}

LATER_FUNCTION(cudaGraphExecGetId, cudaGraphExec_t graph, unsigned* id) {
  return call([&] { at(id) = executable_of(graph)->id; });
}

LATER_FUNCTION(cudaGraphNodeGetLocalId, cudaGraphNode_t node, unsigned* id) {
  return call([&] { at(id) = unsigned(node_of(node).index()); });
}

LATER_FUNCTION(cudaGraphNodeGetToolsId, cudaGraphNode_t handle, unsigned long long* id) {
  return call([&] {
    const Node& node = node_of(handle);
    at(id) = uint64_t{node.graph().id} << 32 | node.index();
  });
}
