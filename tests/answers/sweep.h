// Makes a question of one sound call of an entry point: its status with each argument spoiled in turn, and in each
// state that the device or the thread can be in.
#pragma once

#include "objects.h"

namespace questions {

// Which argument to spoil, and in which of the ways that its type has.
struct Change {
  unsigned argument = ~0U;
  unsigned way = 0;
  std::string name;  // stays empty where there is no such way
  unsigned arguments_seen = 0;
};

using Call = std::function<int()>;

// `prepare` makes fresh arguments.
void sweep(std::string name, std::function<Call(Change&)> prepare);

template <class Value>
void spoil(Value& value, Change& change) {
  if (change.arguments_seen++ != change.argument) return;
  std::vector<long long> others;
  if constexpr (std::is_pointer_v<Value>) {
    if (value == nullptr || change.way != 0) return;
    value = nullptr;
    change.name = "null";
  } else if constexpr (std::is_enum_v<Value> || std::is_integral_v<Value>) {
    if (value != Value{}) others = {0};
    if (std::is_enum_v<Value>) {
      others.push_back(1000);
    } else if (std::is_signed_v<Value>) {
      others.insert(others.end(), {-1, 1000});
    } else if (std::is_same_v<Value, size_t>) {
      // Small ones are the lengths of arrays, or the sizes of allocations in the host's memory.
      if (value == Value{}) others.push_back(1);
      if (size_t(value) >= 16) others.push_back(1LL << 40);
    } else if (value == Value{}) {
      others = {1, 2, 4, 8, 16, 1 << 20};
    }
    if (change.way >= others.size()) return;
    value = Value(others[change.way]);
    change.name = std::to_string(others[change.way]);
  }
}

template <class Status, class... Parameters, class... Arguments>
Call bind(Change& change, Status (*function)(Parameters...), Arguments... arguments) {
  return [&](Parameters... given) -> Call {
    (spoil(given, change), ...);
    return [=] { return int(function(given...)); };
  }(as<Parameters>(arguments)...);
}

}  // namespace questions

// Both take the arguments next. `setup` is a declaration that they may use.
#define CALL_AFTER(setup, function, ...)                                 \
  sweep(#function, [](Change& change) {                                  \
    setup;                                                               \
    return questions::bind(change, function __VA_OPT__(, ) __VA_ARGS__); \
  })
#define CALL(function, ...) CALL_AFTER(, function, __VA_ARGS__)

// For an entry point of the runtime API, and its counterpart in the driver API.
#define BOTH_AFTER(setup, function, counterpart, ...) \
  CALL_AFTER(setup, function, __VA_ARGS__), CALL_AFTER(setup, counterpart, __VA_ARGS__)
#define BOTH(function, counterpart, ...) BOTH_AFTER(, function, counterpart, __VA_ARGS__)
