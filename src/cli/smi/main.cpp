// Answers the questions that scripts put to nvidia-smi, by asking the virtual GPU as any CUDA program would.
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace drywarp::smi {
namespace {

constexpr const char* usage =
    "drywarp's nvidia-smi describes the virtual GPU. It takes no option, -L, or\n"
    "  --query-gpu=FIELDS --format=csv[,noheader][,nounits] [-i CARDS]";

// The first series of drivers for CUDA 13.
constexpr const char* driver_version = "580.00";

struct Value {
  std::string field;
  std::string text;
  std::string unit;
};

using Card = std::vector<Value>;

// Not linked, since the runtime is there only below the command.
template <class... Arguments>
void call(const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<cudaError_t (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name));
  if (function == nullptr) throw std::runtime_error("there is no virtual GPU here; try `drywarp run nvidia-smi`");
  if (function(arguments...) != cudaSuccess) throw std::runtime_error("the virtual GPU does not start");
}

std::string uuid_of(const cudaDeviceProp& card) {
  std::string text;
  for (const char byte : card.uuid.bytes) text += fmt::format("{:02x}", uint8_t(byte));
  for (const size_t dash : {20, 16, 12, 8}) text.insert(dash, "-");
  return "GPU-" + text;
}

Card describe(int index, int count) {
  cudaDeviceProp card{};
  call("cudaGetDeviceProperties", &card, index);
  const auto megahertz = [&](cudaDeviceAttr attribute) {
    int kilohertz = 0;
    call("cudaDeviceGetAttribute", &kilohertz, attribute, index);
    return std::to_string(kilohertz / 1000);
  };
  // Each process has its own virtual cards, so these are always idle and empty.
  const std::string memory = std::to_string(card.totalGlobalMem >> 20);
  return {{"index", std::to_string(index)},
          {"count", std::to_string(count)},
          {"name", card.name},
          {"uuid", uuid_of(card)},
          {"compute_cap", fmt::format("{}.{}", card.major, card.minor)},
          {"compute_mode", "Default"},
          {"driver_version", driver_version},
          {"pci.bus_id", fmt::format("{:08X}:{:02X}:{:02X}.0", card.pciDomainID, card.pciBusID, card.pciDeviceID)},
          {"memory.total", memory, "MiB"},
          {"memory.free", memory, "MiB"},
          {"memory.used", "0", "MiB"},
          {"utilization.gpu", "0", "%"},
          {"utilization.memory", "0", "%"},
          {"clocks.max.sm", megahertz(cudaDevAttrClockRate), "MHz"},
          {"clocks.max.memory", megahertz(cudaDevAttrMemoryClockRate), "MHz"},
          {"temperature.gpu", "[N/A]"},
          {"power.draw", "[N/A]"},
          {"power.limit", "[N/A]"}};
}

const Value& value_of(const Card& card, std::string field) {
  if (field.starts_with("gpu_")) field = field == "gpu_bus_id" ? "pci.bus_id" : field.substr(4);
  const auto found = std::ranges::find(card, field, &Value::field);
  if (found != card.end()) return *found;
  std::string fields;
  for (const Value& value : card) fields += ' ' + value.field;
  throw std::runtime_error(fmt::format("the virtual GPU has no field '{}'; it has{}", field, fields));
}

std::vector<std::string> split(const std::string& list) {
  std::vector<std::string> items(1);
  for (const char letter : list) {
    if (letter == ',') items.emplace_back();
    if (letter != ',' && letter != ' ') items.back() += letter;
  }
  return items;
}

// All cards, or those that `chosen` names by index, UUID or bus address.
std::vector<Card> find_cards(const std::optional<std::string>& chosen) {
  unsetenv("CUDA_VISIBLE_DEVICES");  // as NVIDIA's ignores it
  int count = 0;
  call("cudaGetDeviceCount", &count);
  std::vector<Card> all(count), cards;
  for (int index = 0; index < count; ++index) all[index] = describe(index, count);
  if (!chosen) return all;
  for (const std::string& name : split(*chosen)) {
    const auto card = std::ranges::find_if(all, [&](const Card& each) {
      return name == value_of(each, "index").text || name == value_of(each, "uuid").text ||
             name == value_of(each, "pci.bus_id").text;
    });
    if (card == all.end()) throw std::runtime_error(fmt::format("there is no card '{}'; see drywarp's --gpus", name));
    cards.push_back(*card);
  }
  return cards;
}

std::string query(const std::vector<Card>& cards, const std::string& fields, const std::string& format) {
  const auto has = [words = split(format)](const char* word) { return std::ranges::count(words, word) != 0; };
  if (!has("csv")) throw std::runtime_error("--query-gpu needs --format=csv");
  const auto row = [&](const Card& card, bool is_header) {
    std::string text;
    for (const std::string& field : split(fields)) {
      const auto& [name, value, unit] = value_of(card, field);
      text += (text.empty() ? "" : ", ") + (is_header ? name : value);
      if (!unit.empty()) text += is_header ? " [" + unit + ']' : has("nounits") ? "" : ' ' + unit;
    }
    return text + '\n';
  };
  std::string text = has("noheader") ? "" : row(cards.front(), true);
  for (const Card& card : cards) text += row(card, false);
  return text;
}

std::string overview(const std::vector<Card>& cards, bool is_list) {
  int cuda = 0;
  call("cudaDriverGetVersion", &cuda);
  std::string text = is_list ? ""
                             : fmt::format(
                                   "NVIDIA-SMI {0}   Driver Version: {0}   CUDA Version: {1}.{2}   "
                                   "(drywarp's virtual GPU)\n",
                                   driver_version, cuda / 1000, cuda % 1000 / 10);
  for (const Card& card : cards) {
    const auto get = [&](const char* field) { return value_of(card, field).text; };
    text += is_list ? fmt::format("GPU {}: {} (UUID: {})\n", get("index"), get("name"), get("uuid"))
                    : fmt::format("{:>3}  {}  {}  0MiB / {}MiB\n", get("index"), get("name"), get("pci.bus_id"),
                                  get("memory.total"));
  }
  return text;
}

std::string answer(const std::vector<std::string>& words) {
  std::optional<std::string> fields, format, chosen;
  bool is_list = false;
  for (size_t at = 0; at < words.size(); ++at) {
    const size_t equals = words[at].find('=');
    const std::string name = words[at].substr(0, equals);
    if (name == "-h" || name == "--help") return std::string(usage) + '\n';
    if (name == "-L" || name == "--list-gpus") {
      is_list = true;
      continue;
    }
    auto* value = name == "--query-gpu"            ? &fields
                  : name == "--format"             ? &format
                  : name == "-i" || name == "--id" ? &chosen
                                                   : nullptr;
    if (value == nullptr || (equals == std::string::npos && at + 1 == words.size()))
      throw std::runtime_error(fmt::format("cannot answer '{}'\n  help: {}", words[at], usage));
    *value = equals != std::string::npos ? words[at].substr(equals + 1) : words[++at];
  }
  const std::vector<Card> cards = find_cards(chosen);
  return fields ? query(cards, *fields, format.value_or("")) : overview(cards, is_list);
}

}  // namespace
}  // namespace drywarp::smi

int main(int count, char** words) {
  try {
    std::fputs(drywarp::smi::answer({words + 1, words + count}).c_str(), stdout);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "nvidia-smi: %s\n", error.what());
    return 2;
  }
}
