#include "check/reporter.h"

#include <fmt/core.h>
#include <unistd.h>

#include "check/messages.h"
#include "support/report.h"

namespace drywarp::check {

Reporter::Count& Reporter::report(const Key& key, const Describe& describe, const Listener& listener) {
  std::unique_lock lock(mutex_);
  Tally& tally = tallies_[key];
  if (tally.count++ != 0 || !wanted_[size_t(key.kind)]) return tally.count;
  lock.unlock();  // describing takes other locks
  Finding finding = describe();
  finding.kind = key.kind;
  if (listener) listener(finding);
  lock.lock();
  tally.id = fmt::format("{}:{}", getpid(), next_id_++);
  if (!send_finding(tally.id, finding)) report_error(finding.message);
  return tally.count;
}

void Reporter::send_counts(bool exact) {
  const std::scoped_lock lock(mutex_);
  for (auto& [key, tally] : tallies_) {
    const uint64_t count = tally.count;
    if (tally.id.empty() || count == tally.sent || (!exact && count < 2 * tally.sent)) continue;
    tally.sent = count;
    send_count(tally.id, count);
  }
}

uint64_t Reporter::occurrences() {
  const std::scoped_lock lock(mutex_);
  uint64_t sum = 0;
  for (const auto& [key, tally] : tallies_) sum += tally.count;
  return sum;
}

std::string bytes_text(uint64_t count) { return with_commas(count) + (count == 1 ? " byte" : " bytes"); }

}  // namespace drywarp::check
