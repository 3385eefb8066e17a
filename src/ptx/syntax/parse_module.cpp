// Parses what stands at the top level of each unit, and links the units by name.
#include <fmt/core.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <span>
#include <utility>

#include "ptx/syntax/declaration.h"
#include "ptx/syntax/expression.h"
#include "ptx/syntax/parser.h"
#include "support/budget.h"

namespace drywarp::ptx {
namespace {

// In bytes, for what the text does not spell out: the zeros that fill short rows, and the signatures of aliases.
constexpr uint64_t max_implied_size = uint64_t{1} << 28;

using Symbols = std::unordered_map<std::string_view, Operand>;

class UnitParser {
 public:
  UnitParser(Module& module, Symbols& linked, Budget& implied)
      : module_(module),
        unit_(module.units.back()),
        linked_(linked),
        implied_(implied),
        lexer_(*unit_.source, unit_.source->text, {1, 1}) {}

  void parse() {
    parse_header();
    while (!lexer_.at(TokenKind::end)) parse_statement();
    for (const auto& [variable, names] : pending_) {
      for (size_t at = 0; at < names.size(); ++at) {
        Operand& target = module_.variables[variable].relocations[at].target;
        if (target.kind == Operand::Kind::module_variable) continue;  // one of the same function's
        const Operand symbol = find_symbol(names[at]);
        target.kind = symbol.kind;
        target.index = symbol.index;
      }
    }
  }

 private:
  void parse_header() {
    lexer_.expect(".version");
    const Position position = lexer_.peek().position;
    const Operand version = lexer_.expect_literal();
    const auto number = std::bit_cast<double>(version.value);
    const bool is_in_range = number >= 1 && number <= 99;  // and so no NaN
    if (version.kind != Operand::Kind::float64 || !is_in_range) lexer_.fail(position, "malformed version");
    unit_.version = uint32_t(std::lround(number * 10));

    lexer_.expect(".target");
    do {
      const std::string_view target = lexer_.expect(TokenKind::word, "a target").text;
      if (target == "debug") unit_.debug = true;
      if (target.starts_with("sm_")) std::from_chars(target.data() + 3, target.data() + target.size(), unit_.target);
    } while (lexer_.accept(","));

    // Before that directive, addresses had the size of the host's.
    constexpr uint32_t first_with_address_size = 23;
    if (unit_.version < first_with_address_size) return;
    const Position address_size = lexer_.peek().position;
    if (!lexer_.accept(".address_size") || !lexer_.accept("64")) {
      lexer_.fail(address_size, "only `.address_size 64` is supported");
    }
  }

  void parse_statement() {
    if (lexer_.accept(".file")) {
      const auto number = uint32_t(lexer_.expect_count("a file number"));
      unit_.files[number] = lexer_.expect_string();
      while (lexer_.accept(",")) lexer_.expect_literal();
    } else if (lexer_.accept(".section")) {
      lexer_.next();
      lexer_.skip_braces();
    } else if (lexer_.accept(".pragma")) {
      lexer_.skip_past(";");
    } else if (lexer_.accept(".alias")) {
      parse_alias();
    } else {
      const Linkage linkage = parse_linkage();
      if (lexer_.at(".entry") || lexer_.at(".func")) {
        parse_function(linkage);
      } else if (peek_space(lexer_)) {
        parse_variables(linkage);
      } else {
        lexer_.fail_expecting("a function or a variable");
      }
    }
  }

  Linkage parse_linkage() {
    if (lexer_.accept(".visible")) return Linkage::visible;
    if (lexer_.accept(".weak") || lexer_.accept(".common")) return Linkage::weak;
    return lexer_.accept(".extern") ? Linkage::external : Linkage::internal;
  }

  Operand find_symbol(const Token& name) const {
    const auto found = unit_.symbols.find(name.text);
    if (found == unit_.symbols.end()) lexer_.fail(name.position, fmt::format("`{}` is not declared", name.text));
    return found->second;
  }

  // Gives a name its one row in `rows`, shared with other units unless it is internal.
  template <class Row>
  uint32_t declare(std::vector<Row>& rows, Operand::Kind kind, const Row& row, Position position) {
    const Operand fresh{.kind = kind, .index = uint32_t(rows.size())};
    auto found = unit_.symbols.find(row.name);
    if (found == unit_.symbols.end()) {
      const Operand symbol = row.linkage == Linkage::internal ? fresh : linked_.emplace(row.name, fresh).first->second;
      found = unit_.symbols.emplace(row.name, symbol).first;
    }
    if (found->second.kind != kind)
      lexer_.fail(position, fmt::format("`{}` is both a function and a variable", row.name));
    if (found->second.index == rows.size()) {
      rows.push_back(row);
      rows.back().linkage = Linkage::external;  // until a definition takes the row
    }
    return found->second.index;
  }

  // Whether a definition takes the place of what its row holds so far.
  bool wins(Linkage held, Linkage offered, std::string_view name, Position position) const {
    if (held == Linkage::external) return true;
    if (held != Linkage::weak && offered != Linkage::weak)
      lexer_.fail(position, fmt::format("`{}` is defined twice", name));
    return offered != Linkage::weak;
  }

  void imply(uint64_t bytes, Position position) {
    if (!implied_.take(bytes)) lexer_.fail(position, "the module's short rows and aliases stand for more than 256 MiB");
  }

  void parse_alias() {
    const Token name = lexer_.expect(TokenKind::word, "a name");
    lexer_.expect(",");
    const Operand alias = find_symbol(name);
    const Operand original = find_symbol(lexer_.expect(TokenKind::word, "a name"));
    if (alias.kind != Operand::Kind::function || original.kind != alias.kind) {
      lexer_.fail(name.position, "only functions have aliases");
    }
    const Function& function = module_.functions[original.index];
    imply((function.parameters.size() + function.results.size()) * sizeof(Variable), name.position);
    module_.functions[alias.index] = function;
    lexer_.expect(";");
  }

  std::vector<Declaration> parse_parameters() {
    std::vector<Declaration> list;
    if (!lexer_.accept("(") || lexer_.accept(")")) return list;
    do {
      if (!lexer_.at(".param") && !lexer_.at(".reg")) lexer_.fail_expecting("`.param`");
      list.push_back(parse_declarator(lexer_, parse_specifiers(lexer_)));
      if (list.back().unsized) list.back().variable.size = unsized_parameter_size;
    } while (lexer_.accept(","));
    lexer_.expect(")");
    return list;
  }

  LaunchBounds::Extent parse_extent() {
    LaunchBounds::Extent extent{1, 1, 1};
    size_t axis = 0;
    do {
      extent[axis] = uint32_t(lexer_.expect_count("an extent"));
    } while (++axis < extent.size() && lexer_.accept(","));
    return extent;
  }

  void parse_directives(Function& function) {
    LaunchBounds& bounds = function.bounds;
    while (true) {
      if (lexer_.accept(".maxntid")) {
        bounds.max_threads = parse_extent();
      } else if (lexer_.accept(".reqntid")) {
        bounds.required_threads = parse_extent();
      } else if (lexer_.accept(".reqnctapercluster")) {
        bounds.required_cluster = parse_extent();
      } else if (lexer_.accept(".maxclusterrank")) {
        bounds.max_cluster_blocks = uint32_t(lexer_.expect_count("a number of blocks"));
      } else if (lexer_.accept(".explicitcluster")) {
        bounds.explicit_cluster = true;
      } else if (lexer_.accept(".blocksareclusters")) {
        bounds.grid_counts_clusters = true;
      } else if (lexer_.accept(".minnctapersm") || lexer_.accept(".maxnctapersm") || lexer_.accept(".maxnreg") ||
                 lexer_.accept(".abi_preserve") || lexer_.accept(".abi_preserve_control")) {
        lexer_.expect_count("a number");  // advice for the assembler
      } else if (lexer_.accept(".pragma")) {
        lexer_.skip_past(";");
      } else if (!lexer_.accept(".noreturn")) {
        return;
      }
    }
  }

  void parse_function(Linkage linkage) {
    Function function{.linkage = linkage, .is_kernel = lexer_.next().text == ".entry"};
    function.unit = uint32_t(module_.units.size() - 1);
    if (lexer_.accept(".attribute")) parse_attributes(lexer_);
    std::vector<Declaration> results = parse_parameters();
    const Token name = lexer_.expect(TokenKind::word, "a function's name");
    function.name = name.text;
    for (Declaration& parameter : parse_parameters()) {
      place_in_frame(lexer_, parameter, function.signature_size);
      function.parameters.push_back(parameter.variable);
    }
    for (Declaration& result : results) {
      place_in_frame(lexer_, result, function.signature_size);
      function.results.push_back(result.variable);
    }
    parse_directives(function);
    if (linkage != Linkage::external && lexer_.at(TokenKind::directive)) {
      function.unknown_directive = lexer_.peek().text;
      function.unknown_position = lexer_.peek().position;
      while (!lexer_.at("{") && !lexer_.at(";") && !lexer_.at(TokenKind::end)) lexer_.next();
    }

    Function& row = module_.functions[declare(module_.functions, Operand::Kind::function, function, name.position)];
    if (lexer_.accept(";") || (linkage == Linkage::external && !lexer_.at("{"))) return;
    function.body_position = lexer_.peek().position;
    const Lexer::Braces body = lexer_.skip_braces();
    function.body = body.text;
    if (body.may_declare_statics) parse_statics(function);
    if (wins(row.linkage, linkage, name.text, name.position)) row = std::move(function);
  }

  // Calls `add(variable, names, position)` for each, with the names in its initial value.
  template <class Add>
  void parse_variables(Linkage linkage, Add add) {
    const Declaration specifiers = parse_specifiers(lexer_);
    do {
      Declaration declaration = parse_declarator(lexer_, specifiers);
      Variable& variable = declaration.variable;
      variable.linkage = linkage;
      if (variable.space == Space::local || variable.space == Space::param) {
        lexer_.fail(declaration.position, "a variable in this state space must be declared in a function");
      }
      if (!declaration.count) {
        std::vector<Token> names = lexer_.accept("=") ? parse_initializer(declaration) : std::vector<Token>{};
        add(std::move(variable), std::move(names), declaration.position);
        continue;
      }
      imply(*declaration.count * (sizeof variable + variable.name.size()), declaration.position);
      for (uint32_t number = 0; number < *declaration.count; ++number) {
        Variable member = variable;
        member.name = unit_.numbered_names.emplace_back(fmt::format("{}{}", variable.name, number));
        add(std::move(member), {}, declaration.position);
      }
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  void parse_variables(Linkage linkage) {
    parse_variables(linkage, [&](Variable variable, std::vector<Token> names, Position position) {
      const uint32_t index = declare(module_.variables, Operand::Kind::module_variable, variable, position);
      Variable& row = module_.variables[index];
      if (linkage == Linkage::external || !wins(row.linkage, linkage, variable.name, position)) return;
      if (!names.empty() || !row.relocations.empty()) pending_[index] = std::move(names);
      row = std::move(variable);
    });
  }

  // A body is parsed only when it is needed, but its global and constant variables must be laid out with the others.
  void parse_statics(const Function& function) {
    const Lexer outer = std::exchange(lexer_, Lexer(*unit_.source, function.body, function.body_position));
    std::unordered_map<std::string_view, uint32_t> own;
    while (!lexer_.at(TokenKind::end)) {
      const TokenKind before = lexer_.next().kind;
      while (before != TokenKind::word && before != TokenKind::directive &&
             (lexer_.at(".global") || lexer_.at(".const"))) {
        std::vector<uint32_t>& declared = unit_.statics[lexer_.peek().text.data()];
        parse_variables(Linkage::internal, [&](Variable variable, std::vector<Token> names, Position /*position*/) {
          const auto index = own[variable.name] = declared.emplace_back(uint32_t(module_.variables.size()));
          for (size_t at = 0; at < names.size(); ++at) {
            if (!own.contains(names[at].text)) continue;
            variable.relocations[at].target.kind = Operand::Kind::module_variable;
            variable.relocations[at].target.index = own[names[at].text];
          }
          pending_[index] = std::move(names);
          module_.variables.push_back(std::move(variable));
        });
      }
    }
    lexer_ = outer;
  }

  // Returns the name that each of the variable's relocations refers to.
  std::vector<Token> parse_initializer(Declaration& declaration) {
    Variable& variable = declaration.variable;
    std::vector<Token> names;
    if (lexer_.at("{")) {
      parse_list(declaration, 0, names);
    } else {
      parse_element(declaration, names);
    }
    if (declaration.unsized) variable.size = variable.initial.size();
    if (variable.initial.size() > variable.size) {
      lexer_.fail(declaration.position, fmt::format("`{}` has more initial values than elements", variable.name));
    }
    return names;
  }

  // A list within a list fills one row of the array, with zeros if it is short.
  void parse_list(Declaration& declaration, size_t axis, std::vector<Token>& names) {
    const Position position = lexer_.next().position;
    if (axis > 0 && axis >= declaration.bounds.size()) lexer_.fail(position, "this list is nested too deeply");
    std::vector<std::byte>& initial = declaration.variable.initial;
    const size_t start = initial.size();
    while (!lexer_.at("}")) {
      if (lexer_.at("{")) {
        parse_list(declaration, axis + 1, names);
      } else {
        parse_element(declaration, names);
      }
      if (!lexer_.accept(",")) break;
    }
    lexer_.expect("}");
    if (axis == 0) return;
    uint64_t size = size_of(declaration.variable.element);
    for (const uint64_t bound : std::span(declaration.bounds).subspan(axis)) size *= bound;
    const uint64_t given = initial.size() - start;
    if (given > size) lexer_.fail(position, "this list has more values than its row has elements");
    imply(size - given, position);
    initial.resize(start + size);
  }

  void parse_element(Declaration& declaration, std::vector<Token>& names) {
    Variable& variable = declaration.variable;
    const size_t at = variable.initial.size();
    variable.initial.resize(at + size_of(declaration.variable.element));
    Relocation relocation{.at = at, .size = uint8_t(std::min(size_of(declaration.variable.element), 8U))};

    const bool is_literal = !lexer_.at(TokenKind::word) || at_constant(lexer_);
    if (is_literal) {
      uint64_t bits = parse_constant(lexer_).bits_as(variable.element);
      const bool is_mask = lexer_.accept("(");  // which picks a byte of a number or an address
      relocation.shift = uint8_t(std::countr_zero(bits) % 64);
      if (!is_mask || at_constant(lexer_)) {
        if (is_mask) {
          bits = (uint64_t(parse_constant(lexer_).value) & bits) >> relocation.shift;
          lexer_.expect(")");
        }
        std::memcpy(&variable.initial[at], &bits, relocation.size);
        return;
      }
    }
    relocation.generic = lexer_.accept("generic");
    if (relocation.generic) lexer_.expect("(");
    names.push_back(lexer_.expect(TokenKind::word, "a name"));
    if (relocation.generic) lexer_.expect(")");
    relocation.target.offset = parse_offset(lexer_);
    if (is_literal) lexer_.expect(")");
    variable.relocations.push_back(relocation);
  }

  Module& module_;
  Unit& unit_;
  Symbols& linked_;
  Budget& implied_;
  Lexer lexer_;
  // For each variable, the names in its initial value, which the unit may declare further down.
  std::map<uint32_t, std::vector<Token>> pending_;
};

}  // namespace

Module parse_module(std::vector<Source> sources) {
  Module module;
  Symbols linked;
  Budget implied(max_implied_size);
  for (Source& source : sources) {
    module.units.push_back({.source = std::make_unique<const Source>(std::move(source))});
    UnitParser(module, linked, implied).parse();
  }
  return module;
}

}  // namespace drywarp::ptx
