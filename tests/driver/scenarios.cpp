// Programs whose outcome is drywarp's own: findings, profiles and refusals. CMakeLists.txt has what each must print.
#include "driver.h"

#include <cufftXt.h>
#include <curand.h>
#include <nvrtc.h>

CASE(mistakes) {
  CUcontext context = new_context();
  CUmodule module = load_kernels();
  CUfunction function = nullptr;
  cuModuleGetFunction(&function, module, "mangled");
  const CUdeviceptr items = upload({1, 2});
  cuMemcpyHtoD(items, &context, 100);
  cuCtxDestroy(context);
}

CASE(make_cubin) {
  nvrtcProgram program = nullptr;
  const char* option = "-arch=sm_90";
  size_t size = 0;
  DONE(nvrtcCreateProgram(&program, "extern \"C\" __global__ void poke(int* items) {\n  items[threadIdx.x] = 1;\n}",
                          "poke.cu", 0, nullptr, nullptr));
  DONE(nvrtcCompileProgram(program, 1, &option));
  DONE(nvrtcGetCUBINSize(program, &size));
  std::string cubin(size, '\0');
  DONE(nvrtcGetCUBIN(program, cubin.data()));
  std::ofstream("poke.cubin", std::ios::binary) << cubin;
}

// In another process than the one that made it.
CASE(overrun_with_cubin) {
  new_context();
  CUmodule module = nullptr;
  DONE(cuModuleLoad(&module, "poke.cubin"));
  launch(kernel(module, "poke"), 3, nullptr, upload({1, 2}));
  cuCtxSynchronize();
}

CASE(short_buffers) {
  auto* items = device_array<cufftComplex>(8);
  cufftHandle plan = 0;
  DONE(cufftPlan1d(&plan, 8, CUFFT_C2C, 1));
  cufftExecR2C(plan, &items->x, items);
  curandGenerator_t generator = nullptr;
  DONE(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10));
  curandGenerateUniform(generator, &items->x, 17);
  cudaDeviceSynchronize();
}

CASE(race_of_transforms) {
  auto* items = device_array<cufftComplex>(8);
  cufftHandle plan = 0;
  DONE(cufftPlan1d(&plan, 8, CUFFT_C2C, 1));
  for (int round = 0; round < 2; ++round) {
    DONE(cufftSetStream(plan, new_stream()));
    DONE(cufftExecC2C(plan, items, items, CUFFT_FORWARD));
  }
  OK(cudaFree(items));
}

CASE(launch_once) {
  new_context();
  DONE(launch(kernel(load_kernels(), "scale"), 64, nullptr, upload(std::vector<int>(64)), 64));
  DONE(cuCtxSynchronize());
}

CASE(missing_parts) {
  new_context();
  const void* table = nullptr;
  CUmodule module = nullptr;
  curandGenerator_t generator = nullptr;
  CHECK_EQUAL(cuGetExportTable(&table, nullptr), CUDA_ERROR_NOT_SUPPORTED);
  CHECK_EQUAL(cuModuleLoad(&module, path_of("kernels.cubin").c_str()), CUDA_ERROR_NO_BINARY_FOR_GPU);
  CHECK_EQUAL(cufftXtClearCallback(1, CUFFT_CB_LD_COMPLEX), CUFFT_NOT_SUPPORTED);
  DONE(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT));
  CHECK_EQUAL(curandSetGeneratorOrdering(generator, CURAND_ORDERING_PSEUDO_DYNAMIC), CURAND_STATUS_INTERNAL_ERROR);
}

CASE(two_devices) {
  CUcontext first = new_context(), second = nullptr;
  const CUdeviceptr number = upload({4});
  DONE(cuCtxCreate(&second, nullptr, 0, 1));
  int ordinal = 0;
  OK(cudaGetDevice(&ordinal));
  CHECK_EQUAL(ordinal, 1);
  DONE(cuCtxEnablePeerAccess(first, 0));
  CUfunction append = kernel(load_kernels(), "append");
  DONE(launch(append, 1, nullptr, number, 2));
  DONE(cuCtxDestroy(second));
  OK(cudaGetDevice(&ordinal));
  CHECK_EQUAL(ordinal, 0);
  CHECK_EQUAL(download(number), 42);
  CHECK_EQUAL(launch(append, 1, nullptr, number, 2), CUDA_ERROR_INVALID_HANDLE);
}
