// The table of NVIDIA's libraries that talk to the driver.
#include "libraries.h"

#include <array>

namespace drywarp::loader {
namespace {

struct Library {
  std::string_view file_prefix;
  std::string_view title;
};

// Those that only compile (NVRTC, nvJitLink) or annotate (NVTX) work as they are.
constexpr auto unavailable = std::to_array<Library>({
    {"libcuda.so", "the CUDA driver API"},
    {"libcudart.so", "a CUDA runtime other than version 13"},
    {"libcublas.so", "cuBLAS"},
    {"libcublasLt.so", "cuBLASLt"},
    {"libcudnn", "cuDNN"},
    {"libcufft", "cuFFT"},
    {"libcupti.so", "CUPTI"},
    {"libcurand.so", "cuRAND's host API"},
    {"libcusolver", "cuSOLVER"},
    {"libcusparse", "cuSPARSE"},
    {"libnccl.so", "NCCL"},
    {"libnpp", "NPP"},
    {"libnvidia-ml.so", "NVML"},
    {"libnvjpeg", "nvJPEG"},
});

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

bool is_replaced(std::string_view library) {
  const std::string_view name = file_name(library);
  return library == library_name || name == "libcudart.so" || name.starts_with("libcudart.so.13");
}

std::optional<std::string> why_unavailable(std::string_view library) {
  const std::string_view name = file_name(library);
  for (const auto& [file_prefix, title] : unavailable) {
    if (name.starts_with(file_prefix)) {
      return std::string(name) + " (" + std::string(title) + "), which drywarp does not provide yet";
    }
  }
  return std::nullopt;
}

}  // namespace drywarp::loader
