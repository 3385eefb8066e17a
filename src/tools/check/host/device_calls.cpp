#include "check/host/device_calls.h"

namespace drywarp::check {
namespace {

void report_limit(Context& context, const Accessor& who, const char* message, const char* help) {
  context.reporter.report({Kind::limit, context.sites.key(who.site)}, [&] {
    Finding finding = context.finding(message, help);
    finding.places = {context.activity->place(who, "called")};
    return finding;
  });
}

}  // namespace

void DeviceCalls::printed(Context& context, const Accessor& who, bool overflows) {
  if (overflows) {
    report_limit(context, who, "a card would lose output, since the buffer of printf overflows",
                 "print less, or raise cudaLimitPrintfFifoSize with cudaDeviceSetLimit before the first launch");
  }
  const std::scoped_lock lock(mutex_);
  auto& latest = printers_[context.activity->chain];
  if (latest.first != context.activity) latest = {context.activity, who};
}

void DeviceCalls::failed(Context& context, const Accessor& who, cudaError_t code) {
  if (code != cudaErrorLaunchPendingCountExceeded) return;
  report_limit(context, who, "a child kernel does not run, since too many launches are pending,",
               "launch fewer, or raise cudaLimitDevRuntimePendingLaunchCount with cudaDeviceSetLimit");
}

void DeviceCalls::process_exits() {
  if (process_.has_faulted) return;
  const Clock host = process_.timeline.host().clock;
  const std::scoped_lock lock(mutex_);
  for (const auto& entry : printers_) {
    const Activity& activity = *entry.second.first;
    const Accessor& who = entry.second.second;
    if (activity.is_known_to(host)) continue;
    process_.reporter.report({Kind::sync, activity.key(who)}, [&] {
      return Finding{
          .message = "the output of " + activity.name() + " may be lost, since the program ends without waiting for it",
          .kernel = activity.kernel_name(),
          .help = "call cudaDeviceSynchronize() before the program ends",
          .places = {activity.place(who, "printed"), activity.issued_at.place("launched here")}};
    });
  }
}

}  // namespace drywarp::check
