// A card's rates, in the units of the time model.
#pragma once

#include <algorithm>

#include "runtime/device/description.h"

namespace drywarp::profile {

struct Card : runtime::Speeds {
  explicit Card(const runtime::DeviceDescription& description)
      : Speeds(description.speeds),
        multiprocessors(description[cudaDevAttrMultiProcessorCount]),
        gigahertz(description[cudaDevAttrClockRate] / 1e6),
        dram_gb_per_s(std::max(
            2e-6 * description[cudaDevAttrMemoryClockRate] * description[cudaDevAttrGlobalMemoryBusWidth] / 8, 1.0)),
        l2_bytes(description[cudaDevAttrL2CacheSize] * l2_usable_part),
        fp64_interval(issue_interval * std::max(description[cudaDevAttrSingleToDoublePrecisionPerfRatio], 1)),
        copy_engines(description[cudaDevAttrAsyncEngineCount]) {}

  double single_gflops() const { return 2 * 32 * multiprocessors * gigahertz / issue_interval; }

  uint32_t multiprocessors;
  double gigahertz;
  double dram_gb_per_s;  // the bus's peak
  double l2_bytes;
  double fp64_interval;
  int copy_engines;
};

}  // namespace drywarp::profile
