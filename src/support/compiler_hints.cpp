#include "support/compiler_hints.h"

#include "support/words.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>

namespace drywarp {
namespace {

using Phrases = std::initializer_list<std::string_view>;

bool mentions(std::string_view text, Phrases phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return text.find(phrase) != text.npos; });
}

// nvcc puts a name between double quotes, and clang between single ones.
bool quotes(std::string_view error, Phrases names) {
  return std::ranges::any_of(names, [&](std::string_view name) {
    return mentions(error, {fmt::format("\"{}\"", name), fmt::format("'{}'", name)});
  });
}

struct RemovedField {
  std::string_view name;
  std::string_view attribute;
};

constexpr auto removed_fields = std::to_array<RemovedField>({
    {"clockRate", "cudaDevAttrClockRate"},
    {"memoryClockRate", "cudaDevAttrMemoryClockRate"},
    {"deviceOverlap", "cudaDevAttrGpuOverlap"},
    {"kernelExecTimeoutEnabled", "cudaDevAttrKernelExecTimeout"},
    {"computeMode", "cudaDevAttrComputeMode"},
    {"maxTexture1DLinear", "cudaDevAttrMaxTexture1DLinearWidth"},
    {"singleToDoublePrecisionPerfRatio", "cudaDevAttrSingleToDoublePrecisionPerfRatio"},
});

std::string hint_for_field(std::string_view error) {
  for (const auto& [name, attribute] : removed_fields) {
    if (quotes(error, {name})) {
      return fmt::format("CUDA 13 has no cudaDeviceProp::{}; call cudaDeviceGetAttribute(&value, {}, device)", name,
                         attribute);
    }
  }
  return quotes(error, {"cooperativeMultiDeviceLaunch"})
             ? "CUDA 13 has no launches on several devices at once; launch on each device by itself"
             : "";
}

// For one line that reports an error. Empty where there is nothing to add.
std::string hint_for(std::string_view error) {
  if (quotes(error, {"__shfl", "__shfl_up", "__shfl_down", "__shfl_xor"}) ||
      mentions(error, {"'shfl' without", "llvm.nvvm.shfl."})) {
    return "since sm_70 a shuffle names the lanes that take part: write __shfl_down_sync(0xffffffff, value, delta) for "
           "__shfl_down(value, delta), and the others likewise";
  }
  if (quotes(error, {"__any", "__all", "__ballot"}) || mentions(error, {"'vote' without", "llvm.nvvm.vote."})) {
    return "since sm_70 a vote names the lanes that take part: write __any_sync(0xffffffff, condition) for "
           "__any(condition), and __all and __ballot likewise";
  }
  if (quotes(error, {"cudaDeviceSynchronize"}) &&
      mentions(error, {"__host__", "device code", "no matching function"})) {
    return "since CUDA 12 a kernel cannot wait for its children with cudaDeviceSynchronize; move what follows it into "
           "a kernel of its own, and launch that with <<<grid, block, 0, cudaStreamTailLaunch>>>";
  }
  if (quotes(error, {"cudaDeviceProp"})) return hint_for_field(error);
  if (quotes(error, {"cudaThreadSynchronize", "cudaThreadExit", "cudaThreadSetLimit", "cudaThreadGetLimit",
                     "cudaThreadSetCacheConfig", "cudaThreadGetCacheConfig"})) {
    return "CUDA 13 has no cudaThread functions; write cudaDeviceSynchronize for cudaThreadSynchronize, "
           "cudaDeviceReset for cudaThreadExit, and so on";
  }
  if (quotes(error, {"cudaMemPrefetchAsync", "cudaMemAdvise"}) || mentions(error, {"to \"cudaMemLocation\""})) {
    return "in CUDA 13 cudaMemPrefetchAsync and cudaMemAdvise take cudaMemLocation{cudaMemLocationTypeDevice, device} "
           "for the device, and cudaMemPrefetchAsync takes flags (0) before its stream";
  }
  if (quotes(error, {"cudaBindTexture", "cudaBindTexture2D", "cudaBindTextureToArray", "cudaUnbindTexture"}) ||
      mentions(error, {"texture is not a template", "no template named 'texture'"})) {
    return "CUDA 12 removed texture references; make a cudaTextureObject_t with cudaCreateTextureObject, and pass it "
           "to the kernel";
  }
  if (mentions(error, {"helper_cuda.h", "helper_functions.h"}))
    return "that header belongs to NVIDIA's cuda-samples; name its folder with -Icuda-samples/Common, for a .cu "
           "argument in --flags";
  for (const char* library : {"cublas", "cufft", "curand", "cusolver", "cusparse", "nvrtc"}) {
    if (mentions(error, {fmt::format(": {}", library)}) && mentions(error, {".h: No such file"})) {
      return fmt::format(
          "this toolkit lacks that library's headers; among NVIDIA's wheels they come with "
          "pip install 'cuda-toolkit[{}]'",
          library);
    }
  }
  if (mentions(error, {"Unsupported gpu architecture"}))
    return "nvcc 13 knows sm_75 and later; leave -arch out or write -arch=sm_75, or choose an nvcc 12, for a .cu "
           "argument with --compiler";
  return "";
}

std::string hint_for_link(const std::vector<std::string>& arguments) {
  const bool names_source = std::ranges::any_of(arguments, [](const std::filesystem::path& argument) {
    return argument.extension() == ".cu" || argument.extension() == ".cpp" || argument.extension() == ".c";
  });
  return std::string(names_source ? "what follows the first source is passed to the program; " : "") +
         "name each further source with --source FILE, and libraries with --flags -lNAME, before the first source";
}

}  // namespace

bool needs_relocatable_code(std::string_view errors) {
  return mentions(errors, {"separate compilation", "Unresolved extern", "requires relocatable device code"});
}

bool needs_openmp(std::string_view errors) { return mentions(errors, {"reference to `omp_"}); }

bool lacks_definitions(std::string_view errors) {
  return mentions(errors, {"undefined reference to", "Undefined reference to"});
}

std::string hints_for(std::string_view errors) {
  std::string hints;
  for (const std::string_view line : split_lines(errors)) {
    const std::string hint = mentions(line, {"error", "fatal"}) ? hint_for(line) : "";
    if (!mentions(hints, {hint})) hints += "\n  help: " + hint;
  }
  return hints;
}

std::string hints_for(std::string_view errors, std::string_view source, const std::vector<std::string>& arguments) {
  const bool is_utf16 = source.starts_with("\xFF\xFE") || source.starts_with("\xFE\xFF");
  return (is_utf16 ? "\n  help: it is saved as UTF-16; save it as UTF-8" : "") + hints_for(errors) +
         (lacks_definitions(errors) ? "\n  help: " + hint_for_link(arguments) : "");
}

}  // namespace drywarp
