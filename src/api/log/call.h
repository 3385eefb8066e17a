// One call that has returned, and its line in the log.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace drywarp::log {

struct Type {
  enum class Kind : uint8_t {
    none,
    signed_integer,
    unsigned_integer,
    floating,  // or two, in a complex number
    enumeration,
    pointer,
    text,
    dimensions,
    launch_configuration,
    structure,
  };

  Kind kind = Kind::none;
  size_t size = 0;
  const Type* pointee = nullptr;  // Only where that is worth showing.
  bool is_input = false;          // The pointee is const.
};

struct Value {
  const Type* type;
  const void* bytes;
  const char* name = "";  // of its parameter, if the header gives that one
};

struct Call {
  std::string_view symbol;
  std::span<const Value> arguments;
  Value result;
};

// Null where the enumeration has no such value.
const char* enumerator_name(const Type& enumeration, int64_t value);

// "cudaMalloc(devPtr=[0x7f0000000000], size=256) = cudaSuccess". It learns the names of kernels and variables from the
// calls that register them, so every call must pass through it.
std::string describe(const Call& call);

// A wrapper calls these before and after its function. The second writes the line, unless the call is one that one of
// drywarp's libraries makes of another.
void enter();
void leave(const char* symbol, const Value* arguments, size_t count, Value result);

}  // namespace drywarp::log
