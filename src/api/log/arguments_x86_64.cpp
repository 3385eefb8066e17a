// Receives any function's arguments and passes them on, by the System V convention for x86-64.
#include "call.h"

#include <array>
#include <bit>
#include <cerrno>
#include <utility>

namespace drywarp::log {
namespace {

using Word = uint64_t;

// More than any function of CUDA has on the stack. What lies beyond a call's own belongs to its caller, and is
// harmless.
struct Stack {
  std::array<Word, 40> words;
};

struct Arguments {
  std::array<Word, 6> integers;
  std::array<double, 7> floats;
  const Stack& stack;
};

constexpr size_t most_in_registers = 2 * sizeof(Word);

std::vector<Value> locate(const Declaration& declaration, const Arguments& arguments) {
  // A large result is written through a hidden first argument.
  size_t integers = declaration.types[0]->size > most_in_registers ? 1 : 0, floats = 0, stacked = 0;
  std::vector<Value> values;
  for (const Type* type : declaration.types.subspan(1)) {
    const size_t words = (type->size + sizeof(Word) - 1) / sizeof(Word);
    const bool is_floating = type->kind == Type::Kind::floating;
    if (is_floating && floats + words <= arguments.floats.size()) {
      values.push_back({type, &arguments.floats[std::exchange(floats, floats + words)]});
    } else if (!is_floating && type->size <= most_in_registers && integers + words <= arguments.integers.size()) {
      values.push_back({type, &arguments.integers[std::exchange(integers, integers + words)]});
    } else if (stacked + words <= arguments.stack.words.size()) {
      values.push_back({type, &arguments.stack.words[std::exchange(stacked, stacked + words)]});
    }
  }
  return values;
}

// What one of drywarp's libraries asks of another is not the program's call.
thread_local bool is_within_call = false;

}  // namespace
}  // namespace drywarp::log

using namespace drywarp::log;

extern "C" [[gnu::visibility("default")]] Word drywarp_log_call(Word i0, Word i1, Word i2, Word i3, Word i4, Word i5,
                                                                double f0, double f1, double f2, double f3, double f4,
                                                                double f5, double f6, double tag, Stack stack) {
  const Callee& callee = *std::bit_cast<const Callee*>(tag);
  const auto function = reinterpret_cast<decltype(&drywarp_log_call)>(callee.address);
  const bool is_inner = std::exchange(is_within_call, true);
  const Word result = function(i0, i1, i2, i3, i4, i5, f0, f1, f2, f3, f4, f5, f6, 0, stack);
  if (is_inner) return result;

  const int error = errno;
  const Arguments arguments{{i0, i1, i2, i3, i4, i5}, {f0, f1, f2, f3, f4, f5, f6}, stack};
  Call call{callee.name, find_declaration(callee.name), {}, &result};
  if (call.declaration != nullptr) {
    call.arguments = locate(*call.declaration, arguments);
    if (call.declaration->types[0]->size > most_in_registers) call.result = reinterpret_cast<const void*>(result);
  }
  record(call);
  is_within_call = false;
  errno = error;
  return result;
}
