// Sends each opcode to its family.
#include "isa/definition.h"

#include "isa/families.h"
#include "isa/lanewise.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Type;

// These opcodes have a family for each kind of type.
Choice define_arithmetic(Form& form) {
  if (form.instruction().has(Modifier::cc)) return define_carry(form);
  if (form.instruction().has(Modifier::approx) || form.instruction().has(Modifier::full)) {
    return define_approximate(form);
  }
  switch (form.type()) {
    case Type::f32:
    case Type::f32x2:
    case Type::f64: return define_floating(form);
    case Type::f16:
    case Type::f16x2:
    case Type::bf16:
    case Type::bf16x2: return define_half(form);
    default: return define_integer(form);
  }
}

Choice define_nothing(Form& /*form*/) { return std::nullopt; }

constexpr std::array families{
#define OPCODE(name, spelling, has_result, effect, family) &define_##family,
#include "ptx/ir/tables/opcodes.def"
};

Description pure() { return {.unit = Unit::arithmetic, .flow = Flow::own_lane, .repeat = Repeat::nothing}; }

}  // namespace

Definition lifting::make_definition(Handler run, std::span<const ptx::Storage> results,
                                    std::span<const ptx::Storage> sources, uint64_t options) {
  return {run, {results.begin(), results.end()}, {sources.begin(), sources.end()}, options};
}

std::optional<Definition> define(const ptx::Instruction& instruction) {
  if (instruction.attachment) return static_cast<const OwnDefinition&>(*instruction.attachment).definition;
  Form form(instruction);
  Choice definition = families[size_t(instruction.opcode)](form);
  if (!definition || !form.all_taken()) return std::nullopt;
  if (instruction.effect() == ptx::Effect::none) definition->description = pure();
  if (definition->convergence != Convergence::none) definition->description.action = Action::converge;
  return definition;
}

Description describe(const ptx::Instruction& instruction) {
  if (instruction.effect() == ptx::Effect::none) return pure();
  Choice definition = define(instruction);
  const bool fits = definition && (definition->description.action == Action::call ||
                                   (definition->sources.size() == instruction.sources.size() &&
                                    definition->results.size() == instruction.results.size()));
  return fits ? std::move(definition->description) : Description{};
}

Ordering take_ordering(Form& form, Ordering ordering) {
  using enum Modifier;
  constexpr auto orders = std::to_array<std::pair<Modifier, Order>>({{weak, Order::weak},
                                                                     {cg, Order::uncached},
                                                                     {cv, Order::uncached},
                                                                     {volatile_, Order::volatile_},
                                                                     {mmio, Order::relaxed},
                                                                     {relaxed, Order::relaxed},
                                                                     {acquire, Order::acquire},
                                                                     {release, Order::release},
                                                                     {acq_rel, Order::acq_rel},
                                                                     {sc, Order::sequential}});
  constexpr auto scopes = std::to_array<std::pair<Modifier, Scope>>({{cta, Scope::block},
                                                                     {cluster, Scope::cluster},
                                                                     {gpu, Scope::device},
                                                                     {gl, Scope::device},
                                                                     {sys, Scope::system}});
  for (const auto& [modifier, order] : orders) ordering.order = form.take(modifier) ? order : ordering.order;
  for (const auto& [modifier, scope] : scopes) ordering.scope = form.take(modifier) ? scope : ordering.scope;
  return ordering;
}

}  // namespace drywarp::isa
