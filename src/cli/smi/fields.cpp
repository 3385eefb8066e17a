#include "fields.h"

#include "support/error.h"

#include <fmt/core.h>
#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <ctime>

namespace drywarp::smi {
namespace {

constexpr auto other_names = std::to_array<std::pair<const char*, const char*>>({
    {"gpu_name", "name"},
    {"gpu_serial", "serial"},
    {"gpu_uuid", "uuid"},
    {"gpu_bus_id", "pci.bus_id"},
    {"clocks.gr", "clocks.current.graphics"},
    {"clocks.sm", "clocks.current.sm"},
    {"clocks.mem", "clocks.current.memory"},
    {"clocks.max.gr", "clocks.max.graphics"},
    {"clocks.max.mem", "clocks.max.memory"},
});

// The families of fields that a card may lack, and a virtual one does, with their units. The first that fits counts.
constexpr auto absent_fields = std::to_array<std::pair<const char*, const char*>>({
    {"fan.speed", "%"},
    {"utilization.*", "%"},
    {"clocks.*", "MHz"},
    {"protected_memory.*", "MiB"},
    {"power.management", ""},
    {"*power.*", "W"},
    {"accounting.*", ""},
    {"addressing_mode", ""},
    {"c2c.*", ""},
    {"clocks_event_reasons*", ""},
    {"clocks_throttle_reasons.*", ""},
    {"display_mode", ""},
    {"dramEncryption.*", ""},
    {"driver_model.*", ""},
    {"ecc.errors.*", ""},
    {"encoder.stats.*", ""},
    {"fabric.*", ""},
    {"gom.*", ""},
    {"gpu_operation_mode.*", ""},
    {"gpu_recovery_action", ""},
    {"gsp.*", ""},
    {"inforom.*", ""},
    {"mig.mode.*", ""},
    {"pci.*", ""},
    {"pcie.link.*", ""},
    {"platform.*", ""},
    {"power_smoothing.*", ""},
    {"remapped_rows.*", ""},
    {"retired_pages.*", ""},
    {"serial", ""},
    {"temperature.*", ""},
    {"vbios_version", ""},
    {"vgpu_*", ""},
});

std::string timestamp() {
  using namespace std::chrono;
  const auto now = system_clock::now();
  const time_t second = system_clock::to_time_t(now);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y/%m/%d %H:%M:%S", std::localtime(&second));
  return fmt::format("{}.{:03}", text.data(), duration_cast<milliseconds>(now.time_since_epoch()).count() % 1000);
}

}  // namespace

Fields::Fields(std::span<const nvml::Card> cards, size_t index) {
  using std::to_string;
  const nvml::Card& card = cards[index];
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const std::string watts = fmt::format("{}.00", nvml::idle_watts);
  const char* const ecc = card.has_ecc ? "Enabled" : "Disabled";
  fields_ = {{"index", to_string(index)},
             {"count", to_string(cards.size())},
             {"name", card.name},
             {"uuid", card.uuid},
             {"timestamp", timestamp()},
             {"hostname", host.data()},
             {"compute_cap", fmt::format("{}.{}", card.major, card.minor)},
             {"compute_mode", "Default"},
             {"driver_version", nvml::driver_version},
             {"display_active", "Disabled"},
             {"display_attached", "No"},
             {"persistence_mode", "Enabled"},
             {"pstate", "P0"},
             {"ecc.mode.current", ecc},
             {"ecc.mode.pending", ecc},
             {"pci.bus_id", card.bus_id},
             {"pci.domain", fmt::format("0x{:04X}", card.domain)},
             {"pci.bus", fmt::format("0x{:02X}", card.bus)},
             {"pci.device", fmt::format("0x{:02X}", card.device)},
             {"memory.total", to_string(card.memory >> 20), "MiB"},
             {"memory.free", to_string((card.memory - card.memory_used) >> 20), "MiB"},
             {"memory.used", to_string(card.memory_used >> 20), "MiB"},
             {"memory.reserved", "0", "MiB"},
             {"utilization.gpu", "0", "%"},
             {"utilization.memory", "0", "%"},
             {"temperature.gpu", to_string(nvml::idle_celsius)},
             {"power.draw", watts, "W"},
             {"power.draw.average", watts, "W"},
             {"power.draw.instant", watts, "W"}};
  for (const std::string when : {"current", "max"}) {
    fields_.insert(fields_.end(), {{"clocks." + when + ".graphics", to_string(card.clock_mhz), "MHz"},
                                   {"clocks." + when + ".sm", to_string(card.clock_mhz), "MHz"},
                                   {"clocks." + when + ".memory", to_string(card.memory_clock_mhz), "MHz"},
                                   {"pcie.link.gen." + when, to_string(card.pcie_generation())},
                                   {"pcie.link.width." + when, to_string(nvml::Card::pcie_lanes)}});
  }
}

Field Fields::operator[](std::string name) const {
  for (const auto& [other, usual] : other_names) {
    if (name == other) name = usual;
  }
  if (const auto found = std::ranges::find(fields_, name, &Field::name); found != fields_.end()) return *found;
  for (const auto& [pattern, unit] : absent_fields) {
    if (fnmatch(pattern, name.c_str(), 0) == 0) return {name, not_available, unit};
  }
  throw Error(fmt::format("the virtual GPU has no field '{}'; it has {}", name, names()));
}

std::string Fields::names() const {
  std::string text;
  for (const Field& field : fields_) text += (text.empty() ? "" : " ") + field.name;
  return text;
}

}  // namespace drywarp::smi
