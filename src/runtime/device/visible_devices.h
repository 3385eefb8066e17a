// Which of the virtual cards a process sees, and in which order.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "runtime/device/description.h"

namespace drywarp::runtime {

// `count` copies of a card, each with a bus address and so a UUID of its own.
std::vector<DeviceDescription> install_cards(const DeviceDescription& card, unsigned count);

// "GPU-" and its UUID.
std::string uuid_text(const DeviceDescription& card);

// Follows CUDA_VISIBLE_DEVICES: a list of indices or UUID prefixes, which ends at the first that names no card.
std::vector<DeviceDescription> select_cards(std::span<const DeviceDescription> cards, std::string_view list);

}  // namespace drywarp::runtime
