// The table of NVIDIA's libraries that talk to the driver.
#include "libraries.h"

#include "fatbin/elf.h"
#include "support/error.h"
#include "support/file.h"

#include <unistd.h>

#include <array>

namespace drywarp::loader {
namespace {

struct Library {
  std::string_view file_prefix;
  std::string_view title;
};

// These are unavailable unless the build has made a replacement, in that version.
// Those that only compile or annotate (NVTX) work as they are.
constexpr auto unavailable = std::to_array<Library>({
    {"libcuda.so", "the CUDA driver API"},
    {"libcudart.so", "a CUDA runtime other than version 12 or 13"},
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

struct StaticLibrary {
  std::string_view function;  // that every user of it calls, directly or not
  std::string_view name;
};

constexpr auto static_libraries = std::to_array<StaticLibrary>({
    {"cublasCreate_v2", "cublas"},
    {"cublasLtCreate", "cublasLt"},
    {"cufftCreate", "cufft"},
    {"curandCreateGenerator", "curand"},
    {"cusparseCreate", "cusparse"},
});

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

bool is_replaced(std::string_view library) {
  const std::string_view name = file_name(library);
  return library == library_name || name == "libcudart.so" || name.starts_with("libcudart.so.13");
}

std::optional<std::string> find_replacement(std::string_view library, const std::string& prefix) {
  const std::string_view name = file_name(library);
  const size_t suffix = name.find(".so");
  if ((!name.starts_with("libcu") && !name.starts_with("libnv")) || suffix == std::string_view::npos)
    return std::nullopt;
  constexpr int latest = 13;
  const int wanted =
      name.ends_with(".so") ? 0 : int(std::strtol(std::string(name.substr(suffix + 4)).c_str(), nullptr, 10));
  for (int version = latest; version > 0; --version) {
    std::string path = prefix + std::string(name.substr(3, suffix - 3)) + "." + std::to_string(version) + ".so";
    if ((wanted == 0 || version == wanted) && access(path.c_str(), R_OK) == 0) return path;
  }
  return std::nullopt;
}

void refuse_static_libraries(const char* path) {
  std::optional<MappedFile> file;
  std::vector<fatbin::Symbol> symbols;
  try {
    const fatbin::ElfFile elf(file.emplace(path).bytes());
    if (elf.find_section(".nv_fatbin") != nullptr) symbols = elf.symbols();
  } catch (const Error&) {
    return;
  }
  for (const fatbin::Symbol& symbol : symbols) {
    if (!symbol.is_defined || !symbol.is_function) continue;
    for (const auto& [function, name] : static_libraries) {
      if (symbol.name != function) continue;
      throw Error("it links NVIDIA's lib" + std::string(name) +
                  " statically, so drywarp cannot put its own in that place\n"
                  "  help: link it with -l" +
                  std::string(name) + ", not -l" + std::string(name) + "_static");
    }
  }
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
