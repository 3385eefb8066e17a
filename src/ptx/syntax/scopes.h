// The names that a function's body declares, in its nested `{ }` scopes.
#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/syntax/lexer.h"
#include "ptx/syntax/parser.h"
#include "support/budget.h"

namespace drywarp::ptx {

class Scopes {
 public:
  // A use of a label, which may come before its definition.
  struct LabelUse {
    Token name;
    uint32_t instruction;
  };

  // What a name stands for: one operand, or the first of a vector's consecutive registers.
  struct Binding {
    Operand first;
    uint32_t width = 1;
  };

  struct RegisterType {
    Type type;
    uint32_t width = 1;
  };

  Scopes(const Lexer& lexer, Body& body) : lexer_(lexer), body_(body) {}

  // Unless it is null, each scope leaves its registers there as it closes.
  void record_names_in(RegisterNames* names) { recorded_names_ = names; }

  bool empty() const { return open_.empty(); }
  void open();
  // Gives each branch whose label the scope defines its targets; the others are left to the enclosing scope.
  void close();

  // The end of the frame's variables that are in scope. Sibling scopes share their bytes.
  uint32_t& frame_end() { return open_.back().frame_end; }

  void declare_register(const Token& name, RegisterType type);
  // `name<count>`. Each member becomes one of the body's registers only when it is used.
  void declare_registers(const Token& name, RegisterType type, uint32_t count);
  void declare_variable(const Variable& variable, const Token& name);
  void declare_module_variable(const Token& name, uint32_t index);
  // The name with a number after it.
  Token numbered(const Token& name, uint32_t number);
  std::optional<Binding> find(std::string_view name);

  // Marks the place of the next instruction.
  void define_label(const Token& name);
  void define_branch_table(const Token& name, std::vector<Token> labels);
  void use_label(const Token& name);

 private:
  struct RegisterRange {
    RegisterType type;
    uint32_t count;
    std::unordered_map<uint32_t, Binding> used;
  };

  struct Scope {
    std::unordered_map<std::string_view, Binding> names;
    std::unordered_map<std::string_view, RegisterRange> ranges;
    std::unordered_map<std::string_view, uint32_t> labels;
    std::unordered_map<std::string_view, std::vector<Token>> branch_tables;
    std::vector<LabelUse> label_uses;
    uint32_t frame_end = 0;
  };

  void require_new(bool is_new, const Token& name) const;
  void record_names(const Scope& scope);
  Binding add_registers(RegisterType type);
  std::optional<Binding> find_in(Scope& scope, std::string_view name);

  const Lexer& lexer_;
  Body& body_;
  RegisterNames* recorded_names_ = nullptr;
  std::vector<Scope> open_;
  std::deque<std::string> numbered_names_;
  Budget table_entries_{uint64_t{1} << 24};  // each brx has its own copy of its table
};

}  // namespace drywarp::ptx
