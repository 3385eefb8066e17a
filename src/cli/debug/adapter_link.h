// The Debug Adapter Protocol's messages, on standard input and output.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <nlohmann/json.hpp>
#include <optional>

#include "support/file.h"

namespace drywarp::debug {

using Json = nlohmann::json;

// It takes the standard streams for itself. What this process and its children write to theirs from then on becomes
// events. It is never destroyed, since its threads may be waiting for input.
class AdapterLink {
 public:
  AdapterLink();

  // Nothing at the end of the input. `pause` and `disconnect` also act as they arrive.
  std::optional<Json> next_request();
  void respond(const Json& request, Json body = Json::object());
  void refuse(const Json& request, const std::string& message);
  void notify(const char* event, Json body = Json::object());

 private:
  void read_requests();
  std::optional<Json> read_request();
  void forward_output();
  void write(Json message);

  FileDescriptor input_, output_, printed_;
  std::string received_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<std::optional<Json>> requests_;
  std::mutex output_mutex_;
  int sent_ = 0;
};

}  // namespace drywarp::debug
