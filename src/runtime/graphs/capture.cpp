#include "runtime/graphs/capture.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "runtime/device/device.h"
#include "runtime/status.h"
#include "runtime/streams/stream.h"

namespace drywarp::runtime {
namespace {

thread_local cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;
uint64_t next_capture_id = 1;

}  // namespace

void Capture::begin(Stream& origin, cudaStreamCaptureMode mode, std::shared_ptr<Graph> graph, const Edges& after) {
  require(unsigned(mode) <= cudaStreamCaptureModeRelaxed);
  require(origin.kind() != Stream::Kind::legacy, cudaErrorStreamCaptureUnsupported);
  require(origin.capture() == nullptr, cudaErrorIllegalState);
  IssueOrder& order = origin.device().issue_order();
  require(order.capture_into(*graph) == nullptr, cudaErrorIllegalState);
  const auto capture = std::make_shared<Capture>(mode, std::move(graph));
  capture->depend_on(origin, after);
  order.add(capture);
}

std::shared_ptr<Graph> Capture::end(Stream& origin) {
  require(origin.capture() != nullptr, cudaErrorIllegalState);
  const std::shared_ptr<Capture> capture = origin.capture()->shared_from_this();
  if (!capture->began_in(origin)) capture->invalidate(cudaErrorStreamCaptureUnmatched);
  origin.device().issue_order().remove(capture);
  require(capture->mode_ == cudaStreamCaptureModeRelaxed || capture->thread_ == std::this_thread::get_id(),
          cudaErrorStreamCaptureWrongThread);
  capture->require_valid();
  require(capture->is_joined(), cudaErrorStreamCaptureUnjoined);
  return capture->graph_;
}

Capture::Capture(cudaStreamCaptureMode mode, std::shared_ptr<Graph> graph)
    : mode_(mode), graph_(std::move(graph)), id_(next_capture_id++) {}

void Capture::require_valid() const { require(valid_, cudaErrorStreamCaptureInvalidated); }

void Capture::invalidate(cudaError_t code, Cause cause) {
  valid_ = false;
  fail(code, std::move(cause));
}

bool Capture::involves(const Stream& stream) const {
  return std::ranges::any_of(members_, [&](const Member& member) { return member.stream.get() == &stream; });
}

bool Capture::involves(const Device& device) const {
  return std::ranges::any_of(members_, [&](const Member& member) { return &member.stream->device() == &device; });
}

bool Capture::blocks_legacy_stream_of(const Device& device) const {
  return std::ranges::any_of(members_, [&](const Member& member) {
    return &member.stream->device() == &device && member.stream->kind() == Stream::Kind::blocking;
  });
}

bool Capture::forbids_unsafe_calls() const {
  if (thread_mode == cudaStreamCaptureModeRelaxed || mode_ == cudaStreamCaptureModeRelaxed) return false;
  return thread_ == std::this_thread::get_id() ||
         (thread_mode == cudaStreamCaptureModeGlobal && mode_ == cudaStreamCaptureModeGlobal);
}

Edges& Capture::frontier(Stream& stream) {
  for (Member& member : members_) {
    if (member.stream.get() == &stream) return member.frontier;
  }
  return members_.emplace_back(Member{stream.shared_from_this()}).frontier;
}

void Capture::depend_on(Stream& stream, const Edges& edges) {
  require_valid();
  for (const Edge& edge : edges) require(&edge.node->graph() == graph_.get());
  Edges& known = frontier(stream);
  for (const Edge& edge : edges) {
    const auto same = std::ranges::find(known, edge.node, &Edge::node);
    if (same == known.end()) {
      known.push_back(edge);
    } else if (!edge.has_data()) {
      *same = edge;
    }
  }
}

void Capture::add(Stream& stream, Operation operation) {
  require_valid();
  const auto* launch = std::get_if<KernelLaunch>(&operation);
  const bool starts_early = launch != nullptr && launch->shape.is_dependent;
  Edges& last = frontier(stream);
  for (Edge& edge : last) {
    if (starts_early && !edge.has_data() && edge.node->type() == cudaGraphNodeTypeKernel) edge.data = programmatic_edge;
    if (edge.data.type != 0 && type_of(operation) != cudaGraphNodeTypeKernel) edge.data = {};
  }
  last = {{&graph_->add(std::move(operation), last)}};
}

bool Capture::is_joined() const {
  std::unordered_set<const Node*> reached;
  for (Edges pending = members_.front().frontier; !pending.empty();) {
    const Node* node = pending.back().node;
    pending.pop_back();
    if (reached.insert(node).second) std::ranges::copy(node->dependencies(), std::back_inserter(pending));
  }
  return std::ranges::all_of(members_, [&](const Member& member) {
    return std::ranges::all_of(member.frontier, [&](const Edge& edge) { return reached.contains(edge.node); });
  });
}

cudaStreamCaptureMode exchange_capture_mode(cudaStreamCaptureMode mode) {
  require(unsigned(mode) <= cudaStreamCaptureModeRelaxed);
  return std::exchange(thread_mode, mode);
}

}  // namespace drywarp::runtime
