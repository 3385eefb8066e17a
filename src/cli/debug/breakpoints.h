// The user's breakpoints, watchpoints and catchpoints.
#pragma once

#include "debugger/frames.h"

namespace drywarp::debug {

struct Breakpoint {
  enum class Kind : uint8_t { code, watch, nan, finding };

  struct Site {
    UnitSymbols::Location location;
    Term condition;
  };

  Kind kind = Kind::code;
  std::string text;  // the location or the expression, as the user gave it
  std::string condition;
  bool is_temporary = false;
  int number = 0;
  bool is_enabled = true;
  uint64_t hits = 0;
  uint64_t to_ignore = 0;

  LocationSpec spec;
  std::map<const UnitSymbols*, std::vector<Site>> sites;
  std::optional<Frame> first_site;  // nothing while it is pending

  Range range;
  const Type* type = nullptr;
  uint64_t launch = 0;  // with which it ends, if it watches shared memory

  // "Temporary breakpoint 2"
  std::string title() const;
};

// "gemm.cu:14", "14", "gemm" or "gemm.cu:gemm". Throws an Error.
LocationSpec parse_location(std::string_view text);

class Breakpoints {
 public:
  // Throws an Error, and adds none, if those units show that the line has no code or that the condition is wrong.
  Breakpoint& add(Breakpoint breakpoint, const Units& known);
  void set_condition(Breakpoint& breakpoint, const std::string& condition, const Units& known);
  // Throws an Error if there is none.
  Breakpoint& at(int number);
  std::map<int, Breakpoint>& all() { return all_; }

  // `warn` hears of conditions that turn out to be wrong; their breakpoints stop always.
  Alarms alarms_for(const Launch& launch, const std::function<void(const std::string&)>& warn);

 private:
  std::map<int, Breakpoint> all_;
  int latest_number_ = 0;
};

}  // namespace drywarp::debug
