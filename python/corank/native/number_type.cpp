#include "number_type.h"

#include <algorithm>
#include <map>

namespace corank::python {

std::string name_of(int code, int bits) {
  constexpr const char* stems[] = {"int", "uint", "float", "handle", "bfloat", "complex"};
  if (code == static_cast<int>(Kind::Bool)) return "bool";
  return (code < std::ssize(stems) ? stems[code] : "float") + std::to_string(bits);
}

std::string name_of(NumberType type) { return name_of(static_cast<int>(type.kind), 8 * type.bytes); }

std::optional<NumberType> type_named(std::string_view name) {
  static const auto types = [] {
    std::map<std::string, NumberType, std::less<>> named;
    const auto add = [&](NumberType type) { named.emplace(name_of(type), type); };
    add(bool_type);
    add({Kind::BrainFloat, 2});
    for (const int bytes : {1, 2, 4, 8}) {
      add({Kind::Signed, bytes});
      add({Kind::Unsigned, bytes});
      if (bytes > 1) add({Kind::Float, bytes});
    }
    return named;
  }();
  const auto found = types.find(name);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

NumberType common_type(NumberType a, NumberType b) {
  if (a == b || b == bool_type) return a;
  if (a == bool_type) return b;
  if (a.kind == b.kind) return a.bytes > b.bytes ? a : b;
  // Otherwise the one must grow until it holds the other, which takes twice the other's size.
  const auto leads = [](NumberType x, NumberType y) {
    return x.is_float() != y.is_float() ? x.is_float() : x.kind == Kind::Signed || x.kind == Kind::Float;
  };
  if (leads(b, a)) std::swap(a, b);
  if (a.bytes > b.bytes) return a;
  if (b.bytes == 8) return double_type;
  return {a.is_float() ? Kind::Float : Kind::Signed, 2 * b.bytes};
}

}  // namespace corank::python
