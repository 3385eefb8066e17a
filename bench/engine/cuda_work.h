// What the CUDA side's other translation units offer it.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <map>
#include <string>

namespace bench {

using KernelTable = std::map<std::string, const void*>;
#define LISTED(name) {#name, reinterpret_cast<const void*>(name)}

// Built with -G.
KernelTable debug_kernels();

// A library's algorithm on n keys. With no scratch, it sets `scratch_size` if it needs some, and does nothing.
using Algorithm = cudaError_t (*)(void* scratch, size_t& scratch_size, const uint32_t* a, const uint32_t* b,
                                  uint32_t* out, int n);
std::map<std::string, Algorithm> algorithms();

}  // namespace bench
