// The replacement of libnvidia-ml.so.1. The toolkit need not have its header, so the few types are spelt out here. Any
// other function answers "not supported", as on a card that lacks the feature (loader/missing_functions.h).
#include "cards.h"

#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

namespace {

using namespace drywarp::nvml;

enum Status : int {  // NOLINT(performance-enum-size)
  success = 0,
  uninitialized = 1,
  invalid_argument = 2,
  not_supported = 3,
  not_found = 6,
  insufficient_size = 7,
  driver_not_loaded = 9,
};

// One more than the card's index.
using Handle = uintptr_t;

struct Memory {
  uint64_t total, free, used;
};

struct MemoryV2 {
  unsigned version;
  uint64_t total, reserved, free, used;
};

struct PciInfo {
  std::array<char, 16> legacy_bus_id;
  unsigned domain, bus, device, device_id, subsystem_id;
  std::array<char, 32> bus_id;
};

struct ProcessInfo {
  unsigned pid;
  uint64_t memory_used;
};

struct ProcessInfoV2 : ProcessInfo {
  unsigned gpu_instance = UINT32_MAX, compute_instance = UINT32_MAX;
};

std::atomic<int> initializations = 0;

std::vector<Card> all_cards() {
  std::vector<Card> cards;
  if (__cudaDrywarpCards != nullptr) __cudaDrywarpCards(cards);
  return cards;
}

template <class Value>
Status give(Value* result, std::type_identity_t<Value> value) {
  if (initializations <= 0) return uninitialized;
  if (result == nullptr) return invalid_argument;
  *result = value;
  return success;
}

Status give_text(char* result, unsigned size, const std::string& text) {
  if (result != nullptr && size <= text.size()) return insufficient_size;
  const Status status = give(result, '\0');
  if (status == success) std::copy_n(text.c_str(), text.size() + 1, result);
  return status;
}

template <class Answer>
Status about(Handle handle, Answer answer) {
  const std::vector<Card> cards = all_cards();
  return initializations <= 0        ? uninitialized
         : handle - 1 < cards.size() ? answer(cards[handle - 1])
                                     : invalid_argument;
}

template <class Test>
Status find_card(const char* name, Handle* handle, Test fits) {
  if (name == nullptr) return invalid_argument;
  const std::vector<Card> cards = all_cards();
  const auto found = std::ranges::find_if(cards, fits);
  return found != cards.end() ? give(handle, found - cards.begin() + 1) : not_found;
}

// A process is listed once it holds memory.
template <class Info>
Status list_processes(const Card& card, unsigned* count, Info* processes) {
  if (count == nullptr) return invalid_argument;
  const unsigned room = std::exchange(*count, card.memory_used != 0 ? 1 : 0);
  if (*count == 0) return success;
  return room == 0 ? insufficient_size : give(processes, Info{ProcessInfo{unsigned(getpid()), card.memory_used}});
}

Status give_clock(const Card& card, int domain, unsigned* megahertz) {
  constexpr int memory = 2;
  return domain > memory ? not_supported : give(megahertz, domain == memory ? card.memory_clock_mhz : card.clock_mhz);
}

Status give_pci_info(const Card& card, PciInfo* result) {
  constexpr unsigned nvidia = 0x10de;
  PciInfo info{{}, card.domain, card.bus, card.device, nvidia, nvidia, {}};
  card.bus_id.copy(info.bus_id.data(), info.bus_id.size() - 1);
  card.bus_id.copy(info.legacy_bus_id.data(), info.legacy_bus_id.size() - 1, 4);
  return give(result, info);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define EXPORT extern "C" [[gnu::visibility("default")]]
#define ALIAS(name, function) EXPORT [[gnu::alias(#function)]] decltype(function) name;
// Defines nvmlDeviceNAME(handle, parameters...), whose `answer` may use `card`.
#define OF_CARD(name, answer, ...)                                                   \
  EXPORT int nvmlDevice##name(Handle handle, __VA_ARGS__) {                          \
    return about(handle, [&]([[maybe_unused]] const Card& card) { return answer; }); \
  }

EXPORT int nvmlInitWithFlags(unsigned /*flags*/) {
  if (all_cards().empty()) return driver_not_loaded;
  ++initializations;
  return success;
}
EXPORT int nvmlInit_v2() { return nvmlInitWithFlags(0); }
ALIAS(nvmlInit, nvmlInit_v2)

EXPORT int nvmlShutdown() {
  if (initializations <= 0) return uninitialized;
  --initializations;
  return success;
}

EXPORT const char* nvmlErrorString(int status) {
  switch (status) {
    case success: return "Success";
    case uninitialized: return "Uninitialized";
    case invalid_argument: return "Invalid Argument";
    case not_supported: return "Not Supported";
    case not_found: return "Not Found";
    case insufficient_size: return "Insufficient Size";
    case driver_not_loaded: return "Driver Not Loaded";
    default: return "Unknown Error";
  }
}

EXPORT int nvmlSystemGetDriverVersion(char* text, unsigned size) { return give_text(text, size, driver_version); }
EXPORT int nvmlSystemGetNVMLVersion(char* text, unsigned size) {
  return give_text(text, size, std::to_string(cuda_version / 1000) + '.' + driver_version);
}
EXPORT int nvmlSystemGetCudaDriverVersion_v2(int* version) {
  if (version == nullptr) return invalid_argument;
  *version = cuda_version;
  return success;
}
ALIAS(nvmlSystemGetCudaDriverVersion, nvmlSystemGetCudaDriverVersion_v2)

EXPORT int nvmlDeviceGetCount_v2(unsigned* count) { return give(count, all_cards().size()); }
ALIAS(nvmlDeviceGetCount, nvmlDeviceGetCount_v2)

EXPORT int nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* handle) {
  return about(Handle{index} + 1, [&](const Card&) { return give(handle, index + 1); });
}
ALIAS(nvmlDeviceGetHandleByIndex, nvmlDeviceGetHandleByIndex_v2)

EXPORT int nvmlDeviceGetHandleByUUID(const char* uuid, Handle* handle) {
  return find_card(uuid, handle, [&](const Card& card) { return card.uuid == uuid; });
}

// The domain may have any number of digits, or be left out.
EXPORT int nvmlDeviceGetHandleByPciBusId_v2(const char* id, Handle* handle) {
  return find_card(id, handle, [&](const Card& card) {
    const size_t size = std::string_view(id).size();
    return size >= sizeof "00:00.0" - 1 && size <= card.bus_id.size() &&
           strcasecmp(id, &card.bus_id[card.bus_id.size() - size]) == 0;
  });
}
ALIAS(nvmlDeviceGetHandleByPciBusId, nvmlDeviceGetHandleByPciBusId_v2)

OF_CARD(GetIndex, give(index, handle - 1), unsigned* index)
OF_CARD(GetMinorNumber, give(number, handle - 1), unsigned* number)
OF_CARD(GetName, give_text(text, size, card.name), char* text, unsigned size)
OF_CARD(GetUUID, give_text(text, size, card.uuid), char* text, unsigned size)
OF_CARD(GetPciInfo_v3, give_pci_info(card, info), PciInfo* info)
OF_CARD(GetCudaComputeCapability, std::max(give(major, card.major), give(minor, card.minor)), int* major, int* minor)
OF_CARD(GetComputeMode, give(mode, 0), int* mode)
OF_CARD(GetPersistenceMode, give(mode, 1), int* mode)
OF_CARD(GetDisplayActive, give(mode, 0), int* mode)
OF_CARD(GetVirtualizationMode, give(mode, 0), int* mode)
OF_CARD(IsMigDeviceHandle, give(is_mig, 0), unsigned* is_mig)
OF_CARD(GetPerformanceState, give(state, 0), int* state)
OF_CARD(GetEccMode, std::max(give(now, card.has_ecc), give(pending, card.has_ecc)), int* now, int* pending)
OF_CARD(GetMaxPcieLinkGeneration, give(generation, card.pcie_generation()), unsigned* generation)
ALIAS(nvmlDeviceGetCurrPcieLinkGeneration, nvmlDeviceGetMaxPcieLinkGeneration)
OF_CARD(GetMaxPcieLinkWidth, give(lanes, Card::pcie_lanes), unsigned* lanes)
ALIAS(nvmlDeviceGetCurrPcieLinkWidth, nvmlDeviceGetMaxPcieLinkWidth)
OF_CARD(GetMemoryBusWidth, give(bits, card.memory_bus_width), unsigned* bits)
OF_CARD(GetMemoryInfo, give(info, {card.memory, card.memory - card.memory_used, card.memory_used}), Memory* info)
OF_CARD(GetMemoryInfo_v2,
        give(info,
             {info != nullptr ? info->version : 0, card.memory, 0, card.memory - card.memory_used, card.memory_used}),
        MemoryV2* info)
OF_CARD(GetClockInfo, give_clock(card, domain, megahertz), int domain, unsigned* megahertz)
OF_CARD(GetMaxClockInfo, give_clock(card, domain, megahertz), int domain, unsigned* megahertz)
OF_CARD(GetUtilizationRates, give(percents, {}), std::array<unsigned, 2>* percents)
OF_CARD(GetTemperature, sensor == 0 ? give(celsius, idle_celsius) : invalid_argument, int sensor, unsigned* celsius)
OF_CARD(GetPowerUsage, give(milliwatts, idle_watts * 1000), unsigned* milliwatts)
OF_CARD(GetComputeRunningProcesses, list_processes(card, count, list), unsigned* count, ProcessInfo* list)
OF_CARD(GetComputeRunningProcesses_v3, list_processes(card, count, list), unsigned* count, ProcessInfoV2* list)
ALIAS(nvmlDeviceGetComputeRunningProcesses_v2, nvmlDeviceGetComputeRunningProcesses_v3)
OF_CARD(GetGraphicsRunningProcesses_v3, give(count, 0), unsigned* count)
ALIAS(nvmlDeviceGetGraphicsRunningProcesses_v2, nvmlDeviceGetGraphicsRunningProcesses_v3)
ALIAS(nvmlDeviceGetGraphicsRunningProcesses, nvmlDeviceGetGraphicsRunningProcesses_v3)

// Reading, writing and atomics work where the cards are peers; the index 2 asks for NVLink, which they lack.
EXPORT int nvmlDeviceGetP2PStatus(Handle first, Handle second, int capability, int* status) {
  constexpr int works = 0, does_not = 5;
  const auto answer = [&](const Card& card) {
    return give(status, card.has_peer_access && capability != 2 ? works : does_not);
  };
  return about(first, [&](const Card&) { return about(second, answer); });
}
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)
