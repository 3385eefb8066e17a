#include "debugger/adapter.h"

#include <fmt/core.h>

#include <bit>

#include "debug_symbols/expression.h"
#include "debug_symbols/format.h"
#include "debug_symbols/operators.h"
#include "debugger/adapter_link.h"
#include "debugger/commands.h"
#include "support/report.h"

namespace drywarp::debug {
namespace {

Json capabilities() {
  Json all{{"exceptionBreakpointFilters",
            {{{"filter", "nan"}, {"label", "The first NaN"}},
             {{"filter", "check"}, {"label", "Findings of drywarp check"}}}}};
  for (const char* name : {"supportsConfigurationDoneRequest", "supportsConditionalBreakpoints",
                           "supportsFunctionBreakpoints", "supportsDataBreakpoints", "supportsStepBack",
                           "supportsEvaluateForHovers", "supportsCompletionsRequest", "supportsTerminateRequest"})
    all[name] = true;
  return all;
}

const char* reason_name(Stop::Reason reason) {
  switch (reason) {
    case Stop::Reason::breakpoint:
    case Stop::Reason::brkpt: return "breakpoint";
    case Stop::Reason::watchpoint: return "data breakpoint";
    case Stop::Reason::nan:
    case Stop::Reason::finding:
    case Stop::Reason::fault: return "exception";
    case Stop::Reason::interrupt: return "pause";
    default: return "step";
  }
}

// Its threads are those of the focus's block, numbered from 1.
class Adapter {
 public:
  Adapter(AdapterLink& link, Program program, bool stops_on_entry)
      : link_(link), session_(std::move(program)), stops_on_entry_(stops_on_entry) {}

  void serve() {
    while (const std::optional<Json> request = link_.next_request()) {
      const std::string command = (*request)["command"];
      try {
        link_.respond(*request, answer(command, (*request)["arguments"]));
      } catch (const std::exception& error) {
        motion_ = nullptr;
        link_.refuse(*request, message_of(error));
      }
      if (command == "disconnect") return;
      if (command == "terminate") link_.notify("terminated");
      if (motion_) move();
      if (session_.halts() != halts_) announce();
    }
  }

 private:
  using Motion = Resume::Motion;

  // What a `variablesReference` or a frame's id stands for, until the program moves.
  struct Handle {
    FrameScope scope;
    std::optional<Value> value;
    std::string name;  // an expression for the value
  };

  Json answer(const std::string& command, const Json& arguments) {
    static const std::map<std::string, std::pair<Motion, bool>> motions{
        {"continue", {Motion::continue_, false}}, {"next", {Motion::next, false}},
        {"stepIn", {Motion::step, false}},        {"stepOut", {Motion::finish, false}},
        {"stepBack", {Motion::next, true}},       {"reverseContinue", {Motion::continue_, true}}};
    static const std::map<std::string, Json (Adapter::*)(const Json&)> questions{
        {"setBreakpoints", &Adapter::set_line_breakpoints},
        {"setFunctionBreakpoints", &Adapter::set_function_breakpoints},
        {"setDataBreakpoints", &Adapter::set_data_breakpoints},
        {"setExceptionBreakpoints", &Adapter::set_catchpoints},
        {"dataBreakpointInfo", &Adapter::data_breakpoint_info},
        {"threads", &Adapter::threads},
        {"stackTrace", &Adapter::stack_trace},
        {"scopes", &Adapter::scopes},
        {"variables", &Adapter::variables},
        {"evaluate", &Adapter::evaluate},
        {"completions", &Adapter::completions}};
    if (questions.contains(command)) return (this->*questions.at(command))(arguments);
    if (motions.contains(command)) {
      if (!session_.is_in_launch()) throw Error("The program is not being run.");
      if (motions.at(command).first != Motion::continue_ && session_.has_thread())
        session_.set_focus(thread_in(arguments));
      if (session_.has_thread() && command == "stepOut") session_.select(session_.frames().size() - 1);
      motion_ = [this, wanted = motions.at(command)] { session_.resume(wanted.first, wanted.second); };
      return command == "continue" ? Json{{"allThreadsContinued", true}} : Json::object();
    }
    if (command == "configurationDone") {
      motion_ = [this] { session_.run(stops_on_entry_); };
    } else if (command == "disconnect" || command == "terminate") {
      session_.kill();
    } else if (command != "pause") {
      throw Error("The request `" + command + "` is not supported.");
    }
    return Json::object();
  }

  void say(const std::string& text) {
    if (!text.empty()) link_.notify("output", {{"category", "console"}, {"output", text}});
  }

  void move() {
    try {
      std::exchange(motion_, nullptr)();
      say(session_.halt().text);
    } catch (const std::exception& error) {
      say(message_of(error) + std::string("\n"));
    }
    announce();
  }

  void announce() {
    const bool is_entry = std::exchange(halts_, session_.halts()) == 0 && stops_on_entry_;
    handles_.clear();
    std::erase_if(pending_, [&](int number) {
      const auto found = session_.breakpoints().all().find(number);
      if (found == session_.breakpoints().all().end() || !found->second.first_site) return false;
      link_.notify("breakpoint", {{"reason", "changed"}, {"breakpoint", describe(found->second)}});
      return true;
    });
    const Halt& halt = session_.halt();
    if (!halt.stop) {
      link_.notify("exited", {{"exitCode", halt.exit_status}});
      return link_.notify("terminated");
    }
    link_.notify("stopped", {{"reason", is_entry ? "entry" : reason_name(halt.stop->reason)},
                             {"threadId", session_.focus().index + 1},
                             {"allThreadsStopped", true},
                             {"text", halt.text}});
  }

  Thread thread_in(const Json& arguments) const {
    return {session_.focus().block, arguments.value("threadId", session_.focus().index + 1) - 1};
  }

  Json describe(const Breakpoint& breakpoint) {
    Json json{{"id", breakpoint.number},
              {"verified", breakpoint.first_site || breakpoint.kind != Breakpoint::Kind::code}};
    if (breakpoint.first_site) json["line"] = breakpoint.first_site->level().line;
    return json;
  }

  // The new ones take the place of their group's.
  Json replace(const std::string& group, const Json& wanted, const std::function<Breakpoint&(const Json&)>& add) {
    for (const int number : std::exchange(groups_[group], {})) session_.breakpoints().all().erase(number);
    Json results = Json::array();
    for (const Json& each : wanted) {
      try {
        const Breakpoint& added = add(each);
        groups_[group].push_back(added.number);
        results.push_back(describe(added));
        if (added.kind == Breakpoint::Kind::code && !added.first_site) pending_.insert(added.number);
      } catch (const Error& error) {
        results.push_back({{"id", --latest_refused_}, {"verified", false}, {"message", error.what()}});
      }
    }
    return {{"breakpoints", results}};
  }

  static std::string text_in(const Json& object, const char* key) {
    return object.contains(key) && object[key].is_string() ? object[key].get<std::string>() : "";
  }

  static Json list_in(const Json& object, const char* key) {
    return object.contains(key) && object[key].is_array() ? object[key] : Json::array();
  }

  Json set_line_breakpoints(const Json& arguments) {
    const std::string file = arguments.at("source").at("path");
    return replace("file " + file, list_in(arguments, "breakpoints"), [&](const Json& each) -> Breakpoint& {
      return session_.add_breakpoint(fmt::format("{}:{}", file, each.at("line").get<int>()),
                                     text_in(each, "condition"));
    });
  }

  Json set_function_breakpoints(const Json& arguments) {
    return replace("functions", list_in(arguments, "breakpoints"), [&](const Json& each) -> Breakpoint& {
      return session_.add_breakpoint(each.at("name"), text_in(each, "condition"));
    });
  }

  Json set_catchpoints(const Json& arguments) {
    return replace("events", list_in(arguments, "filters"), [&](const Json& each) -> Breakpoint& {
      return session_.add_catchpoint(each == "nan" ? Breakpoint::Kind::nan : Breakpoint::Kind::finding);
    });
  }

  Json data_breakpoint_info(const Json& arguments) {
    const bool has_parent = arguments.value("variablesReference", Json()).is_number();
    const Handle parent = handle_in(arguments, has_parent ? "variablesReference" : "frameId");
    const std::string name = child_name(parent, arguments.at("name"));
    try {
      // To try it is the way to learn whether it can be watched.
      const Breakpoint trial = session_.add_watchpoint(name, compile_expression(name, parent.scope), parent.scope);
      session_.breakpoints().all().erase(trial.number);
      watchable_.push_back(trial);
      return {{"dataId", std::to_string(watchable_.size() - 1)}, {"description", name}, {"accessTypes", {"write"}}};
    } catch (const Error& error) {
      return {{"dataId", nullptr}, {"description", error.what()}};
    }
  }

  Json set_data_breakpoints(const Json& arguments) {
    return replace("data", list_in(arguments, "breakpoints"), [&](const Json& each) -> Breakpoint& {
      const size_t index = std::strtoul(text_in(each, "dataId").c_str(), nullptr, 10);
      if (index >= watchable_.size() ||
          (watchable_[index].launch != 0 && watchable_[index].launch != session_.launch().id))
        throw Error("That memory is gone.");
      watchable_[index].condition = text_in(each, "condition");
      return session_.breakpoints().add(watchable_[index], {});
    });
  }

  Json threads(const Json& /*arguments*/) {
    std::set<uint32_t> live;
    if (session_.is_in_launch()) live.insert(session_.focus().index);
    for (const Path& path : session_.paths()) {
      for (uint32_t lanes = path.block == session_.focus().block ? path.lanes : 0; lanes != 0; lanes &= lanes - 1)
        live.insert(32 * path.warp + std::countr_zero(lanes));
    }
    Json list = Json::array();
    for (const uint32_t index : live)
      list.push_back({{"id", index + 1}, {"name", session_.launch().name_of({session_.focus().block, index})}});
    return {{"threads", list}};
  }

  size_t keep(Handle handle) {
    handles_.push_back(std::move(handle));
    return handles_.size();
  }

  // The selected frame where there is none.
  Handle handle_in(const Json& arguments, const char* key) {
    if (!arguments.value(key, Json()).is_number()) return {session_.scope()};
    const size_t index = arguments[key].get<size_t>() - 1;
    if (index >= handles_.size()) throw Error("The program has moved since then.");
    return handles_[index];
  }

  Json stack_trace(const Json& arguments) {
    const Thread thread = thread_in(arguments);
    const std::vector<Frame> frames = thread == session_.focus() ? session_.frames() : session_.frames_of(thread);
    Json list = Json::array();
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
      const std::filesystem::path file = *frame->level().file;
      list.push_back({{"id", keep({session_.scope_of(thread, *frame)})},
                      {"name", *frame->level().function},
                      {"source", {{"name", file.filename()}, {"path", absolute(file).lexically_normal()}}},
                      {"line", frame->level().line},
                      {"column", 1}});
    }
    const size_t total = list.size(),
                 first = arguments.value("startFrame", Json()).is_number() ? arguments["startFrame"].get<size_t>() : 0;
    list.erase(list.begin(), list.begin() + ptrdiff_t(std::min(first, total)));
    return {{"stackFrames", list}, {"totalFrames", total}};
  }

  Json scopes(const Json& arguments) {
    const size_t locals = keep(handle_in(arguments, "frameId"));
    return {{"scopes", {{{"name", "Locals"}, {"variablesReference", locals}, {"expensive", false}}}}};
  }

  static std::string child_name(const Handle& parent, const std::string& name) {
    if (!parent.value) return name;
    return name.starts_with('<') ? parent.name : parent.name + (name.starts_with('[') ? "" : ".") + name;
  }

  // With `value` or `result` as the key.
  Json present(const char* key, const Handle& handle) {
    const Value value = referent(*handle.value);
    const Type& type = value.type->bare();
    const bool points = type.kind == Type::Kind::pointer && type.target->bare().kind != Type::Kind::void_;
    const bool opens =
        value.form != Value::Form::optimized_out && (points || type.kind == Type::Kind::array || !type.members.empty());
    return {{key, format_or_explain(value, handle.scope)},
            {"type", handle.value->type->name},
            {"variablesReference", opens ? keep({handle.scope, value, handle.name}) : 0}};
  }

  Json variables(const Json& arguments) {
    constexpr uint64_t shown_of_pointer = 64, most_shown = 1024;
    const Handle parent = handle_in(arguments, "variablesReference");
    Json list = Json::array();
    const auto add = [&](const std::string& name, Value value) {
      Json json = present("value", {parent.scope, std::move(value), child_name(parent, name)});
      json.update({{"name", name}, {"evaluateName", child_name(parent, name)}});
      list.push_back(std::move(json));
    };
    if (!parent.value) {
      for (const Variable& variable : parent.scope.variables()) add(variable.name, variable.value);
      for (const char* name : {"threadIdx", "blockIdx"}) {
        if (parent.scope.frame) add(name, *parent.scope.find(name));
      }
      return {{"variables", list}};
    }
    const Type& type = parent.value->type->bare();
    for (size_t index = 0; index < type.members.size(); ++index) {
      const Type::Member& member = type.members[index];
      add(member.is_base ? '<' + member.type->name + '>' : member.name, member_at(*parent.value, index));
    }
    const uint64_t count = type.target == nullptr ? 0 : type.count != 0 ? type.count : shown_of_pointer;
    for (uint64_t index = 0; index < std::min(count, most_shown); ++index)
      add(fmt::format("[{}]", index), subscript(*parent.value, integer(int64_t(index)), parent.scope));
    return {{"variables", list}};
  }

  // In the console, what is no expression is a command.
  Json evaluate(const Json& arguments) {
    const std::string text = arguments.at("expression");
    Handle handle = handle_in(arguments, "frameId");
    try {
      handle = {handle.scope, compile_expression(text, handle.scope), '(' + text + ')'};
    } catch (const Error&) {
      if (text_in(arguments, "context") != "repl" || !Commands::is_command(text)) throw;
      if (handle.scope.frame) session_.set_focus(handle.scope.view.thread);
      printed_.clear();
      commands_.execute(text);
      return {{"result", printed_}, {"variablesReference", 0}};
    }
    format_value(*handle.value, handle.scope);  // so that what cannot be read is a failure
    return present("result", handle);
  }

  Json completions(const Json& arguments) {
    const std::string text =
        arguments.at("text").get<std::string>().substr(0, arguments.at("column").get<size_t>() - 1);
    Json targets = Json::array();
    for (const std::string& line : {text, "print " + text}) {
      for (const std::string& word : commands_.completions(line)) targets.push_back({{"label", word}});
      if (!targets.empty() && text.find(' ') != std::string::npos) break;
    }
    return {{"targets", targets}};
  }

  AdapterLink& link_;
  Session session_;
  bool stops_on_entry_;
  std::string printed_;
  Commands commands_{session_, [this](const std::string& text) { printed_ += text; }};
  std::function<void()> motion_;  // which follows the response
  uint64_t halts_ = 0;            // that have been announced
  std::vector<Handle> handles_;
  std::map<std::string, std::vector<int>> groups_;
  std::set<int> pending_;
  int latest_refused_ = 0;  // some clients want an id for a breakpoint that could not be set
  std::vector<Breakpoint> watchable_;
};

LaunchWish read_wish(const Json& arguments) {
  if (!arguments.value("program", Json()).is_string())
    throw Error("`launch` needs a `program`: an executable or a .cu file.");
  LaunchWish wish{arguments["program"], arguments.value("args", std::vector<std::string>())};
  for (const char* name : {"device", "flags", "compiler"}) {
    if (arguments.contains(name)) wish.options.emplace_back(name, arguments[name]);
  }
  if (arguments.contains("cwd")) std::filesystem::current_path(arguments["cwd"].get<std::string>());
  for (const auto& [name, value] : arguments.value("env", std::map<std::string, std::string>()))
    setenv(name.c_str(), value.c_str(), 1);
  return wish;
}

}  // namespace

int run_adapter(const PrepareProgram& prepare) {
  AdapterLink& link = *new AdapterLink;
  while (const std::optional<Json> request = link.next_request()) {
    const std::string command = (*request)["command"];
    try {
      if (command != "initialize" && command != "launch" && command != "disconnect")
        throw Error("The request `" + command + "` is not supported before `launch`.");
      if (command != "launch") link.respond(*request, command == "initialize" ? capabilities() : Json::object());
      if (command == "disconnect") break;
      if (command != "launch") continue;
      const Json& arguments = (*request)["arguments"];
      const bool stops_on_entry = arguments.value("stopOnEntry", false);
      return prepare(read_wish(arguments), [&](Program program) {
        link.respond(*request);
        link.notify("initialized");
        Adapter(link, std::move(program), stops_on_entry).serve();
        return 0;
      });
    } catch (const std::exception& error) {
      link.refuse(*request, message_of(error));
    }
  }
  return 0;
}

}  // namespace drywarp::debug
