// NVRTC is the real one. This wrapper notes the PTX behind each cubin, since that is what the virtual GPU runs.
#pragma GCC visibility push(default)
#include <nvrtc.h>
#pragma GCC visibility pop

#include <algorithm>
#include <vector>

#include "replacement/real_library.h"

namespace drywarp::replacement {

const Statuses statuses{.not_supported = NVRTC_ERROR_INTERNAL_ERROR,
                        .out_of_memory = NVRTC_ERROR_OUT_OF_MEMORY,
                        .execution_failed = NVRTC_ERROR_INTERNAL_ERROR,
                        .name = [](int status) { return nvrtcGetErrorString(nvrtcResult(status)); }};

namespace {

void add_own_options(std::vector<const char*>& options) {
  const auto lacks = [&](std::initializer_list<std::string_view> spellings) {
    return std::ranges::none_of(options, [&](const char* option) {
      return option != nullptr && std::ranges::count(spellings, std::string_view(option)) != 0;
    });
  };
  // From 12.9 on it has a cache, which it reaches through the driver's private tables.
  int major = 0;
  int minor = 0;
  nvrtcVersion(&major, &minor);
  if (std::pair(major, minor) >= std::pair(12, 9) && lacks({"--no-cache", "-no-cache"}))
    options.push_back("--no-cache");
  if (services().is_observed() && lacks({"--generate-line-info", "-lineinfo", "--device-debug", "-G"}))
    options.push_back("--generate-line-info");
}

// Empty where the options have asked for no such product.
std::string product_of(nvrtcProgram program, decltype(nvrtcGetPTXSize) get_size, decltype(nvrtcGetPTX) get) {
  size_t size = 0;
  if (get_size(program, &size) != NVRTC_SUCCESS || size <= 1) return {};
  std::string bytes(size, '\0');
  return get(program, bytes.data()) == NVRTC_SUCCESS ? bytes : "";
}

}  // namespace
}  // namespace drywarp::replacement

using namespace drywarp::replacement;

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* name, int count,
                               const char* const* headers, const char* const* header_names) {
  const bool is_whole =
      source != nullptr && count >= 0 && (count == 0 || (headers != nullptr && header_names != nullptr));
  if (!is_whole || !services().is_observed())
    return REAL(nvrtcCreateProgram, program, source, name, count, headers, header_names);
  std::vector<std::string> texts;
  std::vector<const char*> traced;
  texts.reserve(count);
  for (int index = 0; index < count; ++index) {
    const bool is_given = headers[index] != nullptr && header_names[index] != nullptr;
    traced.push_back(is_given ? texts.emplace_back(services().keep_source(headers[index], header_names[index])).c_str()
                              : nullptr);
  }
  const std::string text = services().keep_source(source, name != nullptr ? name : "");
  return REAL(nvrtcCreateProgram, program, text.c_str(), name, count, traced.data(), header_names);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* given) {
  if (count < 0 || (count != 0 && given == nullptr)) return REAL(nvrtcCompileProgram, program, count, given);
  nvrtcResult compiled = NVRTC_SUCCESS;
  const nvrtcResult noted = call(__func__, [&] {
    std::vector<const char*> options(given, given + count);
    add_own_options(options);
    compiled = REAL(nvrtcCompileProgram, program, int(options.size()), options.data());
    if (compiled != NVRTC_SUCCESS) return;
    const std::string cubin = product_of(program, nvrtcGetCUBINSize, nvrtcGetCUBIN);
    if (cubin.empty()) return;
    const std::string text = product_of(program, nvrtcGetPTXSize, nvrtcGetPTX);
    if (!text.empty()) services().remember_ptx(cubin, text.c_str());
  });
  return compiled != NVRTC_SUCCESS ? compiled : noted;
}

PASS_ON(nvrtcAddNameExpression, 2)
PASS_ON(nvrtcDestroyProgram, 1)
PASS_ON(nvrtcGetCUBIN, 2)
PASS_ON(nvrtcGetCUBINSize, 2)
PASS_ON(nvrtcGetErrorString, 1)
PASS_ON(nvrtcGetLTOIR, 2)
PASS_ON(nvrtcGetLTOIRSize, 2)
PASS_ON(nvrtcGetLoweredName, 3)
PASS_ON(nvrtcGetNumSupportedArchs, 1)
PASS_ON(nvrtcGetOptiXIR, 2)
PASS_ON(nvrtcGetOptiXIRSize, 2)
PASS_ON(nvrtcGetPCHCreateStatus, 1)
PASS_ON(nvrtcGetPCHHeapSize, 1)
PASS_ON(nvrtcGetPCHHeapSizeRequired, 2)
PASS_ON(nvrtcGetPTX, 2)
PASS_ON(nvrtcGetPTXSize, 2)
PASS_ON(nvrtcGetProgramLog, 2)
PASS_ON(nvrtcGetProgramLogSize, 2)
PASS_ON(nvrtcGetSupportedArchs, 1)
PASS_ON(nvrtcSetFlowCallback, 3)
PASS_ON(nvrtcSetPCHHeapSize, 1)
PASS_ON(nvrtcVersion, 2)
PASS_ON_NEWER(nvrtcGetBundledHeadersInfo)
PASS_ON_NEWER(nvrtcGetTileIR)
PASS_ON_NEWER(nvrtcGetTileIRSize)
PASS_ON_NEWER(nvrtcInstallBundledHeaders)
PASS_ON_NEWER(nvrtcRemoveBundledHeaders)
