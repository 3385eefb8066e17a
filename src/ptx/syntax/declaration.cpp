#include "ptx/syntax/declaration.h"

#include <fmt/core.h>

#include <bit>

namespace drywarp::ptx {
namespace {

constexpr uint64_t max_variable_size = uint64_t{1} << 40;
constexpr uint64_t max_alignment = uint64_t{1} << 31;
constexpr ptrdiff_t max_axes = 64;

uint32_t parse_alignment(Lexer& lexer) {
  const Position position = lexer.peek().position;
  const uint64_t alignment = lexer.expect_count("an alignment", max_alignment);
  if (!std::has_single_bit(alignment)) lexer.fail(position, "an alignment must be a power of two");
  return uint32_t(alignment);
}

}  // namespace

std::optional<Space> peek_space(const Lexer& lexer) {
  return lexer.at(TokenKind::directive) ? find_space(lexer.peek().text.substr(1)) : std::nullopt;
}

bool parse_attributes(Lexer& lexer) {
  bool is_managed = false;
  lexer.expect("(");
  do {
    if (lexer.accept(".unified")) {
      lexer.skip_past(")");  // its identifier
    } else {
      lexer.expect(".managed");
      is_managed = true;
    }
  } while (lexer.accept(","));
  lexer.expect(")");
  return is_managed;
}

Declaration parse_specifiers(Lexer& lexer) {
  const bool is_register = lexer.at(".reg");
  const auto space = is_register ? Space::param : peek_space(lexer);
  if (!space) lexer.fail_expecting("a state space");
  lexer.next();

  Variable variable{.space = *space, .is_register = is_register};
  std::optional<Type> type;
  uint32_t width = 1;
  while (lexer.at(TokenKind::directive)) {
    const Token word = lexer.next();
    if (word.text == ".align") {
      variable.alignment = parse_alignment(lexer);
    } else if (word.text == ".v2" || word.text == ".v4") {
      width = word.text == ".v2" ? 2 : 4;
    } else if (word.text == ".attribute") {
      variable.managed = parse_attributes(lexer);
    } else if (word.text == ".texref" || word.text == ".samplerref" || word.text == ".surfref") {
      type = Type::b64;
      variable.is_opaque = true;
    } else if (word.text == ".ptr") {  // describes what the parameter points to, not the parameter
      if (peek_space(lexer)) lexer.next();
      if (lexer.accept(".align")) lexer.expect_count("an alignment");
    } else if (type = find_type(word.text.substr(1)); !type) {
      lexer.fail(word.position, fmt::format("`{}` is not supported in a declaration", word.text));
    }
  }
  if (!type) lexer.fail_expecting("a type");
  variable.size = uint64_t{size_of(*type)} * width;
  variable.alignment = std::max(variable.alignment, uint32_t(variable.size));
  variable.element = *type;
  return {.variable = variable, .bounds = std::vector<uint64_t>(width > 1 ? 1 : 0, width)};
}

Declaration parse_declarator(Lexer& lexer, Declaration specifiers) {
  Declaration declaration = std::move(specifiers);
  declaration.position = lexer.peek().position;
  declaration.variable.name = lexer.expect(TokenKind::word, "a name").text;
  if (lexer.accept("<")) {
    declaration.count =
        uint32_t(lexer.expect_count(declaration.variable.is_register ? "a number of registers" : "a count"));
    lexer.expect(">");
  }
  uint64_t& size = declaration.variable.size;
  for (ptrdiff_t axis = 0; lexer.accept("["); ++axis) {
    if (axis == max_axes) lexer.fail(declaration.position, fmt::format("an array has at most {} axes", max_axes));
    if (lexer.at("]")) declaration.unsized = true;
    const uint64_t bound =
        lexer.at("]") ? 1 : lexer.expect_count("an array bound", max_variable_size / std::max<uint64_t>(size, 1));
    declaration.bounds.insert(declaration.bounds.begin() + axis, bound);
    size *= bound;
    lexer.expect("]");
  }
  return declaration;
}

void place_in_frame(const Lexer& lexer, Declaration& declaration, uint32_t& end) {
  Variable& variable = declaration.variable;
  const uint64_t offset = align_up(end, variable.alignment);
  if (offset + variable.size > max_frame_size) {
    lexer.fail(declaration.position,
               fmt::format("`{}` does not fit in a frame of {} bytes", variable.name, max_frame_size));
  }
  variable.frame_offset = uint32_t(offset);
  end = uint32_t(offset + variable.size);
}

}  // namespace drywarp::ptx
