#include "ptx/syntax/lexer.h"

#include <fmt/core.h>

#include <bit>
#include <charconv>

#include "support/error.h"
#include "support/words.h"

namespace drywarp::ptx {
namespace {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr char lower(char c) { return char(c | 0x20); }
constexpr bool is_letter(char c) { return lower(c) >= 'a' && lower(c) <= 'z'; }
constexpr bool is_name_part(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '$'; }
constexpr bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r') || c == '\0'; }

template <class T, class... Base>
std::optional<T> parse_whole(std::string_view text, Base... base) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::optional<Operand> parse_number(std::string_view text) {
  const auto make = [](Operand::Kind kind, std::optional<uint64_t> bits) {
    return bits ? std::optional(Operand{.kind = kind, .value = int64_t(*bits)}) : std::nullopt;
  };
  const char prefix = text.size() > 2 && text[0] == '0' ? lower(text[1]) : '\0';
  if (prefix == 'f' && text.size() == 10)
    return make(Operand::Kind::float32, parse_whole<uint64_t>(text.substr(2), 16));
  if (prefix == 'd' && text.size() == 18)
    return make(Operand::Kind::float64, parse_whole<uint64_t>(text.substr(2), 16));
  if (prefix != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    const auto real = parse_whole<double>(text);
    return real ? make(Operand::Kind::float64, std::bit_cast<uint64_t>(*real)) : std::nullopt;
  }
  if (text.back() == 'U') text.remove_suffix(1);
  const int base = prefix == 'x' ? 16 : prefix == 'b' ? 2 : text[0] == '0' ? 8 : 10;
  return make(Operand::Kind::integer, parse_whole<uint64_t>(text.substr(base == 16 || base == 2 ? 2 : 0), base));
}

}  // namespace

void fail_at(const Source& source, Position position, std::string_view message) {
  // A message quotes the text, which may hold anything, at any length.
  constexpr size_t max_length = 1000;
  throw Error(fmt::format("{}:{}:{}: {}{}", source.name, position.line, position.column,
                          printable(message.substr(0, max_length)), message.size() > max_length ? "..." : ""));
}

Lexer::Lexer(const Source& source, std::string_view text, Position position)
    : source_(&source), text_(text), line_(position.line), line_start_(1 - ptrdiff_t{position.column}) {
  scan();
}

void Lexer::step() {
  if (text_[at_++] != '\n') return;
  ++line_;
  line_start_ = ptrdiff_t(at_);
}

bool Lexer::skip_comment() {
  if (look() != '/') return false;
  if (look(1) == '/') {
    at_ = std::min(text_.find('\n', at_), text_.size());
    return true;
  }
  if (look(1) != '*') return false;
  const size_t close = text_.find("*/", at_ + 2);
  if (close == std::string_view::npos) fail(position(), "this comment never ends");
  while (at_ < close + 2) step();
  return true;
}

void Lexer::skip_string() {
  const Position start = position();
  for (++at_; look() != '"'; at_ += look() == '\\' ? 2 : 1) {
    if (at_ >= text_.size() || look() == '\n') fail(start, "this string never ends");
  }
  ++at_;
}

TokenKind Lexer::skip_token() {
  const auto skip_name = [&] {
    while (is_name_part(look())) ++at_;
  };
  const auto skip_dotted_part = [&] {
    ++at_;
    for (skip_name(); look() == ':' && look(1) == ':'; skip_name()) at_ += 2;
  };
  const char first = look();
  if (at_ == text_.size()) return TokenKind::end;
  if (first == '"') {
    skip_string();
    return TokenKind::string;
  }
  if (is_digit(first) || (first == '.' && is_digit(look(1)))) {
    const bool decimal = first != '0' || !is_letter(look(1)) || lower(look(1)) == 'e';
    const auto at_exponent_sign = [&] {
      return decimal && lower(text_[at_ - 1]) == 'e' && (look() == '+' || look() == '-');
    };
    while (is_name_part(look()) || look() == '.' || at_exponent_sign()) ++at_;
    return TokenKind::number;
  }
  if (first == '.') {
    skip_dotted_part();
    return TokenKind::directive;
  }
  if (is_name_part(first) || (first == '%' && is_name_part(look(1)))) {
    ++at_;
    skip_name();
    while (look() == '.') skip_dotted_part();
    return TokenKind::word;
  }
  if (first < '!' || first > '~') fail(position(), fmt::format("unexpected byte {:#04x}", uint8_t(first)));
  const bool is_doubled = look(1) == first && std::string_view("<>&|").find(first) != std::string_view::npos;
  const bool compares = look(1) == '=' && std::string_view("<>=!").find(first) != std::string_view::npos;
  at_ += is_doubled || compares ? 2 : 1;
  return TokenKind::punctuation;
}

void Lexer::scan() {
  do {
    while (at_ < text_.size() && is_space(text_[at_])) step();
  } while (skip_comment());
  const size_t start = at_;
  token_.position = position();
  token_.kind = skip_token();
  token_.text = text_.substr(start, at_ - start);
}

Token Lexer::next() {
  const Token token = token_;
  scan();
  return token;
}

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  scan();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(fmt::format("`{}`", text));
}

Token Lexer::expect(TokenKind kind, std::string_view what) {
  if (!at(kind)) fail_expecting(what);
  return next();
}

uint64_t Lexer::expect_count(std::string_view what, uint64_t limit) {
  const Token token = expect(TokenKind::number, what);
  const auto number = parse_number(token.text);
  if (!number || number->kind != Operand::Kind::integer || uint64_t(number->value) > limit) {
    fail(token.position, fmt::format("expected {} of at most {}, found `{}`", what, limit, token.text));
  }
  return uint64_t(number->value);
}

Operand Lexer::expect_literal() {
  const Token token = expect(TokenKind::number, "a number");
  const auto number = parse_number(token.text);
  if (!number) fail(token.position, fmt::format("`{}` is not a number", token.text));
  return *number;
}

std::string Lexer::expect_string() {
  std::string_view text = expect(TokenKind::string, "a string").text;
  text = text.substr(1, text.size() - 2);
  std::string value;
  while (!text.empty()) {
    const bool escaped = text[0] == '\\';
    const auto octal = escaped ? parse_whole<uint8_t>(text.substr(1, 3), 8) : std::nullopt;
    value += octal ? char(*octal) : text[escaped ? 1 : 0];
    text.remove_prefix(std::min<size_t>(text.size(), octal ? 4 : escaped ? 2 : 1));
  }
  return value;
}

Lexer::Braces Lexer::skip_braces() {
  if (!at("{")) fail_expecting("`{`");
  const size_t start = at_ - 1;
  bool may_declare_statics = false;
  for (size_t depth = 1; depth != 0;) {
    if (at_ >= text_.size()) fail(token_.position, "this `{` is never closed");
    const char c = text_[at_];
    if (c == '"') {
      skip_string();
    } else if (c != '/' || !skip_comment()) {
      if (c == '{') ++depth;
      if (c == '}') --depth;
      if (c == '.' && !is_name_part(text_[at_ - 1]))
        may_declare_statics |= text_.substr(at_).starts_with(".global") || text_.substr(at_).starts_with(".const");
      step();
    }
  }
  const std::string_view skipped = text_.substr(start, at_ - start);
  scan();
  return {skipped, may_declare_statics};
}

void Lexer::skip_past(std::string_view text) {
  while (!at(text) && !at(TokenKind::end)) scan();
  expect(text);
}

void Lexer::fail_expecting(std::string_view what) const {
  const std::string found = at(TokenKind::end) ? "the end of the text" : fmt::format("`{}`", token_.text);
  fail(token_.position, fmt::format("expected {}, found {}", what, found));
}

}  // namespace drywarp::ptx
