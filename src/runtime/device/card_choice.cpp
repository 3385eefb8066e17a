#include "runtime/device/card_choice.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/device/description.h"
#include "support/mailbox.h"
#include "support/report.h"

namespace drywarp::runtime {

std::string choose_card(std::span<const fatbin::DeviceCode> programs) {
  constexpr unsigned default_architecture = 90;
  const auto needs_newer = [](const fatbin::DeviceCode& code) {
    return code.has_ptx() && !code.runs_on(default_architecture);
  };
  if (std::ranges::none_of(programs, needs_newer)) return std::string(default_card);
  for (const char* name : {"rtx5090", "b200"}) {
    const unsigned architecture = load_device_description(name).architecture();
    if (std::ranges::any_of(programs, [&](const auto& code) { return code.has_ptx() && !code.runs_on(architecture); }))
      continue;
    report_warning(
        fmt::format("imitating {}, since the program has PTX that is too new for {}; --device chooses another card",
                    name, default_card));
    Mailbox::send(chosen_card_mailbox, name);
    return name;
  }
  return std::string(default_card);
}

}  // namespace drywarp::runtime
