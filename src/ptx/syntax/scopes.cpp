#include "ptx/syntax/scopes.h"

#include <fmt/core.h>

#include <charconv>
#include <span>

namespace drywarp::ptx {
namespace {

constexpr size_t max_nesting = 256;

}  // namespace

void Scopes::open() {
  if (open_.size() == max_nesting) {
    lexer_.fail(lexer_.peek().position, fmt::format("scopes are nested more than {} deep", max_nesting));
  }
  open_.push_back({.frame_end = open_.empty() ? 0 : frame_end()});
}

void Scopes::close() {
  Scope scope = std::move(open_.back());
  open_.pop_back();
  if (recorded_names_ != nullptr) record_names(scope);
  for (const LabelUse& use : scope.label_uses) {
    Instruction& branch = body_.instructions[use.instruction];
    const auto table = scope.branch_tables.find(use.name.text);
    const bool indexed = branch.opcode == Opcode::brx && table != scope.branch_tables.end();
    const std::span<const Token> names = indexed ? std::span<const Token>(table->second) : std::span(&use.name, 1);
    if (indexed && !table_entries_.take(names.size()))
      lexer_.fail(use.name.position, "the function's indexed branches have more than 2^24 targets in all");
    const auto missing =
        std::ranges::find_if(names, [&](const Token& name) { return !scope.labels.contains(name.text); });
    if (missing == names.end()) {
      for (const Token& name : names) branch.targets.push_back(scope.labels[name.text]);
    } else if (open_.empty()) {
      lexer_.fail(missing->position, fmt::format("the label `{}` is not defined", missing->text));
    } else {
      open_.back().label_uses.push_back(use);
    }
  }
  if (!open_.empty()) open_.back().branch_tables.merge(scope.branch_tables);
}

void Scopes::record_names(const Scope& scope) {
  for (const auto& [name, binding] : scope.names) {
    if (binding.first.is_register()) (*recorded_names_)[std::string(name)] = binding.first.index;
  }
  for (const auto& [name, range] : scope.ranges) {
    for (const auto& [number, binding] : range.used)
      (*recorded_names_)[fmt::format("{}{}", name, number)] = binding.first.index;
  }
}

void Scopes::require_new(bool is_new, const Token& name) const {
  if (!is_new) lexer_.fail(name.position, fmt::format("`{}` is defined twice", name.text));
}

Scopes::Binding Scopes::add_registers(RegisterType type) {
  const Binding binding{Operand::of(Register(body_.registers.size())), type.width};
  body_.registers.insert(body_.registers.end(), type.width, type.type);
  return binding;
}

void Scopes::declare_register(const Token& name, RegisterType type) {
  require_new(open_.back().names.emplace(name.text, add_registers(type)).second, name);
}

void Scopes::declare_registers(const Token& name, RegisterType type, uint32_t count) {
  require_new(open_.back().ranges.emplace(name.text, RegisterRange{type, count}).second, name);
}

void Scopes::declare_variable(const Variable& variable, const Token& name) {
  const Operand operand{.kind = Operand::Kind::body_variable, .index = uint32_t(body_.variables.size())};
  require_new(open_.back().names.emplace(name.text, Binding{operand}).second, name);
  body_.variables.push_back(variable);
}

void Scopes::declare_module_variable(const Token& name, uint32_t index) {
  const Operand operand{.kind = Operand::Kind::module_variable, .index = index};
  require_new(open_.back().names.emplace(name.text, Binding{operand}).second, name);
}

Token Scopes::numbered(const Token& name, uint32_t number) {
  constexpr size_t max_names = size_t{1} << 16, max_length = 1024;
  if (numbered_names_.size() == max_names || name.text.size() > max_length)
    lexer_.fail(name.position, "a function may have 65,536 numbered variables and labels, with names of 1,024 bytes");
  return {name.kind, numbered_names_.emplace_back(fmt::format("{}{}", name.text, number)), name.position};
}

std::optional<Scopes::Binding> Scopes::find_in(Scope& scope, std::string_view name) {
  if (const auto found = scope.names.find(name); found != scope.names.end()) return found->second;
  const size_t digits = name.find_last_not_of("0123456789") + 1;
  const auto range = scope.ranges.find(name.substr(0, digits));
  uint32_t number = UINT32_MAX;
  std::from_chars(name.data() + digits, name.data() + name.size(), number);
  if (range == scope.ranges.end() || number >= range->second.count) return std::nullopt;
  const auto [member, is_new] = range->second.used.try_emplace(number);
  if (is_new) member->second = add_registers(range->second.type);
  return member->second;
}

std::optional<Scopes::Binding> Scopes::find(std::string_view name) {
  for (size_t depth = open_.size(); depth-- > 0;) {
    if (const auto found = find_in(open_[depth], name)) return found;
  }
  return std::nullopt;
}

void Scopes::define_label(const Token& name) {
  require_new(open_.back().labels.emplace(name.text, uint32_t(body_.labels.size())).second, name);
  body_.labels.push_back(uint32_t(body_.instructions.size()));
}

void Scopes::define_branch_table(const Token& name, std::vector<Token> labels) {
  require_new(open_.back().branch_tables.emplace(name.text, std::move(labels)).second, name);
}

void Scopes::use_label(const Token& name) {
  open_.back().label_uses.push_back({name, uint32_t(body_.instructions.size())});
}

}  // namespace drywarp::ptx
