// OpenBLAS is opened privately. Were it linked, the program's own BLAS, or its own function `sgemm_`, would take its
// place.
#include "openblas.h"

#include <dlfcn.h>

#include <stdexcept>

#include "replacement/replacement.h"

namespace drywarp::cublas {
namespace {

void* open_openblas() {
  void* library = dlopen(DRYWARP_OPENBLAS, RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) library = dlopen("libopenblas.so.0", RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) return nullptr;
  const auto threads = reinterpret_cast<int (*)()>(dlsym(library, "openblas_get_num_threads"));
  const auto set_threads = reinterpret_cast<void (*)(int)>(dlsym(library, "openblas_set_num_threads"));
  if (const int allowed = int(replacement::services().threads()); allowed < threads()) set_threads(allowed);
  return library;
}

void* openblas() {
  static void* const library = open_openblas();
  return library;
}

char letter_of(numeric::Type type) {
  return type == CUDA_R_32F ? 's' : type == CUDA_R_64F ? 'd' : type == CUDA_C_32F ? 'c' : 'z';
}

}  // namespace

void require_openblas() {
  if (openblas() != nullptr) return;
  throw std::runtime_error("libopenblas.so.0 cannot be loaded\n  help: install OpenBLAS (libopenblas0 on Debian)");
}

void* find_routine(numeric::Type type, std::string_view pattern) {
  std::string name = std::string(pattern) + '_';
  std::ranges::replace(name, '?', letter_of(type));
  std::ranges::replace(name, '#', letter_of(numeric::real_part_of(type)));
  void* const routine = dlsym(openblas(), name.c_str());
  if (routine == nullptr) throw std::runtime_error("this OpenBLAS has no " + name + "; was it built without LAPACK?");
  return routine;
}

}  // namespace drywarp::cublas
