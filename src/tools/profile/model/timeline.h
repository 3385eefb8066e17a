// When each piece of work would run on the card, whatever the order in which the virtual GPU got through it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "profile/results.h"

namespace drywarp::profile {

// What work competes for. Those that are ready are served by priority, and then in the order in which they became so.
enum class CardEngine : uint8_t { none, multiprocessors, copy_in, copy_out, copy_between };

struct TimelineItem {
  using Pointer = std::shared_ptr<TimelineItem>;

  std::vector<Pointer> after;
  Pointer after_start_of;  // ignored while that is not known

  // Once it is known, an item's members stay as they are, and all that it comes after is known too.
  bool is_known = false;
  CardEngine engine = CardEngine::none;
  uint32_t device = 0;
  int priority = 0;     // lower goes first
  double duration = 0;  // in nanoseconds, when it has its share
  double share = 1;     // of the engine; with less it runs more slowly
  std::optional<Span> span;
  Pointer shown_from;  // one that it comes after, with whose start its span begins

  bool is_placed = false;
  double start = 0;
  double end = 0;
};

class Timeline {
 public:
  TimelineItem::Pointer add(std::vector<TimelineItem::Pointer> after);
  size_t unplaced() const { return unplaced_.size(); }

  // Places all that is known, behind what has been placed before. Gives the spans of those that have one.
  std::vector<Span> place();

  // The same in steps. After a trial, items have their times until it is kept or dropped.
  void try_out();
  bool all_end_by(double time) const;
  std::vector<Span> keep_trial();
  void drop_trial();

 private:
  class Simulation;
  using EngineId = std::pair<uint32_t, CardEngine>;

  std::vector<TimelineItem::Pointer> unplaced_;
  std::map<EngineId, double> busy_until_;
};

}  // namespace drywarp::profile
