// The order in which the program issues work: one lock for the state of streams and events, and the captures under way.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

namespace drywarp::runtime {

class Capture;
class Device;
class Graph;
class Stream;

class IssueOrder {
 public:
  // It is never held while waiting, and the machine's threads never take it.
  [[nodiscard]] std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex_); }

  // These take the lock themselves.

  // For the calls, such as cudaMalloc, that a graph would not repeat: where a capture forbids them, it is invalidated.
  void require_no_capture();
  // The same for waiting for a whole device, which no mode of capture allows.
  void require_no_capture_on(const Device& device);
  bool is_any_stream_captured();
  bool is_being_captured(const Graph& graph);
  void abandon_captures_on(const Device& device);
  void abandon_capture_of(const Stream& stream);

  // These need it held, and give null where there is no such capture.
  Capture* capture_of(const Stream& stream) const;
  Capture* capture_into(const Graph& graph) const;
  Capture* capture_blocking_legacy_stream_of(const Device& device) const;

  void add(std::shared_ptr<Capture> capture) { captures_.push_back(std::move(capture)); }
  void remove(const std::shared_ptr<Capture>& capture) { std::erase(captures_, capture); }

 private:
  template <class Predicate>
  Capture* find(const Predicate& matches) const;

  std::mutex mutex_;
  std::vector<std::shared_ptr<Capture>> captures_;
};

}  // namespace drywarp::runtime
