// Nsight Compute's sections, with the rows that drywarp can fill.
#pragma once

#include <string_view>
#include <vector>

namespace drywarp::cli {

struct SectionRow {
  std::string_view label;
  std::string_view metric;
};

struct NcuSection {
  std::string_view id;
  std::string_view title;
  std::string_view sets;  // that have it
  std::vector<SectionRow> rows;
};

inline std::vector<NcuSection> ncu_sections() {
  return {
      {"SpeedOfLight",
       "GPU Speed Of Light Throughput",
       "basic default detailed full roofline",
       {{"SM Frequency", "gpc__cycles_elapsed.avg.per_second"},
        {"Elapsed Cycles", "gpc__cycles_elapsed.max"},
        {"Memory Throughput", "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed"},
        {"DRAM Throughput", "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed"},
        {"Duration", "gpu__time_duration.sum"},
        {"L1/TEX Cache Throughput", "l1tex__throughput.avg.pct_of_peak_sustained_active"},
        {"L2 Cache Throughput", "lts__throughput.avg.pct_of_peak_sustained_elapsed"},
        {"SM Active Cycles", "sm__cycles_active.avg"},
        {"Compute (SM) Throughput", "sm__throughput.avg.pct_of_peak_sustained_elapsed"}}},
      {"ComputeWorkloadAnalysis",
       "Compute Workload Analysis",
       "detailed full",
       {{"Executed Ipc Active", "sm__inst_executed.avg.per_cycle_active"},
        {"SM Busy", "sm__throughput.avg.pct_of_peak_sustained_elapsed"}}},
      {"MemoryWorkloadAnalysis",
       "Memory Workload Analysis",
       "detailed full",
       {{"Memory Throughput", "dram__bytes.sum.per_second"},
        {"Mem Busy", "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed"},
        {"L1/TEX Hit Rate", "l1tex__t_sector_hit_rate.pct"},
        {"L2 Hit Rate", "lts__t_sector_hit_rate.pct"}}},
      {"WarpStateStats",
       "Warp State Statistics",
       "full",
       {{"Avg. Active Threads Per Warp", "smsp__thread_inst_executed_per_inst_executed.ratio"},
        {"Avg. Not Predicated Off Threads Per Warp", "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio"}}},
      {"InstructionStats", "Instruction Statistics", "full", {{"Executed Instructions", "smsp__inst_executed.sum"}}},
      {"LaunchStats",
       "Launch Statistics",
       "basic default detailed full",
       {{"Block Size", "launch__block_size"},
        {"Grid Size", "launch__grid_size"},
        {"Registers Per Thread", "launch__registers_per_thread"},
        {"Dynamic Shared Memory Per Block", "launch__shared_mem_per_block_dynamic"},
        {"Static Shared Memory Per Block", "launch__shared_mem_per_block_static"},
        {"# SMs", "launch__sm_count"},
        {"Threads", "launch__thread_count"},
        {"Waves Per SM", "launch__waves_per_multiprocessor"}}},
      {"Occupancy",
       "Occupancy",
       "basic default detailed full",
       {{"Block Limit SM", "launch__occupancy_limit_blocks"},
        {"Block Limit Registers", "launch__occupancy_limit_registers"},
        {"Block Limit Shared Mem", "drywarp__occupancy_limit_shared_mem"},
        {"Block Limit Warps", "launch__occupancy_limit_warps"},
        {"Theoretical Active Warps per SM", "sm__maximum_warps_avg_per_active_cycle"},
        {"Theoretical Occupancy", "sm__maximum_warps_per_active_cycle_pct"},
        {"Achieved Occupancy", "sm__warps_active.avg.pct_of_peak_sustained_active"},
        {"Achieved Active Warps Per SM", "sm__warps_active.avg.per_cycle_active"}}},
      {"SourceCounters",
       "Source Counters",
       "detailed full",
       {{"Branch Efficiency", "smsp__sass_average_branch_targets_threads_uniform.pct"}}},
  };
}

}  // namespace drywarp::cli
