#include "debugger/why.h"

#include <fmt/core.h>

#include "debug_symbols/expression.h"
#include "debug_symbols/format.h"
#include "debug_symbols/operators.h"
#include "isa/memory/address.h"
#include "support/demangle.h"
#include "support/words.h"

namespace drywarp::debug {
namespace {

struct Named {
  std::string name;
  const Type* type = nullptr;
};

const Type& type_of_size(uint64_t size, const Type& likely) {
  const Type* element = &likely.bare();
  while (element->kind == Type::Kind::array) element = &element->target->bare();
  if (element->size == size) return *element;
  if (element->kind == Type::Kind::real && size % element->size == 0) return element->array(size / element->size);
  return size == 2   ? *Type::builtin("half")
         : size == 4 ? *Type::builtin("int")
         : size == 8 ? *Type::builtin("long")
                     : Type::builtin("unsigned char")->array(size);
}

// The smallest part of an object that holds those bytes.
Named part_named(Named whole, uint64_t offset, uint64_t size, const Type& likely) {
  const Type& type = whole.type->bare();
  if (offset == 0 && size == type.size && (type.kind != Type::Kind::record || type.members.size() != 1)) return whole;
  if (type.kind == Type::Kind::array && type.target->bare().size != 0) {
    const uint64_t stride = type.target->bare().size;
    const std::string name = fmt::format("{}[{}]", whole.name, offset / stride);
    if (offset % stride + size <= stride) return part_named({name, type.target}, offset % stride, size, likely);
    if (offset % stride == 0 && size % stride == 0)
      return {fmt::format("{}@{}", name, size / stride), &type.target->array(size / stride)};
  }
  for (const Type::Member& member : type.members) {
    if (member.bit_size != 0 || offset < member.offset || offset + size > member.offset + member.type->bare().size)
      continue;
    const std::string name = member.is_base || member.name.empty() ? whole.name : whole.name + '.' + member.name;
    return part_named({name, member.type}, offset - member.offset, size, likely);
  }
  const Type& guess = type_of_size(size, likely);
  if (offset == 0) return {fmt::format("*({})&{}", guess.pointer().name, whole.name), &guess};
  return {fmt::format("*({})((char *)&{} + {})", guess.pointer().name, whole.name, offset), &guess};
}

// For memory of which only the start has a name.
Named element_named(const std::string& pointer, uint64_t offset, uint64_t size, const Type& likely) {
  const Type* element = &type_of_size(size, likely);
  if (element->kind == Type::Kind::array) element = element->target;
  return part_named({fmt::format("(({}){})", element->pointer().name, pointer), &element->array(0)}, offset, size,
                    likely);
}

void collect_pointers(const Named& named, const Value& value, std::map<uint64_t, Named>& pointers) {
  const Type& type = value.type->bare();
  if (type.kind == Type::Kind::pointer) pointers.try_emplace(FrameScope().evaluate(number_of(value)), named);
  for (size_t index = 0; index < type.members.size(); ++index) {
    const Type::Member& member = type.members[index];
    collect_pointers({member.is_base ? named.name : named.name + '.' + member.name, member.type},
                     member_at(value, index), pointers);
  }
}

Named name_load(const Launch& launch, const Load& load, const Type& likely) {
  const uint64_t address = load.range.address, size = load.range.size;
  if (!load.owner.empty()) {
    for (const UnitSymbols* unit : launch.code->units()) {
      if (const auto variable =
              unit->debug_info() != nullptr ? unit->debug_info()->find_static(load.owner) : std::nullopt)
        return part_named({variable->name, variable->value.type}, address - load.base, size, likely);
    }
    const std::string name = demangle(load.owner);
    return element_named(name.substr(name.rfind(':') + 1), address - load.base, size, likely);
  }
  std::map<uint64_t, Named> pointers;
  for (const Variable& parameter : parameters_of(launch))
    collect_pointers({parameter.name, parameter.value.type}, parameter.value, pointers);
  auto nearest = pointers.upper_bound(address);
  if (nearest == pointers.begin() ||
      (--nearest)->first < std::max(load.base, address - std::min<uint64_t>(address, UINT32_MAX)))
    return element_named(fmt::format("{:#x}", address), 0, size, likely);
  const auto& [start, pointer] = *nearest;
  const Type& target = *pointer.type->bare().target;
  if (target.bare().kind == Type::Kind::void_) return element_named(pointer.name, address - start, size, likely);
  return part_named({pointer.name, &target.array(0)}, address - start, size, likely);
}

std::string place_of(const Launch& launch, const CallStack& stack) { return users_frame(*launch.code, stack).place(); }

std::string equation(Session& session, const std::string& name, const Type& type, const Bytes& value) {
  return value.empty() ? name
                       : name + " = " + format_or_explain({&type, Value::Form::held, {}, value}, session.scope());
}

}  // namespace

WhyDialogue::Subject WhyDialogue::find_subject(Session& session, const std::string& question) const {
  const std::span<const Subject> listed = halts_ == session.halts() ? std::span(loads_) : std::span<const Subject>();
  if (question.starts_with('#')) {
    if (listed.empty()) throw Error("No loads have been listed since the program last moved.");
    return listed[parse_whole_number("The number of a load", question.substr(1), 1, listed.size()) - 1];
  }
  for (auto load = listed.rbegin(); load != listed.rend(); ++load) {
    if (load->name == question) return *load;
  }
  session.inferior();
  const FrameScope scope = session.scope();
  const Value value = referent(compile_expression(question, scope));
  Subject subject{question, value.type, {}, {scope.view, {0, value.type->bare().size}}};
  if (value.form == Value::Form::memory) {
    subject.request.range.address = scope.evaluate(value.term);
  } else if (value.form == Value::Form::bits && value.term.op == Term::Op::reg) {
    subject.request.reg = value.term.name;
  } else {
    throw Error(value.form == Value::Form::optimized_out
                    ? "value has been optimized out"
                    : "`why` needs a variable or a place in memory, such as out[57].");
  }
  subject.value = fetch(value, scope).bytes;
  return subject;
}

std::string WhyDialogue::describe(Session& session, const Subject& subject, const Write& write,
                                  std::vector<Subject>& loads) const {
  const uint64_t offset = write.offset;
  const bool is_plain =
      write.range.size == subject.request.range.size || subject.name.find_first_of("*@") == std::string::npos;
  const Named part = part_named({is_plain ? subject.name : '(' + subject.name + ')', subject.type}, offset,
                                write.range.size, *subject.type);
  Bytes value = write.value;
  if (value.empty() && !subject.value.empty())
    value.assign(subject.value.begin() + ptrdiff_t(offset),
                 subject.value.begin() + ptrdiff_t(offset + write.range.size));
  std::string text = equation(session, part.name, *part.type, value);
  if (write.launch == 0) return text + " was written by a copy or a memset\n";

  const Launch& launch = session.inferior().launch(write.launch);
  text += fmt::format(" was written at {} by {} in {}\n", place_of(launch, write.stack), launch.name_of(write.thread),
                      launch.describe());
  if (write.has_changed_since)
    text += "  note: it differs now, so the host or a library has changed it, or the kernel's input\n";
  if (write.earlier_loads != 0)
    text += fmt::format("  from {}, and:\n", counted(double(write.earlier_loads), "earlier load"));
  for (const Load& load : write.loads) {
    const Named named = name_load(launch, load, *part.type);
    loads.push_back({named.name, named.type, load.value, {{write.launch}, load.range, "", load.moment}});
    text += fmt::format("  #{:<2} {}, loaded at {}{}\n", loads.size(),
                        equation(session, named.name, *named.type, load.value), place_of(launch, load.stack),
                        load.thread != write.thread ? fmt::format(" in lane {}", load.thread.lane()) : "");
  }
  return text;
}

std::string WhyDialogue::ask(Session& session, const std::string& question) {
  if (question.empty()) throw Error("Argument required (a variable or a place in memory).");
  const Subject subject = find_subject(session, question);
  CommandChannel::withdraw_interrupt();
  std::string text;
  std::vector<Subject> loads;
  for (const Write& write : session.inferior().ask<std::vector<Write>>(subject.request))
    text += describe(session, subject, write, loads);
  if (!loads.empty()) {
    loads_ = std::move(loads);
    halts_ = session.halts();
  }
  if (!text.empty()) return text;
  const bool is_global =
      subject.request.reg.empty() && isa::classify(subject.request.range.address).space == ptx::Space::global;
  return equation(session, subject.name, *subject.type, subject.value) +
         (is_global ? " is as the host left it: no launch that is remembered wrote it\n" : " has not been written\n");
}

}  // namespace drywarp::debug
