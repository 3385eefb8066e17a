// C++'s operators on values. They build terms and look at no memory, and throw an Error where the types do not fit.
#pragma once

#include "debug_symbols/types.h"

namespace drywarp::debug {

Value number(const Type& type, Term term);
Value integer(int64_t value);
// What it refers to, if it is a reference.
Value referent(Value value);

// Of a scalar, or the address of an array.
Term number_of(const Value& given);
Term truth_of(const Value& given);

Value unary(char operation, const Value& operand);
Value binary(std::string_view operation, const Value& given_left, const Value& given_right);
Value conditional(const Value& condition, const Value& given_yes, const Value& given_no);
// To a structure of the same size, it keeps the bytes.
Value cast(const Type& type, const Value& given);
Value reinterpret(const Type& type, const Value& given);

Value dereference(const Value& given);
Value address_of(const Value& given);
// The scope is asked for an index into an array that is not in memory.
Value subscript(const Value& given, const Value& index, const Scope& scope);
Value member_at(const Value& record, size_t index);
// In its bases and unnamed members too.
std::optional<Value> find_member(const Value& record, const std::string& name);

}  // namespace drywarp::debug
