#include "check/options.h"

#include "support/environment.h"
#include "support/wire.h"

namespace drywarp::check {

auto members(wire::Is<Options> auto& x) {
  return std::tie(x.kinds, x.launches, x.same_value, x.strict_volatile, x.all_copies, x.histories);
}

namespace {

constexpr const char* options_variable = "DRYWARP_CHECK";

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
  const std::string_view text = environment_value(options_variable);
  return text.empty() ? std::nullopt : std::optional(wire::decode<Options>(text));
}

void Options::export_to_environment() const { pass_down(options_variable, wire::encode(*this)); }

}  // namespace drywarp::check
