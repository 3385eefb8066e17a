#include "debug_symbols/operators.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>

#include "support/error.h"

namespace drywarp::debug {
namespace {

using Op = Term::Op;
using Form = Value::Form;
using Kind = Type::Kind;

Term::Kind kind_of(const Type& type) {
  if (type.bare().kind == Kind::real) return Term::Kind::real;
  return type.bare().is_signed ? Term::Kind::signed_ : Term::Kind::unsigned_;
}

Term apply(Op op, Term::Kind kind, std::vector<Term> operands, uint64_t value = 0) {
  return {op, kind, value, {}, std::move(operands)};
}

Term extended(Term term, uint64_t bits, Term::Kind kind) {
  return bits >= 64 ? term : apply(Op::extend, kind, {std::move(term)}, bits);
}

Term widened(Term bits, RealFormat format) {
  return format == RealFormat::f64 ? bits : apply(Op::widen, Term::Kind::real, {std::move(bits)}, uint64_t(format));
}

// The first `size` bytes, which are at most 8.
Term bits_of(const Value& value, uint64_t size) {
  switch (value.form) {
    case Form::memory: return apply(Op::load, {}, {value.term}, size);
    case Form::bits: return value.term;
    case Form::number:
      return value.type->bare().kind == Kind::real && value.type->bare().size == 4 ? apply(Op::narrow, {}, {value.term})
                                                                                   : value.term;
    case Form::held: {
      uint64_t bits = 0;
      std::memcpy(&bits, value.bytes.data(), std::min<size_t>({size, value.bytes.size(), sizeof bits}));
      return Term::constant(bits);
    }
    case Form::parts: throw Error("Invalid cast.");
    default: throw Error("value has been optimized out");
  }
}

Value part_of(const Value& whole, const Type& type, uint64_t offset) {
  Value part{&type, whole.form};
  if (whole.form == Form::memory) part.term = whole.term.plus(offset);
  if (whole.form == Form::bits) part.term = apply(Op::shift_right, {}, {whole.term, Term::constant(8 * offset)});
  if (whole.form == Form::held) {
    if (offset > whole.bytes.size()) throw Error("no such element");
    const auto start = whole.bytes.begin() + ptrdiff_t(offset);
    part.bytes.assign(start, start + ptrdiff_t(std::min(type.bare().size, whole.bytes.size() - offset)));
  }
  return part;
}

// A reference gives what it refers to, and an array a pointer.
Value decayed(const Value& given) {
  Value value = referent(given);
  const Type& type = value.type->bare();
  if (type.kind == Kind::array) return number(type.target->pointer(), address_of(value).term);
  if (!type.is_scalar()) throw Error("Argument to arithmetic operation not a number or boolean.");
  return value;
}

const Type& promoted(const Type& given) {
  const Type& type = given.bare();
  if (type.kind == Kind::real) return *Type::builtin(type.size == 8 ? "double" : "float");
  if (type.size == 8) return *Type::builtin(type.is_signed ? "long" : "unsigned long");
  return *Type::builtin(type.size == 4 && !type.is_signed && type.kind == Kind::integer ? "unsigned int" : "int");
}

const Type& common_type(const Type& left, const Type& right) {
  const auto rank = [](const Type& type) { return std::tuple(type.kind == Kind::real, type.size, !type.is_signed); };
  const Type &a = promoted(left), &b = promoted(right);
  return rank(a) < rank(b) ? b : a;
}

// Wraps or rounds a wider result.
Value fitted(const Type& type, Term term) {
  if (type.bare().kind != Kind::real)
    return number(type, extended(std::move(term), 8 * type.bare().size, kind_of(type)));
  return number(type, type.bare().size == 8 ? term : widened(apply(Op::narrow, {}, {term}), RealFormat::f32));
}

Value boolean(Term term) { return number(*Type::builtin("bool"), std::move(term)); }
Term negation(Term truth) { return apply(Op::equal, {}, {std::move(truth), Term::constant(0)}); }
bool is_pointer(const Value& value) { return value.type->bare().kind == Kind::pointer; }
Term stride_of(const Value& pointer) {
  return Term::constant(std::max<uint64_t>(pointer.type->bare().target->bare().size, 1));
}

Value pointer_arithmetic(Op op, const Value& left, const Value& right) {
  if (op == Op::add && !is_pointer(left)) return pointer_arithmetic(op, right, left);
  if (op == Op::subtract && is_pointer(left) && is_pointer(right)) {
    const Term distance = apply(op, {}, {number_of(left), number_of(right)});
    return number(*Type::builtin("long"), apply(Op::divide, Term::Kind::signed_, {distance, stride_of(left)}));
  }
  if ((op != Op::add && op != Op::subtract) || !is_pointer(left) || !right.type->is_integral())
    throw Error("Argument to arithmetic operation not a number or boolean.");
  return number(*left.type,
                apply(op, {}, {number_of(left), apply(Op::multiply, {}, {number_of(right), stride_of(left)})}));
}

}  // namespace

Value number(const Type& type, Term term) { return {&type, Form::number, std::move(term)}; }
Value integer(int64_t value) { return number(*Type::builtin("int"), Term::constant(uint64_t(value))); }

Value referent(Value value) {
  const Type& type = value.type->bare();
  if (type.kind != Kind::reference) return value;
  return value.form == Form::optimized_out ? Value{type.target} : Value{type.target, Form::memory, bits_of(value, 8)};
}

Term number_of(const Value& given) {
  const Value value = decayed(given);
  const Type& type = value.type->bare();
  if (value.form == Form::number) return value.term;
  Term bits = bits_of(value, type.size);
  return type.kind == Kind::real ? widened(std::move(bits), type.format) : extended(bits, 8 * type.size, kind_of(type));
}

Term truth_of(const Value& given) {
  const Value value = decayed(given);
  if (value.type->bare().kind == Kind::boolean && value.form == Form::number) return value.term;
  return negation(apply(Op::equal, kind_of(*value.type), {number_of(value), Term::constant(0)}));
}

Value unary(char operation, const Value& operand) {
  if (operation == '!') return boolean(negation(truth_of(operand)));
  if (operation == '~') return binary("^", operand, integer(-1));
  return binary("*", operand, integer(operation == '-' ? -1 : 1));
}

Value binary(std::string_view operation, const Value& given_left, const Value& given_right) {
  static const std::map<std::string_view, Op> operations{
      {"+", Op::add},     {"-", Op::subtract}, {"*", Op::multiply},   {"/", Op::divide},      {"%", Op::remainder},
      {"&", Op::bit_and}, {"|", Op::bit_or},   {"^", Op::bit_xor},    {"<<", Op::shift_left}, {">>", Op::shift_right},
      {"==", Op::equal},  {"<", Op::less},     {"<=", Op::less_equal}};
  const Value left = decayed(given_left), right = decayed(given_right);
  if (operation == "&&") return boolean(apply(Op::choose, {}, {truth_of(left), truth_of(right), Term::constant(0)}));
  if (operation == "||") return boolean(apply(Op::choose, {}, {truth_of(left), Term::constant(1), truth_of(right)}));
  if (operation == "!=") return unary('!', binary("==", left, right));
  if (operation == ">" || operation == ">=") return binary(operation == ">" ? "<" : "<=", right, left);

  const Op op = operations.at(operation);
  const bool compares = op >= Op::equal, shifts = op == Op::shift_left || op == Op::shift_right;
  if (!compares && (is_pointer(left) || is_pointer(right))) return pointer_arithmetic(op, left, right);
  if (op >= Op::remainder && !compares && !(left.type->is_integral() && right.type->is_integral()))
    throw Error("Integer-only operation " + std::string(operation) + " on a floating-point number.");
  const Type& type = shifts ? promoted(*left.type) : common_type(*left.type, *right.type);
  Term result = apply(op, kind_of(type), {cast(type, left).term, cast(type, right).term});
  return compares ? boolean(std::move(result)) : fitted(type, std::move(result));
}

Value conditional(const Value& condition, const Value& given_yes, const Value& given_no) {
  const Value yes = decayed(given_yes), no = decayed(given_no);
  const Type& type = is_pointer(yes) ? *yes.type : common_type(*yes.type, *no.type);
  return number(type, apply(Op::choose, {}, {truth_of(condition), cast(type, yes).term, cast(type, no).term}));
}

Value reinterpret(const Type& type, const Value& given) {
  Value value = referent(given);
  const uint64_t size = value.type->bare().size;
  if (value.form == Form::parts || (value.form != Form::memory && type.bare().size > size))
    throw Error("Invalid cast.");
  if (value.form == Form::number) value = {nullptr, Form::bits, bits_of(value, size)};
  value.type = &type;
  return value;
}

Value cast(const Type& type, const Value& given) {
  const Type& to = type.bare();
  if (!to.is_scalar()) {
    if (to.kind == Kind::void_ || to.size != referent(given).type->bare().size) throw Error("Invalid cast.");
    return reinterpret(type, given);
  }
  const Value value = decayed(given);
  const Type& from = value.type->bare();
  if (to.kind == Kind::boolean) return number(type, truth_of(value));
  if (to.kind == Kind::real && to.size < 4) {
    if (from.kind == Kind::real && from.format != to.format)
      throw Error("A value cannot be rounded to " + type.name + ".");
    return reinterpret(type, value);
  }
  Term term = number_of(value);
  const bool is_exact = kind_of(from) == kind_of(to) && from.size <= to.size;
  if (is_exact) return number(type, std::move(term));
  if (to.kind == Kind::real && from.kind != Kind::real) term = apply(Op::to_real, kind_of(from), {term});
  if (to.kind != Kind::real && from.kind == Kind::real) term = apply(Op::to_integer, {}, {term});
  return fitted(type, std::move(term));
}

Value dereference(const Value& given) {
  const Value pointer = decayed(given);
  const Type& type = pointer.type->bare();
  if (type.kind != Kind::pointer || type.target->bare().kind == Kind::void_)
    throw Error("Attempt to take contents of a non-pointer value.");
  return {type.target, Form::memory, number_of(pointer)};
}

Value address_of(const Value& given) {
  const Value value = referent(given);
  if (value.form == Form::optimized_out) throw Error("value has been optimized out");
  if (value.form != Form::memory) throw Error("Attempt to take address of value not located in memory.");
  return number(value.type->pointer(), value.term);
}

Value subscript(const Value& given, const Value& index, const Scope& scope) {
  const Value array = referent(given);
  const Type& type = array.type->bare();
  if (type.kind != Kind::array && type.kind != Kind::pointer)
    throw Error("cannot subscript something of type `" + array.type->name + "'");
  if (type.kind == Kind::pointer || array.form == Form::memory) return dereference(binary("+", array, index));
  const uint64_t at = scope.evaluate(cast(*Type::builtin("long"), index).term);
  if (at >= type.count) throw Error("no such element");
  return part_of(array, *type.target, at * type.target->bare().size);
}

Value member_at(const Value& record, size_t index) {
  if (record.form == Form::parts) return record.parts[index];
  const Type::Member& member = record.type->bare().members[index];
  if (member.bit_size == 0 || record.form == Form::optimized_out) return part_of(record, *member.type, member.offset);
  const Value unit = part_of(record, *Type::builtin("long"), member.offset);
  const Term bits = bits_of(unit, std::min((member.bit_shift + member.bit_size + 7) / 8, 8U));
  return number(*member.type, extended(apply(Op::shift_right, {}, {bits, Term::constant(member.bit_shift)}),
                                       member.bit_size, kind_of(*member.type)));
}

std::optional<Value> find_member(const Value& record, const std::string& name) {
  const std::vector<Type::Member>& members = record.type->bare().members;
  for (size_t index = 0; index < members.size(); ++index) {
    if (members[index].name == name) return member_at(record, index);
  }
  for (size_t index = 0; index < members.size(); ++index) {
    if (!members[index].is_base && !members[index].name.empty()) continue;
    if (std::optional<Value> found = find_member(member_at(record, index), name)) return found;
  }
  return std::nullopt;
}

}  // namespace drywarp::debug
