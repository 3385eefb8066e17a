#include "runtime/device/description.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <climits>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "machine/memory/address_space.h"
#include "support/error.h"
#include "support/file.h"
#include "support/words.h"

namespace drywarp::runtime {
namespace {

using Json = nlohmann::json;

struct BuiltinDevice {
  std::string_view name;
  std::string_view text;
};

constexpr BuiltinDevice builtin_devices[] = {
#include "builtin_devices.inc"
};

struct NamedAttribute {
  int number;
  std::string_view name;
};

constexpr NamedAttribute named_attributes[] = {
#define ATTRIBUTE(number, name) {number, #name},
#include "runtime/tables/attributes.def"
#undef ATTRIBUTE
};
static_assert(std::size(named_attributes) + 1 == DeviceDescription::attribute_limit);

struct NamedSpeed {
  double Speeds::* member;
  std::string_view name;
};

constexpr NamedSpeed named_speeds[] = {
#define SPEED(name) {&Speeds::name, #name},
#include "runtime/tables/speeds.def"
};

constexpr size_t max_file_size = size_t{1} << 20;

struct Bounds {
  int64_t least;
  int64_t most;
};

// Attributes that the machine divides by or sizes its tables from are held to what it can imitate.
Bounds bounds_of(int attribute) {
  switch (attribute) {
    case cudaDevAttrWarpSize: return {32, 32};
    case cudaDevAttrMaxThreadsPerBlock: return {32, 1024};
    case cudaDevAttrMaxThreadsPerMultiProcessor: return {32, 1 << 16};
    case cudaDevAttrMultiProcessorCount:
    case cudaDevAttrMaxBlocksPerMultiprocessor: return {1, 1 << 12};
    case cudaDevAttrComputeCapabilityMajor: return {5, 12};
    case cudaDevAttrComputeCapabilityMinor: return {0, 9};
    case cudaDevAttrMaxSharedMemoryPerBlock:
    case cudaDevAttrMaxSharedMemoryPerBlockOptin:
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor:
    case cudaDevAttrReservedSharedMemoryPerBlock: return {0, 228 << 10};
    case cudaDevAttrMaxBlockDimX:
    case cudaDevAttrMaxBlockDimY:
    case cudaDevAttrMaxBlockDimZ:
    case cudaDevAttrMaxGridDimX:
    case cudaDevAttrMaxRegistersPerBlock:
    case cudaDevAttrMaxRegistersPerMultiprocessor:
    case cudaDevAttrClockRate: return {1, INT_MAX};
    case cudaDevAttrMaxGridDimY:
    case cudaDevAttrMaxGridDimZ: return {1, 65535};
    case cudaDevAttrNumaId:
    case cudaDevAttrHostNumaId: return {-1, INT_MAX};
    case cudaDevAttrGpuPciDeviceId:
    case cudaDevAttrGpuPciSubsystemId: return {INT_MIN, INT_MAX};
    default: return {0, INT_MAX};
  }
}

const BuiltinDevice* find_builtin(std::string_view name) {
  const auto* found = std::ranges::find(builtin_devices, name, &BuiltinDevice::name);
  return found == std::end(builtin_devices) ? nullptr : found;
}

class Reader {
 public:
  Reader(std::string_view origin, std::string_view text) : origin_(origin) {
    if (text.size() > max_file_size) reject("it is larger than 1 MiB");
    try {
      file_ = Json::parse(text);
    } catch (const Json::exception& error) {
      const std::string_view reason = error.what();
      reject(fmt::format("not valid JSON: {}", reason.substr(reason.find("] ") + 2)));
    }
    if (!file_.is_object()) reject("expected a JSON object");
  }

  DeviceDescription read() const {
    if (!file_.contains("version") || file_["version"] != DeviceDescription::file_version) {
      reject(fmt::format("\"version\" must be {}", DeviceDescription::file_version));
    }
    constexpr std::string_view fields[] = {"version", "name",        "source",     "base",
                                           "memory",  "peer_access", "attributes", "speeds"};
    for (const auto& item : file_.items()) {
      if (std::ranges::count(fields, item.key()) == 0) {
        reject(fmt::format("unknown field \"{}\"; the fields are {}", item.key(), fmt::join(fields, ", ")));
      }
    }

    const bool derived = file_.contains("base");
    DeviceDescription card = derived ? read_base() : DeviceDescription{};
    if (!derived || file_.contains("name")) card.name = text("name");
    if (card.name.empty() || card.name.size() >= sizeof cudaDeviceProp::name)
      reject("\"name\" must have 1 to 255 bytes");
    const std::string source = file_.contains("source") ? text("source") : "published";
    if (source != "measured" && source != "published") reject(R"("source" must be "measured" or "published")");
    card.measured = source == "measured";
    if (!derived || file_.contains("memory")) {
      using machine::AddressSpace;
      card.memory = integer(field("memory"), "memory", {AddressSpace::page_size, AddressSpace::region_size});
    }
    if (file_.contains("peer_access")) {
      if (!file_["peer_access"].is_boolean()) reject(R"("peer_access" must be true or false)");
      card.peer_access = file_["peer_access"].get<bool>();
    }
    if (!derived || file_.contains("attributes")) read_attributes(card, derived);
    if (!derived && origin_ != default_card) card.speeds = load_device_description(default_card).speeds;
    if (file_.contains("speeds")) read_speeds(card.speeds);
    return card;
  }

 private:
  [[noreturn]] void reject(std::string_view reason) const {
    throw Error(fmt::format("device file {}: {}", origin_, printable(reason.substr(0, 1000))));
  }

  const Json& field(const char* name) const {
    if (!file_.contains(name)) reject(fmt::format(R"("{}" is missing; give it, or name a card as "base")", name));
    return file_[name];
  }

  std::string text(const char* name) const {
    if (!field(name).is_string()) reject(fmt::format("\"{}\" must be a string", name));
    return field(name).get<std::string>();
  }

  int64_t integer(const Json& value, std::string_view name, Bounds bounds) const {
    if (!value.is_number_integer() || value.get<double>() < double(bounds.least) ||
        value.get<double>() > double(bounds.most)) {
      reject(fmt::format("\"{}\" must be an integer from {} to {}", name, bounds.least, bounds.most));
    }
    return value.get<int64_t>();
  }

  DeviceDescription read_base() const {
    const BuiltinDevice* base = find_builtin(text("base"));
    if (base == nullptr) reject(fmt::format("\"base\" must be one of {}", fmt::join(builtin_device_names(), ", ")));
    return Reader(base->name, base->text).read();
  }

  void read_attributes(DeviceDescription& card, bool derived) const {
    const Json& given = field("attributes");
    if (!given.is_object()) reject("\"attributes\" must be an object");
    for (const auto& item : given.items()) {
      const auto* known = std::ranges::find(named_attributes, item.key(), &NamedAttribute::name);
      if (known == std::end(named_attributes)) {
        reject(fmt::format(R"(unknown attribute "{}"; names are those of cudaDeviceAttr without "cudaDevAttr")",
                           item.key()));
      }
      card.attributes[known->number] = int(integer(item.value(), known->name, bounds_of(known->number)));
    }
    if (derived) return;
    for (const NamedAttribute& attribute : named_attributes) {
      if (!given.contains(attribute.name)) {
        reject(fmt::format(R"(attribute "{}" is missing; give it, or name a card as "base")", attribute.name));
      }
    }
  }

  void read_speeds(Speeds& speeds) const {
    if (!file_["speeds"].is_object()) reject("\"speeds\" must be an object");
    for (const auto& item : file_["speeds"].items()) {
      const auto* known = std::ranges::find(named_speeds, item.key(), &NamedSpeed::name);
      if (known == std::end(named_speeds))
        reject(fmt::format(R"(unknown speed "{}"; devices/{}.json lists them all)", item.key(), default_card));
      if (!item.value().is_number() || item.value().get<double>() < 1e-6 || item.value().get<double>() > 1e9)
        reject(fmt::format("\"{}\" must be a number from 1e-6 to 1e9", item.key()));
      speeds.*known->member = item.value().get<double>();
    }
  }

  std::string_view origin_;
  Json file_;
};

}  // namespace

std::vector<std::string_view> builtin_device_names() {
  std::vector<std::string_view> names;
  for (const BuiltinDevice& device : builtin_devices) names.push_back(device.name);
  return names;
}

DeviceDescription load_device_description(std::string_view name_or_path) {
  if (name_or_path.empty()) name_or_path = default_card;
  if (const BuiltinDevice* builtin = find_builtin(name_or_path)) return Reader(builtin->name, builtin->text).read();
  std::error_code ignored;
  if (!std::filesystem::exists(name_or_path, ignored)) {
    throw Error(fmt::format("no card or device file is called '{}'; the cards are {}", name_or_path,
                            fmt::join(builtin_device_names(), ", ")));
  }
  // Each process reads it anew, so a pipe would not do.
  const MappedFile file(name_or_path);
  return Reader(name_or_path, file.bytes()).read();
}

}  // namespace drywarp::runtime
