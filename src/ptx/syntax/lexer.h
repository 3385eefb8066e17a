// Splits PTX text into tokens, with one of look-ahead.
#pragma once

#include <string>
#include <string_view>

#include "ptx/ir/module.h"

namespace drywarp::ptx {

enum class TokenKind : uint8_t {
  word,       // a name, with any dotted parts: `%tid.x`, `ld.shared::cta.u32`
  directive,  // one dotted part that follows no name: `.reg`
  number,
  string,
  punctuation,
  end,
};

struct Token {
  TokenKind kind = TokenKind::end;
  std::string_view text;
  Position position;
};

[[noreturn]] void fail_at(const Source& source, Position position, std::string_view message);

class Lexer {
 public:
  // `text` is the part of the source that starts at `position`.
  Lexer(const Source& source, std::string_view text, Position position);

  const Token& peek() const { return token_; }
  bool at(std::string_view text) const { return token_.text == text; }
  bool at(TokenKind kind) const { return token_.kind == kind; }

  Token next();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  Token expect(TokenKind kind, std::string_view what);

  // A non-negative integer no greater than `limit`.
  uint64_t expect_count(std::string_view what, uint64_t limit = UINT32_MAX);
  // An integer or floating-point literal.
  Operand expect_literal();
  std::string expect_string();

  struct Braces {
    std::string_view text;
    bool may_declare_statics = false;  // variables in global or constant memory
  };
  // From a `{` to its match, far faster than by tokens.
  Braces skip_braces();
  void skip_past(std::string_view text);

  [[noreturn]] void fail(Position position, std::string_view message) const { fail_at(*source_, position, message); }
  [[noreturn]] void fail_expecting(std::string_view what) const;

 private:
  char look(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  Position position() const { return {line_, uint32_t(ptrdiff_t(at_) - line_start_ + 1)}; }
  void step();
  bool skip_comment();
  void skip_string();
  TokenKind skip_token();
  void scan();

  const Source* source_;
  std::string_view text_;
  size_t at_ = 0;
  uint32_t line_;
  ptrdiff_t line_start_;
  Token token_;
};

}  // namespace drywarp::ptx
