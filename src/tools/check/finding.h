// What a checker has found.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/words.h"

namespace drywarp::check {

enum class Kind : uint8_t {
  out_of_bounds,
  misaligned,
  use_after_free,
  leak,
  api_error,
  race,
  uninitialized,
  sync,
  limit,
  nan
};

inline constexpr std::array<std::string_view, 10> kind_names{"out-of-bounds", "misaligned", "use-after-free", "leak",
                                                             "api-error",     "race",       "uninitialized",  "sync",
                                                             "limit",         "nan"};

inline std::string_view name_of(Kind kind) { return kind_names[size_t(kind)]; }
std::optional<Kind> find_kind(std::string_view name);

struct Line {
  std::string file;
  uint32_t line = 0;  // 0 where `file` is a binary without line information

  friend auto operator<=>(const Line&, const Line&) = default;
};

// A return address of the host, which only the command turns into a line.
struct HostFrame {
  std::string object;
  uint64_t offset = 0;
};

struct Place {
  std::string role;               // "written by thread 3 of block 0"
  std::vector<Line> lines;        // the innermost, then the calls that led there
  std::string ptx;                // the instruction, where `lines` has only its line of PTX
  std::vector<HostFrame> frames;  // come before `lines`, which are then Python's
  bool is_on_host = false;
  std::optional<uint32_t> thread;  // its rank in its block, where known; only within the program's process
};

// A process in which a finding was made.
struct Witness {
  int process = 0;
  std::string program;
  std::string command;  // with its arguments, which may be secret: for the terminal, and for no file
  uint64_t count = 0;
};

struct Finding {
  Kind kind = Kind::race;
  std::string message;
  std::string kernel;  // demangled; empty for a finding on the host
  std::string help;
  std::vector<Place> places;
  uint8_t breadth = 0;  // of findings that are one, the broadest has the help that mends them all
  uint64_t count = 1;
  std::vector<Witness> witnesses;             // none for what the compiler has found
  std::vector<std::vector<Place>> histories;  // of a race: each side's access among its latest synchronization
};

}  // namespace drywarp::check
