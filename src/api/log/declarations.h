// The types and names of the parameters of CUDA's functions, as its headers declare them.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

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

struct Declaration {
  const char* name;
  const char* parameter_list;          // As written, with its parentheses.
  std::span<const Type* const> types;  // The result's, then the parameters'.

  // Empty for one that has none.
  std::vector<std::string_view> parameter_names() const;
};

// By the name of the symbol; null where no header declares it.
const Declaration* find_declaration(std::string_view symbol);

// Null where the enumeration has no such value.
const char* enumerator_name(const Type& enumeration, int64_t value);

}  // namespace drywarp::log
