#include "debugger/breakpoints.h"

#include <fmt/core.h>

#include "debug_symbols/expression.h"
#include "debug_symbols/operators.h"
#include "support/words.h"

namespace drywarp::debug {
namespace {

// Returns why the condition suits none of the unit's locations, if so. Where it suits some, the others are left out.
std::optional<std::string> find_sites(Breakpoint& breakpoint, const UnitSymbols& unit) {
  const std::vector<UnitSymbols::Location> locations = unit.resolve(breakpoint.spec);
  std::vector<Breakpoint::Site>& sites = breakpoint.sites[&unit];
  std::optional<std::string> trouble;
  for (const UnitSymbols::Location& location : locations) {
    FrameScope scope;
    scope.frame = {&unit, location};
    scope.units = {&unit};
    if (!breakpoint.first_site) breakpoint.first_site = scope.frame;
    try {
      const bool has_condition = !breakpoint.condition.empty();
      sites.push_back(
          {location, has_condition ? truth_of(compile_expression(breakpoint.condition, scope)) : Term::constant(1)});
    } catch (const Error& error) {
      trouble = error.what();
    }
  }
  if (!sites.empty()) return std::nullopt;
  for (const UnitSymbols::Location& location : locations) sites.push_back({location, Term::constant(1)});
  return trouble;
}

void require_sites(Breakpoint& breakpoint, const Units& known) {
  if (breakpoint.kind != Breakpoint::Kind::code) return;
  breakpoint.sites.clear();
  bool has_file = false;
  for (const UnitSymbols* unit : known) {
    has_file = has_file || unit->find_file(breakpoint.spec) != nullptr;
    if (breakpoint.sites.contains(unit)) continue;
    if (const auto trouble = find_sites(breakpoint, *unit)) throw Error(*trouble);
  }
  const LocationSpec& spec = breakpoint.spec;
  if (has_file && spec.line != 0 && !breakpoint.first_site) {
    throw Error(fmt::format("No line {} in the kernels of {}. Host code is for gdb.", spec.line,
                            spec.file.empty() ? "the program" : "file \"" + spec.file + '"'));
  }
}

}  // namespace

std::string Breakpoint::title() const {
  const char* noun = kind == Kind::watch  ? "Watchpoint"
                     : kind != Kind::code ? "Catchpoint"
                     : is_temporary       ? "Temporary breakpoint"
                                          : "Breakpoint";
  return fmt::format("{} {}", noun, number);
}

LocationSpec parse_location(std::string_view text) {
  LocationSpec spec;
  size_t colon = text.find(':');
  while (colon != text.npos && text.substr(colon).starts_with("::")) colon = text.find(':', colon + 2);
  if (const size_t last = text.find_last_not_of("0123456789 "); last != text.npos && text[last] == ':') colon = last;
  if (colon != text.npos) spec.file = trimmed(text.substr(0, colon));
  if (spec.file.size() > 1 && (spec.file[0] == '"' || spec.file[0] == '\''))
    spec.file = spec.file.substr(1, spec.file.size() - 2);
  const std::string_view rest = trimmed(text.substr(colon + 1));
  if (rest.empty()) throw Error("A location is FILE:LINE, a line, or a function.");
  if (rest.find_first_of("0123456789-+") == 0) {
    spec.line = uint32_t(parse_whole_number("A line", rest, 1, INT32_MAX));
  } else {
    spec.function = rest;
  }
  return spec;
}

Breakpoint& Breakpoints::add(Breakpoint breakpoint, const Units& known) {
  require_sites(breakpoint, known);
  breakpoint.number = ++latest_number_;
  return all_[latest_number_] = std::move(breakpoint);
}

void Breakpoints::set_condition(Breakpoint& breakpoint, const std::string& condition, const Units& known) {
  Breakpoint changed = breakpoint;
  changed.condition = condition;
  require_sites(changed, known);
  breakpoint = std::move(changed);
}

Breakpoint& Breakpoints::at(int number) {
  if (!all_.contains(number)) throw Error(fmt::format("No breakpoint number {}.", number));
  return all_[number];
}

Alarms Breakpoints::alarms_for(const Launch& launch, const std::function<void(const std::string&)>& warn) {
  Alarms alarms;
  for (auto& [number, breakpoint] : all_) {
    if (!breakpoint.is_enabled) continue;
    if (breakpoint.kind == Breakpoint::Kind::nan) alarms.catches_nan = true;
    if (breakpoint.kind == Breakpoint::Kind::finding) alarms.catches_findings = true;
    if (breakpoint.kind == Breakpoint::Kind::watch) alarms.watches.push_back({number, breakpoint.range});
    if (breakpoint.kind != Breakpoint::Kind::code) continue;
    const Units& units = launch.code->units();
    for (uint32_t unit = 0; unit < units.size(); ++unit) {
      if (const auto trouble =
              breakpoint.sites.contains(units[unit]) ? std::nullopt : find_sites(breakpoint, *units[unit]))
        warn(fmt::format("Error in testing condition for breakpoint {}:\n{}", number, *trouble));
      for (const Breakpoint::Site& site : breakpoint.sites[units[unit]])
        alarms.breaks.push_back({number, make_pc(unit, site.location.place), site.condition});
    }
  }
  return alarms;
}

}  // namespace drywarp::debug
