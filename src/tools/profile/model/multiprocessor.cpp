// The warp that is earliest runs its next basic block. Within one, the assembler is taken to order instructions
// perfectly, so only dependences, busy units, waits and the want of registers hold them back. A warp leaves the basic
// block when all of them have issued; their results may come later.
#include "profile/model/multiprocessor.h"

#include <cmath>
#include <queue>

#include "profile/model/server.h"

namespace drywarp::profile {
namespace {

using TraceEvent = BlockTrace::Event;
using Kind = TraceEvent::Kind;
using Service = Server::Service;

struct Value {
  double ready = 0;
  uint32_t place = 0;
};

// A warp's asynchronous operations of one kind.
struct Groups {
  double latest = 0;
  std::vector<double> committed;
};

struct RunningWarp {
  double now = 0;
  std::vector<const TraceEvent*> events;
  size_t next = 0;
  std::vector<uint32_t> gates;  // that it must pass before it goes on
  std::vector<Value> registers;
  std::array<Groups, size_t(isa::Completion::warpgroup) + 1> groups;
  double latest_transfer = 0;  // what an asynchronous signal follows
};

// A barrier's round or an mbarrier's phase. It opens when all that were traced have signalled it.
struct Gate {
  uint32_t missing = 0;
  double opens = 0;
  std::vector<uint32_t> waiters;
};

struct Seat {
  double start = 0;
  double end = 0;
  uint32_t live_warps = 0;
  std::vector<Gate> gates;
};

struct Scheduler {
  Server issue;
  std::array<Server, pipe_count> pipes;
};

class Multiprocessor {
 public:
  Multiprocessor(const LaunchModel& launch, const ReplayPlan& plan)
      : map_(launch.map),
        traces_(launch.counts.traces),
        flows_(launch.flows),
        card_(launch.card),
        plan_(plan),
        block_warps_(launch.shape.warps),
        load_registers_(launch.shape.registers - reserved_registers),
        seats_(plan.resident),
        warps_(plan.resident * block_warps_),
        fetched_(map_.segments.size()) {
    result_.stalls.resize(map_.places.size());
    for (RunningWarp& warp : warps_) warp.registers.resize(map_.register_count);
  }

  Replay run() && {
    for (uint32_t seat = 0; seat < seats_.size(); ++seat) start_block(seat, 0);
    while (!ready_.empty()) {
      const uint32_t warp = ready_.top().second;
      now_ = std::max(now_, ready_.top().first);
      ready_.pop();
      advance(warp);
      // A trace that a fault has cut short may lack signals.
      for (uint32_t seat = 0; seat < seats_.size() && ready_.empty(); ++seat) {
        for (Gate& gate : seats_[seat].gates) open(gate);
      }
    }
    return std::move(result_);
  }

 private:
  // What the instructions of a basic block share.
  struct Window {
    double floor;  // nothing issues before it
    double last_issue;
    std::span<const TraceEvent* const> events;
    std::array<double, 3> last_stores{};  // to global, local and shared memory, behind which its other accesses stay
  };

  bool competes() const { return !plan_.sector_costs.empty(); }
  Service serve(Server& server, double from, double cycles) const {
    return competes() && cycles > 0 ? server.serve(now_, std::max(from, now_), cycles) : Service{from, from + cycles};
  }
  Seat& seat_of(uint32_t warp) { return seats_[warp / block_warps_]; }
  Server& server_of(Pipe pipe, uint32_t warp) {
    if (pipe == Pipe::shuffle) return banks_;
    return schedulers_[is_by_scheduler(pipe) ? warp % schedulers_.size() : 0].pipes[size_t(unit_of(pipe))];
  }

  void start_block(uint32_t index, double free_at) {
    const size_t ordinal = result_.starts.size();
    if (ordinal == plan_.blocks) return;
    const BlockTrace& trace = traces_[ordinal % traces_.size()];
    const double start = std::max(free_at, double(ordinal) * plan_.block_interval);
    result_.starts.push_back(start);
    result_.instructions += double(trace.instructions);
    Seat& seat = seats_[index] = {start, start, block_warps_, std::vector<Gate>(trace.gates + 1)};
    const std::span warps = std::span(warps_).subspan(size_t{index} * block_warps_, block_warps_);
    for (uint32_t warp = 0; warp < block_warps_; ++warp) {
      warps[warp].now = start;
      warps[warp].next = 0;
      warps[warp].events.clear();
      warps[warp].groups = {};
      ready_.emplace(start, index * block_warps_ + warp);
    }
    for (const TraceEvent& event : trace.events) {
      const uint32_t owners = event.kind == Kind::barrier ? event.subject : isa::lane_bit(event.warp);
      isa::for_each_lane(owners, [&](unsigned warp) {
        warps[warp].events.push_back(&event);
        if (event.kind == Kind::barrier || event.kind == Kind::signal) ++seat.gates[event.ordinal].missing;
      });
    }
  }

  void end_warp(uint32_t index) {
    Seat& seat = seat_of(index);
    const double now = warps_[index].now;
    result_.warp_cycles += now - seat.start + card_.warp_turnaround * (block_warps_ - 1);
    seat.end = std::max(seat.end, now);
    if (--seat.live_warps != 0) return;
    const double free_at = seat.end + card_.block_turnaround + card_.warp_turnaround * (block_warps_ - 1);
    result_.end = std::max(result_.end, free_at);
    start_block(index / block_warps_, free_at);
  }

  void open(Gate& gate) {
    gate.missing = 0;
    for (const uint32_t waiter : gate.waiters) ready_.emplace(std::max(warps_[waiter].now, gate.opens), waiter);
    gate.waiters.clear();
  }

  void signal(uint32_t warp, uint32_t number, double time) {
    Gate& gate = seat_of(warp).gates[number];
    gate.opens = std::max(gate.opens, time);
    if (gate.missing != 0 && --gate.missing == 0) open(gate);
  }

  void advance(uint32_t index) {
    RunningWarp& warp = warps_[index];
    for (; !warp.gates.empty(); warp.gates.pop_back()) {
      Gate& gate = seat_of(index).gates[warp.gates.back()];
      if (gate.missing != 0) return gate.waiters.push_back(index);
      warp.now = std::max(warp.now, gate.opens);
    }
    const std::span rest = std::span(warp.events).subspan(warp.next);
    const auto end = std::ranges::find_if(
        rest, [](const TraceEvent* event) { return event->kind == Kind::segment || event->kind == Kind::barrier; });
    if (end == rest.end()) return end_warp(index);
    warp.next += size_t(end - rest.begin()) + 1;
    if ((*end)->kind == Kind::segment) {
      run_segment((*end)->subject, index, {rest.begin(), end});
    } else {
      warp.gates.push_back((*end)->ordinal);
      signal(index, (*end)->ordinal,
             serve(barrier_unit_, warp.now, card_.barrier_interval).start + card_.barrier_latency);
    }
    ready_.emplace(warp.now, index);
  }

  void run_segment(uint32_t number, uint32_t index, std::span<const TraceEvent* const> events) {
    const Segment& segment = map_.segments[number];
    RunningWarp& warp = warps_[index];
    if (fetched_[number] == 0 && competes()) {
      const bool jumps = number != 0 && fetched_[number - 1] == 0 && !map_.steps_of(map_.segments[number - 1]).empty();
      fetched_[number] = serve(fetch_unit_, warp.now + (jumps ? card_.cold_jump_latency : 0),
                               segment.instructions * card_.cold_instruction_interval)
                             .end;
    }
    Window window{warp.now, warp.now, events};
    issues_.clear();
    arrivals_.clear();
    for (uint32_t step = segment.first_step; step < segment.end_step; ++step) run_step(step, index, window);
    for (const TraceEvent* event : window.events) {
      if (event->kind == Kind::signal) signal(index, event->ordinal, window.last_issue);
      if (event->kind != Kind::request || map_.sites[event->subject].path != Path::spill) continue;
      const double issued = serve(schedulers_[index % schedulers].issue, warp.now, card_.issue_cycles()).start;
      const double done = run_request(*event, issued, window);
      if (is_load(map_.sites[event->subject].kind)) window.last_issue = std::max(window.last_issue, done);
    }
    for (const TraceEvent* event : events) {
      if (event->kind == Kind::wait) warp.gates.push_back(event->ordinal);
    }
    warp.now = std::max({window.last_issue, warp.now + segment.instructions - 1, fetched_[number]}) +
               (segment.ends_in_branch ? card_.branch_latency : 0);
  }

  void run_step(uint32_t number, uint32_t index, Window& window) {
    const MappedInstruction& step = map_.steps[number];
    const MachineCost& cost = step.cost;
    RunningWarp& warp = warps_[index];
    Value operands{window.floor, step.place};
    // Each instruction that overtakes another holds a register meanwhile. Loads have a limit of their own.
    if (issues_.size() >= load_registers_ && step.end_site == step.first_site)
      operands.ready = std::max(operands.ready, issues_.rbegin()[ptrdiff_t(load_registers_) - 1]);
    for (uint32_t at = step.first_source; at < step.first_result; ++at) {
      const Value& source = warp.registers[map_.registers[at]];
      if (source.ready > operands.ready) operands = source;
    }
    Value result = operands;
    if (cost.instructions != 0) {
      // A warpgroup's products wait for each other in the tensor core, and the warp goes on.
      const bool is_queued = cost.pipe == Pipe::warpgroup;
      const Service issue = serve(schedulers_[index % schedulers].issue, is_queued ? window.floor : operands.ready,
                                  cost.instructions * card_.issue_cycles());
      const Service work =
          serve(server_of(cost.pipe, index), std::max(issue.start, operands.ready),
                cost.in_pipe * card_.interval(cost.pipe) * (is_by_scheduler(cost.pipe) ? schedulers : 1));
      result = {std::max(work.start + latency_of(step), work.end), step.place};
      const double issued = is_queued ? issue.start : work.start;
      if (issued > window.last_issue) result_.stalls[operands.place] += issued - window.last_issue;
      window.last_issue = std::max(window.last_issue, issued);
      if (step.end_site != step.first_site) result.ready = std::max(work.end, run_requests(step, work.start, window));
      issues_.insert(issues_.end(), size_t(std::ceil(cost.instructions)), window.last_issue);
      if (step.completion != isa::Completion::at_once || step.order != Ordering::none)
        run_control(number, index, result.ready, window);
    }
    for (uint32_t at = step.first_result; at < step.end_result; ++at) warp.registers[map_.registers[at]] = result;
  }

  // Gives the time at which the last is done.
  double run_requests(const MappedInstruction& step, double issued, Window& window) {
    double done = issued;
    for (; !window.events.empty(); window.events = window.events.subspan(1)) {
      const TraceEvent& event = *window.events.front();
      if (event.kind == Kind::wait) continue;
      if (event.kind != Kind::request || event.subject >= step.end_site) break;
      const Site& site = map_.sites[event.subject];
      const bool is_awaited = step.completion == isa::Completion::at_once;
      const size_t words = is_awaited && is_load(site.kind) ? (site.width + 3) / 4 : 0;
      if (words != 0 && arrivals_.size() + words > load_registers_ && words <= load_registers_)
        issued = std::max(issued, arrivals_[arrivals_.size() + words - load_registers_ - 1]);
      double& last_store = window.last_stores[is_global(site.kind) ? 0 : is_local(site.kind) ? 1 : 2];
      const double start = step.follows_stores ? std::max(issued, last_store) : issued;
      done = std::max(done, run_request(event, start, window));
      arrivals_.insert(arrivals_.end(), words, done);
      if (!is_load(site.kind) && is_awaited) last_store = start;
    }
    return done;
  }

  double run_request(const TraceEvent& event, double issued, Window& window) {
    const Site& site = map_.sites[event.subject];
    const bool holds_warp = site.path != Path::bulk && site.path != Path::operand;
    Service first = serve(
        site.kind == Traffic::constant_load ? constant_cache_ : banks_, issued,
        site.kind == Traffic::constant_load ? event.passes * card_.constant_interval : l1_cycles(site, event, card_));
    if (site.path == Path::texture) first = serve(texture_filter_, first.start, card_.texel_interval);
    if (holds_warp) window.last_issue = std::max(window.last_issue, first.start);
    double sent = serve(port_, first.start, port_cycles(site, event.passes, event.missed_sectors, card_)).end;
    for (size_t resource = 0; resource < shared_resources.size() && competes() && event.missed_sectors != 0;
         ++resource) {
      const double cycles = event.missed_sectors * plan_.sector_costs[event.subject][resource];
      sent = std::max(sent, serve(beyond_[resource], first.start, cycles).end);
    }
    // Stores wait only once the queues to memory are full, but the launch ends after them.
    if (holds_warp && !is_load(site.kind)) window.last_issue = std::max(window.last_issue, sent - card_.dram_latency);
    result_.end = std::max(result_.end, sent);
    return std::max(first.end + latency_of(site, event), sent + (event.missed_sectors != 0 ? card_.l2_latency : 0));
  }

  void run_control(uint32_t number, uint32_t index, double done, Window& window) {
    const MappedInstruction& step = map_.steps[number];
    RunningWarp& warp = warps_[index];
    Groups& groups = warp.groups[size_t(step.completion)];
    const auto stall_until = [&](double time) {
      result_.stalls[step.place] += std::max(time - window.last_issue, 0.0);
      window.floor = window.last_issue = std::max(window.last_issue, time);
    };
    switch (step.order) {
      case Ordering::commit: groups.committed.push_back(groups.latest); break;
      case Ordering::wait_for_all: groups.committed.push_back(groups.latest); [[fallthrough]];
      case Ordering::wait_for_groups:
        stall_until(groups.committed.size() > step.amount ? groups.committed.rbegin()[step.amount] : 0);
        break;
      case Ordering::fence: stall_until(window.last_issue + card_.fence_latency); break;
      case Ordering::sleep: stall_until(window.last_issue + step.amount * card_.gigahertz); break;
      default:
        if (step.completion == isa::Completion::warpgroup) {
          groups.latest = std::max(groups.latest, done + card_.warpgroup_latency);
        } else if (step.completion != isa::Completion::at_once) {
          groups.latest = std::max(groups.latest, done);
          warp.latest_transfer = std::max(warp.latest_transfer, done);
        }
    }
    const double signalled = step.completion == isa::Completion::at_once ? window.last_issue : warp.latest_transfer;
    for (; !window.events.empty(); window.events = window.events.subspan(1)) {
      const TraceEvent& event = *window.events.front();
      if (event.kind == Kind::wait) continue;
      if (event.kind != Kind::signal || event.subject != number) break;
      signal(index, event.ordinal, signalled + card_.mbarrier_latency);
    }
  }

  // The instructions that one of PTX becomes mostly depend on each other.
  double latency_of(const MappedInstruction& step) const {
    if (step.reads_bank) return card_.shared_latency;
    const MachineCost& cost = step.cost;
    const double rest = std::max(cost.instructions - cost.in_pipe, 0.0F) * card_.arithmetic_latency;
    switch (unit_of(cost.pipe)) {
      case Pipe::fp64: return rest + cost.in_pipe * std::max(card_.fp64_latency, schedulers * card_.fp64_interval);
      case Pipe::special: return rest + cost.in_pipe * card_.special_latency;
      case Pipe::tensor:
        return (cost.pipe == Pipe::warpgroup ? 0 : card_.tensor_latency) +
               schedulers * card_.interval(cost.pipe) * cost.in_pipe;
      case Pipe::shuffle: return card_.shuffle_latency;
      default: return cost.instructions * card_.arithmetic_latency;
    }
  }

  double latency_of(const Site& site, const TraceEvent& request) const {
    if (site.path == Path::operand) return 0;
    if (site.kind == Traffic::constant_load)
      return card_.shared_latency + (card_.constant_address_latency - card_.constant_interval) * (request.passes - 1);
    if (is_shared(site.kind)) return card_.shared_latency;
    const double own = site.path == Path::texture ? card_.texture_latency - card_.l1_latency
                       : site.path == Path::bulk  ? card_.bulk_latency
                                                  : 0;
    if (request.missed_lines == 0 || is_store(site.kind)) return own + card_.l1_latency;
    const SiteFlow& flow = flows_[request.subject];
    // A request waits for the slowest of its lines.
    const auto chance_of_any = [&](double bytes) {
      const double each = std::min(bytes / (flow.l2_sectors * sector_size), 1.0);
      return each == 0 || each == 1 ? each : 1 - std::pow(1 - each, request.missed_lines);
    };
    return own + (is_atomic(site.kind) ? card_.atomic_latency : card_.l2_latency) +
           chance_of_any(flow.awaited_dram_bytes) * (plan_.dram_latency - card_.l2_latency) +
           chance_of_any(flow.link_bytes) * card_.link_latency_ns / 2 * card_.gigahertz;
  }

  const KernelMap& map_;
  const std::deque<BlockTrace>& traces_;
  std::span<const SiteFlow> flows_;
  const Card& card_;
  const ReplayPlan& plan_;
  uint32_t block_warps_;
  size_t load_registers_;

  std::vector<Seat> seats_;
  std::vector<RunningWarp> warps_;
  using Turn = std::pair<double, uint32_t>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> ready_;
  double now_ = 0;
  std::vector<double> arrivals_;  // of each word that the running segment has loaded so far
  std::vector<double> issues_;    // by when each of its instructions has issued, with all before it
  std::vector<double> fetched_;   // when each segment's code has arrived

  std::array<Scheduler, schedulers> schedulers_;
  Server banks_, constant_cache_, texture_filter_, barrier_unit_, fetch_unit_, port_;
  std::array<Server, shared_resources.size()> beyond_;
  Replay result_;
};

}  // namespace

Replay replay(const LaunchModel& launch, const ReplayPlan& plan) {
  if (launch.counts.traces.empty()) return {.stalls = std::vector<double>(launch.map.places.size())};
  return Multiprocessor(launch, plan).run();
}

}  // namespace drywarp::profile
