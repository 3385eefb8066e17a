#include "runtime/device_calls/printf.h"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <string_view>

#include "runtime/memory/free_ranges.h"

namespace drywarp::runtime {
namespace {

// Parses each conversion, and leaves the digits to the host's printf, as a card's driver does. What a card does not
// know, such as %zu or a `*` precision, is printed as it stands and takes no argument.
class Formatter {
 public:
  Formatter(const machine::ExternalCall& call, std::string_view format, uint64_t arguments)
      : call_(call), rest_(format), next_argument_(arguments) {}

  std::optional<Printed> run() {
    while (!rest_.empty() && readable_) {
      printed_.text += take(std::min(rest_.find('%'), rest_.size()));
      if (!rest_.empty()) convert();
    }
    return readable_ ? std::optional(std::move(printed_)) : std::nullopt;
  }

 private:
  // Keeps an unwritten `*` argument from asking for gigabytes.
  static constexpr int widest_field = 1 << 20;

  std::string_view take(size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view take_any_of(std::string_view letters) { return take(rest_.find_first_not_of(letters)); }

  // Each is aligned to its own size.
  template <class Value>
  Value argument() {
    Value value{};
    next_argument_ = round_up(next_argument_, sizeof value);
    readable_ = readable_ && call_.read(next_argument_, std::as_writable_bytes(std::span(&value, 1)));
    next_argument_ += sizeof value;
    ++printed_.arguments;
    return value;
  }

  int take_number() {
    int number = 0;
    const std::string_view digits = take_any_of("0123456789");
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    return std::min(number, widest_field);
  }

  void convert() {
    const std::string_view start = rest_;
    if (take(rest_.starts_with("%%") ? 2 : 1).size() == 2) {
      printed_.text += '%';
      return;
    }
    specification_ = "%" + std::string(take_any_of("#0- +")) + "*.*";
    const bool width_is_argument = !take(rest_.starts_with('*') ? 1 : 0).empty();
    width_ = width_is_argument ? 0 : take_number();
    precision_ = -1;
    if (rest_.starts_with('.')) {
      take(1);
      precision_ = take_number();
    }
    const std::string_view length = take_any_of("hl");
    if (rest_.find_first_of("diouxXaAeEfFgGcps") != 0) {
      take(1);
      printed_.text += start.substr(0, start.size() - rest_.size());
      return;
    }
    if (width_is_argument) width_ = std::clamp(argument<int32_t>(), -widest_field, widest_field);
    append_argument(length, take(1).front());
  }

  void append_argument(std::string_view length, char conversion) {
    const bool is_integer = std::string_view("diouxX").find(conversion) != std::string_view::npos;
    if (is_integer && length.ends_with('l')) {
      append("ll", conversion, argument<long long>());
    } else if (is_integer) {
      append(length.empty() ? "" : length == "hh" ? "hh" : "h", conversion, argument<int32_t>());
    } else if (conversion == 'c') {
      append("", conversion, argument<int32_t>());
    } else if (conversion == 'p') {
      append("", conversion, argument<void*>());
    } else if (conversion == 's') {
      append_string(argument<uint64_t>());
    } else {
      append("", conversion, argument<double>());
    }
  }

  void append_string(uint64_t address) {
    const auto text = address == 0 ? "(null)" : read_string(call_, address, precision_ < 0 ? SIZE_MAX : precision_);
    readable_ = readable_ && text;
    if (text) append("", 's', text->c_str());
  }

  template <class Value>
  void append(std::string_view length, char conversion, Value value) {
    const std::string format = specification_ + std::string(length) + conversion;
    const size_t size = std::max(std::snprintf(nullptr, 0, format.c_str(), width_, precision_, value), 0);
    std::string& text = printed_.text;
    text.resize(text.size() + size);
    std::snprintf(text.data() + text.size() - size, size + 1, format.c_str(), width_, precision_, value);
  }

  const machine::ExternalCall& call_;
  std::string_view rest_;
  uint64_t next_argument_;
  bool readable_ = true;
  Printed printed_;

  // Of the conversion at hand.
  std::string specification_;
  int width_ = 0;
  int precision_ = -1;
};

}  // namespace

std::optional<std::string> read_string(const machine::ExternalCall& call, uint64_t address, size_t most) {
  std::string text;
  for (std::byte letter{}; text.size() < most; text += char(letter)) {
    if (!call.read(address + text.size(), {&letter, 1})) return std::nullopt;
    if (letter == std::byte{0}) break;
  }
  return text;
}

std::optional<Printed> format_printf(const machine::ExternalCall& call, uint64_t format, uint64_t arguments) {
  const std::optional<std::string> text = read_string(call, format);
  return text ? Formatter(call, *text, arguments).run() : std::nullopt;
}

}  // namespace drywarp::runtime
