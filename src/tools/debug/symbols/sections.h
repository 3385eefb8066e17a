// The sections of debug information that PTX spells out as data, assembled.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace drywarp::debug {

// The address of a label in code is the number of its line. Any other symbol gets one that stands for its name.
struct Sections {
  static constexpr uint64_t first_symbol = uint64_t{1} << 40;

  explicit Sections(std::string_view ptx);

  // The text at a label of .debug_str, with any offset.
  std::string string_at(std::string_view label) const;

  std::map<std::string, std::string, std::less<>> bytes;  // by name, without its dot
  std::vector<std::string> symbols;                       // from first_symbol on

 private:
  uint64_t value_of(std::string_view expression);

  std::unordered_map<std::string_view, uint64_t> addresses_;
};

// Without its comment, and trimmed.
std::string_view code_of(std::string_view line);

// Calls `visit` with the number and the code of each line.
template <class Visit>
void for_each_line(std::string_view text, uint32_t number, Visit visit) {
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find('\n', start), text.size());
    visit(number++, text.substr(start, end - start));
  }
}

}  // namespace drywarp::debug
