// The rules of stream capture.
#include "objects.h"

#include <thread>

namespace questions {
namespace {

// Says the status of `body` while `stream()` is captured, that of the end, and the types of the nodes.
cudaGraph_t captured(std::string_view what, const std::function<int()>& body,
                     cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed) {
  for (const auto buffer : {device, other_device, pinned, managed}) buffer();
  array();
  cudaGraph_t result = nullptr;
  cudaStreamBeginCapture(stream(), mode);
  std::string answer = std::string(what) + '=' + std::to_string(body());
  answer += '/' + std::to_string(cudaStreamEndCapture(stream(), &result));
  for (cudaGraphNode_t node : nodes_of(result)) {
    cudaGraphNodeType type{};
    cudaGraphNodeGetType(node, &type);
    answer += ',' + std::to_string(type);
  }
  say(answer);
  return result;
}

cudaGraph_t graph_under_capture(cudaStream_t of = stream()) {
  cudaGraph_t result = nullptr;
  cudaStreamGetCaptureInfo(of, keep(cudaStreamCaptureStatus{}), nullptr, &result);
  return result;
}

int on_another_thread(const std::function<int()>& body) {
  int status = 0;
  std::thread([&] { status = body(); }).join();
  return status;
}

QUESTION(capture_of_transfers) {
  char* const host = pageable();
  captured("from_pageable", [&] { return cudaMemcpyAsync(device(), host, 64, to_device, stream()); });
  captured("to_pageable", [&] { return cudaMemcpyAsync(host, device(), 64, to_host, stream()); });
  captured("within_host", [&] { return cudaMemcpyAsync(host, host + 64, 64, cudaMemcpyHostToHost, stream()); });
  captured("empty_copy", [] { return cudaMemcpyAsync(device(), pinned(), 0, to_device, stream()); });
  captured("empty_memset", [] { return cudaMemsetAsync(device(), 0, 0, stream()); });
  captured("bad_copy", [] { return cudaMemcpyAsync(device(), pinned(), 2 * buffer_size, to_device, stream()); });
  captured("null_copy", [] { return cudaMemcpyAsync(nullptr, pinned(), 4, to_device, stream()); });
  captured("bad_direction", [] { return cudaMemcpyAsync(device(), pinned(), 4, cudaMemcpyKind(7), stream()); });
  captured("bad_memset", [] { return cudaMemsetAsync(device(), 0, 2 * buffer_size, stream()); });
  captured("bad_allocation", [] { return cudaMallocAsync(nullptr, 4, stream()); });
  captured("bad_free", [] { return cudaFreeAsync(device() + 4, stream()); });
  captured("bad_host_function", [] { return cudaLaunchHostFunc(stream(), nullptr, nullptr); });
  captured("bad_launch", [] { return cudaLaunchKernel(put, 0, 1, arguments(), 0, stream()); });
}

QUESTION(capture_of_graphs) {
  const auto launched = [](std::string_view what, const Added& added) {
    cudaGraphExec_t executable = added.instantiate();
    captured(what, [&] { return cudaGraphLaunch(executable, stream()); });
  };
  launched("kernel", Added(kernel_node()));
  launched("allocation", Added(allocation_node()));
  captured("destroy", [] { return cudaGraphDestroy(graph_under_capture()); });
  captured("instantiate", [] { return cudaGraphInstantiate(keep(cudaGraphExec_t{}), graph_under_capture(), 0); });
  captured("clone", [] { return cudaGraphClone(keep(cudaGraph_t{}), graph_under_capture()); });
  captured("add_node", [] { return Added(kernel_node(), graph_under_capture()).status; });
  captured("as_child", [] { return Added(child_node(graph_under_capture())).status; });
  captured("destroy_node", [] {
    launch(put, stream());
    return cudaGraphDestroyNode(nodes_of(graph_under_capture()).at(0));
  });
  captured("second_capture_into_it", [] {
    cudaStream_t other = new_stream();
    const int status =
        cudaStreamBeginCaptureToGraph(other, graph_under_capture(), nullptr, nullptr, 0, cudaStreamCaptureModeRelaxed);
    cudaStreamEndCapture(other, keep(cudaGraph_t{}));
    return status;
  });
  captured("foreign_dependency",
           [] { return cudaStreamUpdateCaptureDependencies(stream(), keep(Added(empty_node()).node), nullptr, 1, 0); });
  captured("bad_dependency_flags",
           [] { return cudaStreamUpdateCaptureDependencies(stream(), nullptr, nullptr, 0, 2); });
  captured("dropped_dependency", [] {
    launch(put, stream());
    return cudaStreamUpdateCaptureDependencies(stream(), nullptr, nullptr, 0, cudaStreamSetCaptureDependencies);
  });
  captured("edges_without_nodes", [] {
    return cudaStreamGetCaptureInfo(stream(), keep(cudaStreamCaptureStatus{}), nullptr, nullptr, nullptr,
                                    keep<const cudaGraphEdgeData*>(nullptr), keep(size_t{}));
  });
}

QUESTION(capture_of_events) {
  cudaEvent_t done = recorded_event();
  cudaEvent_t inner = event();
  cudaStream_t side = new_stream();
  captured("wait_for_earlier", [&] { return cudaStreamWaitEvent(stream(), done, 0); });
  captured("wait_for_unrecorded", [&] { return cudaStreamWaitEvent(stream(), inner, 0); });
  captured("external_wait", [&] { return cudaStreamWaitEvent(stream(), done, cudaEventWaitExternal); });
  captured("external_record", [&] { return cudaEventRecordWithFlags(done, stream(), cudaEventRecordExternal); });
  say("query_after_external_record", cudaEventQuery(done));
  const auto after_record = [&](std::string_view what, const std::function<int()>& body) {
    captured(what, [&] {
      launch(put, stream());
      cudaEventRecord(inner, stream());
      return body();
    });
  };
  after_record("query", [&] { return cudaEventQuery(inner); });
  after_record("synchronize", [&] { return cudaEventSynchronize(inner); });
  after_record("elapsed", [&] { return cudaEventElapsedTime(keep(0.F), done, inner); });
  after_record("external_wait_for_captured",
               [&] { return cudaStreamWaitEvent(stream(), inner, cudaEventWaitExternal); });
  after_record("fork_without_work", [&] { return cudaStreamWaitEvent(side, inner, 0); });
  after_record("fork_unjoined", [&] { return cudaStreamWaitEvent(side, inner, 0) + launch(put, side); });
  after_record("end_in_fork",
               [&] { return cudaStreamWaitEvent(side, inner, 0) + cudaStreamEndCapture(side, keep(cudaGraph_t{})); });
  after_record("fork_into_legacy", [&] { return cudaStreamWaitEvent(nullptr, inner, 0); });
  after_record("begin_in_fork", [&] {
    return cudaStreamWaitEvent(side, inner, 0) + cudaStreamBeginCapture(side, cudaStreamCaptureModeRelaxed);
  });
  after_record("nothing", [] { return 0; });
  say("later_query", cudaEventQuery(inner));
  say("later_synchronize", cudaEventSynchronize(inner));
  say("later_elapsed", cudaEventElapsedTime(keep(0.F), done, inner));
  say("later_wait", cudaStreamWaitEvent(side, inner, 0));
  captured("wait_in_later_capture", [&] { return cudaStreamWaitEvent(stream(), inner, 0); });
  captured("query_unrecorded_beside", [] { return cudaEventQuery(event()); }, cudaStreamCaptureModeGlobal);
  captured("synchronize_unrecorded_beside", [] { return cudaEventSynchronize(event()); }, cudaStreamCaptureModeGlobal);
}

QUESTION(capture_once_invalidated) {
  const auto invalidated = [](std::string_view what, const std::function<int()>& body) {
    captured(what, [&] {
      cudaStreamQuery(stream());
      return body();
    });
  };
  invalidated("status", [] {
    cudaStreamCaptureStatus status{};
    return 10 * cudaStreamIsCapturing(stream(), &status) + status;
  });
  invalidated("launch", [] { return launch(put, stream()); });
  invalidated("memset", [] { return cudaMemsetAsync(device(), 0, 4, stream()); });
  invalidated("record", [] { return cudaEventRecord(event(), stream()); });
  invalidated("wait", [] { return cudaStreamWaitEvent(stream(), event(), 0); });
  invalidated("synchronize", [] { return cudaStreamSynchronize(stream()); });
  invalidated("synchronize_device", [] { return cudaDeviceSynchronize(); });
  invalidated("legacy", [] { return launch(put, nullptr); });
  invalidated("begin", [] { return cudaStreamBeginCapture(stream(), cudaStreamCaptureModeRelaxed); });
}

QUESTION(capture_modes) {
  const auto allocate_in = [](int mode) {
    auto own = cudaStreamCaptureMode(mode);
    cudaThreadExchangeStreamCaptureMode(&own);
    const int status = cudaMalloc(keep<void*>(nullptr), 4);
    cudaThreadExchangeStreamCaptureMode(&own);
    return status;
  };
  for (const int mode : {0, 1, 2}) {
    const auto ask = [&](const std::string& what, const std::function<int()>& body) {
      captured(std::to_string(mode) + ':' + what, body, cudaStreamCaptureMode(mode));
    };
    for (const int own : {0, 1, 2}) {
      ask("same_thread_" + std::to_string(own), [&] { return allocate_in(own); });
      ask("other_thread_" + std::to_string(own), [&] { return on_another_thread([&] { return allocate_in(own); }); });
    }
    ask("ended_elsewhere",
        [] { return on_another_thread([] { return cudaStreamEndCapture(stream(), keep(cudaGraph_t{})); }); });
    ask("device_synchronized_elsewhere", [] { return on_another_thread(cudaDeviceSynchronize); });
  }
}

QUESTION_ALONE(capture_of_destroyed_stream, "") {
  cudaStream_t doomed = new_stream();
  cudaStreamBeginCapture(doomed, cudaStreamCaptureModeGlobal);
  say("destroy", cudaStreamDestroy(doomed));
  say("allocate", cudaMalloc(keep<void*>(nullptr), 4));
  say("synchronize", cudaDeviceSynchronize());
}

QUESTION(capture_of_allocations) {
  void* block = nullptr;
  const auto allocate = [&] { return cudaMallocAsync(&block, 64, stream()); };
  const auto release = [&] { return cudaFreeAsync(block, stream()); };
  captured("twice_freed", [&] { return allocate() + release() + release(); });
  captured("freed_at_once", [&] { return allocate() + cudaFree(block); });
  cudaGraph_t maker = captured("kept", allocate);
  say("free_before_launch", release());
  cudaGraph_t ender = captured("freed_in_another", release);
  captured("freed_in_a_third", release);
  cudaGraphExec_t make = result_of(cudaGraphInstantiate, maker, 0);
  cudaGraphExec_t end = result_of(cudaGraphInstantiate, ender, 0);
  for (cudaGraphExec_t executable : {end, make, make, end, end, make})
    say(executable == make ? "make" : "end", cudaGraphLaunch(executable, stream()));
  say("free", cudaFree(block));
  say("free_again", cudaFree(block));
  captured("freed_when_not_of_a_pool", [] { return cudaFreeAsync(device(), stream()); });
}

QUESTION(capture_of_dependent_launches) {
  const cudaLaunchAttribute early{.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                                  .val = {.programmaticStreamSerializationAllowed = 1}};
  const auto say_edge = [](cudaGraph_t owner) {
    std::array<cudaGraphNode_t, 2> ends{};
    cudaGraphEdgeData edge{};
    say("edges", cudaGraphGetEdges(owner, ends.data(), &ends[1], &edge, keep<size_t>(1)));
    say("port", edge.from_port);
    say("type", edge.type);
    say("lossy", cudaGraphGetEdges(owner, ends.data(), &ends[1], nullptr, keep<size_t>(1)));
    say("count", cudaGraphGetEdges(owner, nullptr, nullptr, nullptr, keep<size_t>(1)));
  };
  say_edge(captured("after_kernel", [&] { return launch(put, stream()) + launch_with({early}); }));
  say_edge(captured("after_memset", [&] { return cudaMemsetAsync(device(), 0, 4, stream()) + launch_with({early}); }));
  cudaStream_t side = new_stream();
  for (const auto id : {cudaLaunchAttributeProgrammaticEvent, cudaLaunchAttributeLaunchCompletionEvent}) {
    say_edge(captured("event_" + std::to_string(id), [&] {
      cudaEvent_t trigger = event(cudaEventDisableTiming);
      const int status = launch_with({{.id = id, .val = {.programmaticEvent = {trigger}}}});
      cudaStreamWaitEvent(side, trigger, 0);
      launch(put, side);
      cudaEventRecord(trigger, side);
      return status + cudaStreamWaitEvent(stream(), trigger, 0);
    }));
  }
}

QUESTION(capture_of_attributes) {
  cudaStream_t urgent = result_of(cudaStreamCreateWithPriority, cudaStreamNonBlocking, -2);
  const cudaLaunchAttributeValue window{
      .accessPolicyWindow = {device(), 1024, 0.5F, cudaAccessPropertyPersisting, cudaAccessPropertyStreaming}};
  cudaStreamSetAttribute(urgent, cudaLaunchAttributeAccessPolicyWindow, &window);
  cudaGraph_t result = nullptr;
  cudaStreamBeginCapture(urgent, cudaStreamCaptureModeRelaxed);
  launch_with({{.id = cudaLaunchAttributeMemSyncDomain, .val = {.memSyncDomain = cudaLaunchMemSyncDomainRemote}}},
              urgent);
  cudaStreamEndCapture(urgent, &result);
  const auto attribute = [&](cudaLaunchAttributeID id) {
    cudaLaunchAttributeValue value{};
    cudaGraphKernelNodeGetAttribute(nodes_of(result).at(0), id, &value);
    return value;
  };
  say("priority", attribute(cudaLaunchAttributePriority).priority);
  say("window", long(attribute(cudaLaunchAttributeAccessPolicyWindow).accessPolicyWindow.num_bytes));
  say("domain", attribute(cudaLaunchAttributeMemSyncDomain).memSyncDomain);
}

}  // namespace
}  // namespace questions
