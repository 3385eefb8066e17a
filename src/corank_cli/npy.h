// The header of NumPy's .npy files, versions 1 to 3.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "layout.h"

namespace corank::cli {

// All that a header says but the number of records.
struct NpyType {
  std::string description;             // The dtype, as the file spells it.
  std::optional<std::size_t> columns;  // Of a matrix, whose records are its rows.
  bool is_utf8 = false;
};

struct NpyHeader {
  NpyType type;
  Layout layout;
  std::size_t records;
  std::size_t bytes;        // Of the header itself.
  bool by_columns = false;  // A matrix in Fortran order.
};

bool is_npy(std::span<const std::byte> file);

// Throws a Failure that does not name the file.
NpyHeader read_npy_header(std::span<const std::byte> file);

Layout layout_of(const NpyType& type);

// The type with each string as wide as in `other`, a like layout, where that is wider.
NpyType widened(NpyType type, const Layout& other);

std::string npy_header(const NpyType& type, std::size_t records);

}  // namespace corank::cli
