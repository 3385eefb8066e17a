// Turns the work that is issued to some streams into a graph, instead of running it.
#pragma once

#include <memory>
#include <thread>
#include <vector>

#include "runtime/graphs/graph.h"

namespace drywarp::runtime {

class Stream;

// It lives in the IssueOrder from `begin` to `end`. All members need the issue lock.
class Capture : public std::enable_shared_from_this<Capture> {
 public:
  static void begin(Stream& origin, cudaStreamCaptureMode mode, std::shared_ptr<Graph> graph, const Edges& after);
  // Ends the capture even where it fails for having been invalidated, or for a stream that was not joined.
  static std::shared_ptr<Graph> end(Stream& origin);

  Capture(cudaStreamCaptureMode mode, std::shared_ptr<Graph> graph);

  uint64_t id() const { return id_; }
  Graph& graph() const { return *graph_; }
  bool is_valid() const { return valid_; }
  void require_valid() const;
  [[noreturn]] void invalidate(cudaError_t code, Cause cause = {});

  bool began_in(const Stream& stream) const { return members_.front().stream.get() == &stream; }
  bool involves(const Stream& stream) const;
  bool involves(const Device& device) const;
  bool blocks_legacy_stream_of(const Device& device) const;
  // Whether the calling thread must now avoid calls, such as cudaMalloc, that the graph would not repeat.
  bool forbids_unsafe_calls() const;

  // The nodes on which a stream's next one will depend. A stream that asks becomes part of the capture.
  Edges& frontier(Stream& stream);
  void depend_on(Stream& stream, const Edges& edges);
  void add(Stream& stream, Operation operation);

 private:
  struct Member {
    std::shared_ptr<Stream> stream;
    Edges frontier;
  };

  bool is_joined() const;

  cudaStreamCaptureMode mode_;
  std::shared_ptr<Graph> graph_;
  uint64_t id_;
  std::thread::id thread_ = std::this_thread::get_id();
  bool valid_ = true;
  std::vector<Member> members_;  // the origin comes first
};

// Sets the calling thread's tolerance of unsafe calls, and returns the one before.
cudaStreamCaptureMode exchange_capture_mode(cudaStreamCaptureMode mode);

}  // namespace drywarp::runtime
