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

void Capture::begin(Stream& origin, cudaStreamCaptureMode mode, std::shared_ptr<Graph> graph, const Nodes& after) {
  require(unsigned(mode) <= cudaStreamCaptureModeRelaxed);
  require(origin.kind() != Stream::Kind::legacy, cudaErrorStreamCaptureUnsupported);
  require(origin.capture() == nullptr, cudaErrorIllegalState);
  const auto capture = std::make_shared<Capture>(mode, std::move(graph));
  capture->depend_on(origin, after);
  origin.device().platform().captures.push_back(capture);
}

std::shared_ptr<Graph> Capture::end(Stream& origin) {
  require(origin.capture() != nullptr, cudaErrorIllegalState);
  const std::shared_ptr<Capture> capture = origin.capture()->shared_from_this();
  if (capture->members_.front().stream.get() != &origin) capture->invalidate(cudaErrorStreamCaptureUnmatched);
  std::erase(origin.device().platform().captures, capture);
  require(capture->mode_ == cudaStreamCaptureModeRelaxed || capture->thread_ == std::this_thread::get_id(),
          cudaErrorStreamCaptureWrongThread);
  capture->require_valid();
  require(capture->is_joined(), cudaErrorStreamCaptureUnjoined);
  return capture->graph_;
}

Capture::Capture(cudaStreamCaptureMode mode, std::shared_ptr<Graph> graph)
    : mode_(mode), graph_(std::move(graph)), id_(next_capture_id++) {}

void Capture::require_valid() const { require(valid_, cudaErrorStreamCaptureInvalidated); }

void Capture::invalidate(cudaError_t code) {
  valid_ = false;
  fail(code);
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

Capture::Nodes& Capture::frontier(Stream& stream) {
  for (Member& member : members_) {
    if (member.stream.get() == &stream) return member.frontier;
  }
  return members_.emplace_back(Member{stream.shared_from_this()}).frontier;
}

void Capture::depend_on(Stream& stream, const Nodes& nodes) {
  require_valid();
  for (const Node* node : nodes) require(&node->graph() == graph_.get());
  Nodes& known = frontier(stream);
  for (Node* node : nodes) {
    if (std::ranges::count(known, node) == 0) known.push_back(node);
  }
}

void Capture::add(Stream& stream, Operation operation) {
  require_valid();
  Nodes& last = frontier(stream);
  last = {&graph_->add(std::move(operation), last)};
}

bool Capture::is_joined() const {
  std::unordered_set<const Node*> reached;
  for (Nodes pending = members_.front().frontier; !pending.empty();) {
    const Node* node = pending.back();
    pending.pop_back();
    if (reached.insert(node).second) std::ranges::copy(node->dependencies(), std::back_inserter(pending));
  }
  return std::ranges::all_of(members_, [&](const Member& member) {
    return std::ranges::all_of(member.frontier, [&](const Node* node) { return reached.contains(node); });
  });
}

cudaStreamCaptureMode exchange_capture_mode(cudaStreamCaptureMode mode) {
  require(unsigned(mode) <= cudaStreamCaptureModeRelaxed);
  return std::exchange(thread_mode, mode);
}

void require_no_capture(Platform& platform) {
  const std::scoped_lock lock(platform.issue_mutex);
  for (const auto& capture : platform.captures) {
    if (capture->forbids_unsafe_calls()) capture->invalidate(cudaErrorStreamCaptureUnsupported);
  }
}

}  // namespace drywarp::runtime
