// Keeps a compiled program for as long as every file that went into it is unchanged.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace drywarp::cli {

// `key` holds what is known before compiling; the headers, which are known only afterwards, are kept in the entry.
std::optional<std::string> load_program(std::string_view key);

// An input that is missing must stay so. Stores nothing where an input was written after `started`: the compiler may
// have read it as it was before.
void store_program(std::string_view key, const std::set<std::filesystem::path>& inputs,
                   std::filesystem::file_time_type started, std::string_view executable);

}  // namespace drywarp::cli
