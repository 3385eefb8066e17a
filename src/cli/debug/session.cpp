#include "debugger/session.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <cstring>

#include "debug_symbols/expression.h"
#include "debug_symbols/format.h"
#include "debug_symbols/operators.h"
#include "isa/memory/address.h"
#include "support/words.h"

namespace drywarp::debug {
namespace {

using Motion = Resume::Motion;
using Reason = Stop::Reason;

bool is_systems(const Frame& frame) { return frame.level().is_system; }

bool is_same_call(const Frame& a, const Frame& b) {
  return a.level().function == b.level().function && a.level().instance == b.level().instance;
}

}  // namespace

Units Session::known_units() {
  if (!embedded_) embedded_ = Module::embedded_in(program_);
  Units units = embedded_->units();
  if (!inferior_) return units;
  for (const auto& module : inferior_->modules()) std::ranges::copy(module->units(), std::back_inserter(units));
  return units;
}

Breakpoint& Session::add_breakpoint(const std::string& location, const std::string& condition, bool is_temporary) {
  if (location.empty() && !has_thread()) throw Error("No default breakpoint location now selected.");
  Breakpoint breakpoint{Breakpoint::Kind::code, location.empty() ? frames_[selected_].place() : location, condition,
                        is_temporary};
  breakpoint.spec = parse_location(breakpoint.text);
  if (breakpoint.spec.file.empty() && breakpoint.spec.line != 0 && has_thread())
    breakpoint.spec.file = *frames_[selected_].level().file;
  return breakpoints_.add(std::move(breakpoint), known_units());
}

Breakpoint& Session::add_watchpoint(const std::string& expression, const std::string& condition) {
  const FrameScope own = scope();
  if (!condition.empty()) truth_of(compile_expression(condition, own));
  Breakpoint& added = add_watchpoint(expression, compile_expression(expression, own), own);
  added.condition = condition;
  return added;
}

Breakpoint& Session::add_watchpoint(const std::string& name, const Value& given, const FrameScope& scope) {
  constexpr uint64_t most_bytes = 4096;
  const Value value = referent(given);
  const uint64_t address = value.form == Value::Form::memory ? scope.evaluate(value.term) : 0;
  const ptx::Space space = isa::classify(address).space;
  if (value.form != Value::Form::memory || space == ptx::Space::local || space == ptx::Space::param)
    throw Error("Only global and shared memory can be watched. For a thread's own variable, try `why " + name + "`.");
  const uint64_t size = value.type->bare().size;
  if (size == 0 || size > most_bytes) throw Error("A watchpoint takes from 1 to 4,096 bytes.");
  scope.read(address, size);
  Breakpoint watchpoint{Breakpoint::Kind::watch, name};
  watchpoint.range = {address, size, scope.view.thread.block};
  watchpoint.type = value.type;
  if (space != ptx::Space::global) watchpoint.launch = scope.view.launch;
  return breakpoints_.add(std::move(watchpoint), {});
}

Breakpoint& Session::add_catchpoint(Breakpoint::Kind kind) {
  if (kind == Breakpoint::Kind::finding && !is_checked_) {
    if (is_in_launch())
      throw Error("The checker must see the program from its start: use `kill`, then `catch check`, then `run`.");
    program_.enable_check();
    is_checked_ = true;
  }
  // Every use of a NaN gives another.
  const bool is_nan = kind == Breakpoint::Kind::nan;
  return breakpoints_.add({kind, is_nan ? "nan" : "check", "", is_nan}, {});
}

void Session::forget_watchpoints(bool of_launch_only) {
  std::erase_if(breakpoints_.all(), [&](const auto& entry) {
    const Breakpoint& each = entry.second;
    const bool ends = each.kind == Breakpoint::Kind::watch && (each.launch != 0 || !of_launch_only);
    if (ends) notes_ += fmt::format("{} deleted because the memory that it watched is gone.\n", each.title());
    return ends;
  });
}

void Session::kill() {
  inferior_.reset();
  halt_ = {};
  paths_.clear();
  frames_.clear();
  forget_watchpoints(false);
}

const Halt& Session::run(bool stops_at_first_line) {
  kill();
  for (auto& [number, breakpoint] : breakpoints_.all()) breakpoint.hits = 0;
  inferior_ = std::make_unique<Inferior>(program_);
  return await({.motion = stops_at_first_line ? Motion::first_statement : Motion::continue_});
}

Resume Session::request_for(Motion motion, bool is_backward) {
  Resume request{motion, is_backward, focus_, has_thread() ? uint32_t(selected_ + 1) : 1};
  request.skips_system = !has_thread() || !is_systems(frames_[selected_]);
  request.alarms = breakpoints_.alarms_for(launch(), [&](const std::string& text) { notes_ += text + '\n'; });
  return request;
}

const Halt& Session::resume(Motion motion, bool is_backward) {
  if (!is_in_launch()) throw Error("The program is not being run.");
  const std::vector<Frame> before = frames_;
  if (motion == Motion::step && !is_backward && has_thread() && selected_ + 1 == frames_.size()) {
    const std::vector<Frame> all = frames_of(focus_);
    if (all.size() > frames_.size() && (!is_systems(all[frames_.size()]) || is_systems(frames_.back()))) {
      frames_.push_back(all[++selected_]);
      ++halts_;
      return halt_ = {Stop{Reason::arrived, focus_}};
    }
  }
  if (motion == Motion::finish && selected_ == 0 && is_backward)
    throw Error("\"finish\" not meaningful in the outermost frame.");
  if (motion == Motion::finish && selected_ == 0) motion = Motion::end_of_launch;
  // From the end of a launch, a step leads to the start of the next.
  if (!has_thread() && !is_backward && motion != Motion::continue_) motion = Motion::first_statement;

  const Resume request = request_for(motion, is_backward);
  CommandChannel::withdraw_interrupt();
  inferior_->send(request);
  await(request);
  if (has_thread() && halt_.stop->reason == Reason::arrived && motion >= Motion::step)
    settle_after_step(request, before);
  return halt_;
}

const Halt& Session::await(Resume request) {
  while (true) {
    const std::optional<Reply> reply = inferior_->receive();
    if (const std::optional<int> status = inferior_->status(); !reply) {
      note_exit(WIFEXITED(*status) ? WEXITSTATUS(*status) : WTERMSIG(*status), !WIFEXITED(*status));
      break;
    }
    if (const auto* refusal = std::get_if<Refusal>(&*reply)) throw Error(refusal->message);
    if (const auto* exiting = std::get_if<Exiting>(&*reply)) {
      note_exit(exiting->status & 0xff, false);
      break;
    }
    if (const auto* stop = std::get_if<Stop>(&*reply); stop != nullptr && accepts(*stop)) {
      note_stop(*stop);
      break;
    }
    if (std::holds_alternative<Launched>(*reply)) {
      forget_watchpoints(true);
      frames_.clear();
      const bool stops = stops_at_every_launch || request.motion == Motion::first_statement;
      request = request_for(stops ? Motion::first_statement : Motion::continue_, false);
    }
    inferior_->send(request);
  }
  CommandChannel::withdraw_interrupt();
  halt_.text = std::exchange(notes_, {}) + halt_.text;
  ++halts_;
  return halt_;
}

// Looks at the threads, and counts the hits.
bool Session::accepts(const Stop& stop) {
  paths_ = inferior_->ask<std::vector<Path>>(ListPaths{});
  focus_ = stop.thread;
  frames_.clear();
  frames_ = frames_of(focus_);
  selected_ = frames_.size() - 1;
  bool stops = stop.numbers.empty();
  for (const int number : stop.numbers) {
    Breakpoint& breakpoint = breakpoints_.at(number);
    try {
      const bool is_conditional = breakpoint.kind == Breakpoint::Kind::watch && !breakpoint.condition.empty();
      if (is_conditional && scope().evaluate(truth_of(compile_expression(breakpoint.condition, scope()))) == 0)
        continue;
    } catch (const Error& error) {
      notes_ += fmt::format("Error in testing condition for watchpoint {}:\n{}\n", number, error.what());
    }
    ++breakpoint.hits;
    stops = stops || breakpoint.to_ignore == 0;
    if (breakpoint.to_ignore != 0) --breakpoint.to_ignore;
  }
  return stops;
}

void Session::note_exit(int status, bool is_signal) {
  paths_.clear();
  frames_.clear();
  const std::string how =
      is_signal     ? fmt::format("was killed by SIG{}", sigabbrev_np(status) != nullptr ? sigabbrev_np(status) : "?")
      : status == 0 ? "exited normally"
                    : fmt::format("exited with code {:02o}", status);
  halt_ = {std::nullopt, is_signal ? 128 + status : status,
           fmt::format("[Inferior 1 (process {}) {}]\n", inferior_->process(), how)};
}

void Session::describe_watch(const Stop& stop) {
  const Breakpoint& watchpoint = breakpoints_.at(stop.numbers[0]);
  const auto text = [&](const Bytes& bytes) {
    return format_or_explain({watchpoint.type, Value::Form::held, {}, bytes}, scope());
  };
  halt_.text = fmt::format("\n{}: {}\n\nOld value = {}\nNew value = {}\n", watchpoint.title(), watchpoint.text,
                           text(stop.before), text(stop.after));
  if (stop.writer.empty()) return;
  halt_.text += fmt::format("Written at {} by {}\n", users_frame(*launch().code, stop.writer).place(),
                            launch().name_of(stop.thread));
}

void Session::note_stop(const Stop& stop) {
  halt_ = {stop};
  const auto take_catchpoint = [&](Breakpoint::Kind kind) {
    for (auto& [number, each] : breakpoints_.all()) {
      if (each.kind != kind || !each.is_enabled) continue;
      ++each.hits;
      halt_.stop->numbers.push_back(number);
      return each.title();
    }
    return std::string();
  };
  switch (stop.reason) {
    case Reason::breakpoint: {
      const Breakpoint& breakpoint = breakpoints_.at(stop.numbers[0]);
      if (!stop.message.empty())
        halt_.text =
            fmt::format("Error in testing condition for breakpoint {}:\n{}\n", breakpoint.number, stop.message);
      halt_.label = '\n' + breakpoint.title() + ", ";
      const Frame innermost = frames_.back();
      for (const Breakpoint::Site& site : breakpoint.sites.at(innermost.unit)) {
        if (site.location.place == innermost.location.place)
          hide_inlined_frames(frames_.size() - innermost.location.level + site.location.level);
      }
      break;
    }
    case Reason::watchpoint: describe_watch(stop); break;
    case Reason::brkpt: halt_.text = "\nThe kernel has called __brkpt().\n"; break;
    case Reason::nan:
      halt_.text =
          fmt::format("\n{} (nan): `{}` has given a NaN.\n", take_catchpoint(Breakpoint::Kind::nan), stop.message);
      break;
    case Reason::finding:
      halt_.text = fmt::format("\n{} (check): {}\n", take_catchpoint(Breakpoint::Kind::finding), stop.message);
      break;
    case Reason::fault: halt_.text = "\nThe kernel has failed: " + stop.message + '\n'; break;
    case Reason::interrupt: halt_.text = "\nInterrupted.\n"; break;
    case Reason::thread_exited: halt_.text = "The thread has exited.\n"; break;
    case Reason::no_history: halt_.text = "\nNo more reverse-execution history.\n"; break;
    case Reason::launch_ended: halt_.text = launch().describe() + " has ended.\n"; break;
    case Reason::arrived: break;
  }
  // The user's own line is the one of interest.
  const auto own = std::find_if_not(frames_.rbegin(), frames_.rend(), is_systems);
  if (stop.reason != Reason::breakpoint && own != frames_.rend()) {
    hide_inlined_frames(size_t(frames_.rend() - own));
    selected_ = size_t(frames_.rend() - own) - 1;
  }
  for (const int number : halt_.stop->numbers) {
    if (breakpoints_.at(number).is_temporary) breakpoints_.all().erase(number);
  }
}

void Session::hide_inlined_frames(size_t kept) {
  while (frames_.size() > kept && frames_.back().is_inlined()) frames_.pop_back();
  selected_ = frames_.size() - 1;
}

// Where a line begins with an inlined call, the thread is shown before that.
void Session::settle_after_step(const Resume& request, const std::vector<Frame>& before) {
  if (!request.skips_system) frames_ = frames_of(focus_);
  const auto is_same_line = [](const Frame& a, const Frame& b) {
    return is_same_call(a, b) && a.level().line == b.level().line;
  };
  const size_t common = size_t(std::ranges::mismatch(frames_, before, is_same_line).in1 - frames_.begin());
  const size_t kept = request.motion == Motion::finish ? request.levels - 1
                      : request.motion == Motion::next ? std::min<size_t>(request.levels, common + 1)
                      : request.is_backward            ? frames_.size()
                                                       : common + 1;
  hide_inlined_frames(kept);
  halt_.is_in_same_frame =
      !before.empty() && frames_.size() == request.levels && is_same_call(frames_.back(), before[request.levels - 1]);
  if (request.motion != Motion::finish || request.is_backward) return;
  const Frame& callee = before[request.levels - 1];
  const DebugInfo* info = callee.unit->debug_info();
  const Type* type = info != nullptr && !callee.is_inlined() ? info->result_type(callee.level().instance) : nullptr;
  if (type == nullptr || type->bare().kind == Type::Kind::void_ || halt_.stop->after.size() < type->bare().size) return;
  halt_.returned = {type, Value::Form::held, {}, halt_.stop->after};
  halt_.returned->bytes.resize(type->bare().size);
}

const Halt& Session::move_focus(Thread thread) {
  if (!is_in_launch()) throw Error("No kernel is running.");
  const Reason reason = halt_.stop->reason;
  const bool is_snapshot = reason == Reason::fault || reason == Reason::interrupt;
  const std::vector<Frame> before = frames_;
  CommandChannel::withdraw_interrupt();
  inferior_->send(Focus{focus_, thread, is_snapshot});
  await({});
  if (!has_thread() || halt_.stop->reason != Reason::arrived) return halt_;
  if (is_snapshot) halt_.stop->reason = reason;
  const auto is_at_place = [&](const Frame& frame) { return frame.location.place == before.back().location.place; };
  if (!before.empty() && is_at_place(frames_.back())) hide_inlined_frames(before.size());
  return halt_;
}

void Session::set_focus(Thread thread) {
  if (thread == focus_) return;
  std::vector<Frame> frames = frames_of(thread);
  if (frames.empty()) throw Error("That thread is not running.");
  frames_ = std::move(frames);
  selected_ = frames_.size() - 1;
  focus_ = thread;
}

void Session::require_thread() const {
  if (!has_thread()) throw Error("No stack.");
}

Inferior& Session::inferior() {
  if (!inferior_ || inferior_->status() || inferior_->launches().empty()) throw Error("The program is not being run.");
  return *inferior_;
}

const Launch& Session::launch() { return inferior().launches().back(); }

std::vector<Frame> Session::frames_of(Thread thread) {
  for (const Path& path : paths_) {
    if (path.block == thread.block && path.warp == thread.warp() && (path.lanes >> thread.lane() & 1) != 0)
      return debug::frames_of(*launch().code, path.stack);
  }
  return {};
}

FrameScope Session::scope_of(Thread thread, const std::optional<Frame>& frame) {
  FrameScope scope;
  scope.history = &history_;
  if (!inferior_ || inferior_->status() || inferior_->launches().empty()) {
    scope.units = known_units();
    return scope;
  }
  scope.inferior = inferior_.get();
  scope.view = {launch().id, frame.has_value(), thread, frame ? frame->depth : 0};
  scope.frame = frame;
  scope.units = launch().code->units();
  if (frame) scope.units.insert(scope.units.begin(), frame->unit);
  return scope;
}

size_t Session::remember(Value value) {
  history_.push_back(std::move(value));
  return history_.size();
}

const std::vector<std::string>& Session::lines_of(const std::string& file) {
  for (const UnitSymbols* unit : has_thread() ? launch().code->units() : Units()) {
    if (unit->source().name != file) continue;
    std::vector<std::string>& lines = ptx_lines_[file];
    if (lines.empty()) std::ranges::transform(split_lines(unit->source().text), std::back_inserter(lines), printable);
    return lines;
  }
  return sources_.lines_of(file);
}

}  // namespace drywarp::debug
