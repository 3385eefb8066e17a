#include "check/races/activity.h"

#include <fmt/core.h>

#include "machine/program/places.h"

namespace drywarp::check {

void Activity::add_touch(const Touch& touch) {
  const std::scoped_lock lock(mutex);
  const auto same = std::ranges::find(touches, touch.region, &Touch::region);
  if (same == touches.end()) return touches.push_back(touch);
  *same = {touch.region, std::min(same->begin, touch.begin), std::max(same->end, touch.end),
           same->writes || touch.writes};
}

std::string Activity::name() const {
  if (type == Type::library) return std::string(function);
  if (!is_kernel()) return type == Type::copy ? "a copy" : type == Type::fill ? "a memset" : "a free";
  return fmt::format("{}<<<{}, {}>>>", sites->kernel_name(), machine::coordinates(grid, grid),
                     machine::coordinates(block, block));
}

std::string Activity::thread_name(const Accessor& who) const {
  return fmt::format("thread {} of block {}", machine::coordinates(block.point(who.thread), block),
                     machine::coordinates(grid.point(who.block), grid));
}

Place Activity::place(const Accessor& who, std::string_view verb, bool names_kernel) const {
  if (type == Type::release) return issued_at.place("freed here");
  if (!is_kernel()) return issued_at.place(fmt::format("{} by {}", verb, name()));
  if ((*sites)[who.site].is_atomic()) verb = "changed atomically";
  Place place =
      sites->place(who.site, fmt::format("{} by {}{}", verb, thread_name(who), names_kernel ? " in " + name() : ""));
  place.thread = who.thread;
  return place;
}

Party Activity::party(const Accessor& who, Record record) const {
  return {*this, who, (record & record::writes) != 0, (record & record::strong) != 0,
          (record & record::asynchronous) != 0};
}

Place Party::place(bool names_kernel) const {
  if (!is_asynchronous) return activity.place(who, verb(), names_kernel);
  const bool multiplies =
      site().completion == isa::Completion::warpgroup || site().completion == isa::Completion::pipeline;
  return activity.sites->place(
      who.site, fmt::format("{} by an asynchronous {} of {}{}", verb(), multiplies ? "matrix instruction" : "copy",
                            activity.thread_name(who), names_kernel ? " in " + activity.name() : ""));
}

}  // namespace drywarp::check
