#include "debug_protocol/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>

#include "support/environment.h"
#include "support/report.h"
#include "support/wire.h"

namespace drywarp::debug {

using wire::Is;

auto members(Is<Term> auto& x) { return std::tie(x.op, x.kind, x.value, x.name, x.operands); }
auto members(Is<Thread> auto& x) { return std::tie(x.block, x.index); }
auto members(Is<Moment> auto& x) { return std::tie(x.launch, x.cluster, x.tick); }
auto members(Is<Range> auto& x) { return std::tie(x.address, x.size, x.block); }
auto members(Is<Statement> auto& x) { return std::tie(x.pc, x.lines); }
auto members(Is<View> auto& x) { return std::tie(x.launch, x.has_thread, x.thread, x.depth); }
auto members(Is<Alarms::Break> auto& x) { return std::tie(x.number, x.pc, x.condition); }
auto members(Is<Alarms::Watch> auto& x) { return std::tie(x.number, x.range); }
auto members(Is<Alarms> auto& x) { return std::tie(x.breaks, x.watches, x.catches_nan, x.catches_findings); }
auto members(Is<Resume> auto& x) {
  return std::tie(x.motion, x.is_backward, x.thread, x.levels, x.skips_system, x.alarms);
}
auto members(Is<Focus> auto& x) { return std::tie(x.from, x.to, x.prefers_present); }
auto members(Is<Evaluate> auto& x) { return std::tie(x.view, x.term); }
auto members(Is<Read> auto& x) { return std::tie(x.view, x.range); }
auto members(Is<ListPaths> auto& /*x*/) { return std::tie(); }
auto members(Is<Why> auto& x) { return std::tie(x.view, x.range, x.reg, x.before); }
auto members(Is<ModuleLoaded> auto& x) { return std::tie(x.number, x.names, x.texts); }
auto members(Is<StatementsWanted> auto& x) { return std::tie(x.module); }
auto members(Is<Launched> auto& x) {
  return std::tie(x.id, x.process, x.module, x.kernel, x.grid, x.block, x.parameters);
}
auto members(Is<Exiting> auto& x) { return std::tie(x.process, x.status); }
auto members(Is<Stop> auto& x) {
  return std::tie(x.reason, x.thread, x.numbers, x.message, x.before, x.after, x.writer);
}
auto members(Is<Path> auto& x) { return std::tie(x.block, x.warp, x.lanes, x.state, x.stack); }
auto members(Is<Load> auto& x) { return std::tie(x.thread, x.stack, x.moment, x.range, x.value, x.owner, x.base); }
auto members(Is<Write> auto& x) {
  return std::tie(x.launch, x.thread, x.stack, x.range, x.value, x.has_changed_since, x.loads, x.earlier_loads,
                  x.offset);
}
auto members(Is<Refusal> auto& x) { return std::tie(x.message); }

namespace {

constexpr const char* channel_variable = "DRYWARP_DEBUG";
constexpr const char* interrupt_variable = "DRYWARP_DEBUG_INTERRUPT";

using Paths = std::array<std::string, 3>;

std::atomic<uint64_t>* commands_interrupt = nullptr;

// False at the pipe's end.
bool read_more(const FileDescriptor& pipe, std::string& received) {
  std::array<char, 1 << 16> buffer;
  const ssize_t count = read(pipe.get(), buffer.data(), buffer.size());
  if (count > 0) received.append(buffer.data(), size_t(count));
  return count > 0 || (count < 0 && errno == EINTR);
}

// `has_more` waits for the pipe, and returns whether to read on.
template <class Message>
std::optional<Message> take_message(const FileDescriptor& pipe, std::string& received, const auto& has_more) {
  size_t end = 0;
  for (size_t searched = 0; (end = received.find('\0', searched)) == std::string::npos;) {
    searched = received.size();
    if (!has_more() || !read_more(pipe, received)) return std::nullopt;
  }
  auto message = wire::decode<Message>(std::string_view(received).substr(0, end));
  received.erase(0, end + 1);
  return message;
}

}  // namespace

CommandChannel::Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_system_error("make", "a pipe");
  out = FileDescriptor(ends[0]);
  in = FileDescriptor(ends[1]);
}

CommandChannel::CommandChannel() {
  static const SharedCounter published(interrupt_variable);
  if (commands_interrupt == nullptr) commands_interrupt = &SharedCounter::join(interrupt_variable);
  pass_down(channel_variable, wire::encode(Paths{requests_.out.path(), replies_.in.path(), seat_.path()}));
}

void CommandChannel::send(const Request& request) { write_all(requests_.in.get(), wire::encode(request) + '\0'); }

std::optional<Reply> CommandChannel::receive(int milliseconds) {
  pollfd wanted{.fd = replies_.out.get(), .events = POLLIN};
  return take_message<Reply>(replies_.out, received_, [&] { return poll(&wanted, 1, milliseconds) > 0; });
}

bool CommandChannel::interrupt() { return commands_interrupt != nullptr && commands_interrupt->exchange(1) != 0; }

void CommandChannel::withdraw_interrupt() {
  if (commands_interrupt != nullptr) *commands_interrupt = 0;
}

bool TargetChannel::is_offered() { return !environment_value(channel_variable).empty(); }

std::unique_ptr<TargetChannel> TargetChannel::attach() {
  const auto paths = wire::decode<Paths>(environment_value(channel_variable));
  auto channel = std::make_unique<TargetChannel>();
  channel->seat_ = FileDescriptor(open(paths[2].c_str(), O_RDONLY | O_CLOEXEC));
  if (!channel->seat_ || flock(channel->seat_.get(), LOCK_EX | LOCK_NB) != 0) return nullptr;
  channel->requests_ = FileDescriptor(open(paths[0].c_str(), O_RDONLY | O_CLOEXEC));
  channel->replies_ = FileDescriptor(open(paths[1].c_str(), O_WRONLY | O_CLOEXEC));
  channel->interrupt_ = &SharedCounter::join(interrupt_variable);
  return channel->requests_ && channel->replies_ ? std::move(channel) : nullptr;
}

void TargetChannel::send(const Reply& reply) {
  if (!write_all(replies_.get(), wire::encode(reply) + '\0')) _exit(failure_status);
}

Request TargetChannel::receive() {
  auto request = take_message<Request>(requests_, received_, [] { return true; });
  if (!request) _exit(failure_status);
  return std::move(*request);
}

}  // namespace drywarp::debug
