// NCCL's element types, and its arithmetic on them.
#pragma once

#include <span>

#include "nccl.h"

namespace drywarp::nccl {

size_t size_of(ncclDataType_t type);
const char* name_of(ncclDataType_t type);
bool is_integer(ncclDataType_t type);

// total = total `operation` terms, rounded to the type. `terms` has as many elements, or one. An average divides
// integers by their term.
void combine(ncclDataType_t type, ncclRedOp_t operation, std::span<std::byte> total, std::span<const std::byte> terms);

// Sets one element.
void set_number(ncclDataType_t type, std::span<std::byte> element, double value);

}  // namespace drywarp::nccl
