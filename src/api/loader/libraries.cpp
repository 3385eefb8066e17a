#include "libraries.h"

#include <unistd.h>

#include <array>

namespace drywarp::loader {
namespace {

using enum NvidiaLibrary::Role;

// Those that only annotate (NVTX) or that no wrapper needs to see (NVVM) work as they are. A longer prefix comes first.
constexpr auto nvidia_libraries = std::to_array<NvidiaLibrary>({
    {"the CUDA runtime", "cudart", "cuda", 801},
    {"cuBLASLt", "cublasLt", "cublasLt", 15},
    {"cuBLAS", "cublas cublasmp", "cublas", 15},
    {"cuDNN",
     "cudnn cudnn_adv cudnn_cnn cudnn_engines_precompiled cudnn_engines_runtime_compiled cudnn_engines_tensor_ir "
     "cudnn_ext cudnn_graph cudnn_heuristic cudnn_ops",
     "cudnn", 3000},
    {"cuDSS", "cudss", "cudss", 4},
    {"cuFFT", "cufft cufftMp cufftw", "cufft", 16},
    {"cuFile", "cufile cufile_rdma", "cuFile", 5007, optional},
    {"CUPTI", "cupti", "cupti", 27, optional},
    {"cuRAND", "curand", "curand", 204},
    {"cuSOLVER", "cusolver cusolverMg cusolverMp", "cusolver", 9},
    {"cuSPARSELt", "cusparseLt", "cusparseLt", 10},
    {"cuSPARSE", "cusparse", "cusparse", 10},
    {"cuTENSOR", "cutensor cutensorMg cutensorMp", "cutensor", 15},
    {"NVDEC", "nvcuvid", "cuvid", 801},
    {"the driver API", "cuda", "cu", 801},
    {"NCCL", "nccl", "nccl", 5},
    {"NPP", "nppc nppial nppicc nppidei nppif nppig nppim nppist nppisu nppitc npps", "npp", -9999},
    {"nvJitLink", "nvJitLink", "nvJitLink", 6, compiler},
    {"nvJPEG", "nvjpeg", "nvjpeg", 9},
    {"NVML", "nvidia-ml", "nvml", 3, queried},
    {"NVRTC", "nvrtc", "nvrtc", 11, compiler},
    {"NVSHMEM", "nvshmem_host", "nvshmem", 3},
});

// "/opt/libcublas.so.13.0.2" has the stem "cublas" and the version "13".
struct FileName {
  std::string_view stem;
  std::string_view version;

  explicit FileName(std::string_view path) {
    const std::string_view name = path.substr(path.rfind('/') + 1);
    const size_t suffix = name.find('.');
    if (!name.starts_with("lib") || suffix == name.npos || name.substr(suffix, 3) != ".so") return;
    stem = name.substr(3, suffix - 3);
    version = name.substr(std::min(suffix + 4, name.size()));
    version = version.substr(0, version.find('.'));
  }
};

bool has_word(std::string_view words, std::string_view word) {
  for (size_t end = 0; !words.empty(); words.remove_prefix(std::min(end + 1, words.size()))) {
    end = std::min(words.find(' '), words.size());
    if (words.substr(0, end) == word) return true;
  }
  return false;
}

}  // namespace

const NvidiaLibrary* library_of_function(std::string_view name) {
  if (name.starts_with("__")) name.remove_prefix(2);
  if (name.size() < 3 || (name[0] != 'c' && name[0] != 'n')) return nullptr;
  for (const NvidiaLibrary& library : nvidia_libraries) {
    if (name.starts_with(library.prefix) && (library.prefix != "cu" || (name[2] >= 'A' && name[2] <= 'Z')))
      return &library;
  }
  return nullptr;
}

const NvidiaLibrary* find_nvidia_library(std::string_view library) {
  const FileName name(library);
  for (const NvidiaLibrary& each : nvidia_libraries) {
    if (has_word(each.stems, name.stem)) return &each;
  }
  return nullptr;
}

bool is_replaced(std::string_view library) {
  const FileName name(library);
  return library == library_name || (name.stem == "cudart" && (name.version.empty() || name.version == "13"));
}

std::optional<std::string> find_replacement(std::string_view library, const std::string& prefix) {
  if (find_nvidia_library(library) == nullptr) return std::nullopt;
  const FileName name(library);
  constexpr int latest = 13;
  for (int number = latest; number >= 0; --number) {
    const std::string version = std::to_string(number);
    std::string path = std::string(prefix).append(name.stem).append(".").append(version).append(".so");
    if ((name.version.empty() || name.version == version) && access(path.c_str(), R_OK) == 0) return path;
  }
  return std::nullopt;
}

bool has_stand_in(std::string_view library, const std::string& prefix) {
  const NvidiaLibrary* found = find_nvidia_library(library);
  return found != nullptr && found->role != compiler && found->stems != "cudart" && !find_replacement(library, prefix);
}

bool is_other_version(std::string_view library, const std::string& prefix) {
  return library.find('/') == library.npos && find_replacement(library.substr(0, library.find(".so.") + 3), prefix);
}

bool is_unsupported_runtime(std::string_view library, const std::string& prefix) {
  return FileName(library).stem == "cudart" && !is_replaced(library) && !find_replacement(library, prefix);
}

}  // namespace drywarp::loader
