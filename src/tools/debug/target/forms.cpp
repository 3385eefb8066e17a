#include "debug_target/forms.h"

#include <fmt/core.h>

#include "debug_target/guards.h"
#include "runtime/device_calls/externals.h"
#include "support/error.h"

namespace drywarp::debug {
namespace {

// Each mark goes at the start of its line, so lines keep their numbers.
std::vector<ptx::Source> marked_sources(const ptx::Module& module, const std::map<Pc, std::string>& marks) {
  std::vector<ptx::Source> sources;
  for (uint32_t unit = 0; unit < module.units.size(); ++unit) {
    const std::string_view text = module.units[unit].source->text;
    std::string marked;
    size_t copied = 0, start = 0;
    uint32_t line = 1;
    for (auto mark = marks.lower_bound(make_pc(unit, 0)); mark != marks.end() && mark->first >> 32 == unit; ++mark) {
      for (; line < uint32_t(mark->first); ++line) start = text.find('\n', start) + 1;
      marked.append(text.substr(copied, start - copied)).append(mark->second);
      copied = start;
    }
    sources.push_back({module.units[unit].source->name, std::move(marked.append(text.substr(copied)))});
  }
  return sources;
}

}  // namespace

class Forms::Form final : private machine::Observer {
 public:
  Form(const Forms& forms, std::vector<ptx::Source> sources, machine::ProgramOptions options, ProbeChoice choice,
       bool is_checked)
      : forms_(forms),
        choice_(choice),
        wants_gaps_(options.observer != nullptr && options.observer->wants_gaps()),
        checker_(is_checked ? options.observer : nullptr),
        program_(std::move(sources), forms.externals_, observed(options)) {}

  machine::Kernel& kernel(const std::string& name) { return program_.prepare(*program_.find_kernel(name)); }

 private:
  machine::ProgramOptions observed(machine::ProgramOptions options) {
    options.observer = this;
    return options;
  }

  std::string identity() const override {
    return fmt::format("debug {} {} {} {}", choice_.all_instructions, choice_.nans, wants_gaps_,
                       checker_ != nullptr ? checker_->identity() : "");
  }
  // The variables must lie where the program's own module has them.
  bool wants_gaps() const override { return wants_gaps_; }

  std::unique_ptr<machine::KernelObserver> instrument(const machine::Kernel& kernel,
                                                      std::span<const machine::FunctionCode> functions) override {
    auto observer = checker_ != nullptr ? checker_->instrument(kernel, functions) : nullptr;
    for (const machine::FunctionCode& function : functions) insert_probes(function, choice_, forms_.listener_);
    return observer;
  }

  const Forms& forms_;
  ProbeChoice choice_;
  bool wants_gaps_;
  machine::Observer* checker_;
  machine::Program program_;
};

Forms::Forms(const machine::Program& original, std::function<std::vector<Statement>()> find_statements)
    : module_(ptx::parse_module(marked_sources(original.module(), {}))),
      options_(original.options()),
      find_statements_(std::move(find_statements)) {
  options_.policy = options_.policy.without({machine::Liberty::host_clock});
  for (const auto& entry : runtime::external_functions())
    externals_[entry.first] = [this, &entry](machine::ExternalCall& call) { listener_->call(call, entry.second); };
}

Forms::~Forms() = default;

void Forms::set_alarms(const Alarms& alarms) {
  alarms_ = alarms;
  scout_ = nullptr;
}

std::unique_ptr<Forms::Form> Forms::make_form(const Marks& marks, ProbeChoice choice, bool is_scout,
                                              bool is_checked) const {
  machine::ProgramOptions options = options_;
  options.keeps_source_form = !is_scout;
  return std::make_unique<Form>(*this, marked_sources(module_, marks), options, choice, is_checked);
}

Forms::Form& Forms::scout_with(const Marks& marks) {
  std::unique_ptr<Form>& form = scouts_[{marks, alarms_.catches_nan}];
  if (!form) form = make_form(marks, {.nans = alarms_.catches_nan}, true, false);
  return *form;
}

machine::Kernel& Forms::scout(const std::string& kernel) {
  Marks marks;
  try {
    if (scout_ == nullptr) {
      for (const Alarms::Break& each : alarms_.breaks) marks[each.pc] += guarded_mark(module_, each);
      scout_ = &scout_with(marks);
    }
    return scout_->kernel(kernel);
  } catch (const Error&) {
    // A condition may name a register of another scope of the PTX.
    for (const Alarms::Break& each : alarms_.breaks) marks[each.pc] = statement_mark;
    scout_ = &scout_with(marks);
    return scout_->kernel(kernel);
  }
}

machine::Kernel& Forms::with_statements(std::unique_ptr<Form>& form, bool is_checked, const std::string& kernel) {
  if (!form) {
    Marks marks;
    for (const Statement& statement : statements()) marks.emplace_hint(marks.end(), statement.pc, statement_mark);
    form = make_form(marks, {.all_instructions = !is_checked, .nans = !is_checked}, false, is_checked);
  }
  return form->kernel(kernel);
}

machine::Kernel& Forms::traced(const std::string& kernel) { return with_statements(traced_, false, kernel); }
machine::Kernel& Forms::checked(const std::string& kernel) { return with_statements(checked_, true, kernel); }

const std::vector<Statement>& Forms::statements() {
  if (!statements_) statements_ = find_statements_();
  return *statements_;
}

const Statement* Forms::statement_at(Pc pc) {
  const auto after = std::ranges::upper_bound(statements(), pc, {}, &Statement::pc);
  return after == statements().begin() ? nullptr : &after[-1];
}

const ptx::RegisterNames& Forms::register_names(const machine::Routine& routine) {
  const auto [names, is_new] = register_names_.try_emplace(&routine);
  if (is_new) ptx::parse_body(routine.kernel().program().module(), routine.function(), &names->second);
  return names->second;
}

}  // namespace drywarp::debug
