// A card's rates, in the units of the time model.
#pragma once

#include <algorithm>
#include <array>

#include "runtime/device/description.h"

namespace drywarp::profile {

inline constexpr unsigned schedulers = 4;  // of a multiprocessor

// `any` is for what can go to whichever of the first two is free, or needs none. The tensor cores have one for each
// kind of product.
enum class Pipe : uint8_t {
  logic,
  multiply,
  any,
  fp64,
  special,
  shuffle,
  texture,
  tensor,
  tensor_tf32,
  tensor_integer,
  tensor_fp8,
  tensor_fp64,
  warpgroup,
};
inline constexpr size_t pipe_count = size_t(Pipe::warpgroup) + 1;

constexpr Pipe unit_of(Pipe pipe) { return std::min(pipe, Pipe::tensor); }
constexpr bool is_by_scheduler(Pipe pipe) { return pipe != Pipe::shuffle && pipe != Pipe::texture; }

// The multiply-adds by which the tensor cores' work is measured.
inline constexpr unsigned tensor_step = 16 * 8 * 16;

struct Card : runtime::Speeds {
  explicit Card(const runtime::DeviceDescription& description)
      : Speeds(description.speeds),
        multiprocessors(description[cudaDevAttrMultiProcessorCount]),
        gigahertz(description[cudaDevAttrClockRate] / 1e6),
        dram_gb_per_s(std::max(
            2e-6 * description[cudaDevAttrMemoryClockRate] * description[cudaDevAttrGlobalMemoryBusWidth] / 8, 1.0)),
        l2_bytes(description[cudaDevAttrL2CacheSize] * l2_usable_part),
        fp64_interval(issue_interval * std::max(description[cudaDevAttrSingleToDoublePrecisionPerfRatio], 1)),
        copy_engines(description[cudaDevAttrAsyncEngineCount]),
        has_tensor_cores(description.architecture() >= 70),
        intervals_{logic_interval,          multiply_interval,   0,
                   fp64_interval,           special_interval,    shuffle_interval,
                   texture_interval,        tensor_interval,     tensor_tf32_interval,
                   tensor_integer_interval, tensor_fp8_interval, fp64_interval * tensor_step / 32 * tensor_fp64_cost,
                   warpgroup_interval} {}

  double single_gflops() const { return 2 * 32 * multiprocessors * gigahertz / issue_interval; }
  // In half precision.
  double tensor_gflops() const {
    return 2 * tensor_step * multiprocessors * gigahertz * tensor_clock_part /
           std::min(tensor_interval, warpgroup_interval);
  }
  // Between two of a multiprocessor's instructions in that pipe.
  double interval(Pipe pipe) const { return intervals_[size_t(pipe)]; }
  // For which an instruction takes its scheduler.
  double issue_cycles() const { return issue_interval * schedulers; }

  uint32_t multiprocessors;
  double gigahertz;
  double dram_gb_per_s;  // the bus's peak
  double l2_bytes;
  double fp64_interval;
  int copy_engines;
  bool has_tensor_cores;

 private:
  std::array<double, pipe_count> intervals_;
};

}  // namespace drywarp::profile
