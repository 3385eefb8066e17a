// Parses a function's declarations, labels and instructions.
#include <fmt/core.h>

#include <span>
#include <utility>

#include "ptx/syntax/declaration.h"
#include "ptx/syntax/expression.h"
#include "ptx/syntax/parser.h"
#include "ptx/syntax/scopes.h"

namespace drywarp::ptx {
namespace {

constexpr int64_t warp_size = 32;

Instruction split_words(const Token& name) {
  Instruction instruction{.spelling = name.text, .position = name.position};
  std::string_view rest = name.text;
  const auto next_word = [&] {
    const std::string_view word = rest.substr(0, rest.find('.'));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    return word;
  };
  instruction.opcode = find_opcode(next_word()).value_or(Opcode::unknown);
  while (!rest.empty()) {
    const std::string_view word = next_word();
    if (const auto type = find_type(word)) {
      instruction.types.push_back(*type);
    } else if (const auto space = find_space(word)) {
      instruction.spaces.push_back(*space);
    } else if (const auto modifier = find_modifier(word)) {
      instruction.modifiers.push_back(*modifier);
    } else {
      instruction.opcode = Opcode::unknown;
    }
  }
  if (instruction.opcode == Opcode::bar && instruction.has(Modifier::warp)) instruction.opcode = Opcode::warp_sync;
  return instruction;
}

class BodyParser {
 public:
  BodyParser(const Module& module, const Function& function)
      : module_(module),
        function_(function),
        unit_(module.units[function.unit]),
        lexer_(*unit_.source, function.body, function.body_position) {}

  Body parse() && {
    if (!function_.unknown_directive.empty())
      lexer_.fail(function_.unknown_position, fmt::format("`{}` is not supported", function_.unknown_directive));
    lexer_.expect("{");
    scopes_.open();
    for (const Variable& parameter : function_.parameters) declare_in_signature(parameter);
    for (const Variable& result : function_.results) declare_in_signature(result);
    if (!function_.is_kernel) body_.frame_size = scopes_.frame_end() = function_.signature_size;
    current_.position = function_.body_position;
    copy_signature_registers(Opcode::ld, 0, function_.parameters.size());
    while (!scopes_.empty()) parse_statement();
    copy_results_out();
    return std::move(body_);
  }

 private:
  void declare_in_signature(const Variable& variable) {
    if (variable.register_type) {
      const auto index = uint32_t(body_.variables.size());
      signature_registers_[index] = Register(body_.registers.size());
      scopes_.declare_register({.text = variable.name, .position = function_.body_position}, {*variable.register_type});
      body_.variables.push_back(variable);
    } else {
      scopes_.declare_variable(variable, function_.body_position);
    }
    body_.frame_alignment = std::max(body_.frame_alignment, variable.alignment);
  }

  // An ld.param or st.param between a value and a whole variable.
  Instruction transfer(Opcode opcode, const Operand& value, uint32_t variable) const {
    const uint64_t size = body_.variables[variable].size;
    const Type type = size == 1   ? Type::b8
                      : size == 2 ? Type::b16
                      : size == 4 ? Type::b32
                      : size == 8 ? Type::b64
                                  : Type::b128;
    const Operand address{.kind = Operand::Kind::body_variable, .is_address = true, .index = variable};
    Instruction instruction = current_.companion(opcode, {type}, {}, {address});
    (opcode == Opcode::ld ? instruction.results : instruction.sources).push_back(value);
    instruction.spaces = {Space::param};
    return instruction;
  }

  void copy_signature_registers(Opcode opcode, size_t first, size_t end) {
    for (auto at = signature_registers_.lower_bound(first); at != signature_registers_.end() && at->first < end; ++at) {
      if (!signature_copies_.take(1))
        lexer_.fail(current_.position, "the function takes or returns `.reg` values more than 2^18 times");
      body_.instructions.push_back(transfer(opcode, Operand::of(at->second), at->first));
    }
  }

  void copy_results_out() { copy_signature_registers(Opcode::st, function_.parameters.size(), SIZE_MAX); }

  void parse_statement() {
    if (lexer_.accept("{")) {
      scopes_.open();
    } else if (lexer_.accept("}")) {
      scopes_.close();
    } else if (lexer_.accept(".reg")) {
      parse_registers();
    } else if (lexer_.accept(".loc")) {
      parse_location();
    } else if (lexer_.accept(".pragma")) {
      lexer_.skip_past(";");
    } else if (peek_space(lexer_)) {
      parse_variables();
    } else if (lexer_.accept("@")) {
      const bool negated = lexer_.accept("!");
      const Guard guard{expect_predicate(), negated};
      parse_instruction(lexer_.expect(TokenKind::word, "an instruction"), guard);
    } else if (!lexer_.accept(";")) {
      const Token name = lexer_.expect(TokenKind::word, "an instruction");
      if (lexer_.accept(":")) {
        parse_label(name);
      } else {
        parse_instruction(name, {});
      }
    }
  }

  void parse_registers() {
    const uint32_t width = lexer_.accept(".v2") ? 2 : lexer_.accept(".v4") ? 4 : 1;
    const Token word = lexer_.expect(TokenKind::directive, "a type");
    const auto type = find_type(word.text.substr(1));
    if (!type) lexer_.fail(word.position, fmt::format("`{}` registers are not supported", word.text));
    do {
      const Token name = lexer_.expect(TokenKind::word, "a register's name");
      if (lexer_.accept("<")) {
        scopes_.declare_registers(name, {*type, width}, uint32_t(lexer_.expect_count("a number of registers")));
        lexer_.expect(">");
      } else {
        scopes_.declare_register(name, {*type, width});
      }
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  void parse_variables() {
    const Declaration specifiers = parse_specifiers(lexer_);
    do {
      Declaration declaration = parse_declarator(lexer_, specifiers);
      const Space space = declaration.variable.space;
      if (space == Space::local || space == Space::param) {
        place_in_frame(lexer_, declaration, scopes_.frame_end());
        body_.frame_size = std::max(body_.frame_size, scopes_.frame_end());
        body_.frame_alignment = std::max(body_.frame_alignment, declaration.variable.alignment);
      } else if (space != Space::shared) {
        lexer_.fail(declaration.position, "global and constant variables are not supported inside a function");
      }
      scopes_.declare_variable(declaration.variable, declaration.position);
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  using Place = std::array<uint32_t, 3>;

  Place parse_place() {
    Place place{};
    for (uint32_t& part : place) part = uint32_t(lexer_.expect_count("a file, line and column"));
    return place;
  }

  uint32_t add_location(const Place& place, uint32_t inlined_at) {
    body_.locations.push_back({place[0], place[1], place[2], inlined_at});
    return latest_at_[place] = uint32_t(body_.locations.size() - 1);
  }

  // `inlined_at` names only the call's place; the latest location there holds the rest of the inline stack.
  void parse_location() {
    const Place place = parse_place();
    uint32_t inlined_at = 0;
    while (lexer_.accept(",")) {
      if (lexer_.accept("inlined_at")) {
        const Place call = parse_place();
        const auto known = latest_at_.find(call);
        inlined_at = known != latest_at_.end() ? known->second : add_location(call, 0);
      } else {
        lexer_.expect("function_name");
        lexer_.next();
        if (lexer_.accept("+")) lexer_.expect_literal();
      }
    }
    location_ = add_location(place, inlined_at);
  }

  void parse_label(const Token& name) {
    if (lexer_.accept(".callprototype") || lexer_.accept(".calltargets")) {
      lexer_.skip_past(";");  // a call is checked against the function that it reaches
    } else if (lexer_.accept(".branchtargets")) {
      std::vector<Token> labels;
      do {
        labels.push_back(lexer_.expect(TokenKind::word, "a label"));
      } while (lexer_.accept(","));
      lexer_.expect(";");
      scopes_.define_branch_table(name, std::move(labels));
    } else {
      scopes_.define_label(name);
    }
  }

  void parse_instruction(const Token& name, Guard guard) {
    current_ = split_words(name);
    current_.guard = guard;
    current_.location = location_;
    if (current_.opcode == Opcode::unknown) {
      lexer_.skip_past(";");
    } else {
      parse_operands();
      lexer_.expect(";");
    }
    if (current_.opcode == Opcode::call) return add_call();
    if (current_.opcode == Opcode::mov && vector_width(current_) > 1) return add_vector_move();
    if (current_.opcode == Opcode::ret) copy_results_out();
    body_.instructions.push_back(std::move(current_));
  }

  // Through new registers, since the two vectors may overlap.
  void add_vector_move() {
    const size_t width = vector_width(current_);
    if (current_.results.size() != width || current_.sources.size() != width)
      lexer_.fail(current_.position, fmt::format("expected two vectors of {} elements", width));
    for (Operand& source : current_.sources) source = compute_first(Opcode::mov, current_.type(), source);
    for (size_t at = 0; at < width; ++at) {
      body_.instructions.push_back(
          current_.companion(Opcode::mov, current_.types, {current_.results[at]}, {current_.sources[at]}));
      body_.instructions.back().guard = current_.guard;
    }
  }

  // Registers and immediates are passed through variables of their own.
  void add_call() {
    uint32_t frame_end = scopes_.frame_end();
    const auto add_variable = [&](uint64_t size) {
      Declaration declaration{.variable = {.space = Space::param, .size = size, .alignment = 16},
                              .position = current_.position};
      place_in_frame(lexer_, declaration, frame_end);
      body_.frame_size = std::max(body_.frame_size, frame_end);
      body_.variables.push_back(declaration.variable);
      return Operand{.kind = Operand::Kind::body_variable, .index = uint32_t(body_.variables.size() - 1)};
    };
    const Operand& callee = current_.sources[0];
    const auto parameters = callee.kind == Operand::Kind::function
                                ? std::span(module_.functions[callee.index].parameters)
                                : std::span<const Variable>();
    for (size_t at = 0; at + 1 < current_.sources.size(); ++at) {
      Operand& argument = current_.sources[at + 1];
      if (!argument.is_register() && !(argument.is_immediate() && at < parameters.size())) continue;
      const Operand value = argument;
      argument = add_variable(value.is_register() ? size_of(body_.registers[value.index]) : parameters[at].size);
      body_.instructions.push_back(transfer(Opcode::st, value, argument.index));
    }
    std::vector<Instruction> loads;
    for (Operand& result : current_.results) {
      if (!result.is_register()) continue;
      const Operand value = std::exchange(result, add_variable(size_of(body_.registers[result.index])));
      loads.push_back(transfer(Opcode::ld, value, result.index));
      loads.back().guard = current_.guard;
    }
    body_.instructions.push_back(std::move(current_));
    std::ranges::move(loads, std::back_inserter(body_.instructions));
  }

  void parse_operands() {
    const Opcode opcode = current_.opcode;
    if (opcode == Opcode::call) return parse_call();
    if (opcode == Opcode::brx) {
      current_.sources.push_back(parse_value());
      lexer_.expect(",");
    }
    if (opcode == Opcode::bra || opcode == Opcode::brx)
      return scopes_.use_label(lexer_.expect(TokenKind::word, "a label"));
    if (lexer_.at(";")) return;

    const bool reduces = current_.effect() == Effect::control && current_.has(Modifier::red);
    const bool has_result = (info(opcode).has_result || reduces) && !lexer_.at("[");
    parse_operand(has_result ? current_.results : current_.sources);
    while (lexer_.accept(",")) parse_operand(current_.sources);
    if (current_.has(Modifier::cc)) current_.results.push_back(carry());
    if (opcode == Opcode::addc || opcode == Opcode::subc || opcode == Opcode::madc) current_.sources.push_back(carry());

    const auto writable = [](const Operand& result) {
      return result.is_register() || result.kind == Operand::Kind::sink;
    };
    if (!std::ranges::all_of(current_.results, writable)) lexer_.fail(current_.position, "a result must be a register");
  }

  void parse_call() {
    if (lexer_.accept("(")) {
      parse_list(current_.results, ")");
      lexer_.expect(",");
    }
    current_.sources.push_back(parse_value());
    while (lexer_.accept(",")) {
      if (lexer_.accept("(")) {
        parse_list(current_.sources, ")");
      } else {
        lexer_.expect(TokenKind::word, "a prototype");
      }
    }
  }

  void parse_list(std::vector<Operand>& list, std::string_view close) {
    if (lexer_.accept(close)) return;
    do {
      list.push_back(parse_value());
    } while (lexer_.accept(","));
    lexer_.expect(close);
  }

  void parse_value_or_vector(std::vector<Operand>& list) {
    if (lexer_.accept("{")) {
      parse_list(list, "}");
    } else if (const auto named = scopes_.find(lexer_.peek().text); named && named->width > 1) {
      lexer_.next();
      for (uint32_t at = 0; at < named->width; ++at) list.push_back(Operand::of(named->first.index + at));
    } else {
      list.push_back(parse_value());
    }
  }

  void parse_operand(std::vector<Operand>& list) {
    if (!lexer_.accept("[")) {
      do {
        parse_value_or_vector(list);
      } while (lexer_.accept("|"));
      return;
    }
    list.push_back(parse_value());
    list.back().is_address = true;
    if (list.back().is_register()) list.back().offset = parse_offset(lexer_);
    while (lexer_.accept(",")) parse_value_or_vector(list);
    lexer_.expect("]");
  }

  Operand parse_value() {
    if (lexer_.accept("!")) return compute_first(Opcode::not_, Type::pred, Operand::of(expect_predicate()));
    if (at_constant(lexer_)) return parse_constant(lexer_);
    const Token name = lexer_.expect(TokenKind::word, "an operand");
    if (name.text == "_") return {};
    if (name.text == "WARP_SZ") return Operand::integer(warp_size);
    const auto named = scopes_.find(name.text);
    if (named && named->width > 1)
      lexer_.fail(name.position, fmt::format("the vector `{}` cannot stand here", name.text));
    std::optional<Operand> operand = named ? std::optional(named->first) : std::nullopt;
    if (const auto symbol = unit_.symbols.find(name.text); !operand && symbol != unit_.symbols.end())
      operand = symbol->second;
    if (operand) {
      if (!operand->is_register()) operand->offset = parse_offset(lexer_);
      return *operand;
    }
    const auto special = find_special(name.text);
    if (!special) lexer_.fail(name.position, fmt::format("`{}` is not declared, or is not supported", name.text));
    return compute_first(Opcode::special, info(*special).type,
                         {.kind = Operand::Kind::special, .index = uint32_t(*special)});
  }

  // Adds an instruction ahead of the one being parsed, and returns its result.
  Operand compute_first(Opcode opcode, Type type, const Operand& source) {
    const Operand result = Operand::of(body_.add_register(type));
    body_.instructions.push_back(current_.companion(opcode, {type}, {result}, {source}));
    return result;
  }

  Register expect_predicate() {
    const Token name = lexer_.expect(TokenKind::word, "a predicate");
    const auto named = scopes_.find(name.text);
    if (!named || !named->first.is_register() || body_.registers[named->first.index] != Type::pred) {
      lexer_.fail(name.position, fmt::format("`{}` is not a predicate register", name.text));
    }
    return named->first.index;
  }

  Operand carry() {
    if (!carry_) carry_ = body_.add_register(Type::pred);
    return Operand::of(*carry_);
  }

  const Module& module_;
  const Function& function_;
  const Unit& unit_;
  Lexer lexer_;
  Body body_;
  Scopes scopes_{lexer_, body_};
  Instruction current_;
  std::map<uint32_t, Register> signature_registers_;  // by the variable through which each is passed
  Budget signature_copies_{uint64_t{1} << 18};        // each `ret` stores every result
  std::optional<Register> carry_;
  uint32_t location_ = 0;
  std::map<Place, uint32_t> latest_at_;
};

}  // namespace

Body parse_body(const Module& module, const Function& function) { return BodyParser(module, function).parse(); }

}  // namespace drywarp::ptx
