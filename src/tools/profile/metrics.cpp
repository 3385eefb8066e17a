#include "profile/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "profile/selection.h"
#include "support/error.h"

namespace drywarp::profile {
namespace {

using Value = Metric::Value;
using enum Basis;

Value ratio(double part, double whole, double scale = 1) {
  return whole > 0 ? Value(scale * part / whole) : std::nullopt;
}

class Table {
 public:
  Table() {
    add_launch();
    add_instructions();
    for (const auto& [kind, name] : {std::pair{Traffic::global_load, "global_op_ld"},
                                     {Traffic::global_store, "global_op_st"},
                                     {Traffic::global_atomic, "global_op_atom"},
                                     {Traffic::global_reduction, "global_op_red"},
                                     {Traffic::local_load, "local_op_ld"},
                                     {Traffic::local_store, "local_op_st"}}) {
      add_sectors(kind, name);
    }
    add_wavefronts(Traffic::shared_load, "ld");
    add_wavefronts(Traffic::shared_store, "st");
    add_wavefronts(Traffic::shared_atomic, "atom");
    add_serialization();
    add_caches();
    add_throughputs();
  }

  std::vector<Metric> metrics;

 private:
  using OfRequests = Value (*)(const Requests&);

  void add(std::string name, std::string_view unit, Basis basis, Value (*of)(const LaunchResult&)) {
    metrics.push_back({std::move(name), unit, basis,
                       [of](const Counters&, const LaunchResult& launch) { return of(launch); }, false});
  }
  void add(std::string name, std::string_view unit, Basis basis, Value (*of)(const Counters&)) {
    metrics.push_back(
        {std::move(name), unit, basis, [of](const Counters& counters, const LaunchResult&) { return of(counters); }});
  }
  void add(std::string name, std::string_view unit, Basis basis, Counter which) {
    metrics.push_back({std::move(name), unit, basis,
                       [which](const Counters& counters, const LaunchResult&) { return std::round(counters[which]); }});
  }
  void add(std::string name, std::string_view unit, Traffic kind, OfRequests of) {
    metrics.push_back({std::move(name), unit, counted,
                       [=](const Counters& counters, const LaunchResult&) { return of(counters[kind]); }, true, kind});
  }
  void add(std::string name, std::string_view unit, uint32_t Occupancy::* member) {
    metrics.push_back({std::move(name), unit, counted,
                       [member](const Counters&, const LaunchResult& launch) { return launch.occupancy.*member; },
                       false});
  }
  // The last metric, in each second of the launch.
  void add_its_rate(std::string_view unit) {
    const auto rate = [total = metrics.back().compute](const Counters& counters, const LaunchResult& launch) {
      return ratio(*total(counters, launch), launch.timing.nanoseconds, 1e9);
    };
    metrics.push_back({metrics.back().name + ".per_second", unit, estimated, rate, true, metrics.back().traffic});
  }

  static Value count(const Requests& requests) { return requests.count; }
  static Value units(const Requests& requests) { return requests.units; }
  static Value units_a_request(const Requests& requests) { return ratio(requests.units, requests.count); }

  void add_launch() {
    using Launch = const LaunchResult&;
    add("gpu__time_duration.sum", "ns", estimated, [](Launch l) -> Value { return std::round(l.timing.nanoseconds); });
    add("drywarp__time_attributed.sum", "ns", estimated, Counter::nanoseconds);
    add("launch__grid_size", "", counted, [](Launch l) -> Value { return l.blocks(); });
    add("launch__block_size", "", counted, [](Launch l) -> Value { return l.block_threads(); });
    add("launch__thread_count", "thread", counted, [](Launch l) -> Value { return l.counters.threads; });
    add("launch__registers_per_thread", "register/thread", &Occupancy::registers);
    add("launch__shared_mem_per_block_static", "byte/block", &Occupancy::static_shared);
    add("launch__shared_mem_per_block_dynamic", "byte/block", &Occupancy::dynamic_shared);
    add("launch__occupancy_limit_warps", "block", &Occupancy::by_warps);
    add("launch__occupancy_limit_registers", "block", &Occupancy::by_registers);
    add("drywarp__occupancy_limit_shared_mem", "block", &Occupancy::by_shared);
    add("launch__occupancy_limit_blocks", "block", &Occupancy::by_blocks);
    add("launch__waves_per_multiprocessor", "", counted, [](Launch l) -> Value { return l.timing.waves; });
    add("sm__maximum_warps_per_active_cycle_pct", "%", counted,
        [](Launch l) -> Value { return theoretical_occupancy(l); });
    add("sm__warps_active.avg.pct_of_peak_sustained_active", "%", estimated,
        [](Launch l) { return ratio(l.timing.active_warps, l.occupancy.max_warps, 100); });
    add("sm__warps_active.avg.per_cycle_active", "warp", estimated,
        [](Launch l) -> Value { return l.timing.active_warps; });
    add("sm__maximum_warps_avg_per_active_cycle", "warp", counted,
        [](Launch l) -> Value { return l.occupancy.blocks * l.block_warps(); });
    add("launch__sm_count", "SM", counted, [](Launch l) -> Value { return l.timing.multiprocessors; });
  }

  void add_instructions() {
    using enum Counter;
    add("drywarp__threads_executed.sum", "thread", counted, [](const Counters& c) -> Value { return c.threads; });
    add("drywarp__conditions.sum", "inst", counted, conditions);
    add("drywarp__conditions_divergent.sum", "inst", counted, split_conditions);
    add("drywarp__barriers.sum", "inst", counted, barriers);
    add("drywarp__flops_single.sum", "flop", counted, single_flops);
    add("drywarp__flops_double.sum", "flop", counted, double_flops);
    add("drywarp__flops_tensor.sum", "flop", counted, tensor_flops);
    for (const auto& [name, which] : {std::pair{"fadd", single_adds},
                                      {"fmul", single_multiplies},
                                      {"ffma", single_fused},
                                      {"dadd", double_adds},
                                      {"dmul", double_multiplies},
                                      {"dfma", double_fused}})
      add(fmt::format("smsp__sass_thread_inst_executed_op_{}_pred_on.sum", name), "inst", estimated, which);
    add("smsp__average_inst_executed_per_warp.ratio", "inst/warp", estimated,
        [](const LaunchResult& l) { return ratio(l.counters[instructions], double(l.blocks() * l.block_warps())); });
    add("smsp__inst_executed.sum", "inst", estimated, instructions);
    add("smsp__thread_inst_executed.sum", "inst", estimated, thread_instructions);
    add("smsp__thread_inst_executed_per_inst_executed.ratio", "", estimated,
        [](const Counters& c) { return ratio(c[thread_instructions], c[instructions]); });
    add("smsp__thread_inst_executed_per_inst_executed.pct", "%", estimated,
        [](const Counters& c) { return ratio(c[thread_instructions], c[instructions], 100.0 / 32); });
    add("smsp__thread_inst_executed_pred_on_per_inst_executed.ratio", "", estimated,
        [](const Counters& c) { return ratio(c[enabled_thread_instructions], c[instructions]); });
    add("smsp__sass_branch_targets.sum", "", estimated, branches);
    add("smsp__sass_branch_targets_threads_divergent.sum", "", estimated, divergent_branches);
    add("smsp__sass_average_branch_targets_threads_uniform.pct", "%", estimated,
        [](const Counters& c) { return ratio(c[branches] - c[divergent_branches], c[branches], 100); });
  }

  void add_sectors(Traffic kind, const std::string& name) {
    add("l1tex__t_requests_pipe_lsu_mem_" + name + ".sum", "request", kind, count);
    add("l1tex__t_sectors_pipe_lsu_mem_" + name + ".sum", "sector", kind, units);
    add("l1tex__average_t_sectors_per_request_pipe_lsu_mem_" + name + ".ratio", "sector/request", kind,
        units_a_request);
    if (is_atomic(kind)) return;
    add("smsp__sass_average_data_bytes_per_sector_mem_" + name + ".pct", "%", kind,
        [](const Requests& r) { return ratio(r.bytes, r.units * sector_size, 100); });
    add("l1tex__t_bytes_pipe_lsu_mem_" + name + ".sum", "byte", kind,
        [](const Requests& r) -> Value { return r.units * sector_size; });
    add_its_rate("byte/s");
  }

  void add_wavefronts(Traffic kind, const std::string& name) {
    const auto issued = [kind](const Counters& c, const LaunchResult&) {
      const Counter skipped = is_load(kind) ? Counter::skipped_shared_loads : Counter::skipped_shared_stores;
      return double(c[kind].count) + (is_atomic(kind) ? 0 : c[skipped]);
    };
    metrics.push_back({"smsp__inst_executed_op_shared_" + name + ".sum", "inst", estimated, issued});
    add("smsp__inst_executed_op_shared_" + name + "_pred_on_any.sum", "inst", kind, count);
    add("l1tex__data_pipe_lsu_wavefronts_mem_shared_op_" + name + ".sum", "", kind, units);
    add("l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_" + name + ".sum", "", kind,
        [](const Requests& r) -> Value { return r.excess(); });
    add("drywarp__wavefronts_per_request_shared_op_" + name + ".ratio", "", kind, units_a_request);
  }

  static Requests all_shared(const Counters& counters) {
    Requests all = counters[Traffic::shared_load];
    all.add(counters[Traffic::shared_store]);
    all.add(counters[Traffic::shared_atomic]);
    return all;
  }

  void add_serialization() {
    add("l1tex__data_pipe_lsu_wavefronts_mem_shared.sum", "", counted,
        [](const Counters& c) -> Value { return all_shared(c).units; });
    add("l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", "", counted,
        [](const Counters& c) -> Value { return all_shared(c).excess(); });
    add("smsp__sass_average_data_bytes_per_wavefront_mem_shared.pct", "%", counted,
        [](const Counters& c) { return ratio(all_shared(c).bytes, all_shared(c).units * line_size, 100); });
    add("drywarp__bank_conflict_ways.max", "", counted,
        [](const Counters& c) { return c.conflict_ways > 0 ? Value(c.conflict_ways) : std::nullopt; });
    add("drywarp__constant_requests.sum", "request", Traffic::constant_load, count);
    add("drywarp__constant_addresses_per_request.ratio", "", Traffic::constant_load, units_a_request);
    add("drywarp__atomic_lanes_per_address.ratio", "", counted, [](const Counters& c) {
      Requests all = c[Traffic::global_atomic];
      all.add(c[Traffic::global_reduction]);
      all.add(c[Traffic::shared_atomic]);
      return ratio(all.passes, all.count);
    });
  }

  void add_caches() {
    add("l1tex__t_sector_hit_rate.pct", "%", estimated,
        [](const Counters& c) { return ratio(c[Counter::l1_hits], c[Counter::l1_sectors], 100); });
    add("lts__t_sectors_srcunit_tex.sum", "sector", estimated, Counter::l2_sectors);
    add("dram__bytes_read.sum", "byte", estimated, Counter::dram_read_bytes);
    add_its_rate("byte/s");
    add("dram__bytes_write.sum", "byte", estimated, Counter::dram_write_bytes);
    add_its_rate("byte/s");
    add("dram__bytes.sum", "byte", estimated, [](const Counters& c) -> Value { return std::round(dram_bytes(c)); });
    add_its_rate("byte/s");
    add("l1tex__t_bytes.sum", "byte", counted,
        [](const Counters& c) -> Value { return c[Counter::l1_sectors] * sector_size; });
    add("lts__t_bytes.sum", "byte", estimated,
        [](const Counters& c) -> Value { return std::round(c[Counter::l2_sectors]) * sector_size; });
    add("lts__t_sector_hit_rate.pct", "%", estimated, [](const LaunchResult& l) {
      const double bytes = l.counters[Counter::l2_sectors] * sector_size;
      return ratio(std::max(bytes - l.counters[Counter::dram_read_bytes], 0.0), bytes, 100);
    });
    add("drywarp__host_link_bytes.sum", "byte", estimated, Counter::link_bytes);
  }

  static double dram_bytes(const Counters& c) { return c[Counter::dram_read_bytes] + c[Counter::dram_write_bytes]; }
  static double bound(const LaunchResult& l, Resource resource) { return l.timing.bounds[size_t(resource)]; }
  // The mean multiprocessor's part of the busiest one's work.
  static double evenness(const LaunchResult& l) {
    const double blocks = double(l.blocks()) / l.timing.multiprocessors;
    return blocks / std::ceil(blocks);
  }
  static double active_time(const LaunchResult& l) {
    return (l.timing.nanoseconds - bound(l, Resource::launch)) *
           std::min(double(l.blocks()) / l.timing.multiprocessors, 1.0);
  }
  static double compute_time(const LaunchResult& l) {
    return std::max(bound(l, Resource::issue), bound(l, Resource::tensor)) * evenness(l);
  }
  static double tensor_time(const LaunchResult& l) { return bound(l, Resource::tensor) * evenness(l); }
  static double l1_time(const LaunchResult& l) {
    return std::max(bound(l, Resource::l1) + bound(l, Resource::shared), bound(l, Resource::texture)) * evenness(l);
  }
  static double l2_time(const LaunchResult& l) { return bound(l, Resource::l2); }
  static double dram_time(const LaunchResult& l) { return dram_bytes(l.counters) / l.timing.dram_gb_per_s; }
  static double memory_time(const LaunchResult& l) { return std::max({l1_time(l), l2_time(l), dram_time(l)}); }

  void add_use(const std::string& name, double (*busy)(const LaunchResult&), bool while_active = false) {
    const auto percent = [=](const Counters&, const LaunchResult& l) {
      return ratio(busy(l), while_active ? active_time(l) : l.timing.nanoseconds, 100);
    };
    metrics.push_back(
        {name + ".avg.pct_of_peak_sustained_" + (while_active ? "active" : "elapsed"), "%", estimated, percent, false});
  }

  void add_throughputs() {
    using Launch = const LaunchResult&;
    for (const char* name : {"gpc__cycles_elapsed.max", "sm__cycles_elapsed.max", "sm__cycles_elapsed.avg"})
      add(name, "cycle", estimated,
          [](Launch l) -> Value { return std::round(l.timing.nanoseconds * l.timing.gigahertz); });
    for (const char* name : {"gpc__cycles_elapsed.avg.per_second", "sm__cycles_elapsed.avg.per_second"})
      add(name, "hz", counted, [](Launch l) -> Value { return std::round(l.timing.gigahertz * 1e9); });
    add("sm__cycles_active.avg", "cycle", estimated,
        [](Launch l) -> Value { return active_time(l) * l.timing.gigahertz; });
    add("sm__inst_executed.avg.per_cycle_active", "inst/cycle", estimated, [](Launch l) {
      return ratio(l.counters[Counter::instructions], active_time(l) * l.timing.gigahertz * l.timing.multiprocessors);
    });
    add("smsp__cycles_active.avg.pct_of_peak_sustained_elapsed", "%", estimated,
        [](Launch l) { return ratio(active_time(l), l.timing.nanoseconds, 100); });
    add_use("sm__throughput", compute_time);
    add_use("sm__pipe_tensor_cycles_active", tensor_time);
    add_use("sm__pipe_tensor_cycles_active", tensor_time, true);
    add_use("gpu__compute_memory_throughput", memory_time);
    add_use("l1tex__throughput", l1_time);
    add_use("l1tex__throughput", l1_time, true);
    add_use("lts__throughput", l2_time);
    add_use("dram__throughput", dram_time);
    add_use("gpu__dram_throughput", dram_time);
  }
};

// The length of the longest run of letters that two names share.
size_t likeness(std::string_view one, std::string_view other) {
  size_t longest = 0;
  for (size_t start = 0; start < one.size(); ++start) {
    while (start + longest < one.size() && other.find(one.substr(start, longest + 1)) != other.npos) ++longest;
  }
  return longest;
}

[[noreturn]] void refuse_metric(std::string_view name) {
  const Metric& nearest =
      *std::ranges::max_element(all_metrics(), {}, [&](const Metric& metric) { return likeness(name, metric.name); });
  throw Error(fmt::format("no metric is called '{}'\n  help: the nearest is {}; `--metrics all` shows every one", name,
                          nearest.name));
}

}  // namespace

std::span<const Metric> all_metrics() {
  static const Table table;
  return table.metrics;
}

const Metric& find_metric(std::string_view name) {
  const auto found = std::ranges::find(all_metrics(), name, &Metric::name);
  if (found == all_metrics().end()) refuse_metric(name);
  return *found;
}

std::vector<const Metric*> choose_metrics(std::string_view list) {
  std::vector<const Metric*> chosen;
  for (size_t start = 0, end = 0; start <= list.size(); start = end + 1) {
    end = std::min(list.find(',', start), list.size());
    const std::string item(trimmed(list.substr(start, end - start)));
    const std::optional<Regex> pattern = Regex::from_argument(item);
    const bool is_whole = std::ranges::count(all_metrics(), item, &Metric::name) != 0;
    const size_t before = chosen.size();
    for (const Metric& metric : all_metrics()) {
      if (pattern    ? pattern->is_found_in(metric.name)
          : is_whole ? metric.name == item
                     : item == "all" || metric.name.starts_with(item + '.'))
        chosen.push_back(&metric);
    }
    if (chosen.size() == before) refuse_metric(item);
  }
  return chosen;
}

std::string_view name_of(Basis basis) { return basis == counted ? "counted" : "estimated"; }

double theoretical_occupancy(const LaunchResult& launch) {
  return 100.0 * launch.occupancy.blocks * launch.block_warps() / launch.occupancy.max_warps;
}

std::string_view occupancy_limit(const Occupancy& occupancy) {
  if (occupancy.blocks == occupancy.by_warps) return "warps";
  if (occupancy.blocks == occupancy.by_blocks) return "blocks";
  return occupancy.blocks == occupancy.by_registers ? "registers" : "shared memory";
}

}  // namespace drywarp::profile
