// Runs every probe on a card: `record FORMS [DUMP] > answers.txt`. The dump holds each probe's text, a zero byte and
// all its results, for finding out which case differs.
#include <cuda_runtime_api.h>

#include <array>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "probe.h"

namespace {

using namespace drywarp::probes;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

class DeviceCopy {
 public:
  template <class T>
  explicit DeviceCopy(const std::vector<T>& values) {
    check(cudaMalloc(&address, values.size() * sizeof(T)));
    check(cudaMemcpy(address, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  }
  DeviceCopy(const DeviceCopy&) = delete;
  DeviceCopy& operator=(const DeviceCopy&) = delete;
  ~DeviceCopy() { cudaFree(address); }

  void* argument() { return static_cast<void*>(&address); }

  void* address = nullptr;
};

std::vector<uint64_t> run(const Probe& probe, const std::vector<uint8_t>& tiles) {
  const std::string text = kernel_text(probe);
  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryLoadData(&library, text.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  check(cudaLibraryGetKernel(&kernel, library, "k"));
  std::vector<uint64_t> results(probe.results.size() * cases);
  DeviceCopy device_sources(make_sources(probe)), device_results(results), device_tiles(tiles);
  std::array<void*, 3> arguments{device_sources.argument(), device_results.argument(), device_tiles.argument()};
  check(cudaLaunchKernel(kernel, {cases / block_size}, {block_size}, arguments.data(), 0, nullptr));
  check(cudaMemcpy(results.data(), device_results.address, results.size() * sizeof(uint64_t), cudaMemcpyDeviceToHost));
  check(cudaLibraryUnload(library));
  return results;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: record FORMS [DUMP] > answers.txt\n";
    return 2;
  }
  std::string current = "starting";
  try {
    cudaDeviceProp card{};
    check(cudaGetDeviceProperties(&card, 0));
    std::cout << "// Version 1. Recorded by record.cpp on an " << card.name << ": a summary, then the probe.\n";
    const std::vector<uint8_t> tiles = make_tiles();
    const DeviceCopy keeps_a_page_mapped(tiles);
    std::ofstream dump(argc > 2 ? argv[2] : "/dev/null", std::ios::binary);
    for (const Probe& probe : read_probes(argv[1])) {
      current = probe.text;
      const std::vector<uint64_t> results = run(probe, tiles);
      std::cout << summarize(probe, results) << ' ' << probe.text << '\n';
      dump << probe.text << '\0';
      dump.write(reinterpret_cast<const char*>(results.data()), std::streamsize(results.size() * sizeof(uint64_t)));
    }
  } catch (const std::exception& error) {
    std::cerr << current << ": " << error.what() << '\n';
    return 1;
  }
}
