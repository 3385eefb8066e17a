#include "profile/selection.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "support/error.h"

namespace drywarp::profile {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\n") + 1);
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
    if (const std::optional<Regex> regex = Regex::from_argument(pattern)) {
      expressions_.push_back(*regex);
    } else {
      names_.push_back(pattern);
    }
  }
}

bool KernelChoice::chooses(const std::string& name, const std::string& symbol) const {
  if (names_.empty() && expressions_.empty()) return true;
  const std::string plain = name.substr(0, name.find('<'));
  const size_t own = plain.rfind(':') + 1;
  const auto matches = [&](const std::string& pattern) {
    return std::ranges::any_of(
        std::array{name, symbol, plain, name.substr(own), plain.substr(own)},
        [&](const std::string& form) { return form == pattern || fnmatch(pattern.c_str(), form.c_str(), 0) == 0; });
  };
  return std::ranges::any_of(names_, matches) ||
         std::ranges::any_of(expressions_, [&](const Regex& regex) { return regex.is_found_in(name); });
}

Requirement::Requirement(const std::string& text) : text_(trimmed(text)) {
  constexpr std::array<std::string_view, 6> relations{"<", "<=", "==", "!=", ">=", ">"};
  const size_t first = std::min(text.find_first_of("<>=!"), text.size());
  const size_t end = std::min(text.find_first_not_of("<>=!", first), text.size());
  relation_ = text.substr(first, end - first);
  const std::string_view number = trimmed(std::string_view(text).substr(end));
  const auto [rest, error] = std::from_chars(number.begin(), number.end(), bound_);
  if (std::ranges::count(relations, relation_) == 0 || error != std::errc() || rest != number.end() ||
      !std::isfinite(bound_)) {
    throw Error(
        fmt::format("'{}' is no requirement\n  help: write a metric, one of < <= == != >= >, and a number, "
                    "in quotes: --require 'launch__registers_per_thread<=32'",
                    text));
  }
  metric_ = &find_metric(trimmed(std::string_view(text).substr(0, first)));
}

std::optional<bool> Requirement::is_met_by(const LaunchResult& launch) const {
  const Metric::Value value = metric_->of(launch);
  if (!value) return std::nullopt;
  if (relation_ == "!=") return *value != bound_;
  return relation_.find(*value < bound_ ? '<' : *value > bound_ ? '>' : '=') != relation_.npos;
}

}  // namespace drywarp::profile
