#include "debugger/frames.h"

#include <fmt/core.h>

#include "debug_symbols/expression.h"
#include "debug_symbols/operators.h"
#include "support/demangle.h"
#include "support/source_files.h"
#include "support/words.h"

namespace drywarp::debug {
namespace {

class NoProgram final : public TermContext {
 public:
  uint64_t leaf(const Term& /*term*/) const override { throw Error("The program is not being run."); }
  void read(uint64_t address, std::span<uint8_t> /*bytes*/) const override {
    throw Error(fmt::format("Cannot access memory at address {:#x}", address));
  }
};

// A mangled name has the types, of which the built-in ones and pointers are of use.
const Type& guess_type(const ptx::Variable& parameter, const std::string& spelling) {
  try {
    const Type* type = compile_type(spelling, FrameScope());
    if (type != nullptr && type->bare().size == parameter.size) return *type;
  } catch (const Error&) {
    return Type::builtin("unsigned char")->array(parameter.size);
  }
  if (parameter.element == ptx::Type::f32) return *Type::builtin("float");
  if (parameter.element == ptx::Type::f64) return *Type::builtin("double");
  if (parameter.size == 8) return Type::builtin("void")->pointer();
  return parameter.size == 4 ? *Type::builtin("int") : Type::builtin("unsigned char")->array(parameter.size);
}

std::optional<Value> find_among(const std::vector<Variable>& variables, const std::string& name) {
  const auto found = std::ranges::find(variables, name, &Variable::name);
  return found != variables.end() ? std::optional(found->value) : std::nullopt;
}

std::optional<Value> find_builtin(const std::string& name) {
  static const std::map<std::string, std::string> registers{
      {"threadIdx", "%tid"}, {"blockIdx", "%ctaid"}, {"blockDim", "%ntid"}, {"gridDim", "%nctaid"}};
  if (name == "warpSize") return integer(32);
  const auto found = registers.find(name);
  if (found == registers.end()) return std::nullopt;
  Value value{Type::builtin("uint3"), Value::Form::parts};
  for (const Type::Member& axis : value.type->members)
    value.parts.push_back(number(*axis.type, Term::named(Term::Op::special, found->second + '.' + axis.name)));
  return value;
}

}  // namespace

std::string Frame::place() const { return fmt::format("{}:{}", short_path(*level().file), level().line); }

std::vector<Frame> frames_of(const Module& module, const CallStack& stack) {
  std::vector<Frame> frames;
  for (uint32_t depth = 0; depth < stack.size(); ++depth) {
    const UnitSymbols& unit = module.unit_at(stack[depth]);
    const auto place = uint32_t(stack[depth]);
    for (size_t level = 0; level < unit.levels_at(place).size(); ++level)
      frames.push_back({&unit, {place, level}, depth});
  }
  return frames;
}

Frame users_frame(const Module& module, const CallStack& stack) {
  const std::vector<Frame> frames = frames_of(module, stack);
  return *std::find_if(frames.rbegin(), frames.rend() - 1, [](const Frame& each) { return !each.level().is_system; });
}

std::vector<Variable> parameters_of(const Launch& launch) {
  std::vector<Variable> parameters;
  for (const UnitSymbols* unit : launch.code->units()) {
    const ptx::Function* kernel = unit->find_function(launch.kernel);
    if (kernel == nullptr) continue;
    parameters = unit->parameters(*kernel);
    const bool is_described = parameters.size() == kernel->parameters.size();
    parameters.resize(kernel->parameters.size());
    std::vector<std::string> spellings = parameter_types(launch.kernel);
    if (spellings.size() != parameters.size()) spellings.assign(parameters.size(), "");
    for (size_t index = 0; index < parameters.size(); ++index) {
      const ptx::Variable& own = kernel->parameters[index];
      Variable& parameter = parameters[index];
      if (!is_described) parameter = {fmt::format("$arg{}", index), {&guess_type(own, spellings[index])}, true};
      Bytes bytes(own.size);
      for (size_t at = 0; at < own.size && own.frame_offset + at < launch.parameters.size(); ++at)
        bytes[at] = launch.parameters[own.frame_offset + at];
      parameter.value = {parameter.value.type, Value::Form::held, {}, std::move(bytes)};
    }
    break;
  }
  return parameters;
}

std::vector<Variable> FrameScope::variables() const {
  const bool is_kernels = !frame || (frame->depth == 0 && !frame->is_inlined() && frame->unit->debug_info() == nullptr);
  if (is_kernels && inferior != nullptr) return parameters_of(inferior->launch(view.launch));
  return frame ? frame->unit->variables(frame->location) : std::vector<Variable>();
}

std::optional<Value> FrameScope::find(const std::string& name) const {
  if (name.starts_with('$')) return find_special(name);
  if (frame) {
    const std::vector<Variable> own = variables();
    if (auto value = find_among(own, name)) return value;
    if (const auto self = find_among(own, "this"); self && self->form != Value::Form::optimized_out) {
      if (auto member = find_member(dereference(*self), name)) return member;
    }
  } else if (auto parameter = find_parameter(name)) {
    return parameter;
  }
  if (auto builtin = find_builtin(name)) return builtin;
  for (const UnitSymbols* unit : units) {
    if (auto global = unit->debug_info() != nullptr ? unit->debug_info()->find_global(name) : std::nullopt)
      return global;
  }
  return std::nullopt;
}

// Of the latest launch that has one.
std::optional<Value> FrameScope::find_parameter(const std::string& name) const {
  if (inferior == nullptr) return std::nullopt;
  for (auto launch = inferior->launches().rbegin(); launch != inferior->launches().rend(); ++launch) {
    if (auto value = find_among(parameters_of(*launch), name)) return value;
  }
  return std::nullopt;
}

std::optional<Value> FrameScope::find_special(const std::string& name) const {
  const std::string rest = name.substr(1);
  const auto is_number = [](std::string_view text) { return text.find_first_not_of("0123456789") == text.npos; };
  if (history != nullptr && (is_number(rest) || rest == "$")) {
    const size_t back = rest == "$" ? 1 : 0;
    const uint64_t index =
        rest.empty() || back != 0 ? history->size() - back : parse_whole_number("$", rest, 0, UINT32_MAX);
    if (index == 0 || index > history->size()) throw Error("History has not yet reached " + name + ".");
    return (*history)[index - 1];
  }
  if (inferior != nullptr && rest.size() > 3 && rest.starts_with("arg") && is_number(rest.substr(3))) {
    const std::vector<Variable> parameters = parameters_of(inferior->launch(view.launch));
    const uint64_t index = parse_whole_number("$arg", rest.substr(3), 0, UINT32_MAX);
    return index < parameters.size() ? std::optional(parameters[index].value) : std::nullopt;
  }
  if (rest == "laneid") return number(*Type::builtin("unsigned int"), Term::named(Term::Op::special, "%laneid"));
  if (!frame) return std::nullopt;
  for (const std::string& reg : {'%' + rest, rest}) {
    if (const Type* type = frame->unit->register_type(frame->location.place, reg))
      return Value{type, Value::Form::bits, Term::named(Term::Op::reg, reg)};
  }
  if (rest == "shared")
    return address_of({Type::builtin("unsigned char"), Value::Form::memory, Term::named(Term::Op::symbol, "")});
  return std::nullopt;
}

const Type* FrameScope::find_type(const std::string& name) const {
  for (const UnitSymbols* unit : units) {
    if (const Type* type = unit->debug_info() != nullptr ? unit->debug_info()->find_type(name) : nullptr) return type;
  }
  return nullptr;
}

uint64_t FrameScope::evaluate(const Term& term) const {
  if (inferior == nullptr || term.is_constant()) return debug::evaluate(term, NoProgram());
  return inferior->ask<uint64_t>(Evaluate{view, term});
}

Bytes FrameScope::read(uint64_t address, uint64_t size) const {
  if (inferior == nullptr) NoProgram().read(address, {});
  return inferior->ask<Bytes>(Read{view, {address, size}});
}

}  // namespace drywarp::debug
