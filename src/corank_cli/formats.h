// Formats that are not arrays of fixed-size records, which sorting as raw bytes would destroy.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

namespace corank::cli {

// Each gives a description such as "a Parquet file".
std::optional<std::string_view> format_by_name(std::string_view path);

// Text whose lines are all `record_bytes` long is a file of records, and so has no format.
std::optional<std::string_view> format_by_content(std::span<const std::byte> file,
                                                  std::optional<std::size_t> record_bytes);

}  // namespace corank::cli
