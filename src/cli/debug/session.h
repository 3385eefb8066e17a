// The debugger as both front ends see it. Members throw an Error that leaves the program as it was.
#pragma once

#include "debugger/breakpoints.h"
#include "support/source_files.h"

namespace drywarp::debug {

// How a run of the program came to rest.
struct Halt {
  std::optional<Stop> stop;  // nothing if it has exited
  int exit_status = 0;
  std::string text;   // what has happened, in whole lines
  std::string label;  // "Breakpoint 1, "
  bool is_in_same_frame = false;
  std::optional<Value> returned;
};

class Session {
 public:
  explicit Session(Program program) : program_(std::move(program)) {}

  Program& program() { return program_; }
  Breakpoints& breakpoints() { return breakpoints_; }
  Breakpoint& add_breakpoint(const std::string& location, const std::string& condition, bool is_temporary = false);
  Breakpoint& add_watchpoint(const std::string& expression, const std::string& condition);
  Breakpoint& add_watchpoint(const std::string& name, const Value& given, const FrameScope& scope);
  Breakpoint& add_catchpoint(Breakpoint::Kind kind);
  // Of the executable, and of the modules that have been loaded.
  Units known_units();

  bool stops_at_every_launch = false;

  // These start the program anew, move it, and end it.
  const Halt& run(bool stops_at_first_line);
  const Halt& resume(Resume::Motion motion, bool is_backward);
  const Halt& move_focus(Thread thread);
  void kill();
  // The latest, and how many there have been.
  const Halt& halt() const { return halt_; }
  uint64_t halts() const { return halts_; }

  // Whether it stands in a launch, at its end included.
  bool is_in_launch() const { return halt_.stop.has_value(); }
  bool has_thread() const { return !frames_.empty(); }
  void require_thread() const;
  Inferior& inferior();
  const Launch& launch();
  Thread focus() const { return focus_; }
  // Without moving in time.
  void set_focus(Thread thread);
  const std::vector<Path>& paths() const { return paths_; }

  // The kernel's first. None for a thread that is not running.
  std::vector<Frame> frames_of(Thread thread);
  const std::vector<Frame>& frames() const { return frames_; }
  size_t selected() const { return selected_; }
  void select(size_t frame) { selected_ = frame; }
  FrameScope scope_of(Thread thread, const std::optional<Frame>& frame);
  FrameScope scope() { return scope_of(focus_, has_thread() ? std::optional(frames_[selected_]) : std::nullopt); }

  // Returns its number, as in $1.
  size_t remember(Value value);
  const std::vector<std::string>& lines_of(const std::string& file);

 private:
  Resume request_for(Resume::Motion motion, bool is_backward);
  const Halt& await(Resume request);
  bool accepts(const Stop& stop);
  void note_stop(const Stop& stop);
  void note_exit(int status, bool is_signal);
  void describe_watch(const Stop& stop);
  void hide_inlined_frames(size_t kept);
  void settle_after_step(const Resume& request, const std::vector<Frame>& before);
  void forget_watchpoints(bool of_launch_only);

  Program program_;
  std::optional<Module> embedded_;
  Breakpoints breakpoints_;
  std::unique_ptr<Inferior> inferior_;
  bool is_checked_ = false;
  Halt halt_;
  uint64_t halts_ = 0;
  std::string notes_;  // for the next halt
  Thread focus_;
  std::vector<Path> paths_;
  std::vector<Frame> frames_;  // without the inlined calls that the thread is only about to enter
  size_t selected_ = 0;
  std::vector<Value> history_;
  SourceFiles sources_;
  std::map<std::string, std::vector<std::string>> ptx_lines_;
};

}  // namespace drywarp::debug
