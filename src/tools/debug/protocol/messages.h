// What the command asks of the program's process, and what that tells it.
//
// The process knows PTX, threads and time; the command knows sources and types. The process speaks first, with
// `Launched` or `Exiting`. From then on each request gets one reply, until a `Resume` lets the launch end.
#pragma once

#include <array>
#include <compare>
#include <variant>

#include "debug_protocol/term.h"

namespace drywarp::debug {

// A place in a module's PTX: the number of a unit, and then 32 bits for that of a line.
using Pc = uint64_t;
constexpr Pc make_pc(uint32_t unit, uint32_t line) { return Pc{unit} << 32 | line; }

using Bytes = std::vector<uint8_t>;
using CallStack = std::vector<Pc>;  // the outermost first

// Both are ranks, with x running fastest.
struct Thread {
  uint64_t block = 0;
  uint32_t index = 0;

  uint32_t warp() const { return index / 32; }
  unsigned lane() const { return index % 32; }
  friend auto operator<=>(const Thread&, const Thread&) = default;
};

// A launch runs as a series of segments, each of which is one cluster unless clusters wait for each other.
struct Moment {
  uint64_t launch = 0;
  uint64_t cluster = 0;  // the first of the segment
  uint64_t tick = 0;     // counts the segment's instructions

  friend auto operator<=>(const Moment&, const Moment&) = default;
};

// Bytes at a generic address.
struct Range {
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t block = 0;  // whose shared memory it is, if it is that
};

// Where a line of the source begins.
struct Statement {
  Pc pc = 0;
  // Numbers for that of each inlined call, the outermost first, and then for its own. Those of the system's are odd.
  std::vector<uint32_t> lines;
};

// One call that a thread is in. Without a thread there are still the kernel's parameters and global memory.
struct View {
  uint64_t launch = 0;
  bool has_thread = false;
  Thread thread;
  uint32_t depth = 0;  // 0 for the kernel's own
};

struct Alarms {
  struct Break {
    int number = 0;
    Pc pc = 0;
    Term condition = Term::constant(1);
  };
  struct Watch {
    int number = 0;
    Range range;
  };

  std::vector<Break> breaks;
  std::vector<Watch> watches;
  bool catches_nan = false;
  bool catches_findings = false;
};

// The requests.

// Its reply is a Stop, or whatever the process says next of its own accord.
struct Resume {
  enum class Motion : uint8_t { continue_, first_statement, step, next, finish, end_of_launch };

  Motion motion = Motion::continue_;
  bool is_backward = false;
  Thread thread;
  uint32_t levels = 0;  // the frames, inlined ones too, from the kernel's to the selected one
  bool skips_system = true;
  Alarms alarms;
};

// Goes to the moment at which a thread is where another is now. Its reply is a Stop.
struct Focus {
  Thread from;
  Thread to;
  bool prefers_present = false;  // to that moment, for a thread that is there to be looked at
};

struct Evaluate {
  View view;
  Term term;
};

struct Read {
  View view;
  Range range;
};

struct ListPaths {};

// Its reply is a list of writes.
struct Why {
  View view;
  Range range;
  std::string reg;  // in the place of an address
  Moment before;    // with no launch for the present
};

using Request = std::variant<Resume, Focus, Evaluate, Read, ListPaths, Why, std::vector<Statement>>;

// The replies.

struct ModuleLoaded {
  uint32_t number = 0;  // in its process's order of loading
  std::vector<std::string> names;
  std::vector<std::string> texts;
};

// May come in the place of any reply, which then follows the answer.
struct StatementsWanted {
  uint32_t module = 0;
};

struct Launched {
  uint64_t id = 0;
  int process = 0;
  uint32_t module = 0;
  std::string kernel;
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  Bytes parameters;
};

// The process answers questions about its launches until it is resumed.
struct Exiting {
  int process = 0;
  int status = 0;
};

struct Stop {
  enum class Reason : uint8_t {
    arrived,
    breakpoint,
    watchpoint,
    brkpt,
    nan,
    finding,
    fault,
    interrupt,
    thread_exited,
    no_history,
    launch_ended,
  };

  Reason reason = Reason::arrived;
  Thread thread;
  std::vector<int> numbers;  // of the alarms, a watchpoint's first
  std::string message;
  Bytes before;  // what a watchpoint saw
  Bytes after;   // likewise, or what a function returned
  CallStack writer;
};

// Lanes that are at the same place.
struct Path {
  enum class State : uint8_t { running, ready, not_begun, at_lanes, at_barrier, at_cluster_barrier };

  uint64_t block = 0;
  uint32_t warp = 0;
  uint32_t lanes = 0;
  State state = State::ready;
  CallStack stack;
};

struct Load {
  Thread thread;
  CallStack stack;
  Moment moment;
  Range range;
  Bytes value;        // none for a long stretch
  std::string owner;  // the PTX variable that holds it, if one does
  uint64_t base = 0;  // the address of that, or of its allocation; 0 if unknown
};

struct Write {
  uint64_t launch = 0;  // 0 for a copy or a memset
  Thread thread;
  CallStack stack;
  Range range;  // the part of the question that it answers
  Bytes value;
  bool has_changed_since = false;
  std::vector<Load> loads;  // the latest
  uint64_t earlier_loads = 0;
  uint64_t offset = 0;  // of the range within the question, which may have named it through another block's window
};

struct Refusal {
  std::string message;
};

using Reply = std::variant<ModuleLoaded, StatementsWanted, Launched, Exiting, Stop, Refusal, uint64_t, Bytes,
                           std::vector<Path>, std::vector<Write>>;

}  // namespace drywarp::debug
