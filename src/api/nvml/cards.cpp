#include "cards.h"

#include "runtime/device/visible_devices.h"
#include "runtime/runtime.h"
#include "runtime/status.h"
#include "support/report.h"
#include "support/words.h"

#include <fmt/core.h>

namespace drywarp::nvml {
namespace {

using runtime::Runtime;

uint64_t memory_used_on(const runtime::DeviceDescription& card) try {
  for (int ordinal = 0; Runtime::has_started() && ordinal < Runtime::get().device_count(); ++ordinal) {
    if (Runtime::get().device(ordinal).card()[cudaDevAttrPciBusId] == card[cudaDevAttrPciBusId])
      return card.memory - Runtime::get().memory().available(ordinal);
  }
  return 0;
} catch (const runtime::CudaError&) {
  return 0;  // in a forked child
}

Card describe(const runtime::DeviceDescription& card) {
  const auto get = [&](cudaDeviceAttr attribute) { return unsigned(card[attribute]); };
  return {.name = printable(card.name),
          .uuid = runtime::uuid_text(card),
          .bus_id = fmt::format("{:08X}:{:02X}:{:02X}.0", get(cudaDevAttrPciDomainId), get(cudaDevAttrPciBusId),
                                get(cudaDevAttrPciDeviceId)),
          .domain = get(cudaDevAttrPciDomainId),
          .bus = get(cudaDevAttrPciBusId),
          .device = get(cudaDevAttrPciDeviceId),
          .major = card[cudaDevAttrComputeCapabilityMajor],
          .minor = card[cudaDevAttrComputeCapabilityMinor],
          .memory = card.memory,
          .memory_used = memory_used_on(card),
          .memory_bus_width = get(cudaDevAttrGlobalMemoryBusWidth),
          .clock_mhz = get(cudaDevAttrClockRate) / 1000,
          .memory_clock_mhz = get(cudaDevAttrMemoryClockRate) / 1000,
          .has_ecc = get(cudaDevAttrEccEnabled) != 0,
          .has_peer_access = card.peer_access};
}

}  // namespace
}  // namespace drywarp::nvml

void __cudaDrywarpCards(std::vector<drywarp::nvml::Card>& cards) try {
  using namespace drywarp;
  static const std::vector<runtime::DeviceDescription> installed = [] {
    const Settings settings = Settings::from_environment();
    return runtime::install_cards(runtime::load_device_description(settings.device), settings.gpus);
  }();
  for (const runtime::DeviceDescription& card : installed) cards.push_back(nvml::describe(card));
} catch (const std::exception& error) {
  drywarp::runtime::report_failure_once(drywarp::message_of(error));
}
