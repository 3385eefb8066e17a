#include "support/environment.h"

#include "support/wire.h"

#include <cstdlib>

namespace drywarp {

auto members(wire::Is<PassedVariable> auto& x) { return std::tie(x.name, x.end, x.item); }

namespace {

constexpr const char* record_variable = "DRYWARP_PASSED_DOWN";

void record(const PassedVariable& added) {
  std::vector<PassedVariable> variables = passed_variables();
  if (variables.empty()) variables.push_back({record_variable});
  if (std::ranges::none_of(variables, [&](const PassedVariable& each) { return members(each) == members(added); }))
    variables.push_back(added);
  setenv(record_variable, wire::encode(variables).c_str(), 1);
}

}  // namespace

std::string_view environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void pass_down(const char* name, const std::string& value) {
  setenv(name, value.c_str(), 1);
  record({name});
}

void pass_down(const char* name, ListEnd end, const std::string& item) {
  const std::string list(environment_value(name));
  if (list.find(item) == std::string::npos)
    setenv(name, (list.empty() ? item : end == ListEnd::front ? item + ':' + list : list + ':' + item).c_str(), 1);
  record({name, end, item});
}

std::vector<PassedVariable> passed_variables() {
  const std::string_view text = environment_value(record_variable);
  return text.empty() ? std::vector<PassedVariable>() : wire::decode<std::vector<PassedVariable>>(text);
}

}  // namespace drywarp
