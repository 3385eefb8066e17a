// The user's choices, carried from the command to the library and to child processes in DRYWARP_* variables.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace drywarp {

// The number of cores that this process may run on.
unsigned usable_cores();

struct Settings {
  enum class Engine { automatic, interpreter, jit };

  static constexpr unsigned max_gpus = 16;
  static constexpr unsigned max_threads = 4096;

  std::string device;  // A card's name, or the path of a device file. Empty where the user has named none.
  unsigned gpus = 1;
  unsigned threads = usable_cores();
  Engine engine = Engine::automatic;
  std::optional<uint64_t> seed;
  bool runs_torch_kernels = false;    // python/drywarp_glue reads its variable
  bool has_fast_mma = false;          // the tensor cores' sums are the host's FMA
  bool is_built_from_source = false;  // by the command, for the card or the oldest that its compiler knows

  // Unset variables keep the defaults; a bad value throws an Error that names its variable.
  static Settings from_environment();
  void export_to_environment() const;

  // Sets the member `name` ("gpus") from the user's text. An Error calls the value's source `origin` ("--gpus").
  void set(std::string_view name, std::string_view text, std::string_view origin);

  bool operator==(const Settings&) const = default;
};

}  // namespace drywarp
