// The forms in which the debugger runs one module's kernels.
//
// The *scout* is compiled as under `run`. It journals its writes, and gives up a segment in which an alarm may go off.
// That segment is then undone and run as a *trace*: interpreted, with every register kept and a probe at every
// instruction.
#pragma once

#include <functional>
#include <map>

#include "debug_target/probes.h"
#include "machine/program/kernel.h"
#include "ptx/syntax/parser.h"

namespace drywarp::debug {

// It is never destroyed, since a thread of the JIT may be at work on any of its kernels.
class Forms {
 public:
  Forms(const machine::Program& original, std::function<std::vector<Statement>()> find_statements);
  ~Forms();

  void set_alarms(const Alarms& alarms);
  // Of the probes and external calls of all forms. Only one segment runs at a time.
  void set_listener(Listener& listener) { listener_ = &listener; }

  // These throw an Error where the kernel cannot run.
  machine::Kernel& scout(const std::string& kernel);
  machine::Kernel& traced(const std::string& kernel);
  // With the probes of the process's observer, and with the statements that a trace has.
  machine::Kernel& checked(const std::string& kernel);

  // The one that holds a place, or null.
  const Statement* statement_at(Pc pc);
  const ptx::RegisterNames& register_names(const machine::Routine& routine);

 private:
  class Form;
  using Marks = std::map<Pc, std::string>;

  const std::vector<Statement>& statements();
  std::unique_ptr<Form> make_form(const Marks& marks, ProbeChoice choice, bool is_scout, bool is_checked) const;
  machine::Kernel& with_statements(std::unique_ptr<Form>& form, bool is_checked, const std::string& kernel);
  Form& scout_with(const Marks& marks);

  ptx::Module module_;
  machine::ProgramOptions options_;
  std::function<std::vector<Statement>()> find_statements_;
  std::optional<std::vector<Statement>> statements_;  // in order
  Listener* listener_ = nullptr;
  machine::ExternalFunctions externals_;
  Alarms alarms_;
  Form* scout_ = nullptr;  // for these alarms
  std::map<std::pair<Marks, bool>, std::unique_ptr<Form>> scouts_;
  std::unique_ptr<Form> traced_, checked_;
  std::map<const machine::Routine*, ptx::RegisterNames> register_names_;
};

}  // namespace drywarp::debug
