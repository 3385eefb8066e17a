// nvprof's metrics and events, by those of Nsight Compute that took their place.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace drywarp::cli {

struct OldMetric {
  enum class Form : uint8_t { count, ratio, fraction, percent, rate, event };

  std::string_view name;
  std::string_view description;
  Form form;
  std::string_view metric;
};

inline constexpr auto old_metrics = [] {
  using enum OldMetric::Form;
  return std::to_array<OldMetric>({
      {"achieved_occupancy", "Achieved Occupancy", fraction, "sm__warps_active.avg.pct_of_peak_sustained_active"},
      {"sm_efficiency", "Multiprocessor Activity", percent, "smsp__cycles_active.avg.pct_of_peak_sustained_elapsed"},
      {"ipc", "Executed IPC", ratio, "sm__inst_executed.avg.per_cycle_active"},
      {"branch_efficiency", "Branch Efficiency", percent, "smsp__sass_average_branch_targets_threads_uniform.pct"},
      {"warp_execution_efficiency", "Warp Execution Efficiency", percent,
       "smsp__thread_inst_executed_per_inst_executed.pct"},
      {"inst_executed", "Instructions Executed", count, "smsp__inst_executed.sum"},
      {"inst_per_warp", "Instructions per warp", ratio, "smsp__average_inst_executed_per_warp.ratio"},
      {"gld_efficiency", "Global Memory Load Efficiency", percent,
       "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct"},
      {"gst_efficiency", "Global Memory Store Efficiency", percent,
       "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct"},
      {"gld_throughput", "Global Load Throughput", rate, "l1tex__t_bytes_pipe_lsu_mem_global_op_ld.sum.per_second"},
      {"gst_throughput", "Global Store Throughput", rate, "l1tex__t_bytes_pipe_lsu_mem_global_op_st.sum.per_second"},
      {"gld_transactions", "Global Load Transactions", count, "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"},
      {"gst_transactions", "Global Store Transactions", count, "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"},
      {"gld_transactions_per_request", "Global Load Transactions Per Request", ratio,
       "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio"},
      {"gst_transactions_per_request", "Global Store Transactions Per Request", ratio,
       "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_st.ratio"},
      {"local_load_transactions", "Local Load Transactions", count, "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum"},
      {"local_store_transactions", "Local Store Transactions", count, "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum"},
      {"shared_efficiency", "Shared Memory Efficiency", percent,
       "smsp__sass_average_data_bytes_per_wavefront_mem_shared.pct"},
      {"shared_load_transactions", "Shared Load Transactions", count,
       "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum"},
      {"shared_store_transactions", "Shared Store Transactions", count,
       "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum"},
      {"shared_load_transactions_per_request", "Shared Memory Load Transactions Per Request", ratio,
       "drywarp__wavefronts_per_request_shared_op_ld.ratio"},
      {"shared_store_transactions_per_request", "Shared Memory Store Transactions Per Request", ratio,
       "drywarp__wavefronts_per_request_shared_op_st.ratio"},
      {"tex_cache_hit_rate", "Unified Cache Hit Rate", percent, "l1tex__t_sector_hit_rate.pct"},
      {"l2_tex_hit_rate", "L2 Cache Hit Rate", percent, "lts__t_sector_hit_rate.pct"},
      {"dram_read_bytes", "Total bytes read from DRAM to L2 cache", count, "dram__bytes_read.sum"},
      {"dram_write_bytes", "Total bytes written from L2 cache to DRAM", count, "dram__bytes_write.sum"},
      {"dram_read_throughput", "Device Memory Read Throughput", rate, "dram__bytes_read.sum.per_second"},
      {"dram_write_throughput", "Device Memory Write Throughput", rate, "dram__bytes_write.sum.per_second"},
      {"flop_count_sp", "Floating Point Operations(Single Precision)", count, "drywarp__flops_single.sum"},
      {"flop_count_dp", "Floating Point Operations(Double Precision)", count, "drywarp__flops_double.sum"},
      {"branch", "Branches", event, "smsp__sass_branch_targets.sum"},
      {"divergent_branch", "Divergent branches", event, "smsp__sass_branch_targets_threads_divergent.sum"},
      {"inst_executed", "Instructions", event, "smsp__inst_executed.sum"},
      {"shared_ld_bank_conflict", "Conflicts of shared loads", event,
       "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum"},
      {"shared_st_bank_conflict", "Conflicts of shared stores", event,
       "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum"},
  });
}();

}  // namespace drywarp::cli
