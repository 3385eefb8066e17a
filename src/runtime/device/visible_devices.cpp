#include "runtime/device/visible_devices.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "runtime/device/properties.h"
#include "runtime/status.h"

namespace drywarp::runtime {
namespace {

std::optional<size_t> find_card(std::span<const DeviceDescription> cards, std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of(' '), name.size()));
  size_t index = cards.size();
  if (name.starts_with("GPU-")) {
    index = std::ranges::find_if(cards, [&](const auto& card) { return uuid_text(card).starts_with(name); }) -
            cards.begin();
  } else {
    std::from_chars(name.data(), name.data() + name.size(), index);
  }
  return index < cards.size() ? std::optional(index) : std::nullopt;
}

}  // namespace

std::string uuid_text(const DeviceDescription& card) {
  std::string text = "GPU";
  const cudaUUID_t uuid = properties_of(card).uuid;
  for (size_t index = 0; index < sizeof uuid.bytes; ++index) {
    const bool starts_group = index == 0 || (index >= 4 && index <= 10 && index % 2 == 0);
    text += fmt::format("{}{:02x}", starts_group ? "-" : "", uint8_t(uuid.bytes[index]));
  }
  return text;
}

std::vector<DeviceDescription> install_cards(const DeviceDescription& card, unsigned count) {
  std::vector<DeviceDescription> cards(count, card);
  for (unsigned index = 1; index < count; ++index) {
    cards[index].attributes[cudaDevAttrPciBusId] = int((card[cudaDevAttrPciBusId] + index) % 256);
  }
  return cards;
}

std::vector<DeviceDescription> select_cards(std::span<const DeviceDescription> cards, std::string_view list) {
  std::vector<DeviceDescription> selected;
  std::vector<bool> seen(cards.size());
  while (const auto index = find_card(cards, list.substr(0, list.find(',')))) {
    require(!seen[*index], cudaErrorInvalidDevice);
    seen[*index] = true;
    selected.push_back(cards[*index]);
    list = list.find(',') == list.npos ? "" : list.substr(list.find(',') + 1);
  }
  return selected;
}

}  // namespace drywarp::runtime
