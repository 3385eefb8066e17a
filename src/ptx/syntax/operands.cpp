#include "ptx/syntax/operands.h"

#include <fmt/core.h>

#include "ptx/syntax/expression.h"

namespace drywarp::ptx {
namespace {

// Of a vector's element: `x` or `r` is the first.
size_t index_of_part(std::string_view part) {
  const size_t letter = part.size() == 1 ? std::string_view("xyzwrgba").find(part[0]) : std::string_view::npos;
  return letter == std::string_view::npos ? letter : letter % 4;
}

// The performance counters stand still without a profiler, and only the two %envreg of the table have a known
// use. No graph here is launched from the device.
bool reads_as_zero(std::string_view name) {
  if (name.starts_with("%pm") && name.ends_with("_64")) name.remove_suffix(3);
  const std::string_view family = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return (family != name && (family == "%pm" || family == "%envreg")) || name == "%current_graph_exec";
}

}  // namespace

void OperandParser::parse_operand(std::vector<Operand>& list) {
  if (!lexer_.accept("[")) {
    do {
      parse_value_or_vector(list);
    } while (lexer_.accept("|"));
    return;
  }
  at_constant(lexer_) ? list.push_back(parse_constant(lexer_)) : parse_named(list, true);
  list.back().is_address = true;
  while (lexer_.accept(",")) parse_value_or_vector(list);
  lexer_.expect("]");
  if (current_.opcode == Opcode::ld) lexer_.accept(".unified");
}

void OperandParser::parse_value_or_vector(std::vector<Operand>& list) {
  if (lexer_.accept("{")) {
    do {
      list.push_back(parse_value());
    } while (lexer_.accept(","));
    lexer_.expect("}");
  } else if (lexer_.at(TokenKind::word) && !at_constant(lexer_)) {
    parse_named(list, false);
  } else {
    list.push_back(parse_value());
  }
}

Operand OperandParser::parse_value() {
  if (at_constant(lexer_)) return parse_constant(lexer_);
  if (lexer_.accept("!")) return compute_first(Opcode::not_, {Type::pred}, {Operand::of(expect_predicate())});
  const Token name = lexer_.peek();
  std::vector<Operand> list;
  parse_named(list, false);
  if (list.size() > 1) lexer_.fail(name.position, fmt::format("the vector `{}` cannot stand here", name.text));
  return list[0];
}

void OperandParser::parse_named(std::vector<Operand>& list, bool in_brackets) {
  const Token name = lexer_.expect(TokenKind::word, "an operand");
  if (name.text == "_") return list.push_back({});
  const std::vector<Operand> parts = look_up(name);
  list.insert(list.end(), parts.begin(), parts.end());
  Operand& operand = list.back();
  if (parts.size() > 1) return;
  const bool is_variable =
      operand.kind == Operand::Kind::module_variable || operand.kind == Operand::Kind::body_variable;
  if (is_variable && variable_of(operand).is_opaque)
    lexer_.fail(name.position, "texture and surface references are not supported; CUDA 12 replaced them with objects");
  if (is_variable && !in_brackets && lexer_.accept("[")) {
    operand = parse_element(operand);
  } else if (const int64_t offset = parse_offset(lexer_); in_brackets || !operand.is_register()) {
    operand.offset = offset;
  } else if (offset != 0) {
    const Type type = unsigned_type(size_of(body_.registers[operand.index]));
    operand = compute_first(Opcode::add, {type}, {operand, Operand::integer(offset)});
  }
}

std::vector<Operand> OperandParser::look_up(const Token& name) {
  const size_t dot = std::min(name.text.find('.'), name.text.size());
  const std::string_view whole = name.text.substr(0, dot);
  std::string_view part = name.text.substr(dot);
  if (part.empty() && lexer_.at(TokenKind::directive)) part = lexer_.next().text;
  part.remove_prefix(part.empty() ? 0 : 1);

  std::vector<Operand> found;
  if (const auto named = scopes_.find(whole)) {
    for (uint32_t at = 0; at < named->width; ++at) {
      if (!part.empty() && (named->width == 1 || index_of_part(part) != at)) continue;
      found.push_back(named->first);
      found.back().index += at;
    }
  } else if (const auto symbol = unit_.symbols.find(name.text); symbol != unit_.symbols.end()) {
    found = {symbol->second};
  } else {
    found = read_special(whole, part);
  }
  if (found.empty()) lexer_.fail(name.position, fmt::format("`{}` is not declared, or is not supported", name.text));
  return found;
}

// Empty if there is none. The vectors have a fourth element, which is zero.
std::vector<Operand> OperandParser::read_special(std::string_view name, std::string_view part) {
  const auto read = [&](Special special) {
    const Type type = info(special).type;
    const Operand value =
        compute_first(Opcode::special, {type}, {{.kind = Operand::Kind::special, .index = uint32_t(special)}});
    const bool narrows = current_.opcode == Opcode::mov && size_of(type) == 8 && size_of(current_.type()) < 8;
    return narrows ? compute_first(Opcode::cvt, {Type::u32, Type::u64}, {value}) : value;
  };
  std::vector<Operand> values;
  if (const auto x = find_special(fmt::format("{}.x", name))) {
    for (size_t at = 0; at < 4; ++at) {
      if (part.empty() || index_of_part(part) == at)
        values.push_back(at == 3 ? Operand::integer(0) : read(Special(size_t(*x) + at)));
    }
  } else if (const auto special = find_special(name); part.empty() && (special || reads_as_zero(name))) {
    values = {special ? read(*special) : Operand::integer(0)};
  }
  return values;
}

// `array[index]` is a place in memory to a load or a store, and that place's address to mov and cvta.
Operand OperandParser::parse_element(Operand array) {
  const Variable& variable = variable_of(array);
  const int64_t scale = size_of(variable.element);
  const bool is_access = current_.opcode != Opcode::mov && current_.opcode != Opcode::cvta;
  if (at_constant(lexer_)) {
    array.offset = parse_integer(lexer_, scale);
  } else {
    const Token name = lexer_.expect(TokenKind::word, "an index");
    Operand index = look_up(name)[0];
    if (!index.is_register()) lexer_.fail(name.position, "an index must be a register or a constant");
    array.offset = parse_offset(lexer_, scale);
    const Type type = is_access ? Type::u64 : unsigned_type(size_of(current_.type()));
    index = compute_first(Opcode::cvt, {type, unsigned_type(size_of(body_.registers[index.index]))}, {index});
    const bool is_generic = is_access && current_.spaces.empty();
    array = compute_first(is_generic ? Opcode::cvta : Opcode::mov, {type}, {array});
    if (is_generic) body_.instructions.back().spaces = {variable.space};
    array = compute_first(Opcode::mad, {type}, {index, Operand::integer(scale), array});
    body_.instructions.back().modifiers = {Modifier::lo};
  }
  lexer_.expect("]");
  array.is_address = is_access;
  return array;
}

const Variable& OperandParser::variable_of(const Operand& symbol) const {
  return (symbol.kind == Operand::Kind::module_variable ? module_.variables : body_.variables)[symbol.index];
}

Operand OperandParser::compute_first(Opcode opcode, std::vector<Type> types, std::vector<Operand> sources) {
  const Operand result = Operand::of(body_.add_register(types[0]));
  body_.instructions.push_back(current_.companion(opcode, std::move(types), {result}, std::move(sources)));
  return result;
}

Register OperandParser::expect_predicate() {
  const Token name = lexer_.expect(TokenKind::word, "a predicate");
  const auto named = scopes_.find(name.text);
  if (!named || !named->first.is_register() || body_.registers[named->first.index] != Type::pred) {
    lexer_.fail(name.position, fmt::format("`{}` is not a predicate register", name.text));
  }
  return named->first.index;
}

}  // namespace drywarp::ptx
