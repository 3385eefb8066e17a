// What the cases of the driver API share. They pass unchanged on an H100 or H200.
#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "../runtime/check.cuh"

// Every library's status for success is 0.
#define DONE(call) CHECK_EQUAL(call, 0)

// A file that the build puts beside the program.
inline std::string path_of(const char* name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

inline std::string contents_of(const char* name) {
  return (std::stringstream() << std::ifstream(path_of(name), std::ios::binary).rdbuf()).str();
}

inline CUcontext new_context() {
  CUcontext context = nullptr;
  DONE(cuInit(0));
  DONE(cuCtxCreate(&context, nullptr, 0, 0));
  return context;
}

inline CUcontext current_context() {
  CUcontext context = nullptr;
  DONE(cuCtxGetCurrent(&context));
  return context;
}

inline CUmodule load_kernels() {
  CUmodule module = nullptr;
  DONE(cuModuleLoad(&module, path_of("kernels.fatbin").c_str()));
  return module;
}

inline CUfunction kernel(CUmodule module, const char* name) {
  CUfunction function = nullptr;
  DONE(cuModuleGetFunction(&function, module, name));
  return function;
}

template <class... Arguments>
CUresult launch(CUfunction function, unsigned threads, CUstream stream, Arguments... arguments) {
  void* pointers[] = {&arguments..., nullptr};
  return cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, stream, pointers, nullptr);
}

inline CUdeviceptr upload(const std::vector<int>& items) {
  CUdeviceptr address = 0;
  DONE(cuMemAlloc(&address, items.size() * sizeof(int)));
  DONE(cuMemcpyHtoD(address, items.data(), items.size() * sizeof(int)));
  DONE(cuCtxSynchronize());
  return address;
}

template <class Item = int>
Item download(CUdeviceptr address, size_t index = 0) {
  Item item{};
  DONE(cuMemcpyDtoH(&item, address + index * sizeof item, sizeof item));
  return item;
}
