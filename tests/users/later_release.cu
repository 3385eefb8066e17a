// Built by the newest nvcc, for what CUDA has gained since 13.0. It prints nothing while all is well.
#include <cstdio>

#define EXPECT(condition) \
  if (!(condition)) std::printf("line %d: %s\n", __LINE__, cudaGetErrorName(cudaGetLastError()))

__global__ void add(int* sum, int addend) { *sum += addend; }

int main(int count, char** /*words*/) {
#if CUDART_VERSION >= 13020
  cudaExecutionContext_t context = nullptr;
  if (count > 1) return cudaDeviceGetExecutionCtx(&context, 0) != cudaErrorNotSupported;

  cudaStream_t stream = nullptr;
  int *sum = nullptr, result = 3;
  cudaStreamCreate(&stream);
  cudaMalloc(&sum, sizeof(int));
  cudaMemcpyAttributes attributes{};
  attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  EXPECT(cudaMemcpyWithAttributesAsync(sum, &result, sizeof(int), &attributes, stream) == cudaSuccess);
  size_t parameters = 0;
  EXPECT(cudaFuncGetParamCount(reinterpret_cast<const void*>(add), &parameters) == cudaSuccess && parameters == 2);

  cudaGraph_t graph = nullptr, holder = nullptr;
  cudaGraphExec_t executable = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  add<<<1, 1, 0, stream>>>(sum, 1);
  add<<<1, 1, 0, stream>>>(sum, 3);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, stream);
  cudaMemcpyAsync(&result, sum, sizeof(int), cudaMemcpyDeviceToHost, stream);
  const auto twice = [](void* value) { *static_cast<int*>(value) *= 2; };
  EXPECT(cudaLaunchHostFunc_v2(stream, twice, &result, cudaHostTaskSpinWait) == cudaSuccess);
  EXPECT(cudaStreamSynchronize(stream) == cudaSuccess && result == 14);

  cudaGraphNode_t nodes[2];
  size_t node_count = 2;
  unsigned ids[4] = {};
  unsigned long long tools_ids[2] = {};
  cudaGraphGetNodes(graph, nodes, &node_count);
  EXPECT(cudaGraphNodeGetContainingGraph(nodes[1], &holder) == cudaSuccess && holder == graph);
  EXPECT(cudaGraphGetId(graph, ids) == cudaSuccess && cudaGraphExecGetId(executable, ids + 1) == cudaSuccess);
  for (int index = 0; index < 2; ++index) {
    EXPECT(cudaGraphNodeGetLocalId(nodes[index], ids + 2 + index) == cudaSuccess);
    EXPECT(cudaGraphNodeGetToolsId(nodes[index], tools_ids + index) == cudaSuccess);
  }
  EXPECT(ids[0] != ids[1] && ids[2] != ids[3] && tools_ids[0] != tools_ids[1]);
  cudaGraphConditionalHandle condition = 0;
  EXPECT(cudaGraphConditionalHandleCreate_v2(&condition, graph) == cudaSuccess);
  return cudaFree(sum);
#else
  return std::printf("CUDA %d, and %d arguments\n", CUDART_VERSION, count);
#endif
}
