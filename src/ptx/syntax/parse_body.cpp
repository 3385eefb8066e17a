// Parses a function's declarations, labels and instructions.
#include <fmt/core.h>

#include <charconv>
#include <span>
#include <utility>

#include "ptx/syntax/declaration.h"
#include "ptx/syntax/expression.h"
#include "ptx/syntax/operands.h"
#include "ptx/syntax/parser.h"
#include "ptx/syntax/scopes.h"
#include "ptx/syntax/video_operands.h"

namespace drywarp::ptx {
namespace {

// Such as m16n8k16 or m8n8.
std::optional<MatrixShape> find_shape(std::string_view word) {
  MatrixShape shape;
  for (const auto& [letter, size] : {std::pair('m', &shape.m), std::pair('n', &shape.n), std::pair('k', &shape.k)}) {
    if (word.empty() && letter == 'k') break;
    if (!word.starts_with(letter)) return std::nullopt;
    word = {std::from_chars(word.begin() + 1, word.end(), *size).ptr, word.end()};
    if (*size == 0) return std::nullopt;
  }
  return word.empty() ? std::optional(shape) : std::nullopt;
}

void add_words(Instruction& instruction, std::string_view dotted) {
  while (!dotted.empty()) {
    const std::string_view word = dotted.substr(1, dotted.find('.', 1) - 1);
    dotted.remove_prefix(word.size() + 1);
    if (const auto type = find_type(word)) {
      instruction.types.push_back(*type);
    } else if (const auto space = find_space(word)) {
      instruction.spaces.push_back(*space);
    } else if (const auto modifier = find_modifier(word)) {
      instruction.modifiers.push_back(*modifier);
    } else if (const auto shape = find_shape(word)) {
      instruction.modifiers.push_back(Modifier::matrix_shape);
      instruction.shape = *shape;
    } else {
      instruction.opcode = Opcode::unknown;
    }
  }
}

// No card here has multicast objects, and at an ordinary address these act as the plain instruction that they name.
void drop_multimem(Instruction& instruction) {
  constexpr std::array<std::pair<Modifier, Opcode>, 3> plain{
      {{Modifier::st, Opcode::st}, {Modifier::red, Opcode::red}, {Modifier::cp, Opcode::cp}}};
  for (const auto& [word, opcode] : plain) {
    if (std::erase(instruction.modifiers, word) != 0) instruction.opcode = opcode;
  }
  const auto scopes = {Modifier::cta, Modifier::cluster, Modifier::gpu, Modifier::sys};
  if (instruction.opcode == Opcode::red &&
      std::ranges::none_of(scopes, [&](Modifier scope) { return instruction.has(scope); }))
    instruction.modifiers.push_back(Modifier::sys);
}

// White space may come between the words.
Instruction parse_words(Lexer& lexer, const Token& name) {
  const std::string_view opcode = name.text.substr(0, name.text.find('.'));
  Instruction instruction{
      .opcode = find_opcode(opcode).value_or(Opcode::unknown), .spelling = name.text, .position = name.position};
  add_words(instruction, name.text.substr(opcode.size()));
  while (lexer.at(TokenKind::directive)) {
    const std::string_view word = lexer.next().text;
    add_words(instruction, word);
    instruction.spelling = {name.text.begin(), word.end()};
  }
  if (instruction.opcode == Opcode::bar && instruction.has(Modifier::warp)) instruction.opcode = Opcode::warp_sync;
  if (instruction.opcode == Opcode::multimem) drop_multimem(instruction);
  return instruction;
}

uint32_t width_of(const Variable& variable) { return uint32_t(variable.size / size_of(variable.element)); }

class BodyParser {
 public:
  BodyParser(const Module& module, const Function& function)
      : module_(module),
        function_(function),
        unit_(module.units[function.unit]),
        lexer_(*unit_.source, function.body, function.body_position) {}

  Body parse(RegisterNames* names) && {
    scopes_.record_names_in(names);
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
    const Token name{.text = variable.name, .position = function_.body_position};
    if (variable.is_register) {
      if (width_of(variable) > 4) lexer_.fail(name.position, "a `.reg` parameter cannot be an array");
      signature_registers_[uint32_t(body_.variables.size())] = Register(body_.registers.size());
      scopes_.declare_register(name, {variable.element, width_of(variable)});
      body_.variables.push_back(variable);
    } else {
      scopes_.declare_variable(variable, name);
    }
    body_.frame_alignment = std::max(body_.frame_alignment, variable.alignment);
  }

  // Adds an ld.param or st.param between a value and the `part`-th stretch of `size` bytes in a variable. A predicate
  // takes a byte.
  void transfer(Opcode opcode, Operand value, uint32_t variable, uint64_t size, size_t part, Guard guard = {}) {
    constexpr std::array types{Type::b8, Type::b16, Type::b32, Type::b64, Type::b128};
    const Operand whole = value;
    const bool is_predicate = value.is_register() && body_.registers[value.index] == Type::pred;
    if (is_predicate) {
      value = opcode == Opcode::ld ? Operand::of(body_.add_register(Type::u32))
                                   : operands_.compute_first(Opcode::selp, {Type::u32},
                                                             {Operand::integer(1), Operand::integer(0), whole});
    }
    const Operand address{
        .kind = Operand::Kind::body_variable, .is_address = true, .index = variable, .offset = int64_t(part * size)};
    Instruction& move = body_.instructions.emplace_back(
        current_.companion(opcode, {types[std::min<size_t>(std::countr_zero(size), types.size() - 1)]}, {}, {address}));
    (opcode == Opcode::ld ? move.results : move.sources).push_back(value);
    move.spaces = {Space::param};
    move.guard = guard;
    if (!is_predicate || opcode != Opcode::ld) return;
    Instruction& test = body_.instructions.emplace_back(
        current_.companion(Opcode::setp, {Type::u32}, {whole}, {value, Operand::integer(0)}));
    test.modifiers = {Modifier::ne};
    test.guard = guard;
  }

  void copy_signature_registers(Opcode opcode, size_t first, size_t end) {
    for (auto at = signature_registers_.lower_bound(first); at != signature_registers_.end() && at->first < end; ++at) {
      if (!signature_copies_.take(1))
        lexer_.fail(current_.position, "the function takes or returns `.reg` values more than 2^18 times");
      const Variable& variable = body_.variables[at->first];
      for (uint32_t part = 0; part < width_of(variable); ++part)
        transfer(opcode, Operand::of(at->second + part), at->first, size_of(variable.element), part);
    }
  }

  void copy_results_out() { copy_signature_registers(Opcode::st, function_.parameters.size(), SIZE_MAX); }

  void parse_statement() {
    if (lexer_.accept("{")) {
      scopes_.open();
    } else if (lexer_.accept("}")) {
      scopes_.close();
    } else if (lexer_.at(".loc")) {
      parse_location();
    } else if (lexer_.accept(".pragma")) {
      lexer_.skip_past(";");
    } else if (lexer_.at(".global") || lexer_.at(".const")) {
      declare_statics();
    } else if (lexer_.at(".reg") || peek_space(lexer_)) {
      parse_variables();
    } else if (lexer_.accept("@")) {
      const bool negated = lexer_.accept("!");
      const Guard guard{operands_.expect_predicate(), negated};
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

  // The module's parser has read them.
  void declare_statics() {
    const Position position = lexer_.peek().position;
    const auto declared = unit_.statics.find(lexer_.peek().text.data());
    if (declared == unit_.statics.end()) lexer_.fail_expecting("an instruction");
    for (const uint32_t index : declared->second)
      scopes_.declare_module_variable({.text = module_.variables[index].name, .position = position}, index);
    lexer_.skip_past(";");
  }

  void parse_variables() {
    const Declaration specifiers = parse_specifiers(lexer_);
    const Scopes::RegisterType type{specifiers.variable.element, width_of(specifiers.variable)};
    do {
      const Token name = lexer_.peek();
      const Declaration declaration = parse_declarator(lexer_, specifiers);
      if (!declaration.variable.is_register) {
        for (uint32_t number = 0; number < declaration.count.value_or(1); ++number)
          declare_variable(declaration, declaration.count ? scopes_.numbered(name, number) : name);
      } else if (declaration.bounds != specifiers.bounds) {
        lexer_.fail(name.position, "a register cannot be an array");
      } else if (declaration.count) {
        scopes_.declare_registers(name, type, *declaration.count);
      } else {
        scopes_.declare_register(name, type);
      }
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  void declare_variable(Declaration declaration, const Token& name) {
    if (const Space space = declaration.variable.space; space == Space::local || space == Space::param) {
      place_in_frame(lexer_, declaration, scopes_.frame_end());
      body_.frame_size = std::max(body_.frame_size, scopes_.frame_end());
      body_.frame_alignment = std::max(body_.frame_alignment, declaration.variable.alignment);
    } else if (space != Space::shared) {
      lexer_.fail(declaration.position, "no variable can be declared in this state space");
    }
    scopes_.declare_variable(declaration.variable, name);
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
  // LLVM gives each line of an inline assembly a line of the source, counting on from the statement's own. In a source
  // that has no such string, as Triton's, those are other statements.
  bool continues_inline_assembly(const Token& directive) {
    const std::string_view text = unit_.source->text;
    const auto at = size_t(directive.text.data() - text.data());
    if (at < inline_assembly_end_) return true;
    if (text.substr(0, text.find_last_not_of(" \t\r\n", at - 1) + 1).ends_with("// begin inline asm"))
      inline_assembly_end_ = text.find("// end inline asm", at);
    return false;
  }

  void parse_location() {
    const bool is_ignored = continues_inline_assembly(lexer_.next());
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
    if (!is_ignored) location_ = add_location(place, inlined_at);
  }

  void parse_label(const Token& name) {
    if (lexer_.accept(".callprototype") || lexer_.accept(".calltargets")) {
      lexer_.skip_past(";");  // a call is checked against the function that it reaches
    } else if (lexer_.accept(".branchtargets")) {
      std::vector<Token> labels;
      do {
        const Token label = lexer_.expect(TokenKind::word, "a label");
        if (!lexer_.accept("<")) {
          labels.push_back(label);
          continue;
        }
        const auto count = uint32_t(lexer_.expect_count("a number of labels"));
        for (uint32_t number = 0; number < count; ++number) labels.push_back(scopes_.numbered(label, number));
        lexer_.expect(">");
      } while (lexer_.accept(","));
      lexer_.expect(";");
      scopes_.define_branch_table(name, std::move(labels));
    } else {
      scopes_.define_label(name);
    }
  }

  void parse_instruction(const Token& name, Guard guard) {
    current_ = parse_words(lexer_, name);
    current_.guard = guard;
    current_.location = location_;
    if (current_.opcode == Opcode::call) return parse_call();
    if (current_.opcode == Opcode::unknown) {
      lexer_.skip_past(";");
    } else {
      parse_operands();
      lexer_.expect(";");
    }
    if (current_.opcode == Opcode::mov && vector_width(current_) > 1) return add_vector_move();
    if (current_.opcode == Opcode::ret) copy_results_out();
    if (current_.opcode == Opcode::wgmma && current_.has(Modifier::commit_group)) return add_warpgroup_commit();
    body_.instructions.push_back(std::move(current_));
  }

  // A card's four warps multiply together, so none is done with shared memory before the others are.
  void add_warpgroup_commit() {
    body_.instructions.push_back(current_);
    Instruction& barrier = body_.instructions.emplace_back(
        current_.companion(Opcode::bar, {}, {}, {Operand::integer(warpgroup_barriers)}));
    barrier.modifiers = {Modifier::sync, Modifier::warpgroup};
    barrier.guard = current_.guard;
  }

  // Through new registers, since the two vectors may overlap.
  void add_vector_move() {
    const size_t width = vector_width(current_);
    if (current_.results.size() != width || current_.sources.size() != width)
      lexer_.fail(current_.position, fmt::format("expected two vectors of {} elements", width));
    for (Operand& source : current_.sources) source = operands_.compute_first(Opcode::mov, {current_.type()}, {source});
    for (size_t at = 0; at < width; ++at) {
      body_.instructions.push_back(
          current_.companion(Opcode::mov, current_.types, {current_.results[at]}, {current_.sources[at]}));
      body_.instructions.back().guard = current_.guard;
    }
  }

  using Values = std::vector<Operand>;  // one, or the elements of a vector

  std::vector<Values> parse_list() {
    std::vector<Values> list;
    while (!lexer_.accept(")")) {
      if (!list.empty()) lexer_.expect(",");
      operands_.parse_value_or_vector(list.emplace_back());
    }
    return list;
  }

  // Registers and immediates are passed through variables of their own.
  void parse_call() {
    std::vector<Values> results, arguments;
    if (lexer_.accept("(")) {
      results = parse_list();
      lexer_.expect(",");
    }
    const Operand callee = current_.sources.emplace_back(operands_.parse_value());
    while (lexer_.accept(",")) {
      if (lexer_.accept("(")) {
        arguments = parse_list();
      } else {
        lexer_.expect(TokenKind::word, "a prototype");
      }
    }
    lexer_.expect(";");

    uint32_t frame_end = scopes_.frame_end();
    const auto add_variable = [&](uint64_t size) {
      Declaration declaration{.variable = {.space = Space::param, .size = size, .alignment = 16},
                              .position = current_.position};
      place_in_frame(lexer_, declaration, frame_end);
      body_.frame_size = std::max(body_.frame_size, frame_end);
      body_.variables.push_back(declaration.variable);
      return Operand{.kind = Operand::Kind::body_variable, .index = uint32_t(body_.variables.size() - 1)};
    };
    for (size_t at = 0; at < arguments.size(); ++at) {
      const Values& values = arguments[at];
      const uint64_t size = size_of_argument(values[0], callee, at);
      current_.sources.push_back(size == 0 ? values[0] : add_variable(size * values.size()));
      for (size_t part = 0; size != 0 && part < values.size(); ++part)
        transfer(Opcode::st, values[part], current_.sources.back().index, size, part);
    }
    const auto size_of_result = [&](const Operand& result) { return size_of(body_.registers[result.index]); };
    for (const Values& values : results)
      current_.results.push_back(values[0].is_register() ? add_variable(size_of_result(values[0]) * values.size())
                                                         : values[0]);
    body_.instructions.push_back(current_);
    for (size_t at = 0; at < results.size(); ++at) {
      for (size_t part = 0; results[at][0].is_register() && part < results[at].size(); ++part)
        transfer(Opcode::ld, results[at][part], current_.results[at].index, size_of_result(results[at][0]), part,
                 current_.guard);
    }
  }

  // 0 for what is a variable already. A callee copies no more than its parameter's size.
  uint64_t size_of_argument(const Operand& argument, const Operand& callee, size_t at) const {
    if (argument.is_register()) return size_of(body_.registers[argument.index]);
    const bool is_known =
        callee.kind == Operand::Kind::function && at < module_.functions[callee.index].parameters.size();
    const uint64_t size = is_known ? module_.functions[callee.index].parameters[at].size : sizeof(uint64_t);
    if (argument.kind == Operand::Kind::body_variable && size == unsized_parameter_size &&
        body_.variables[argument.index].size > size)
      lexer_.fail(current_.position, fmt::format("a parameter without a size takes at most {} bytes", size));
    if (argument.kind == Operand::Kind::float64 && !is_known)
      lexer_.fail(current_.position, "a decimal literal is not supported as the argument of an indirect call");
    return argument.is_immediate() ? size : 0;
  }

  void parse_operands() {
    const Opcode opcode = current_.opcode;
    if (opcode == Opcode::brx) {
      current_.sources.push_back(operands_.parse_value());
      lexer_.expect(",");
    }
    if (opcode == Opcode::bra || opcode == Opcode::brx)
      return scopes_.use_label(lexer_.expect(TokenKind::word, "a label"));
    if (lexer_.at(";")) return;

    const bool reduces = current_.effect() == Effect::control && current_.has(Modifier::red);
    const bool accumulates = current_.has(Modifier::mma_async);
    const bool has_result =
        (info(opcode).has_result || reduces || accumulates || current_.has(Modifier::ld)) && !lexer_.at("[");
    if (is_video(opcode)) {
      parse_video_operands(lexer_, operands_, current_);
    } else {
      operands_.parse_operand(has_result ? current_.results : current_.sources);
    }
    if (opcode == Opcode::tex || opcode == Opcode::tld4) parse_lookup_sources();
    while (lexer_.accept(",")) operands_.parse_operand(current_.sources);
    if (accumulates) current_.sources.insert(current_.sources.end(), current_.results.begin(), current_.results.end());
    if (current_.has(Modifier::cc)) current_.results.push_back(carry());
    if (opcode == Opcode::addc || opcode == Opcode::subc || opcode == Opcode::madc) current_.sources.push_back(carry());

    const auto writable = [](const Operand& result) {
      return result.is_register() || result.kind == Operand::Kind::sink;
    };
    if (!std::ranges::all_of(current_.results, writable)) lexer_.fail(current_.position, "a result must be a register");
  }

  // The coordinates, the gradients and the offsets each get four elements, so their number tells which are there.
  void parse_lookup_sources() {
    constexpr size_t width = 4;
    for (size_t index = 0; lexer_.accept(","); ++index) {
      const bool is_vector = lexer_.at("{") || (index <= 2 && current_.has(Modifier::grad));
      const size_t first = current_.sources.size() + (index == 0 ? 1 : 0);
      operands_.parse_operand(current_.sources);
      const size_t count = current_.sources.size() - first;
      if ((index == 0 || is_vector || count > 1) && count < width)
        current_.sources.resize(first + width, Operand::integer(0));
    }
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
  OperandParser operands_{module_, unit_, lexer_, scopes_, body_, current_};
  std::map<uint32_t, Register> signature_registers_;  // by the variable through which each is passed
  Budget signature_copies_{uint64_t{1} << 18};        // each `ret` stores every result
  std::optional<Register> carry_;
  uint32_t location_ = 0;
  size_t inline_assembly_end_ = 0;
  std::map<Place, uint32_t> latest_at_;
};

}  // namespace

Body parse_body(const Module& module, const Function& function, RegisterNames* names) {
  return BodyParser(module, function).parse(names);
}

}  // namespace drywarp::ptx
