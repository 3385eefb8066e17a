// The debugger's probes, and what hears of them.
#pragma once

#include "debug_protocol/messages.h"
#include "machine/external_call.h"
#include "machine/observer.h"

namespace drywarp::debug {

// In PTX this marks a statement. It does nothing, and keeps a line that is only a branch from being optimized away.
inline constexpr std::string_view statement_mark = "pmevent 0;";

class Listener;

class Site final : public machine::Probe {
 public:
  enum class Kind : uint8_t {
    statement,
    instruction,  // before the subject
    brkpt,        // in its place
    nan,          // after the subject, for the lanes in which it has given one
  };

  Site(Kind of_kind, Pc at, Listener* const& listener) : kind(of_kind), pc(at), listener_(listener) {}
  void run(const isa::Operation& operation, isa::Warp& warp, isa::Mask active) const override;

  const std::vector<isa::Access>& accesses() const { return subject_definition().description.accesses; }

  const Kind kind;
  const Pc pc;

 private:
  Listener* const& listener_;
};

// Whatever runs a segment.
class Listener {
 public:
  virtual void visit(const Site& site, const isa::Operation& operation, isa::Warp& warp, isa::Mask active) = 0;
  virtual void call(machine::ExternalCall& call, const machine::ExternalFunctions::mapped_type& function) = 0;

 protected:
  ~Listener() = default;
};

// Besides the marked statements and the writes to global memory.
struct ProbeChoice {
  bool all_instructions = false;
  bool nans = false;
};

// They call whichever listener the variable holds at the time.
void insert_probes(const machine::FunctionCode& function, ProbeChoice choice, Listener* const& listener);

}  // namespace drywarp::debug
