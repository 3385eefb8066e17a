#include "profile/model/stream_clock.h"

#include <cstdlib>
#include <utility>

#include "runtime/device/device.h"

namespace drywarp::profile {
namespace {

unsigned hardware_connections() {
  constexpr long usual = 8, most = 32;
  const char* text = std::getenv("CUDA_DEVICE_MAX_CONNECTIONS");
  const long wanted = text != nullptr ? std::strtol(text, nullptr, 10) : 0;
  return unsigned(wanted < 1 ? usual : std::min(wanted, most));
}

// Within a device's memory, a kernel does the work.
void describe_sweep(TimelineItem& item, SpanKind activity, size_t bytes, double gb_per_s, const Card& card) {
  const double moving = double(bytes) / gb_per_s;
  item.span->activity = activity;
  item.span->bytes = bytes;
  item.engine = CardEngine::multiprocessors;
  item.duration = card.launch_ns + moving;
  item.share = moving / item.duration;
}

}  // namespace

StreamClock::StreamClock() : connections_(hardware_connections()) {}

TaskItems StreamClock::submit(std::vector<TimelineItem::Pointer> after) {
  const TimelineItem::Pointer work = timeline_.add(std::move(after));
  return {work, timeline_.add({work})};
}

TaskItems StreamClock::submit_from_host(std::vector<TimelineItem::Pointer> after, double call_nanoseconds) {
  if (call_nanoseconds > 0) {
    seen_.push_back(last_call_);
    last_call_ = timeline_.add(std::exchange(seen_, {}));
    last_call_->duration = call_nanoseconds;
    last_call_->is_known = true;
  }
  after.push_back(last_call_);
  return submit(std::move(after));
}

TaskItems StreamClock::submit_as_step(std::vector<TimelineItem::Pointer> after, const TaskItems& parent) {
  after.insert(after.end(), parent.end->after.begin(), parent.end->after.end());
  return submit(std::move(after));
}

TaskItems StreamClock::submit_from_kernel(std::vector<TimelineItem::Pointer> after,
                                          const TimelineItem::Pointer& parent) {
  after.insert(after.end(), parent->after.begin(), parent->after.end());
  TaskItems items = submit(std::move(after));
  items.work->after_start_of = parent;
  return items;
}

// Streams take turns at the hardware's queues, and what is in one queue starts in order.
void StreamClock::issue(const TaskItems& task, const runtime::Stream& stream) {
  const int number = stream.kind() == runtime::Stream::Kind::legacy
                         ? 0
                         : stream_numbers_.emplace(stream.id(), int(stream_numbers_.size()) + 1).first->second;
  if (task.work->span) task.work->span->stream = number;
  TimelineItem::Pointer& last = last_in_connection_[{stream.device().index(), unsigned(number) % connections_}];
  if (!task.work->is_placed && last != task.work) task.work->after_start_of = last;
  last = task.work;
}

void StreamClock::host_saw(TaskItems& task) {
  if (!std::exchange(task.is_seen, true)) seen_.push_back(task.end);
}

bool StreamClock::is_past(const TaskItems& task) const {
  return task.is_seen || (task.end->is_placed && last_call_->is_placed && task.end->end <= last_call_->end);
}

double StreamClock::waiting_time(std::vector<Span>& spans) {
  constexpr size_t most_retried_items = 1 << 16;
  if (!last_call_) return 0;
  timeline_.try_out();
  double end = last_call_->end;
  for (const TimelineItem::Pointer& item : seen_) end = std::max(end, item->is_placed ? item->end : 0);
  retried_items_ += timeline_.unplaced();
  if (timeline_.all_end_by(end) || retried_items_ > most_retried_items) {
    std::ranges::move(timeline_.keep_trial(), std::back_inserter(spans));
    retried_items_ = 0;
  } else {
    timeline_.drop_trial();
  }
  return end - last_call_->end;
}

void describe_transfer(TimelineItem& item, const runtime::Copy& copy, const Card& card) {
  const size_t bytes = copy.extent.bytes();
  const bool from_host = copy.from.on_host(), to_host = copy.to.on_host();
  if (from_host && to_host) return item.span.reset();
  if (!from_host && !to_host && copy.from.device == copy.to.device)
    return describe_sweep(item, SpanKind::copy_within, bytes, card.dram_gb_per_s * card.dram_mixed_efficiency / 2,
                          card);
  item.span->activity = from_host ? SpanKind::copy_in : to_host ? SpanKind::copy_out : SpanKind::copy_between;
  item.span->bytes = bytes;
  item.engine = from_host || card.copy_engines < 2 ? CardEngine::copy_in
                : to_host || card.copy_engines < 3 ? CardEngine::copy_out
                                                   : CardEngine::copy_between;
  const double gb_per_s = copy.from.pageable() ? card.link_pageable_in_gb_per_s
                          : copy.to.pageable() ? card.link_pageable_out_gb_per_s
                                               : card.link_gb_per_s;
  item.duration = card.link_latency_ns + double(bytes) / gb_per_s;
}

void describe_transfer(TimelineItem& item, const runtime::Fill& fill, const Card& card) {
  const double gb_per_s = fill.to.on_host() ? card.link_gb_per_s : card.dram_gb_per_s * card.dram_efficiency;
  describe_sweep(item, SpanKind::fill, fill.extent.bytes(), gb_per_s, card);
}

// A roofline: NVIDIA's kernels are not there to be counted.
void describe_library_work(TimelineItem& item, std::string_view function, const LibraryCost& cost, const Card& card) {
  const double computing = cost.operations[size_t(runtime::Arithmetic::single)] / card.single_gflops() +
                           cost.operations[size_t(runtime::Arithmetic::double_precision)] * card.fp64_interval /
                               card.issue_interval / card.single_gflops() +
                           cost.operations[size_t(runtime::Arithmetic::tensor)] * card.tensor_interval /
                               (2 * tensor_step * card.multiprocessors * card.gigahertz * card.tensor_clock_part);
  const double working = std::max(computing, cost.bytes / (card.dram_gb_per_s * card.dram_efficiency));
  item.span->activity = SpanKind::library;
  item.span->kernel = function;
  item.span->bytes = uint64_t(cost.bytes);
  item.engine = CardEngine::multiprocessors;
  item.duration = card.launch_ns + working;
  item.share = working / item.duration;
}

}  // namespace drywarp::profile
