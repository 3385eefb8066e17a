#include "check/options.h"

#include <cstdlib>

#include "support/error.h"

namespace drywarp::check {
namespace {

constexpr const char* options_variable = "DRYWARP_CHECK";
constexpr unsigned same_value_bit = kind_names.size();
constexpr unsigned all_copies_bit = same_value_bit + 1;
constexpr unsigned strict_volatile_bit = all_copies_bit + 1;

}  // namespace

Kinds parse_kinds(std::string_view list) {
  Kinds kinds;
  for (size_t start = 0, end = 0; start <= list.size(); start = end + 1) {
    end = std::min(list.find(',', start), list.size());
    const std::string_view word = list.substr(start, end - start);
    if (word == "memory") {
      for (const Kind kind : {Kind::out_of_bounds, Kind::misaligned, Kind::use_after_free, Kind::leak})
        kinds.set(size_t(kind));
    } else if (const std::optional<Kind> kind = find_kind(word)) {
      kinds.set(size_t(*kind));
    } else {
      std::string known;
      for (const std::string_view name : kind_names) known.append(name).append(", ");
      throw Error("'" + std::string(word) + "' is no kind of finding\n  help: the kinds are " + known +
                  "and memory for the first four");
    }
  }
  return kinds;
}

std::optional<Options> Options::from_environment() {
  const char* text = std::getenv(options_variable);
  if (text == nullptr) return std::nullopt;
  const unsigned long bits = std::strtoul(text, nullptr, 10);
  const auto has = [&](unsigned bit) { return (bits >> bit & 1) != 0; };
  return Options{Kinds(bits), has(same_value_bit), has(strict_volatile_bit), has(all_copies_bit)};
}

void Options::export_to_environment() const {
  const unsigned long bits = kinds.to_ulong() | unsigned{same_value} << same_value_bit |
                             unsigned{all_copies} << all_copies_bit | unsigned{strict_volatile} << strict_volatile_bit;
  setenv(options_variable, std::to_string(bits).c_str(), 1);
}

}  // namespace drywarp::check
