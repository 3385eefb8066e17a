#include "runtime/streams/issue_order.h"

#include <algorithm>

#include "runtime/graphs/capture.h"

namespace drywarp::runtime {

template <class Predicate>
Capture* IssueOrder::find(const Predicate& matches) const {
  const auto found = std::ranges::find_if(captures_, [&](const auto& capture) { return matches(*capture); });
  return found != captures_.end() ? found->get() : nullptr;
}

void IssueOrder::require_no_capture() {
  const auto held = lock();
  if (Capture* capture = find([](const Capture& each) { return each.forbids_unsafe_calls(); })) {
    capture->invalidate(cudaErrorStreamCaptureUnsupported,
                        {"a stream is being captured, and its mode forbids a call that the graph would not repeat"});
  }
}

void IssueOrder::require_no_capture_on(const Device& device) {
  const auto held = lock();
  if (Capture* capture = find([&](const Capture& each) { return each.involves(device); }))
    capture->invalidate(cudaErrorStreamCaptureUnsupported, {"one of the device's streams is being captured"});
}

bool IssueOrder::is_any_stream_captured() {
  const auto held = lock();
  return !captures_.empty();
}

bool IssueOrder::is_being_captured(const Graph& graph) {
  const auto held = lock();
  return capture_into(graph) != nullptr;
}

void IssueOrder::abandon_captures_on(const Device& device) {
  const auto held = lock();
  std::erase_if(captures_, [&](const auto& capture) { return capture->involves(device); });
}

void IssueOrder::abandon_capture_of(const Stream& stream) {
  const auto held = lock();
  std::erase_if(captures_, [&](const auto& capture) { return capture->began_in(stream); });
}

Capture* IssueOrder::capture_of(const Stream& stream) const {
  return find([&](const Capture& each) { return each.involves(stream); });
}

Capture* IssueOrder::capture_into(const Graph& graph) const {
  return find([&](const Capture& each) { return &each.graph() == &graph; });
}

Capture* IssueOrder::capture_blocking_legacy_stream_of(const Device& device) const {
  return find([&](const Capture& each) { return each.blocks_legacy_stream_of(device); });
}

}  // namespace drywarp::runtime
