#include "check/races/timeline.h"

namespace drywarp::check {

struct Timeline::Note final : runtime::TaskNote {
  uint64_t serial = 0;
  Knowledge knowledge;  // grows as the task goes on, by its own activity and by its steps
  // Of a kernel: what it knows until it waits for its grid dependency, and what its own dependents then know.
  std::optional<Knowledge> before_grid_wait, at_trigger;
  std::vector<const Note*> overlapped;
  Record first_watermark = 0;
  std::vector<std::shared_ptr<Note>> awaited;
  std::optional<size_t> chain;  // its own, or else one that a predecessor ended
  HostTrace issued_at;
  std::shared_ptr<Activity> activity;
  bool runs_host_code = false;
  bool is_checked = true;
};

Timeline::Note& Timeline::note_of(const runtime::Task& task) { return static_cast<Note&>(*task.note); }

void Timeline::submit(runtime::Task& task, std::span<const runtime::TaskPtr> predecessors, const runtime::Task* parent,
                      const std::optional<Knowledge>& inherited, const HostTrace& issued_at) {
  const auto note = std::make_shared<Note>();
  task.note = note;
  const std::scoped_lock lock(mutex_);
  note->serial = next_serial_++;
  note->knowledge = parent != nullptr ? note_of(*parent).knowledge : inherited ? *inherited : of_this_thread();
  note->first_watermark = std::min(note->knowledge.watermark, host_.watermark);
  note->issued_at = parent != nullptr ? note_of(*parent).issued_at : issued_at;
  const auto* launch = std::get_if<runtime::KernelLaunch>(&task.work);
  for (const runtime::TaskPtr& predecessor : predecessors) {
    if (!predecessor) continue;
    note->awaited.push_back(std::static_pointer_cast<Note>(predecessor->note));
    if (launch != nullptr && std::ranges::count(launch->overlapped, predecessor.get()) != 0)
      note->overlapped.push_back(note->awaited.back().get());
  }
  if (parent == nullptr && !inherited && !std::holds_alternative<runtime::Marker>(task.work))
    unclaimed_[std::this_thread::get_id()] = note->serial;
  unfinished_.emplace(note->serial, note);
}

void Timeline::leave_unchecked(const runtime::Task& task) { note_of(task).is_checked = false; }

bool Timeline::is_checked(const runtime::Task& task) { return note_of(task).is_checked; }

void Timeline::resolve(Note& note) {
  const std::vector<const Note*> overlapped = std::exchange(note.overlapped, {});
  if (!overlapped.empty()) note.before_grid_wait = note.knowledge;
  for (const auto& awaited : std::exchange(note.awaited, {})) {
    if (!overlapped.empty()) {
      const bool is_primary = awaited->at_trigger && std::ranges::count(overlapped, awaited.get()) != 0;
      note.before_grid_wait->join(is_primary ? *awaited->at_trigger : awaited->knowledge);
    }
    note.knowledge.join(awaited->knowledge);
    if (!note.chain) note.chain = awaited->chain;
  }
}

void Timeline::start(runtime::Task& task) {
  const std::scoped_lock lock(mutex_);
  resolve(note_of(task));
  note_of(task).runs_host_code =
      std::holds_alternative<runtime::HostCall>(task.work) || runtime::waits_for_others(task.work);
}

void Timeline::await(runtime::Task& task, const runtime::Task& step) {
  const std::scoped_lock lock(mutex_);
  note_of(task).awaited.push_back(std::static_pointer_cast<Note>(step.note));
}

void Timeline::finish(runtime::Task& task) {
  const std::scoped_lock lock(mutex_);
  Note& note = note_of(task);
  resolve(note);
  if (note.before_grid_wait && note.activity && note.activity->sites->has().triggers_dependents && note.is_checked &&
      !note.activity->triggers_after_grid_wait)
    note.at_trigger = note.before_grid_wait;
  note.activity.reset();
  unfinished_.erase(note.serial);
  finished_.notify_all();
}

// Activities that follow each other share a chain, so that clocks stay about as small as the program has streams.
size_t Timeline::choose_chain(const Note& note) {
  const auto can_extend = [&](size_t chain) {
    return note.knowledge.clock[chains_[chain].agent] == chains_[chain].tip;
  };
  if (note.chain && can_extend(*note.chain)) return *note.chain;
  constexpr size_t most_tries = 16;
  for (size_t tries = std::min(most_tries, chains_.size()); tries > 0; --tries) {
    next_chain_to_try_ = (next_chain_to_try_ + 1) % chains_.size();
    if (can_extend(next_chain_to_try_)) return next_chain_to_try_;
  }
  chains_.push_back({next_agent_++});
  return chains_.size() - 1;
}

void Timeline::begin(runtime::Task& task, const std::shared_ptr<Activity>& activity, uint64_t blocks) {
  const std::scoped_lock lock(mutex_);
  Note& note = note_of(task);
  advance(note.knowledge);
  note.activity = activity;
  note.chain = choose_chain(note);
  Chain& chain = chains_[*note.chain];
  activity->issued_at = note.issued_at;
  activity->is_checked = note.is_checked;
  if (activity->is_kernel()) note.at_trigger = note.knowledge;
  if (note.before_grid_wait) {
    advance(*note.before_grid_wait);
    activity->after_grid_wait = note.knowledge;
  }
  const Knowledge& at_start = note.before_grid_wait ? *note.before_grid_wait : note.knowledge;
  activity->before = at_start.clock;
  activity->watermark = at_start.watermark;
  activity->first_record = record::from(next_access_id_);
  activity->chain = chain.agent;
  activity->tick = ++chain.tip;
  activity->first_agent = std::exchange(next_agent_, next_agent_ + blocks * Activity::agents_per_block);
  note.knowledge.clock.raise(chain.agent, chain.tip);
}

std::shared_ptr<Activity> Timeline::activity_of(const runtime::Task& task) const {
  const std::scoped_lock lock(mutex_);
  return note_of(task).activity;
}

HostTrace Timeline::issued_at(const runtime::Task& task) const { return note_of(task).issued_at; }

bool Timeline::has_unordered_work(const runtime::Task& task) const {
  const std::scoped_lock lock(mutex_);
  Knowledge knowledge = note_of(task).knowledge;
  advance(knowledge);
  return knowledge.watermark != record::from(next_access_id_);
}

bool Timeline::is_alone(const Activity& activity) const {
  const std::scoped_lock lock(mutex_);
  return unfinished_.size() == 1 && activity.watermark == record::from(next_access_id_);
}

std::optional<Era> Timeline::era_for(const std::shared_ptr<Activity>& activity, unsigned bits) {
  const std::scoped_lock lock(mutex_);
  if (bits >= record::access_id_bits) return std::nullopt;
  const uint64_t size = uint64_t{1} << bits;
  if (activity->latest_size < size) {
    const AccessId first = ptx::align_up(next_access_id_, size);
    if ((first + size) >> record::access_id_bits != 0) return std::nullopt;
    next_access_id_ = first + size;
    activity->latest_first = first;
    activity->latest_size = size;
    eras_.push_back({activity->latest_first, size, activity});
  }
  return Era{activity->latest_first, activity->latest_size, activity};
}

std::deque<Era>::const_iterator Timeline::era_at(Record record) const {
  return std::ranges::upper_bound(eras_, record::access_id_of(record), {},
                                  [](const Era& era) { return era.first + era.size; });
}

std::optional<Era> Timeline::find(Record record) const {
  const std::scoped_lock lock(mutex_);
  const auto era = era_at(record);
  return era != eras_.end() && era->holds(record) ? std::optional(*era) : std::nullopt;
}

void Timeline::advance(Knowledge& knowledge) const {
  auto era = era_at(knowledge.watermark);
  while (era != eras_.end() && era->activity->is_known_to(knowledge.clock)) ++era;
  knowledge.watermark = record::from(era == eras_.end() ? next_access_id_ : era->first);
}

// Every task to come knows what the host does, and none knows less than the oldest unfinished one did at first.
void Timeline::forget_known_eras() {
  advance(host_);
  const Record watermark = unfinished_.empty() ? host_.watermark : unfinished_.begin()->second->first_watermark;
  known_to_all_ = std::min(watermark, host_.watermark);
  eras_.erase(eras_.begin(), era_at(known_to_all_));
}

void Timeline::host_saw(const runtime::Task& task) {
  const std::scoped_lock lock(mutex_);
  host_.join(note_of(task).knowledge);
  forget_known_eras();
}

void Timeline::thread_saw(const runtime::Task& task) {
  const std::scoped_lock lock(mutex_);
  news_[std::this_thread::get_id()].join(note_of(task).knowledge);
}

void Timeline::thread_tells() {
  const std::scoped_lock lock(mutex_);
  host_ = of_this_thread();
  news_.erase(std::this_thread::get_id());
  forget_known_eras();
}

Knowledge Timeline::of_this_thread() const {
  Knowledge knowledge = host_;
  if (const auto news = news_.find(std::this_thread::get_id()); news != news_.end()) knowledge.join(news->second);
  return knowledge;
}

void Timeline::host_learns(const Activity& activity) {
  const std::scoped_lock lock(mutex_);
  host_.clock.join(activity.before);
  host_.clock.raise(activity.chain, activity.tick);
}

bool Timeline::host_knows(const runtime::Task& task) const {
  const std::scoped_lock lock(mutex_);
  return host_.clock.covers(note_of(task).knowledge.clock);
}

Knowledge Timeline::host() const {
  const std::scoped_lock lock(mutex_);
  return of_this_thread();
}

bool Timeline::is_idle() const {
  const std::scoped_lock lock(mutex_);
  return unfinished_.empty();
}

bool Timeline::claim_work_of_this_thread() {
  const std::scoped_lock lock(mutex_);
  const auto work = unclaimed_.extract(std::this_thread::get_id());
  return work && !unfinished_.empty() && unfinished_.begin()->first <= work.mapped();
}

void Timeline::let_tasks_finish() {
  using namespace std::chrono_literals;
  constexpr auto step = 10ms;
  constexpr auto patience = 50ms;  // with a task that may be waiting for the host
  constexpr auto limit = 30s;      // for one that waits in a way that cannot be told from work
  std::unique_lock lock(mutex_);
  const uint64_t latest = next_serial_ - 1;
  const auto has_finished = [&] { return unfinished_.empty() || unfinished_.begin()->first > latest; };
  const auto may_wait_for_host = [](const auto& entry) {
    const Note& note = *entry.second;
    return note.runs_host_code || (note.activity && note.activity->is_waiting);
  };
  if (!unfinished_.empty() && unfinished_.begin()->first <= stuck_serial_) return;
  for (auto waited = 0ms, suspicious = 0ms; waited < limit && suspicious < patience; waited += step) {
    if (finished_.wait_for(lock, step, has_finished)) return;
    if (std::ranges::any_of(unfinished_, may_wait_for_host)) suspicious += step;
  }
  stuck_serial_ = latest;
}

}  // namespace drywarp::check
