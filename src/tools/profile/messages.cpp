#include "profile/messages.h"

#include <map>

#include "support/environment.h"
#include "support/wire.h"

namespace drywarp::profile {

using wire::Is;

auto members(Is<Options> auto& x) {
  return std::tie(x.launches, x.ranges, x.awaits_start, x.ends_early, x.has_real_clocks, x.lists_ptx, x.requirements,
                  x.max_launches);
}
auto members(Is<Requests> auto& x) { return std::tie(x.count, x.lanes, x.units, x.least_units, x.bytes, x.passes); }
auto members(Is<Counters> auto& x) { return std::tie(x.traffic, x.values, x.threads, x.conflict_ways); }
auto members(Is<SourceLine> auto& x) { return std::tie(x.file, x.line); }
auto members(Is<Sample> auto& x) {
  return std::tie(x.kind, x.path, x.width, x.lanes, x.units, x.least_units, x.offsets, x.is_in_loop, x.follows_data);
}
auto members(Is<Place> auto& x) { return std::tie(x.source, x.inlined_at, x.counters, x.line_threads, x.samples); }
auto members(Is<PtxLine> auto& x) { return std::tie(x.source, x.segment, x.text); }
auto members(Is<PtxListing> auto& x) { return std::tie(x.symbol, x.lines); }
auto members(Is<UnlistedLaunches> auto& x) { return std::tie(x.kernel, x.count, x.nanoseconds); }
auto members(Is<Occupancy> auto& x) {
  return std::tie(x.registers, x.static_shared, x.dynamic_shared, x.spilled_bytes, x.max_warps, x.blocks, x.by_warps,
                  x.by_registers, x.by_shared, x.by_blocks, x.blocks_by_size);
}
auto members(Is<Timing> auto& x) {
  return std::tie(x.nanoseconds, x.bounds, x.bottleneck, x.active_warps, x.waves, x.share_of_card, x.gigahertz,
                  x.dram_gb_per_s, x.multiprocessors);
}
auto members(Is<LaunchResult> auto& x) {
  return std::tie(x.process, x.program, x.id, x.kernel, x.symbol, x.device, x.grid, x.block, x.failed, x.caveats,
                  x.counters, x.occupancy, x.timing, x.places, x.segment_runs);
}
auto members(Is<Span> auto& x) {
  return std::tie(x.process, x.activity, x.kernel, x.launch, x.bytes, x.device, x.stream, x.start, x.end);
}

namespace {

constexpr const char* options_variable = "DRYWARP_PROFILE";
constexpr const char* mailbox_variable = "DRYWARP_PROFILE_MAILBOX";

}  // namespace

void Options::export_to_environment() const { pass_down(options_variable, wire::encode(*this)); }

std::optional<Options> Options::from_environment() {
  const std::string_view text = environment_value(options_variable);
  return text.empty() ? std::nullopt : std::optional(wire::decode<Options>(text));
}

size_t send(const Message& message) {
  const std::string text = wire::encode(message);
  return Mailbox::send(mailbox_variable, text) ? text.size() : 0;
}

Inbox::Inbox() : mailbox_(mailbox_variable) {}

Recording Inbox::read() const {
  Recording recording;
  std::map<int, size_t> process_order;
  for (const std::string& text : mailbox_.messages()) {
    auto message = wire::decode<Message>(text);
    if (auto* launch = std::get_if<LaunchResult>(&message)) {
      process_order.emplace(launch->process, process_order.size());
      recording.launches.push_back(std::move(*launch));
    } else if (const auto* unlisted = std::get_if<UnlistedLaunches>(&message)) {
      recording.unlisted.push_back(*unlisted);
    } else if (auto* spans = std::get_if<std::vector<Span>>(&message)) {
      std::ranges::move(*spans, std::back_inserter(recording.spans));
    } else if (auto* listing = std::get_if<PtxListing>(&message)) {
      recording.ptx[listing->symbol] = std::move(listing->lines);
    } else {
      recording.kernels.insert(std::get<std::string>(message));
    }
  }
  std::ranges::sort(recording.launches, {},
                    [&](const LaunchResult& launch) { return std::pair(process_order.at(launch.process), launch.id); });
  return recording;
}

}  // namespace drywarp::profile
