// A report that the user has asked to have in a file.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace drywarp {

// Whether it is a pipe, a device or a descriptor of this process, and so cannot be replaced.
bool is_stream(const std::filesystem::path& path);

// Throws an Error unless a report could be written there, so that a long run does not end in vain. Changes nothing.
void require_writable(const std::filesystem::path& path);

// An existing file is replaced whole or not at all. Pipes and devices are written to directly.
void write_report(const std::filesystem::path& path, std::string_view bytes);

// With its parents, unless it is there. Throws an Error where it cannot be made.
void make_folder(const std::filesystem::path& path);

// Text from a user's file as UTF-8 that is safe to show: bytes that are no UTF-8, and control characters other than
// tabs, become U+FFFD.
std::string printable(std::string_view text);

// For the text of an element, or of an attribute in quotes.
std::string escape_html(std::string_view text);

}  // namespace drywarp
