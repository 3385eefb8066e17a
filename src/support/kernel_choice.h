// The kernels that the user asks for by name. Bad patterns throw an Error.
#pragma once

#include <regex.h>

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace drywarp {

// Whether a pattern other than `regex:` fits a kernel's name, as `function_name` gives it, or its mangled symbol.
bool matches_kernel(const std::string& pattern, const std::string& name, const std::string& symbol = {});

class Regex {
 public:
  // Nothing unless the argument starts with "regex:".
  static std::optional<Regex> from_argument(const std::string& argument);
  bool is_found_in(const std::string& text) const;

 private:
  std::shared_ptr<regex_t> compiled_;
};

// Each pattern is a name, with or without its namespaces and template arguments, in which * and ? are wildcards; or a
// mangled name; or `regex:PATTERN`. Without any, all kernels are chosen.
class KernelChoice {
 public:
  explicit KernelChoice(const std::vector<std::string>& patterns);
  bool chooses(const std::string& name, const std::string& symbol = {}) const;
  // Throws an Error unless each pattern chooses one of these. It calls them `what` ("that was launched").
  void require_matches(const std::set<std::string>& symbols, std::string_view what) const;

 private:
  struct Pattern {
    std::string text;
    std::optional<Regex> regex;

    bool fits(const std::string& name, const std::string& symbol) const;
  };

  std::vector<Pattern> patterns_;
};

}  // namespace drywarp
