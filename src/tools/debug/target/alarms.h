// Tells when a breakpoint, a watchpoint or a catchpoint goes off.
#pragma once

#include "debug_target/trace.h"

namespace drywarp::debug {

// What it does about them is left to the derived class.
class AlarmGoal : public Goal {
 public:
  AlarmGoal(const Subject& subject, const Alarms& alarms) : subject_(subject), alarms_(alarms) {}

  bool traces(uint64_t cluster) const override;
  bool watches(const Range& written) const override;
  bool heeds_alarms() const override { return true; }
  void joins(const Trace& trace) override;

 protected:
  struct Hit {
    Stop stop;
    Moment cause;  // for a watchpoint that of the write, and otherwise the present
  };

  // To be called at each event. Breakpoints count only for these lanes.
  std::optional<Hit> test(const Trace& trace, isa::Mask lanes);

 private:
  struct Watched {
    Bytes value;
    std::optional<Hit> writer;  // the latest
  };

  std::optional<Hit> test_watches(const Trace& trace);
  void note_writes(const Trace& trace);
  std::optional<Stop> test_breaks(const Trace& trace, isa::Mask lanes) const;
  std::optional<Stop> test_findings(const Trace& trace) const;

  const Subject& subject_;
  const Alarms& alarms_;
  std::vector<Watched> watched_;
};

}  // namespace drywarp::debug
