// One table row for each setting: its name, its variable, and its conversions from and to text.
#include "support/settings.h"

#include "support/environment.h"
#include "support/error.h"
#include "support/words.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <thread>

namespace drywarp {
namespace {

// In the order of Settings::Engine.
constexpr std::array<std::string_view, 3> engine_names = {"auto", "interpreter", "jit"};

Settings::Engine parse_engine(std::string_view origin, std::string_view text) {
  const auto* found = std::ranges::find(engine_names, text);
  if (found == engine_names.end())
    throw Error(fmt::format("{} must be auto, interpreter or jit, not '{}'", origin, text));
  return static_cast<Settings::Engine>(found - engine_names.begin());
}

struct Field {
  std::string_view name;
  const char* variable;
  void (*parse)(Settings&, std::string_view text, std::string_view origin);
  std::string (*print)(const Settings&);
};

constexpr std::array<Field, 8> fields = {{
    {"device", "DRYWARP_DEVICE",
     [](Settings& settings, std::string_view text, std::string_view origin) {
       if (text.empty()) throw Error(fmt::format("{} must be a card's name or a device file, not ''", origin));
       settings.device = text;
     },
     [](const Settings& settings) { return settings.device; }},
    {"gpus", "DRYWARP_GPUS",
     [](Settings& settings, std::string_view text, std::string_view origin) {
       settings.gpus = parse_whole_number(origin, text, 1, Settings::max_gpus);
     },
     [](const Settings& settings) { return std::to_string(settings.gpus); }},
    {"threads", "DRYWARP_THREADS",
     [](Settings& settings, std::string_view text, std::string_view origin) {
       settings.threads = parse_whole_number(origin, text, 1, Settings::max_threads);
     },
     [](const Settings& settings) { return std::to_string(settings.threads); }},
    {"engine", "DRYWARP_ENGINE",
     [](Settings& settings, std::string_view text, std::string_view origin) {
       settings.engine = parse_engine(origin, text);
     },
     [](const Settings& settings) { return std::string(engine_names.at(static_cast<size_t>(settings.engine))); }},
    {"seed", "DRYWARP_SEED",
     [](Settings& settings, std::string_view text, std::string_view origin) {
       settings.seed = parse_whole_number(origin, text, 0, UINT64_MAX);
     },
     [](const Settings& settings) { return settings.seed ? std::to_string(*settings.seed) : std::string(); }},
    {"torch", "DRYWARP_TORCH",
     [](Settings& settings, std::string_view text, std::string_view origin) {
       if (text != "host" && text != "ptx") throw Error(fmt::format("{} must be host or ptx, not '{}'", origin, text));
       settings.runs_torch_kernels = text == "ptx";
     },
     [](const Settings& settings) { return std::string(settings.runs_torch_kernels ? "ptx" : "host"); }},
    {"mma", "DRYWARP_MMA",
     [](Settings& settings, std::string_view text, std::string_view origin) {
       if (text != "exact" && text != "fast")
         throw Error(fmt::format("{} must be exact or fast, not '{}'", origin, text));
       settings.has_fast_mma = text == "fast";
     },
     [](const Settings& settings) { return std::string(settings.has_fast_mma ? "fast" : ""); }},
    {"source", "DRYWARP_BUILT_FROM_SOURCE",
     [](Settings& settings, std::string_view, std::string_view) { settings.is_built_from_source = true; },
     [](const Settings& settings) { return std::string(settings.is_built_from_source ? "1" : ""); }},
}};

}  // namespace

unsigned usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1U, std::thread::hardware_concurrency());
}

Settings Settings::from_environment() {
  Settings settings;
  for (const Field& field : fields) {
    if (const std::string_view text = environment_value(field.variable); !text.empty())
      settings.set(field.name, text, field.variable);
  }
  return settings;
}

void Settings::export_to_environment() const {
  for (const Field& field : fields) pass_down(field.variable, field.print(*this));
}

void Settings::set(std::string_view name, std::string_view text, std::string_view origin) {
  const Field& field = fields.at(std::ranges::find(fields, name, &Field::name) - fields.begin());
  field.parse(*this, text, origin);
}

}  // namespace drywarp
