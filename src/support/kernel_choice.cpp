#include "support/kernel_choice.h"

#include "support/demangle.h"
#include "support/error.h"
#include "support/words.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>

namespace drywarp {

// Names have brackets and stars of their own, so the exact text always matches.
bool matches_kernel(const std::string& pattern, const std::string& name, const std::string& symbol) {
  const std::string plain = name.substr(0, name.find('<'));
  const size_t own = plain.rfind(':') + 1;
  return std::ranges::any_of(
      std::array{name, symbol, plain, name.substr(own), plain.substr(own)}, [&](const std::string& form) {
        return !form.empty() && (form == pattern || fnmatch(pattern.c_str(), form.c_str(), 0) == 0);
      });
}

std::optional<Regex> Regex::from_argument(const std::string& argument) {
  constexpr std::string_view prefix = "regex:";
  if (!argument.starts_with(prefix)) return std::nullopt;
  auto compiled = std::make_unique<regex_t>();
  if (const int code = regcomp(compiled.get(), argument.c_str() + prefix.size(), REG_EXTENDED | REG_NOSUB)) {
    std::array<char, 128> reason{};
    regerror(code, compiled.get(), reason.data(), reason.size());
    throw Error(fmt::format("'{}' is no regular expression: {}", argument, reason.data()));
  }
  Regex regex;
  regex.compiled_.reset(compiled.release(), [](regex_t* owned) { regfree(std::unique_ptr<regex_t>(owned).get()); });
  return regex;
}

bool Regex::is_found_in(const std::string& text) const {
  return regexec(compiled_.get(), text.c_str(), 0, nullptr, 0) == 0;
}

KernelChoice::KernelChoice(const std::vector<std::string>& patterns) {
  for (const std::string& pattern : patterns) {
    if (pattern.empty()) throw Error("a kernel's name cannot be empty");
    patterns_.push_back({pattern, Regex::from_argument(pattern)});
  }
}

bool KernelChoice::Pattern::fits(const std::string& name, const std::string& symbol) const {
  return regex ? regex->is_found_in(name) : matches_kernel(text, name, symbol);
}

bool KernelChoice::chooses(const std::string& name, const std::string& symbol) const {
  return patterns_.empty() ||
         std::ranges::any_of(patterns_, [&](const Pattern& each) { return each.fits(name, symbol); });
}

void KernelChoice::require_matches(const std::set<std::string>& symbols, std::string_view what) const {
  constexpr size_t most_named = 10;
  for (const Pattern& pattern : patterns_) {
    const auto fits = [&](const std::string& symbol) { return pattern.fits(function_name(symbol), symbol); };
    if (std::ranges::any_of(symbols, fits)) continue;
    std::string names;
    for (size_t count = 0; const std::string& symbol : symbols) {
      names += count == 0 ? "\n  help: the kernels are " : ", ";
      names += ++count > most_named ? "..." : shortened(function_name(symbol), 60);
      if (count > most_named) break;
    }
    throw Error(fmt::format("--kernel '{}' matches no kernel {}{}", pattern.text, what, names));
  }
}

}  // namespace drywarp
