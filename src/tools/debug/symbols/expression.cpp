#include "debug_symbols/expression.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cmath>
#include <map>
#include <set>

#include "debug_symbols/operators.h"
#include "support/error.h"

namespace drywarp::debug {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_word_letter(char letter) {
  return std::isalnum(uint8_t(letter)) != 0 || letter == '_' || letter == '$' || letter < 0;
}

Value real_number(const char* type, double value) {
  return number(*Type::builtin(type), Term::constant(std::bit_cast<uint64_t>(value)));
}

Value parse_number(const std::string& text) {
  const bool is_hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  char* end = nullptr;
  errno = 0;
  if (text.find_first_of(is_hexadecimal ? "pP" : ".eE") != std::string::npos) {
    const double value = std::strtod(text.c_str(), &end);
    const std::string_view suffix = end;
    if (suffix.empty()) return real_number("double", value);
    if (suffix == "f" || suffix == "F") return real_number("float", float(value));
  } else {
    const bool is_binary = text.starts_with("0b");
    const uint64_t value = std::strtoull(text.c_str() + (is_binary ? 2 : 0), &end, is_binary ? 2 : 0);
    if (errno == ERANGE) throw Error("Numeric constant too large.");
    const std::string_view suffix = end;
    const bool may_be_unsigned = is_hexadecimal || suffix.find_first_of("uU") != std::string::npos;
    const bool is_long =
        suffix.find_first_of("lL") != std::string::npos || value > (may_be_unsigned ? UINT32_MAX : INT32_MAX);
    const bool is_unsigned =
        suffix.find_first_of("uU") != std::string::npos || value > uint64_t(is_long ? INT64_MAX : INT32_MAX);
    if (suffix.find_first_not_of("uUlL") == std::string::npos)
      return number(*Type::builtin(std::string(is_unsigned ? "unsigned " : "") + (is_long ? "long" : "int")),
                    Term::constant(value));
  }
  throw Error("Invalid number \"" + text + "\".");
}

class Parser {
 public:
  Parser(std::string_view text, const Scope& scope) : text_(text), scope_(scope) {
    constexpr size_t longest = 2000;
    if (text.size() > longest) throw Error("An expression may have at most 2,000 characters.");
    advance();
  }

  bool at_end() const { return token_.empty(); }
  bool accept(std::string_view token) { return token_ == token && (advance(), true); }
  void expect(std::string_view token) {
    if (token_ != token) fail();
    advance();
  }

  Value expression() {
    Value condition = operation(1);
    if (token_ == "=") throw Error("Values cannot be changed, since the launch could then not be replayed.");
    if (!accept("?")) return condition;
    const Value yes = expression();
    expect(":");
    return conditional(condition, yes, expression());
  }

  // Null, with nothing taken, if none is next.
  const Type* type() {
    const size_t start = start_;
    const Type* type = named_type();
    if (type == nullptr) return restart(start), nullptr;
    while (true) {
      if (accept("*")) {
        type = &type->pointer();
      } else if (!accept_qualifier()) {
        break;
      }
    }
    const size_t before_parenthesis = start_;
    const bool points_to_array = accept("(") && accept("*") && accept(")");
    if (!points_to_array) restart(before_parenthesis);
    std::vector<uint64_t> counts;
    for (; accept("["); expect("]")) counts.insert(counts.begin(), count(expression()));
    for (const uint64_t each : counts) type = &type->array(each);
    return points_to_array ? &type->pointer() : type;
  }

 private:
  [[noreturn]] void fail() const {
    throw Error("A syntax error in expression, near `" + std::string(text_.substr(start_)) + "'.");
  }

  void restart(size_t start) {
    end_ = start;
    advance();
  }

  void advance() {
    start_ = end_ = std::min(text_.find_first_not_of(" \t", end_), text_.size());
    const auto at = [&](size_t index) { return index < text_.size() ? text_[index] : '\0'; };
    const auto has_colons = [&] { return at(end_) == ':' && at(end_ + 1) == ':' && is_word_letter(at(end_ + 2)); };
    if (is_digit(at(end_)) || (at(end_) == '.' && is_digit(at(end_ + 1)))) {
      const std::string_view exponents = at(end_ + 1) == 'x' ? "pP" : "eE";
      const auto has_sign = [&] {
        return (at(end_) == '-' || at(end_) == '+') && exponents.find(at(end_ - 1)) != exponents.npos;
      };
      while (is_word_letter(at(end_)) || at(end_) == '.' || has_sign()) ++end_;
    } else if (is_word_letter(at(end_)) || has_colons()) {
      while (is_word_letter(at(end_)) || has_colons()) end_ += at(end_) == ':' ? 2 : 1;
    } else if (at(end_) == '\'' && at(end_ + 2) == '\'') {
      end_ += 3;
    } else if (end_ < text_.size()) {
      constexpr std::array pairs{"->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};
      end_ += std::ranges::count(pairs, text_.substr(end_, 2)) != 0 ? 2 : 1;
    }
    token_ = text_.substr(start_, end_ - start_);
  }

  std::string take() {
    std::string token(token_);
    advance();
    return token;
  }

  bool at_name() const {
    return !at_end() && !is_digit(token_[0]) && (is_word_letter(token_[0]) || token_.starts_with("::"));
  }

  bool accept_qualifier() {
    return accept("const") || accept("volatile") || accept("__restrict__") || accept("restrict") || accept("struct");
  }

  const Type* named_type() {
    static const std::set<std::string_view> integer_words{"signed", "unsigned", "char", "short", "int", "long"};
    std::multiset<std::string> words;
    while (accept_qualifier() || (integer_words.contains(token_) && (words.insert(take()), true))) {
    }
    if (!words.empty()) {
      const char* stem = words.contains("char")     ? "char"
                         : words.contains("short")  ? "short"
                         : words.count("long") == 2 ? "long long"
                         : words.contains("long")   ? "long"
                                                    : "int";
      return Type::builtin(std::string(words.contains("unsigned") ? "unsigned " : "") + stem);
    }
    if (!at_name() || token_.starts_with('$') || scope_.find(std::string(token_))) return nullptr;
    const std::string name = take();
    const Type* own = scope_.find_type(name);
    return own != nullptr ? own : Type::builtin(name);
  }

  uint64_t count(const Value& value) const {
    const uint64_t count = scope_.evaluate(cast(*Type::builtin("long"), value).term);
    if (count == 0 || count > INT32_MAX) throw Error("Invalid number of elements.");
    return count;
  }

  Value operation(int least) {
    static const std::map<std::string_view, int> precedences{
        {"||", 1}, {"&&", 2}, {"|", 3},  {"^", 4}, {"&", 5},  {"==", 6}, {"!=", 6}, {"<", 7},  {">", 7}, {"<=", 7},
        {">=", 7}, {"<<", 8}, {">>", 8}, {"@", 9}, {"+", 10}, {"-", 10}, {"*", 11}, {"/", 11}, {"%", 11}};
    Value left = prefixed();
    for (auto next = precedences.find(token_); next != precedences.end() && next->second >= least;
         next = precedences.find(token_)) {
      advance();
      const Value right = operation(next->second + 1);
      if (next->first != "@") {
        left = binary(next->first, left, right);
        continue;
      }
      left = referent(left);
      if (left.form != Value::Form::memory) throw Error("Only values in memory can be extended with '@'.");
      left.type = &left.type->array(count(right));
    }
    return left;
  }

  Value prefixed() {
    constexpr int deepest = 64;
    if (++depth_ > deepest) throw Error("The expression is nested more than 64 deep.");
    Value value = with_prefix();
    --depth_;
    return value;
  }

  // Null, with nothing taken, if none is next.
  const Type* type_in_parentheses() {
    const size_t start = start_;
    const Type* found = accept("(") ? type() : nullptr;
    if (found != nullptr && accept(")")) return found;
    restart(start);
    return nullptr;
  }

  Value with_prefix() {
    if (accept("*")) return dereference(prefixed());
    if (accept("&")) return address_of(prefixed());
    for (const char* sign : {"-", "+", "!", "~"}) {
      if (accept(sign)) return unary(*sign, prefixed());
    }
    if (accept("sizeof")) {
      const Type* named = type_in_parentheses();
      const uint64_t size = (named != nullptr ? named : referent(prefixed()).type)->bare().size;
      return number(*Type::builtin("unsigned long"), Term::constant(size));
    }
    if (const Type* named = type_in_parentheses()) return cast(*named, prefixed());
    Value value = primary();
    while (true) {
      if (accept("[")) {
        value = subscript(value, expression(), scope_);
        expect("]");
      } else if (accept(".") || accept("->")) {
        value = member(referent(value));
      } else {
        return value;
      }
    }
  }

  Value member(Value record) {
    if (!at_name()) fail();
    if (record.type->bare().kind == Type::Kind::pointer) record = dereference(record);
    const std::string name = take();
    if (record.type->bare().kind != Type::Kind::record)
      throw Error("Attempt to extract a component of a value that is not a structure.");
    std::optional<Value> found = find_member(record, name);
    if (!found) throw Error("There is no member named " + name + ".");
    return std::move(*found);
  }

  Value argument() {
    expect("(");
    Value value = expression();
    expect(")");
    return value;
  }

  Value call(const std::string& name) {
    static const std::map<std::string_view, const char*> reinterpretations{
        {"__int_as_float", "float"},         {"__uint_as_float", "float"},       {"__float_as_int", "int"},
        {"__float_as_uint", "unsigned int"}, {"__longlong_as_double", "double"}, {"__short_as_half", "half"},
        {"__short_as_bfloat16", "bfloat16"}};
    if (const auto found = reinterpretations.find(name); found != reinterpretations.end())
      return reinterpret(*Type::builtin(found->second), argument());
    const Value infinity = real_number("double", INFINITY);
    if (name == "isnan") return unary('!', binary("<=", argument(), infinity));
    if (name == "__half2float" || name == "__bfloat162float") return cast(*Type::builtin("float"), argument());
    throw Error("Functions of the program cannot be called.");
  }

  Value primary() {
    if (token_ == "(") return argument();
    if (token_.size() == 3 && token_[0] == '\'')
      return number(*Type::builtin("char"), Term::constant(uint64_t(take()[1])));
    if (!at_end() && (is_digit(token_[0]) || (token_[0] == '.' && token_.size() > 1))) return parse_number(take());
    if (accept("true")) return number(*Type::builtin("bool"), Term::constant(1));
    if (accept("false")) return number(*Type::builtin("bool"), Term::constant(0));
    if (accept("nullptr")) return number(Type::builtin("void")->pointer(), Term::constant(0));
    if (accept("static_cast") || accept("reinterpret_cast")) {
      expect("<");
      const Type* named = type();
      if (named == nullptr) fail();
      expect(">");
      return cast(*named, argument());
    }
    const std::string sigil = accept("%") ? "$" : "";  // as PTX writes a register
    if (const Type* named = sigil.empty() ? named_type_or_nothing() : nullptr) return cast(*named, argument());
    if (!at_name()) fail();
    const std::string name = sigil + take();
    if (token_ == "(") return call(name);
    std::optional<Value> value = scope_.find(name.starts_with("::") ? name.substr(2) : name);
    if (!value) throw Error("No symbol \"" + name + "\" in current context.");
    return std::move(*value);
  }

  const Type* named_type_or_nothing() {
    const size_t start = start_;
    const Type* found = named_type();
    if (found == nullptr) restart(start);
    return found;
  }

  std::string_view text_;
  const Scope& scope_;
  std::string_view token_;
  size_t start_ = 0;
  size_t end_ = 0;
  int depth_ = 0;
};

}  // namespace

Value compile_expression(std::string_view text, const Scope& scope) {
  Parser parser(text, scope);
  Value value = parser.expression();
  parser.expect("");
  return value;
}

std::vector<Value> compile_list(std::string_view text, const Scope& scope) {
  Parser parser(text, scope);
  std::vector<Value> values{parser.expression()};
  while (parser.accept(",")) values.push_back(parser.expression());
  parser.expect("");
  return values;
}

const Type* compile_type(std::string_view text, const Scope& scope) {
  Parser parser(text, scope);
  const Type* type = parser.type();
  return parser.at_end() ? type : nullptr;
}

}  // namespace drywarp::debug
