#include "debug_target/history.h"

#include "support/error.h"

namespace drywarp::debug {

Replay& History::add_launch(std::unique_ptr<Subject> subject) {
  size_t memory = 0, kept = 0;
  for (auto entry = entries_.rbegin(); entry != entries_.rend() && kept < most_entries; ++entry, ++kept) {
    memory += entry->transfer.memory_size();
    if (entry->replay) {
      for (const Checkpoint& each : entry->replay->checkpoints()) memory += each.journal.memory_size();
    }
    if (memory > most_memory) break;
  }
  while (entries_.size() > kept) entries_.pop_front();
  auto replay = std::make_unique<Replay>(*subject, 0);
  return *entries_.emplace_back(Entry{std::move(subject), std::move(replay)}).replay;
}

Replay& History::find(uint64_t launch) {
  for (const Entry& entry : entries_) {
    if (entry.subject && entry.subject->info.id == launch) return *entry.replay;
  }
  throw Error("That launch is no longer remembered: the host has reused or overwritten its memory.");
}

Detour::Detour(History& history, uint64_t launch, uint64_t cluster) : cluster_(cluster) {
  Replay& original = history.find(launch);
  for (auto entry = history.entries().rbegin();; ++entry) {
    undone_.push_back(entry->replay ? &entry->replay->pending() : &entry->transfer);
    if (!entry->replay) continue;
    const bool is_wanted = entry->replay.get() == &original;
    uint64_t reached = entry->replay->cluster();
    std::vector<Checkpoint>& checkpoints = entry->replay->checkpoints();
    for (auto each = checkpoints.rbegin(); each != checkpoints.rend() && (!is_wanted || reached > cluster); ++each) {
      undone_.push_back(&each->journal);
      reached = each->cluster;
    }
    if (!is_wanted) continue;
    replay_.emplace(original.subject(), reached);
    break;
  }
  for (Journal* journal : undone_) journal->swap(original.subject().space);
}

Detour::~Detour() {
  replay_->rewind(0);
  for (auto journal = undone_.rbegin(); journal != undone_.rend(); ++journal)
    (*journal)->swap(replay_->subject().space);
}

Replay::Outcome Detour::run(Goal& goal, uint64_t limit) {
  if (replay_->cluster() < cluster_) {
    Goal none;
    replay_->run(none, cluster_);
  }
  return replay_->run(goal, limit);
}

}  // namespace drywarp::debug
