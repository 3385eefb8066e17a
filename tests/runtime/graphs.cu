// Graphs: capture and its rules, building by hand, update, memory nodes and conditionals.
#include <atomic>
#include <thread>

#include "check.cuh"

static __global__ void append(int* number, int digit) { *number = *number * 10 + digit; }

static __global__ void count_down(cudaGraphConditionalHandle again, int* left, int* number) {
  *number = *number * 10 + *left;
  cudaGraphSetConditional(again, --*left);
}

static cudaGraph_t new_graph() {
  cudaGraph_t graph = nullptr;
  OK(cudaGraphCreate(&graph, 0));
  return graph;
}

template <class Issue>
static cudaGraph_t captured(cudaStream_t stream, Issue issue) {
  cudaGraph_t graph = nullptr;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  issue();
  OK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

static cudaGraphExec_t instantiate(cudaGraph_t graph, unsigned long long flags = 0) {
  cudaGraphExec_t executable = nullptr;
  OK(cudaGraphInstantiate(&executable, graph, flags));
  return executable;
}

// What one launch makes of a number that starts at zero.
static int outcome(cudaGraphExec_t executable, int* number) {
  OK(cudaMemset(number, 0, 4));
  OK(cudaGraphLaunch(executable, nullptr));
  return fetch(number);
}

struct Append {
  int* number;
  int digit;
  void* arguments[2] = {&number, &digit};
  cudaKernelNodeParams parameters{reinterpret_cast<void*>(append), 1, 1, 0, arguments, nullptr};
};

static cudaGraphNode_t add_append(cudaGraph_t graph, int* number, int digit,
                                  const std::vector<cudaGraphNode_t>& after = {}) {
  cudaGraphNode_t node = nullptr;
  const Append kernel{number, digit};
  OK(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &kernel.parameters));
  return node;
}

// The call must fail with `code`, and spoil the capture.
template <class Call>
static void expect_to_invalidate(cudaError_t code, Call call) {
  const cudaStream_t stream = new_stream();
  cudaGraph_t graph = nullptr;
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  FAILS(call(stream), code);
  OK(cudaStreamIsCapturing(stream, &status));
  CHECK_EQUAL(status, cudaStreamCaptureStatusInvalidated);
  FAILS(cudaEventRecord(new_event(), stream), cudaErrorStreamCaptureInvalidated);
  FAILS(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
  OK(cudaStreamSynchronize(stream));
}

CASE(capture_forks_and_joins) {
  const cudaStream_t origin = new_stream(), branch = new_stream();
  const cudaEvent_t event = new_event();
  int* number = device_array();
  int* host = pinned_array();
  int pageable = 0;
  const cudaGraph_t graph = captured(origin, [&] {
    OK(cudaMemcpyAsync(number, &pageable, 4, cudaMemcpyHostToDevice, origin));
    OK(cudaEventRecord(event, origin));
    OK(cudaStreamWaitEvent(branch, event));
    append_digit(number, 2, branch);
    OK(cudaEventRecord(event, branch));
    OK(cudaStreamWaitEvent(origin, event));
    OK(cudaMemcpyAsync(host, number, 4, cudaMemcpyDeviceToHost, origin));
    OK(cudaLaunchHostFunc(origin, [](void* value) { *static_cast<int*>(value) += 1000; }, host));
  });
  size_t nodes = 0, edges = 0;
  OK(cudaGraphGetNodes(graph, nullptr, &nodes));
  OK(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &edges));
  CHECK_EQUAL(nodes, 4);
  CHECK_EQUAL(edges, 4);
  CHECK_EQUAL(fetch(number), 0);
  FAILS(cudaEventQuery(event), cudaErrorInvalidValue);

  const cudaGraphExec_t executable = instantiate(graph);
  OK(cudaGraphDestroy(graph));
  for (pageable = 1; pageable < 3; ++pageable) {
    OK(cudaGraphLaunch(executable, origin));
    OK(cudaStreamSynchronize(origin));
    CHECK_EQUAL(*host, 1002 + 10 * pageable);
  }
}

CASE(calls_that_spoil_a_capture) {
  int* number = device_array();
  const cudaEvent_t outside = new_event();
  OK(cudaEventRecord(outside));
  expect_to_invalidate(cudaErrorStreamCaptureUnsupported, cudaStreamSynchronize);
  expect_to_invalidate(cudaErrorStreamCaptureUnsupported, cudaStreamQuery);
  expect_to_invalidate(cudaErrorStreamCaptureUnsupported, [](cudaStream_t) { return cudaDeviceSynchronize(); });
  expect_to_invalidate(cudaErrorStreamCaptureUnsupported, [](cudaStream_t) {
    void* pointer = nullptr;
    return cudaMalloc(&pointer, 4);
  });
  expect_to_invalidate(cudaErrorStreamCaptureImplicit, [&](cudaStream_t) { return cudaMemsetAsync(number, 0, 4); });
  expect_to_invalidate(cudaErrorStreamCaptureIsolation,
                       [&](cudaStream_t stream) { return cudaStreamWaitEvent(stream, outside); });
  expect_to_invalidate(cudaErrorCapturedEvent, [](cudaStream_t stream) {
    const cudaEvent_t event = new_event();
    OK(cudaEventRecord(event, stream));
    return cudaEventSynchronize(event);
  });
  expect_to_invalidate(cudaErrorInvalidValue, [&](cudaStream_t stream) {
    append<<<1, 2000, 0, stream>>>(number, 1);
    return cudaGetLastError();
  });
  int* managed = nullptr;
  OK(cudaMallocManaged(&managed, 4));
  expect_to_invalidate(cudaErrorStreamCaptureUnsupported, [&](cudaStream_t stream) {
    return cudaMemPrefetchAsync(managed, 4, {cudaMemLocationTypeDevice, 0}, 0, stream);
  });
}

CASE(a_graph_cannot_be_launched_into_a_capture) {
  const cudaGraph_t graph = new_graph();
  add_append(graph, device_array(), 1);
  const cudaGraphExec_t executable = instantiate(graph);
  expect_to_invalidate(cudaErrorStreamCaptureUnsupported,
                       [&](cudaStream_t stream) { return cudaGraphLaunch(executable, stream); });
}

CASE(beginning_and_ending_a_capture) {
  const cudaStream_t origin = new_stream(), branch = new_stream();
  const cudaEvent_t event = new_event();
  int* number = device_array();
  cudaGraph_t graph = nullptr;
  FAILS(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal), cudaErrorStreamCaptureUnsupported);
  FAILS(cudaStreamEndCapture(origin, &graph), cudaErrorIllegalState);
  OK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
  FAILS(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal), cudaErrorIllegalState);
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  OK(cudaThreadExchangeStreamCaptureMode(&mode));
  CHECK_EQUAL(mode, cudaStreamCaptureModeGlobal);
  OK(cudaMalloc(&number, 4));
  OK(cudaEventRecord(event, origin));
  OK(cudaStreamWaitEvent(branch, event));
  append_digit(number, 1, branch);
  FAILS(cudaStreamEndCapture(origin, &graph), cudaErrorStreamCaptureUnjoined);
}

CASE(a_graph_built_by_hand) {
  int* number = device_array();
  const cudaGraph_t graph = new_graph(), child = new_graph();
  add_append(child, number, 3, {add_append(child, number, 2)});
  const cudaGraphNode_t last = add_append(graph, number, 4), first = add_append(graph, number, 1);
  cudaGraphNode_t middle = nullptr, in_clone = nullptr;
  OK(cudaGraphAddChildGraphNode(&middle, graph, &first, 1, child));
  OK(cudaGraphAddDependencies(graph, &middle, &last, nullptr, 1));
  FAILS(cudaGraphAddDependencies(graph, &middle, &last, nullptr, 1), cudaErrorInvalidValue);
  CHECK_EQUAL(outcome(instantiate(graph), number), 1234);

  {
    const Captured picture(stdout);
    OK(cudaGraphDebugDotPrint(graph, "/dev/stdout", 0));
    CHECK(picture.text().rfind("digraph", 0) == 0 && picture.text().find("append") != std::string::npos);
  }

  cudaGraph_t clone = nullptr;
  OK(cudaGraphClone(&clone, graph));
  OK(cudaGraphNodeFindInClone(&in_clone, first, clone));
  OK(cudaGraphDestroyNode(in_clone));
  CHECK_EQUAL(outcome(instantiate(clone), number), 234);

  cudaKernelNodeParams parameters{};
  OK(cudaGraphKernelNodeGetParams(last, &parameters));
  CHECK(parameters.func == reinterpret_cast<void*>(append) && *static_cast<int*>(parameters.kernelParams[1]) == 4);
  cudaGraphExec_t cyclic = nullptr;
  OK(cudaGraphAddDependencies(graph, &last, &first, nullptr, 1));
  FAILS(cudaGraphInstantiate(&cyclic, graph), cudaErrorInvalidValue);
}

CASE(kernel_nodes_copy_attributes) {
  const cudaGraph_t graph = new_graph();
  int* number = device_array();
  const cudaGraphNode_t from = add_append(graph, number, 1), to = add_append(graph, number, 2);
  cudaKernelNodeAttrValue value{};
  value.priority = -2;
  OK(cudaGraphKernelNodeSetAttribute(from, cudaLaunchAttributePriority, &value));
  OK(cudaGraphKernelNodeCopyAttributes(to, from));
  value = {};
  OK(cudaGraphKernelNodeGetAttribute(to, cudaLaunchAttributePriority, &value));
  CHECK_EQUAL(value.priority, -2);
}

CASE(memset_and_event_nodes) {
  int* words = device_array(6);
  const cudaGraph_t graph = new_graph();
  const cudaEvent_t before = new_event(), after = new_event();
  const cudaStream_t other = new_stream(), stream = new_stream();
  const cudaMemsetParams fill{words, 12, 0x01020304, 4, 2, 2};
  cudaGraphNode_t wait = nullptr, memset = nullptr, record = nullptr;
  OK(cudaGraphAddEventWaitNode(&wait, graph, nullptr, 0, before));
  OK(cudaGraphAddMemsetNode(&memset, graph, &wait, 1, &fill));
  OK(cudaGraphAddEventRecordNode(&record, graph, &memset, 1, after));
  const cudaGraphExec_t executable = instantiate(graph);
  Gate gate(other);
  OK(cudaEventRecord(before, other));
  OK(cudaGraphLaunch(executable, stream));
  FAILS(cudaEventQuery(after), cudaErrorNotReady);
  gate.open();
  OK(cudaEventSynchronize(after));
  for (int index = 0; index < 6; ++index) CHECK_EQUAL(fetch(words + index), index % 3 == 2 ? 0 : 0x01020304);
}

CASE(updating_an_instantiated_graph) {
  int* number = device_array();
  const cudaGraph_t graph = new_graph();
  const cudaGraphNode_t first = add_append(graph, number, 1), second = add_append(graph, number, 2, {first});
  const cudaGraphExec_t executable = instantiate(graph);
  const Append seven{number, 7};
  OK(cudaGraphKernelNodeSetParams(first, &seven.parameters));
  CHECK_EQUAL(outcome(executable, number), 12);
  OK(cudaGraphExecKernelNodeSetParams(executable, second, &seven.parameters));
  CHECK_EQUAL(outcome(executable, number), 17);

  const cudaStream_t stream = new_stream();
  cudaGraphExecUpdateResultInfo verdict{};
  const auto update = [&](bool second_is_kernel, bool third) {
    const cudaGraph_t wanted = captured(stream, [&] {
      append<<<1, 1, 0, stream>>>(number, 3);
      if (second_is_kernel) append_digit(number, 4, stream);
      if (third) OK(cudaMemsetAsync(number, 0, 4, stream));
    });
    return cudaGraphExecUpdate(executable, wanted, &verdict);
  };
  OK(update(true, false));
  FAILS(update(true, true), cudaErrorGraphExecUpdateFailure);
  CHECK_EQUAL(verdict.result, cudaGraphExecUpdateErrorTopologyChanged);
  FAILS(update(false, true), cudaErrorGraphExecUpdateFailure);
  CHECK_EQUAL(verdict.result, cudaGraphExecUpdateErrorNodeTypeChanged);
  CHECK_EQUAL(outcome(executable, number), 34);
  OK(cudaGraphNodeSetEnabled(executable, first, 0));
  CHECK_EQUAL(outcome(executable, number), 4);
}

CASE(memory_nodes) {
  const cudaStream_t stream = new_stream();
  int* number = device_array();
  int* scratch = nullptr;
  const auto use_scratch = [&] {
    OK(cudaMallocAsync(&scratch, 4, stream));
    OK(cudaMemsetAsync(scratch, 0, 4, stream));
    append_digit(scratch, 5, stream);
    OK(cudaMemcpyAsync(number, scratch, 4, cudaMemcpyDeviceToDevice, stream));
  };
  const cudaGraphExec_t balanced = instantiate(captured(stream, [&] {
    use_scratch();
    OK(cudaFreeAsync(scratch, stream));
  }));
  CHECK_EQUAL(outcome(balanced, number), 5);
  CHECK_EQUAL(outcome(balanced, number), 5);

  const cudaGraph_t graph = captured(stream, use_scratch);
  const cudaGraphExec_t lasting = instantiate(graph);
  CHECK_EQUAL(outcome(lasting, number), 5);
  FAILS(cudaGraphLaunch(lasting, stream), cudaErrorInvalidValue);
  OK(cudaFreeAsync(scratch, stream));
  CHECK_EQUAL(outcome(lasting, number), 5);
  OK(cudaGraphExecDestroy(lasting));
  OK(cudaGraphDestroy(graph));
  CHECK_EQUAL(fetch(scratch), 5);
  OK(cudaFree(scratch));

  const cudaGraphExec_t renewing = instantiate(captured(stream, use_scratch), cudaGraphInstantiateFlagAutoFreeOnLaunch);
  CHECK_EQUAL(outcome(renewing, number), 5);
  CHECK_EQUAL(outcome(renewing, number), 5);
}

CASE(conditional_nodes) {
  int* number = device_array();
  int* left = pinned_array();
  const cudaGraph_t graph = new_graph();
  std::vector<cudaGraphNode_t> previous;
  const auto add_conditional = [&](cudaGraphConditionalNodeType type, unsigned bodies, unsigned value) {
    cudaGraphNodeParams node{cudaGraphNodeTypeConditional};
    node.conditional = {0, type, bodies};
    OK(cudaGraphConditionalHandleCreate(&node.conditional.handle, graph, value, cudaGraphCondAssignDefault));
    cudaGraphNode_t added = nullptr;
    OK(cudaGraphAddNode(&added, graph, previous.data(), nullptr, previous.size(), &node));
    previous = {added};
    return node.conditional;
  };
  const cudaConditionalNodeParams choice = add_conditional(cudaGraphCondTypeIf, 2, 0);
  add_append(choice.phGraph_out[0], number, 7);
  add_append(choice.phGraph_out[1], number, 8);
  const cudaConditionalNodeParams cases = add_conditional(cudaGraphCondTypeSwitch, 3, 2);
  for (int body = 0; body < 3; ++body) add_append(cases.phGraph_out[body], number, 4 + body);
  const cudaConditionalNodeParams loop = add_conditional(cudaGraphCondTypeWhile, 1, 1);
  const cudaStream_t stream = new_stream();
  OK(cudaStreamBeginCaptureToGraph(stream, loop.phGraph_out[0], nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
  count_down<<<1, 1, 0, stream>>>(loop.handle, left, number);
  OK(cudaStreamEndCapture(stream, nullptr));

  const cudaGraphExec_t executable = instantiate(graph);
  *left = 3;
  CHECK_EQUAL(outcome(executable, number), 86321);
  *left = 1;
  CHECK_EQUAL(outcome(executable, number), 861);
}

CASE(a_user_object_lives_as_long_as_its_graphs) {
  static std::atomic<bool> destroyed{false};
  const cudaGraph_t graph = new_graph();
  cudaUserObject_t object = nullptr;
  OK(cudaUserObjectCreate(&object, &destroyed, [](void*) { destroyed = true; }, 1, cudaUserObjectNoDestructorSync));
  OK(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
  const cudaGraphExec_t executable = instantiate(graph);
  OK(cudaGraphDestroy(graph));
  CHECK(!destroyed);
  OK(cudaGraphExecDestroy(executable));
  while (!destroyed) std::this_thread::yield();
}
