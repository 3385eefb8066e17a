// Entry points for capturing streams into graphs.
#include "graph_handles.h"

#include "runtime/graphs/capture.h"

using namespace drywarp::api;

namespace {

template <class Body>
cudaError_t with_stream(cudaStream_t handle, const Body& body) {
  return call([&] {
    const std::shared_ptr<Stream> stream = stream_of(handle);
    const auto lock = stream->device().issue_order().lock();
    body(*stream);
  });
}

}  // namespace

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode mode) {
  return with_stream(handle, [&](Stream& stream) { Capture::begin(stream, mode, std::make_shared<Graph>(), {}); });
}

cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t handle, cudaGraph_t graph, const cudaGraphNode_t* dependencies,
                                          const cudaGraphEdgeData* edges, size_t count, cudaStreamCaptureMode mode) {
  return with_stream(handle, [&](Stream& stream) {
    Capture::begin(stream, mode, graph_of(graph).shared_from_this(), edges_from(dependencies, edges, count));
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* result) {
  return with_stream(handle, [&](Stream& stream) {
    store_if_wanted(result, nullptr);
    const std::shared_ptr<Graph> graph = Capture::end(stream);
    if (result == nullptr) return;
    // A graph that was given to the capture has an owner already.
    if (graph.use_count() == 1) Runtime::get().graphs.add(graph);
    *result = Handle{graph->handle()};
  });
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t handle, cudaStreamCaptureStatus* status, unsigned long long* id,
                                     cudaGraph_t* graph, const cudaGraphNode_t** dependencies,
                                     const cudaGraphEdgeData** edges, size_t* count) {
  return with_stream(handle, [&](Stream& stream) {
    at(status) = cudaStreamCaptureStatusNone;
    require(stream.kind() != Stream::Kind::legacy ||
                stream.device().issue_order().capture_blocking_legacy_stream_of(stream.device()) == nullptr,
            cudaErrorStreamCaptureImplicit);
    Capture* capture = stream.capture();
    if (capture == nullptr) return;
    require(edges == nullptr || dependencies != nullptr);
    *status = capture->is_valid() ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusInvalidated;
    const Edges& frontier = capture->frontier(stream);
    store_if_wanted(id, capture->id());
    store_if_wanted(graph, Handle{capture->graph().handle()});
    store_if_wanted(count, frontier.size());
    if (dependencies == nullptr) return;
    if (edges == nullptr) require_no_edge_data(frontier);
    stream.lent_nodes.clear();
    stream.lent_edges.clear();
    for (const Edge& edge : frontier) {
      stream.lent_nodes.push_back(Handle{edge.node->handle()});
      stream.lent_edges.push_back(edge.data);
    }
    *dependencies = stream.lent_nodes.data();
    store_if_wanted(edges, stream.lent_edges.data());
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return cudaStreamGetCaptureInfo(stream, status);
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t handle, cudaGraphNode_t* dependencies,
                                                const cudaGraphEdgeData* edges, size_t count, unsigned flags) {
  return with_stream(handle, [&](Stream& stream) {
    Capture* capture = stream.capture();
    require(capture != nullptr, cudaErrorIllegalState);
    require(flags <= cudaStreamSetCaptureDependencies);
    const Edges nodes = edges_from(dependencies, edges, count);
    if (flags == cudaStreamSetCaptureDependencies) capture->frontier(stream).clear();
    capture->depend_on(stream, nodes);
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return call([&] { at(mode) = exchange_capture_mode(at(mode)); });
}
