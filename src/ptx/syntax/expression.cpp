// The rules are C's, on 64 bits, except where a comment says what ptxas does.
#include "ptx/syntax/expression.h"

#include <array>

namespace drywarp::ptx {
namespace {

constexpr int max_expression_depth = 64;
constexpr int64_t threads_in_warp = 32;

// Higher binds tighter; 0 for what is no binary operator.
int precedence_of(const Token& token) {
  constexpr auto levels = std::to_array<std::pair<std::string_view, int>>({{"||", 1},
                                                                           {"&&", 2},
                                                                           {"|", 3},
                                                                           {"^", 4},
                                                                           {"&", 5},
                                                                           {"==", 6},
                                                                           {"!=", 6},
                                                                           {"<", 7},
                                                                           {">", 7},
                                                                           {"<=", 7},
                                                                           {">=", 7},
                                                                           {"<<", 8},
                                                                           {">>", 8},
                                                                           {"+", 9},
                                                                           {"-", 9},
                                                                           {"*", 10},
                                                                           {"/", 10},
                                                                           {"%", 10}});
  if (token.kind != TokenKind::punctuation) return 0;
  const auto level = std::ranges::find(levels, token.text, &std::pair<std::string_view, int>::first);
  return level != levels.end() ? level->second : 0;
}

struct Constant {
  Operand operand;
  bool is_unsigned = false;

  static Constant of(uint64_t bits, bool is_unsigned = false) { return {Operand::integer(int64_t(bits)), is_unsigned}; }
  static Constant real(double value) {
    return {{.kind = Operand::Kind::float64, .value = std::bit_cast<int64_t>(value)}};
  }
};

template <class T>
std::optional<bool> compare(std::string_view symbol, T a, T b) {
  if (symbol == "==") return a == b;
  if (symbol == "!=") return a != b;
  if (symbol == "<") return a < b;
  if (symbol == ">") return a > b;
  if (symbol == "<=") return a <= b;
  return symbol == ">=" ? std::optional(a >= b) : std::nullopt;
}

class ExpressionParser {
 public:
  explicit ExpressionParser(Lexer& lexer) : lexer_(lexer) {}

  Constant parse() {
    const Constant condition = parse_binary(1);
    if (!lexer_.at("?")) return condition;
    const Token symbol = descend();
    const Constant first = parse();
    lexer_.expect(":");
    const Constant second = parse();
    --depth_;
    return integer(condition, symbol) != 0 ? first : second;  // which keeps its own signedness
  }

 private:
  Token descend() {
    if (++depth_ > max_expression_depth) lexer_.fail(lexer_.peek().position, "this expression is nested too deeply");
    return lexer_.next();
  }

  Constant parse_binary(int least_precedence) {
    Constant left = parse_unary();
    for (int precedence = 0; (precedence = precedence_of(lexer_.peek())) >= least_precedence;) {
      const Token symbol = lexer_.next();
      left = apply(symbol, left, parse_binary(precedence + 1));
    }
    return left;
  }

  Constant parse_unary() {
    if (lexer_.accept("WARP_SZ")) return Constant::of(threads_in_warp);
    if (lexer_.at(TokenKind::number)) {
      const bool has_suffix = lexer_.peek().text.ends_with('U');
      const Operand literal = lexer_.expect_literal();
      return {literal, has_suffix || literal.value < 0};
    }
    if (!at_constant(lexer_)) lexer_.fail_expecting("a number");
    const Token symbol = descend();
    const Constant result = symbol.text == "(" ? parse_parenthesized() : apply(symbol, parse_unary());
    --depth_;
    return result;
  }

  Constant parse_parenthesized() {
    if (lexer_.at(".s64") || lexer_.at(".u64")) {
      const Token cast = lexer_.next();
      lexer_.expect(")");
      return Constant::of(integer(parse_unary(), cast), cast.text == ".u64");
    }
    const Constant inner = parse();
    lexer_.expect(")");
    return inner;
  }

  uint64_t integer(const Constant& constant, const Token& symbol) const {
    if (constant.operand.kind != Operand::Kind::integer)
      lexer_.fail(symbol.position, "this operator takes only integers, or only decimal and `0d` literals");
    return uint64_t(constant.operand.value);
  }

  // A complement is unsigned.
  Constant apply(const Token& symbol, Constant a) const {
    if (symbol.text == "+") return a;
    if (symbol.text == "!") return Constant::of(integer(a, symbol) == 0 ? 1 : 0);
    if (symbol.text == "~") return Constant::of(~integer(a, symbol), true);
    if (a.operand.kind == Operand::Kind::integer) return Constant::of(0 - integer(a, symbol), a.is_unsigned);
    a.operand.value ^= a.operand.kind == Operand::Kind::float32 ? int64_t{1} << 31 : INT64_MIN;
    return a;
  }

  static std::optional<Constant> apply_to_reals(std::string_view symbol, double a, double b) {
    if (const auto holds = compare(symbol, a, b)) return Constant::of(*holds ? 1 : 0);
    if (symbol == "+") return Constant::real(a + b);
    if (symbol == "-") return Constant::real(a - b);
    if (symbol == "*") return Constant::real(a * b);
    return symbol == "/" ? std::optional(Constant::real(a / b)) : std::nullopt;
  }

  // A remainder is unsigned, and a shift uses the low six bits of its amount.
  Constant apply(const Token& token, const Constant& left, const Constant& right) const {
    const std::string_view symbol = token.text;
    if (left.operand.kind == Operand::Kind::float64 && right.operand.kind == Operand::Kind::float64) {
      const auto result =
          apply_to_reals(symbol, std::bit_cast<double>(left.operand.value), std::bit_cast<double>(right.operand.value));
      if (result) return *result;
    }
    const uint64_t a = integer(left, token), b = integer(right, token);
    const bool is_unsigned = left.is_unsigned || right.is_unsigned;
    if (const auto holds = is_unsigned ? compare(symbol, a, b) : compare(symbol, int64_t(a), int64_t(b)))
      return Constant::of(*holds ? 1 : 0);
    if (symbol == "&&") return Constant::of(a != 0 && b != 0 ? 1 : 0);
    if (symbol == "||") return Constant::of(a != 0 || b != 0 ? 1 : 0);
    switch (symbol[0]) {
      case '|': return Constant::of(a | b, is_unsigned);
      case '^': return Constant::of(a ^ b, is_unsigned);
      case '&': return Constant::of(a & b, is_unsigned);
      case '+': return Constant::of(a + b, is_unsigned);
      case '-': return Constant::of(a - b, is_unsigned);
      case '*': return Constant::of(a * b, is_unsigned);
      case '<': return Constant::of(a << b % 64, left.is_unsigned);
      case '>': return Constant::of(left.is_unsigned ? a >> b % 64 : uint64_t(int64_t(a) >> b % 64), left.is_unsigned);
      default: break;
    }
    if (b == 0) lexer_.fail(token.position, "division by zero");
    if (symbol == "%") return Constant::of(a % b, true);
    if (is_unsigned) return Constant::of(a / b, true);
    return Constant::of(int64_t(b) == -1 ? 0 - a : uint64_t(int64_t(a) / int64_t(b)));
  }

  Lexer& lexer_;
  int depth_ = 0;
};

}  // namespace

bool at_constant(const Lexer& lexer) {
  if (!lexer.at(TokenKind::punctuation)) return lexer.at(TokenKind::number) || lexer.at("WARP_SZ");
  if (!lexer.at("!")) return lexer.at("-") || lexer.at("+") || lexer.at("~") || lexer.at("(");
  Lexer ahead = lexer;
  ahead.next();
  return !ahead.at(TokenKind::word) || ahead.at("WARP_SZ");  // and so no negated predicate
}

Operand parse_constant(Lexer& lexer) { return ExpressionParser(lexer).parse().operand; }

int64_t parse_integer(Lexer& lexer, int64_t scale) {
  const Position position = lexer.peek().position;
  const Operand offset = parse_constant(lexer);
  // The passes add sizes to it.
  const int64_t limit = (int64_t{1} << 62) / scale;
  if (offset.kind != Operand::Kind::integer || offset.value > limit || offset.value < -limit)
    lexer.fail(position, "an offset must be an integer from -2^62 to 2^62");
  return offset.value * scale;
}

int64_t parse_offset(Lexer& lexer, int64_t scale) {
  return lexer.at("+") || lexer.at("-") ? parse_integer(lexer, scale) : 0;
}

}  // namespace drywarp::ptx
