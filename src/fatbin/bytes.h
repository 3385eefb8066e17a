// Bounds-checked reads from untrusted bytes.
#pragma once

#include "support/error.h"

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace drywarp::fatbin {

// In each of these, `what` names the part for the Error that is thrown where it does not fit.

inline std::string_view slice(std::string_view bytes, uint64_t offset, uint64_t size, const char* what) {
  if (offset > bytes.size() || size > bytes.size() - offset)
    throw Error(std::string(what) + " is damaged or cut short");
  return bytes.substr(offset, size);
}

template <typename T>
T read_at(std::string_view bytes, uint64_t offset, const char* what) {
  const std::string_view part = slice(bytes, offset, sizeof(T), what);
  T value;
  std::memcpy(&value, part.data(), part.size());
  return value;
}

inline std::string_view up_to_null(std::string_view bytes) { return bytes.substr(0, bytes.find('\0')); }

inline std::string_view string_at(std::string_view table, uint64_t offset, const char* what) {
  return up_to_null(slice(table, offset, table.size() - offset, what));
}

}  // namespace drywarp::fatbin
