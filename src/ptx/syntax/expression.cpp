#include "ptx/syntax/expression.h"

namespace drywarp::ptx {
namespace {

constexpr int max_expression_depth = 64;

// From the loosest binding to the tightest. Shifts are spelled with their character twice.
constexpr std::array<std::string_view, 6> operators{"|", "^", "&", "<>", "+-", "*/"};

class ExpressionParser {
 public:
  explicit ExpressionParser(Lexer& lexer) : lexer_(lexer) {}

  Operand parse(size_t level = 0) {
    if (level == operators.size()) return parse_unary();
    Operand left = parse(level + 1);
    while (lexer_.at(TokenKind::punctuation) && operators[level].find(lexer_.peek().text) != std::string_view::npos) {
      const Token symbol = lexer_.next();
      if (symbol.text == "<" || symbol.text == ">") lexer_.expect(symbol.text);
      left.value = apply(symbol, integer(left, symbol), integer(parse(level + 1), symbol));
    }
    return left;
  }

 private:
  Operand parse_unary() {
    if (lexer_.at(TokenKind::number)) return lexer_.expect_literal();
    if (!at_constant(lexer_) && !lexer_.at("+")) lexer_.fail_expecting("a number");
    const Token symbol = lexer_.next();
    if (++depth_ > max_expression_depth) lexer_.fail(symbol.position, "this expression is nested too deeply");
    Operand operand = symbol.text == "(" ? parse() : parse_unary();
    --depth_;
    if (symbol.text == "(") lexer_.expect(")");
    if (symbol.text == "~") operand.value = ~integer(operand, symbol);
    return symbol.text == "-" ? negated(operand) : operand;
  }

  static Operand negated(Operand operand) {
    const auto bits = uint64_t(operand.value);
    const uint64_t sign = uint64_t{1} << (operand.kind == Operand::Kind::float32 ? 31 : 63);
    operand.value = int64_t(operand.kind == Operand::Kind::integer ? 0 - bits : bits ^ sign);
    return operand;
  }

  int64_t integer(const Operand& operand, const Token& symbol) const {
    if (operand.kind != Operand::Kind::integer)
      lexer_.fail(symbol.position, "this operator is supported only for integers");
    return operand.value;
  }

  int64_t apply(const Token& symbol, int64_t a, int64_t b) const {
    switch (symbol.text[0]) {
      case '|': return a | b;
      case '^': return a ^ b;
      case '&': return a & b;
      case '+': return int64_t(uint64_t(a) + uint64_t(b));
      case '-': return int64_t(uint64_t(a) - uint64_t(b));
      case '*': return int64_t(uint64_t(a) * uint64_t(b));
      case '<': return int64_t(uint64_t(a) << (b & 63));
      default: break;
    }
    // For a negative number the result would depend on whether PTX takes it as unsigned.
    if (a < 0 || b < 0) lexer_.fail(symbol.position, "this operator is not supported for negative numbers");
    if (symbol.text == ">") return a >> (b & 63);
    if (b == 0) lexer_.fail(symbol.position, "division by zero");
    return a / b;
  }

  Lexer& lexer_;
  int depth_ = 0;
};

}  // namespace

bool at_constant(const Lexer& lexer) {
  return lexer.at(TokenKind::number) || lexer.at("-") || lexer.at("~") || lexer.at("(");
}

Operand parse_constant(Lexer& lexer) { return ExpressionParser(lexer).parse(); }

int64_t parse_offset(Lexer& lexer) {
  if (!lexer.at("+") && !lexer.at("-")) return 0;
  const Position position = lexer.peek().position;
  const Operand offset = parse_constant(lexer);
  // The passes add sizes to it.
  constexpr int64_t max_offset = int64_t{1} << 62;
  if (offset.kind != Operand::Kind::integer || offset.value > max_offset || offset.value < -max_offset)
    lexer.fail(position, "an offset must be an integer from -2^62 to 2^62");
  return offset.value;
}

}  // namespace drywarp::ptx
