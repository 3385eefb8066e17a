// A message is one line: a version, a kind, and the members of a value, each followed by a space. Texts start with
// their length, and need no other quoting than that of the line's end.
#include "profile/messages.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <map>
#include <tuple>

#include "support/error.h"

namespace drywarp::profile {
namespace {

constexpr const char* options_variable = "DRYWARP_PROFILE";
constexpr const char* mailbox_variable = "DRYWARP_PROFILE_MAILBOX";
constexpr int message_version = 1;

enum class Kind : uint8_t { options, launch, unlisted, spans };

template <class T, class Wanted>
concept Is = std::same_as<std::remove_const_t<T>, Wanted>;

auto members(Is<Options> auto& x) { return std::tie(x.kernels, x.requirements, x.max_launches); }
auto members(Is<Requests> auto& x) { return std::tie(x.count, x.lanes, x.units, x.least_units, x.bytes, x.passes); }
auto members(Is<Counters> auto& x) { return std::tie(x.traffic, x.values, x.threads); }
auto members(Is<SourceLine> auto& x) { return std::tie(x.file, x.line); }
auto members(Is<Sample> auto& x) { return std::tie(x.kind, x.width, x.lanes, x.units, x.least_units, x.offsets); }
auto members(Is<Place> auto& x) { return std::tie(x.source, x.inlined_at, x.counters, x.line_threads, x.samples); }
auto members(Is<UnlistedLaunches> auto& x) { return std::tie(x.kernel, x.count, x.nanoseconds); }
auto members(Is<Occupancy> auto& x) {
  return std::tie(x.registers, x.static_shared, x.dynamic_shared, x.spilled_bytes, x.max_warps, x.blocks, x.by_warps,
                  x.by_registers, x.by_shared, x.by_blocks, x.blocks_by_size);
}
auto members(Is<Timing> auto& x) {
  return std::tie(x.nanoseconds, x.bounds, x.bottleneck, x.active_warps, x.waves, x.share_of_card);
}
auto members(Is<LaunchResult> auto& x) {
  return std::tie(x.process, x.program, x.id, x.kernel, x.symbol, x.device, x.grid, x.block, x.failed, x.caveats,
                  x.counters, x.occupancy, x.timing, x.places);
}
auto members(Is<Span> auto& x) {
  return std::tie(x.process, x.activity, x.kernel, x.launch, x.bytes, x.device, x.stream, x.start, x.end);
}

template <class T>
concept Resizable = requires(T list) { list.resize(0); };

template <class T>
void encode(const T& value, std::string& text) {
  if constexpr (std::is_enum_v<T> || std::is_same_v<T, bool>) {
    encode(unsigned(value), text);
  } else if constexpr (std::is_arithmetic_v<T>) {
    std::array<char, 32> digits;
    text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr) += ' ';
  } else if constexpr (std::is_same_v<T, std::string>) {
    encode(value.size(), text);
    std::ranges::replace_copy(value, std::back_inserter(text), '\n', ' ');
  } else if constexpr (std::ranges::range<T>) {
    if constexpr (Resizable<T>) encode(value.size(), text);
    for (const auto& item : value) encode(item, text);
  } else {
    std::apply([&](const auto&... member) { (encode(member, text), ...); }, members(value));
  }
}

void require_intact(bool is_intact) {
  if (!is_intact) throw Error("a message of the profiler is damaged, or comes from another version of drywarp");
}

template <class T>
void decode(T& value, std::string_view& text) {
  if constexpr (std::is_enum_v<T> || std::is_same_v<T, bool>) {
    unsigned number = 0;
    decode(number, text);
    value = T(number);
  } else if constexpr (std::is_arithmetic_v<T>) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    require_intact(error == std::errc() && end != text.end());
    text = {end + 1, text.end()};
  } else if constexpr (std::ranges::range<T>) {
    if constexpr (Resizable<T>) {
      size_t size = 0;
      decode(size, text);
      require_intact(size <= text.size());
      value.resize(size);
    }
    if constexpr (std::is_same_v<T, std::string>) {
      text.remove_prefix(text.copy(value.data(), value.size()));
    } else {
      for (auto& item : value) decode(item, text);
    }
  } else {
    std::apply([&](auto&... member) { (decode(member, text), ...); }, members(value));
  }
}

template <class T>
std::string message_of(Kind kind, const T& value) {
  std::string text;
  encode(message_version, text);
  encode(kind, text);
  encode(value, text);
  return text;
}

Kind open_message(std::string_view& text) {
  int version = 0;
  decode(version, text);
  require_intact(version == message_version);
  Kind kind{};
  decode(kind, text);
  return kind;
}

size_t post(const std::string& message) { return Mailbox::send(mailbox_variable, message) ? message.size() : 0; }

}  // namespace

void Options::export_to_environment() const { setenv(options_variable, message_of(Kind::options, *this).c_str(), 1); }

std::optional<Options> Options::from_environment() {
  const char* variable = std::getenv(options_variable);
  if (variable == nullptr) return std::nullopt;
  std::string_view text = variable;
  require_intact(open_message(text) == Kind::options);
  Options options;
  decode(options, text);
  return options;
}

size_t send(const LaunchResult& launch) { return post(message_of(Kind::launch, launch)); }
size_t send(const UnlistedLaunches& launches) { return post(message_of(Kind::unlisted, launches)); }
size_t send(const std::vector<Span>& spans) { return post(message_of(Kind::spans, spans)); }

Inbox::Inbox() : mailbox_(mailbox_variable) {}

Recording Inbox::read() const {
  Recording recording;
  std::map<int, size_t> process_order;
  for (const std::string& line : mailbox_.lines()) {
    std::string_view text = line;
    const Kind kind = open_message(text);
    if (kind == Kind::launch) {
      decode(recording.launches.emplace_back(), text);
      process_order.emplace(recording.launches.back().process, process_order.size());
    } else if (kind == Kind::unlisted) {
      decode(recording.unlisted.emplace_back(), text);
    } else {
      std::vector<Span> spans;
      decode(spans, text);
      std::ranges::move(spans, std::back_inserter(recording.spans));
    }
  }
  std::ranges::sort(recording.launches, {},
                    [&](const LaunchResult& launch) { return std::pair(process_order.at(launch.process), launch.id); });
  return recording;
}

}  // namespace drywarp::profile
