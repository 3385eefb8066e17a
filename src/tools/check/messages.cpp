#include "check/messages.h"

#include <fcntl.h>
#include <unistd.h>

#include <map>

#include "support/paths.h"
#include "support/wire.h"

namespace drywarp::check {

auto members(wire::Is<Line> auto& x) { return std::tie(x.file, x.line); }
auto members(wire::Is<HostFrame> auto& x) { return std::tie(x.object, x.offset); }
auto members(wire::Is<Place> auto& x) { return std::tie(x.role, x.lines, x.ptx, x.frames, x.is_on_host); }
auto members(wire::Is<Witness> auto& x) { return std::tie(x.process, x.program, x.command, x.count); }
auto members(wire::Is<Finding> auto& x) {
  return std::tie(x.kind, x.message, x.kernel, x.help, x.places, x.breadth, x.count, x.witnesses, x.histories);
}

namespace {

constexpr const char* mailbox_variable = "DRYWARP_CHECK_FINDINGS";
constexpr const char* launches_variable = "DRYWARP_CHECK_LAUNCHES";
constexpr const char* unchecked_variable = "DRYWARP_CHECK_UNCHECKED_LAUNCHES";
constexpr const char* library_calls_variable = "DRYWARP_CHECK_LIBRARY_CALLS";

struct Found {
  std::string id;
  Finding finding;
};
auto members(wire::Is<Found> auto& x) { return std::tie(x.id, x.finding); }

struct Recount {
  std::string id;
  uint64_t count = 0;
};
auto members(wire::Is<Recount> auto& x) { return std::tie(x.id, x.count); }

// The text is the symbol of a kernel, at its first launch.
using Message = std::variant<Found, Recount, std::string>;

bool post(const Message& message) { return Mailbox::send(mailbox_variable, wire::encode(message)); }

std::string own_command() {
  constexpr size_t max_length = 300;
  std::string words;
  read_all(FileDescriptor(open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC)).get(), words);
  std::ranges::replace(words, '\0', ' ');
  return shortened(trimmed(words), max_length);
}

}  // namespace

bool send_finding(const std::string& id, Finding finding) {
  finding.witnesses = {{getpid(), std::string(program_name()), own_command(), finding.count}};
  return post(Found{id, std::move(finding)});
}

void send_count(const std::string& id, uint64_t count) { post(Recount{id, count}); }

Coverage::Coverage()
    : launches_(SharedCounter::join(launches_variable)),
      unchecked_launches_(SharedCounter::join(unchecked_variable)),
      library_calls_(SharedCounter::join(library_calls_variable)) {}

void Coverage::count_launch(const std::string& symbol, bool is_checked) {
  ++(is_checked ? launches_ : unchecked_launches_);
  const std::scoped_lock lock(mutex_);
  if (kernels_.insert(symbol).second) post(symbol);
}

std::string encode_place(Place place, size_t longest) {
  while (wire::encode(place).size() > longest && !place.frames.empty()) place.frames.pop_back();
  while (wire::encode(place).size() > longest && !place.lines.empty()) place.lines.pop_back();
  return wire::encode(place);
}

Place decode_place(std::string_view text) { return text.empty() ? Place{} : wire::decode<Place>(text); }

Inbox::Inbox()
    : mailbox_(mailbox_variable),
      launches_(launches_variable),
      unchecked_launches_(unchecked_variable),
      library_calls_(library_calls_variable) {}

Results Inbox::read() const {
  Results results{.launches = launches_.value(),
                  .unchecked_launches = unchecked_launches_.value(),
                  .library_calls = library_calls_.value()};
  std::map<std::string, size_t> indices;
  for (const std::string& text : mailbox_.messages()) {
    auto message = wire::decode<Message>(text);
    if (auto* found = std::get_if<Found>(&message)) {
      indices[found->id] = results.findings.size();
      results.findings.push_back(std::move(found->finding));
    } else if (const auto* recount = std::get_if<Recount>(&message)) {
      const auto known = indices.find(recount->id);
      if (known == indices.end()) continue;
      Finding& finding = results.findings[known->second];
      finding.count = finding.witnesses.at(0).count = recount->count;
    } else {
      results.kernels.insert(std::get<std::string>(message));
    }
  }
  return results;
}

}  // namespace drywarp::check
