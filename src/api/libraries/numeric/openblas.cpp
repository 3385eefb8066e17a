// OpenBLAS is opened, not linked, or the program's own function `sgemm_` would take the place of its. The program may
// use the same copy of it.
#include "numeric/openblas.h"

#include <dlfcn.h>
#include <pthread.h>

#include <shared_mutex>
#include <stdexcept>

#include "replacement/replacement.h"

namespace drywarp::numeric {
namespace {

struct OpenBlas {
  void* library = nullptr;
  int (*threads)() = nullptr;
  void (*set_threads)(int) = nullptr;
  int allowed_threads = 1;
};

// OpenBLAS stops its threads before a fork, even under a call. So a fork waits for the calls in progress.
std::shared_mutex calls_in_progress;

OpenBlas open_openblas() {
  void* library = dlopen(DRYWARP_OPENBLAS, RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) library = dlopen("libopenblas.so.0", RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) return {};
  // Registered after OpenBLAS's own handler, it runs before that.
  pthread_atfork([] { calls_in_progress.lock(); }, [] { calls_in_progress.unlock(); },
                 [] { std::construct_at(&calls_in_progress); });
  return {library, reinterpret_cast<int (*)()>(dlsym(library, DRYWARP_OPENBLAS_PREFIX "openblas_get_num_threads")),
          reinterpret_cast<void (*)(int)>(dlsym(library, DRYWARP_OPENBLAS_PREFIX "openblas_set_num_threads")),
          int(replacement::services().threads())};
}

const OpenBlas& openblas() {
  static const OpenBlas opened = open_openblas();
  return opened;
}

char letter_of(Type type) {
  return type == CUDA_R_32F ? 's' : type == CUDA_R_64F ? 'd' : type == CUDA_C_32F ? 'c' : 'z';
}

}  // namespace

void require_openblas() {
  if (openblas().library != nullptr) return;
  throw std::runtime_error("libopenblas.so.0 cannot be loaded\n  help: install OpenBLAS (libopenblas0 on Debian)");
}

BlasRoutine::BlasRoutine(Type type, std::string_view pattern) : programs_threads_(openblas().threads()) {
  std::string name = DRYWARP_OPENBLAS_PREFIX + std::string(pattern) + '_';
  std::ranges::replace(name, '?', letter_of(type));
  std::ranges::replace(name, '#', letter_of(real_part_of(type)));
  address_ = dlsym(openblas().library, name.c_str());
  if (address_ == nullptr) throw std::runtime_error("this OpenBLAS has no " + name + "; was it built without LAPACK?");
  calls_in_progress.lock_shared();
  if (programs_threads_ > openblas().allowed_threads) openblas().set_threads(openblas().allowed_threads);
}

BlasRoutine::~BlasRoutine() {
  if (programs_threads_ > openblas().allowed_threads) openblas().set_threads(programs_threads_);
  calls_in_progress.unlock_shared();
}

}  // namespace drywarp::numeric
