#include "sweep.h"

#include <thread>

namespace questions {
namespace {

using Prepare = std::function<Call(Change&)>;

std::vector<std::pair<std::string, Prepare>>& entry_points() {
  static std::vector<std::pair<std::string, Prepare>> instance;
  return instance;
}

Call sound(const Prepare& prepare) {
  Change unchanged;
  return prepare(unchanged);
}

void restore(CUcontext primary) {
  cudaGraph_t unwanted = nullptr;
  cuCtxSetCurrent(primary);
  cudaStreamEndCapture(stream(), &unwanted);
  cudaDeviceSynchronize();
}

// The call's status, that of ending the capture, and the number of nodes.
std::string during_capture(const Call& call, cudaStream_t captured, cudaStreamCaptureMode mode) {
  cudaGraph_t result = nullptr;
  cudaStreamBeginCapture(captured, mode);
  const int status = call();
  const int end = cudaStreamEndCapture(captured, &result);
  return std::to_string(status) + '/' + std::to_string(end) + '/' + std::to_string(nodes_of(result).size());
}

void ask_about(const Prepare& prepare) {
  static cudaStream_t unrelated = new_stream();
  CUcontext primary = context();
  const auto answer = [&](const std::string& what, const std::string& result) {
    say(what + '=' + result);
    restore(primary);
  };
  stream();
  answer("sound", std::to_string(sound(prepare)()));
  answer("beside_capture", during_capture(sound(prepare), unrelated, cudaStreamCaptureModeGlobal));
  answer("in_capture", during_capture(sound(prepare), stream(), cudaStreamCaptureModeRelaxed));
  // A busy host can make any call seem to wait, but hardly three times.
  const auto waits = [&](int microseconds) { return waits_for_stream(sound(prepare), microseconds); };
  answer("waits", waits(5000) && waits(40000) && waits(80000) ? "1" : "0");

  int status = 0;
  std::function<void()> record = [&, call = sound(prepare)] { status = call(); };
  cudaLaunchHostFunc(unrelated, [](void* body) { (*static_cast<std::function<void()>*>(body))(); }, &record);
  cudaStreamSynchronize(unrelated);
  answer("in_host_function", std::to_string(status));

  // These come last, since some of them crash NVIDIA's libraries.
  for (unsigned argument = 0, way = 0, count = 1; argument < count;) {
    Change change{argument, way};
    const Call call = prepare(change);
    count = change.arguments_seen;
    if (!change.name.empty()) answer(std::to_string(argument) + ':' + change.name, std::to_string(call()));
    way = change.name.empty() ? 0 : way + 1;
    argument += change.name.empty() ? 1 : 0;
  }
  std::thread([&, call = sound(prepare)] { status = call(); }).join();
  answer("new_thread", std::to_string(status));
}

QUESTION_ALONE(every_entry_point_after_a_fault, "") {
  cudaFree(nullptr);
  CUcontext primary = context();
  std::vector<Call> calls;
  for (const auto& [name, prepare] : entry_points()) calls.push_back(sound(prepare));
  launch(put, stream(), nullptr);
  say("fault", cudaDeviceSynchronize());
  for (size_t index = 0; index < calls.size(); ++index) {
    say(entry_points()[index].first + '=' + std::to_string(calls[index]()));
    restore(primary);
  }
}

}  // namespace

void sweep(std::string name, Prepare prepare) {
  entry_points().emplace_back(name, prepare);
  add({std::move(name), [prepare = std::move(prepare)] { ask_about(prepare); }});
}

}  // namespace questions
