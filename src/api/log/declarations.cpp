#include "declarations.h"

#include "headers.h"

#include <algorithm>
#include <array>
#include <string>
#include <type_traits>
#include <unordered_map>

namespace drywarp::log {
namespace {

template <class T, class... Others>
constexpr bool is_one_of = (std::is_same_v<T, Others> || ...);

template <class T>
constexpr Type make_type();

// Its address tells one enumeration from another.
template <class T>
constexpr Type type_of = make_type<T>();

template <class T>
constexpr Type make_type() {
  using enum Type::Kind;
  if constexpr (std::is_void_v<T>) {
    return {};
  } else if constexpr (std::is_pointer_v<T>) {
    using Pointee = std::remove_cv_t<std::remove_pointer_t<T>>;
    Type type{std::is_same_v<Pointee, char> ? text : pointer, sizeof(void*), nullptr,
              std::is_const_v<std::remove_pointer_t<T>>};
    if constexpr (std::is_scalar_v<Pointee> || is_one_of<Pointee, dim3, cudaLaunchConfig_t, CUlaunchConfig>)
      type.pointee = &type_of<Pointee>;
    return type;
  } else {
    return {std::is_enum_v<T>                                  ? enumeration
            : is_one_of<T, float, double, float2, double2>     ? floating
            : std::is_signed_v<T>                              ? signed_integer
            : std::is_unsigned_v<T>                            ? unsigned_integer
            : is_one_of<T, dim3, cudaExtent>                   ? dimensions
            : is_one_of<T, cudaLaunchConfig_t, CUlaunchConfig> ? launch_configuration
                                                               : structure,
            sizeof(T)};
  }
}

template <class Function>
constexpr std::array<const Type*, 0> types_of{};
template <class Result, class... Parameters>
constexpr std::array<const Type*, 1 + sizeof...(Parameters)> types_of<Result(Parameters...)>{&type_of<Result>,
                                                                                             &type_of<Parameters>...};

struct Enumerator {
  const Type* type;
  int64_t value;
  const char* name;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of a type.
constexpr Declaration declarations[] = {
#define FUNCTION(result, name, parameters) {#name, #parameters, types_of<result parameters>},
#include "functions.inc"
};
// NOLINTEND(bugprone-macro-parentheses)

constexpr Enumerator enumerators[] = {
#define ENUMERATOR(name) {&type_of<decltype(name)>, name, #name},
#include "enumerators.inc"
};

bool remove_suffix(std::string_view& name, std::string_view suffix) {
  if (!name.ends_with(suffix)) return false;
  name.remove_suffix(suffix.size());
  return true;
}

// The last word of "const float* const x[]", unless that is the type's own.
std::string_view name_in(std::string_view parameter) {
  parameter = parameter.substr(0, parameter.find('['));
  parameter = parameter.substr(0, parameter.find_last_not_of(' ') + 1);
  parameter.remove_prefix(std::min(parameter.find_first_not_of(' '), parameter.size()));
  const size_t start = parameter.find_last_of(" *");
  return start == parameter.npos ? "" : parameter.substr(start + 1);
}

}  // namespace

std::vector<std::string_view> Declaration::parameter_names() const {
  std::string_view rest = parameter_list;
  rest = rest.substr(1, rest.size() - 2);
  std::vector<std::string_view> names(types.size() - 1);
  for (std::string_view& each : names) {
    each = name_in(rest.substr(0, rest.find(',')));
    rest.remove_prefix(std::min(rest.find(','), rest.size() - 1) + 1);
  }
  return names;
}

const Declaration* find_declaration(std::string_view symbol) {
  // Never destroyed: programs call CUDA from their destructors.
  static const auto& by_name = *[] {
    auto* map = new std::unordered_map<std::string_view, const Declaration*>;
    for (const Declaration& each : declarations) {
      if (!each.types.empty()) map->emplace(each.name, &each);
    }
    return map;
  }();
  const bool is_old = remove_suffix(symbol, "_cuda12");
  for (const char* suffix : {"_ptsz", "_ptds"}) remove_suffix(symbol, suffix);
  auto found = by_name.find(std::string(symbol) + (is_old ? "_cuda12" : ""));
  // What CUDA 12 has under a suffix, and does not declare apart, is version 13's.
  if (is_old && found == by_name.end()) found = by_name.find(symbol.substr(0, symbol.rfind("_v")));
  return found != by_name.end() ? found->second : nullptr;
}

const char* enumerator_name(const Type& enumeration, int64_t value) {
  const auto* found = std::ranges::find_if(
      enumerators, [&](const Enumerator& each) { return each.type == &enumeration && each.value == value; });
  return found != std::end(enumerators) ? found->name : nullptr;
}

}  // namespace drywarp::log
