// Numbers, lines and tables as people read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace drywarp {

// "4,096"
std::string with_commas(uint64_t value);
// "4,096" and "12.5": with up to `decimals` digits after the point.
std::string number(double value, int decimals = 0);
// "1 sector", "32 sectors".
std::string counted(double value, std::string_view noun);
// Throws an Error that starts with `origin` ("--gpus") unless the text is a number within those bounds.
uint64_t parse_whole_number(std::string_view origin, std::string_view text, uint64_t least, uint64_t most);

// A user's text as UTF-8 that is safe to show: bytes that are no UTF-8, and control characters other than tabs, become
// U+FFFD.
std::string printable(std::string_view text);
// The same for each line, and each then has its end.
std::string printable_lines(std::string_view text);
// Printable, and after an apostrophe where a spreadsheet would take it for a formula.
std::string csv_text(std::string_view text);

std::string_view trimmed(std::string_view text);
// Printable, and cut between characters to `most` bytes.
std::string shortened(std::string_view text, size_t most);
// Without their ends, which may be those of Unix, Windows or the old Mac.
std::vector<std::string_view> split_lines(std::string_view text);

// `alignment` has an 'l' or an 'r' for each column.
std::string table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment);

}  // namespace drywarp
