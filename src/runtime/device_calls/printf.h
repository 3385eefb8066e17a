// Formats as printf does in a kernel, from the packed arguments that the compiler passes to vprintf.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "machine/external_call.h"

namespace drywarp::runtime {

struct Printed {
  std::string text;
  int arguments = 0;
};

// Both give nothing where the calling thread cannot read the memory.
std::optional<std::string> read_string(const machine::ExternalCall& call, uint64_t address, size_t most = SIZE_MAX);
std::optional<Printed> format_printf(const machine::ExternalCall& call, uint64_t format, uint64_t arguments);

}  // namespace drywarp::runtime
