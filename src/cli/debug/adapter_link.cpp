#include "debugger/adapter_link.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <charconv>
#include <thread>

#include "debugger/inferior.h"
#include "pages/json.h"

namespace drywarp::debug {

AdapterLink::AdapterLink()
    : input_(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)), output_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_system_error("make", "a pipe");
  printed_ = FileDescriptor(ends[0]);
  const FileDescriptor printing(ends[1]), nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  fcntl(printed_.get(), F_SETFL, O_NONBLOCK);
  dup2(nothing.get(), STDIN_FILENO);
  dup2(printing.get(), STDOUT_FILENO);
  dup2(printing.get(), STDERR_FILENO);
  std::thread([this] { read_requests(); }).detach();
  std::thread([this] {
    for (pollfd wanted{.fd = printed_.get(), .events = POLLIN}; poll(&wanted, 1, -1) >= 0 || errno == EINTR;) {
      const std::scoped_lock lock(output_mutex_);
      forward_output();
    }
  }).detach();
}

// Nothing at the end of the input, or where it is not of this protocol.
std::optional<Json> AdapterLink::read_request() {
  constexpr size_t longest_header = 4096, longest_body = 16 << 20, deepest = 64;
  constexpr std::string_view field = "Content-Length:";
  const auto read_more = [this] {
    std::array<char, 4096> buffer;
    const ssize_t count = read(input_.get(), buffer.data(), buffer.size());
    if (count > 0) received_.append(buffer.data(), size_t(count));
    return count > 0;
  };
  size_t end = 0, length = 0;
  while ((end = received_.find("\r\n\r\n")) == std::string::npos) {
    if (received_.size() > longest_header || !read_more()) return std::nullopt;
  }
  const size_t at = received_.find(field);
  if (at > end) return std::nullopt;
  std::from_chars(&received_[received_.find_first_not_of(' ', at + field.size())], &received_[end], length);
  for (end += 4; received_.size() < end + length;) {
    if (length > longest_body || !read_more()) return std::nullopt;
  }
  const auto is_shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    return size_t(depth) < deepest;
  };
  Json request = Json::parse(received_.substr(end, length), is_shallow, false);
  received_.erase(0, end + length);
  if (!request.is_object()) request = Json::object();
  if (!request["command"].is_string()) request["command"] = "";
  if (!request["arguments"].is_object()) request["arguments"] = Json::object();
  return request;
}

void AdapterLink::read_requests() {
  for (bool has_more = true; has_more;) {
    std::optional<Json> request = read_request();
    has_more = request.has_value();
    const std::string command = request ? request->at("command") : "disconnect";
    const std::scoped_lock lock(mutex_);
    if (command == "pause") CommandChannel::interrupt();
    if (command == "disconnect" || command == "terminate") Inferior::kill_running();
    requests_.push_back(std::move(request));
    arrived_.notify_one();
  }
}

std::optional<Json> AdapterLink::next_request() {
  std::unique_lock lock(mutex_);
  arrived_.wait(lock, [this] { return !requests_.empty(); });
  std::optional<Json> request = requests_.front();
  if (request) requests_.pop_front();
  return request;
}

void AdapterLink::forward_output() {
  std::array<char, 1 << 16> buffer;
  const ssize_t count = read(printed_.get(), buffer.data(), buffer.size());
  if (count <= 0) return;
  write({{"type", "event"},
         {"event", "output"},
         {"body", {{"category", "stdout"}, {"output", std::string(buffer.data(), size_t(count))}}}});
}

void AdapterLink::write(Json message) {
  message["seq"] = ++sent_;
  const std::string text = pages::json_text(message);
  write_all(output_.get(), fmt::format("Content-Length: {}\r\n\r\n{}", text.size(), text));
}

void AdapterLink::respond(const Json& request, Json body) {
  const std::scoped_lock lock(output_mutex_);
  write({{"type", "response"},
         {"request_seq", request.value("seq", Json(0))},
         {"command", request["command"]},
         {"success", true},
         {"body", std::move(body)}});
}

void AdapterLink::refuse(const Json& request, const std::string& message) {
  const std::scoped_lock lock(output_mutex_);
  forward_output();
  write({{"type", "response"},
         {"request_seq", request.value("seq", Json(0))},
         {"command", request["command"]},
         {"success", false},
         {"message", message},
         {"body", Json::object()}});
}

void AdapterLink::notify(const char* event, Json body) {
  const std::scoped_lock lock(output_mutex_);
  forward_output();
  write({{"type", "event"}, {"event", event}, {"body", std::move(body)}});
}

}  // namespace drywarp::debug
