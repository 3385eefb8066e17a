// A function under the name of each of drywarp's, which logs the call. This library is preloaded before the others, so
// the loader binds programs to these. The loader's hooks tell each where its function is (loader/call_log.h).
#include "call.h"

#include "headers.h"

#include <algorithm>
#include <type_traits>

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

// From a parameter's declaration, which may have a name, to its type.
template <class Function>
struct OnlyParameter;
template <class T>
struct OnlyParameter<void(T)> : std::type_identity<T> {};
template <class Function>
using Parameter = OnlyParameter<Function>::type;

struct Enumerator {
  const Type* type;
  int64_t value;
  const char* name;
};

constexpr Enumerator enumerators[] = {
#define ENUMERATOR(name) {&type_of<decltype(name)>, name, #name},
#include "enumerators.inc"
};

}  // namespace

const char* enumerator_name(const Type& enumeration, int64_t value) {
  const auto* found = std::ranges::find_if(
      enumerators, [&](const Enumerator& each) { return each.type == &enumeration && each.value == value; });
  return found != std::end(enumerators) ? found->name : nullptr;
}

// NOLINTBEGIN: the arguments are parts of declarations.
#define VALUE(argument, name) {&type_of<decltype(argument)>, &argument, name}
#define DEFINE(wrapper, target, symbol, Result, parameters, call, result, ending, ...)         \
  extern "C" {                                                                                 \
  [[gnu::visibility("default")]] Result(*target) parameters;                                   \
  [[gnu::visibility("default")]] Result wrapper parameters asm(symbol);                        \
  Result wrapper parameters {                                                                  \
    enter();                                                                                   \
    call;                                                                                      \
    const Value values[] = {{}, __VA_ARGS__};                                                  \
    leave(symbol, values + 1, sizeof values / sizeof *values - 1, {&type_of<Result>, result}); \
    ending;                                                                                    \
  }                                                                                            \
  }
#define WRAPPER(name, Result, parameters, arguments, ...)                                                            \
  DEFINE(wrapper_of_##name, target_of_##name, #name, Result, parameters, Result result = target_of_##name arguments, \
         &result, return result, __VA_ARGS__)
#define VOID_WRAPPER(name, Result, parameters, arguments, ...)                                                   \
  DEFINE(wrapper_of_##name, target_of_##name, #name, Result, parameters, target_of_##name arguments, "", return, \
         __VA_ARGS__)
#include "wrappers.inc"
// NOLINTEND

}  // namespace drywarp::log
