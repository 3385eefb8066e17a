// UTF-8, for names in .npy headers and in messages.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace corank::cli {

// The bytes of the character that `text` begins with, or 0 if that is not UTF-8.
std::size_t utf8_length(std::string_view text);

std::string utf8_of(char32_t character);

// The user's text in quotes, without what a terminal would obey.
std::string in_quotes(std::string_view text);

}  // namespace corank::cli
