// Starting, devices, contexts, entry points, and what the two APIs share.
#include "driver.h"

#include <cudaTypedefs.h>

#include <thread>

namespace {

int is_primary_active() {
  unsigned flags = 0;
  int is_active = -1;
  DONE(cuDevicePrimaryCtxGetState(0, &flags, &is_active));
  return is_active;
}

bool is_allocated(CUdeviceptr address) {
  CUmemorytype type{};
  return cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) == CUDA_SUCCESS;
}

template <class Function>
Function entry_point(const char* name, int version, cuuint64_t flags = CU_GET_PROC_ADDRESS_DEFAULT) {
  void* address = nullptr;
  DONE(cuGetProcAddress(name, &address, version, flags, nullptr));
  return reinterpret_cast<Function>(address);
}

}  // namespace

CASE(calls_need_cuInit_and_a_context) {
  int number = 0;
  CUdeviceptr address = 0;
  const char* text = nullptr;
  DONE(cuDriverGetVersion(&number));
  CHECK(number >= 13000);
  DONE(cuGetErrorName(CUDA_ERROR_INVALID_CONTEXT, &text));
  CHECK_EQUAL(text, "CUDA_ERROR_INVALID_CONTEXT");
  DONE(cuGetErrorString(CUDA_ERROR_NOT_FOUND, &text));
  CHECK_EQUAL(text, "named symbol not found");
  CHECK_EQUAL(cuGetErrorName(CUresult(13), &text), CUDA_ERROR_INVALID_VALUE);
  CHECK(text == nullptr);
  CHECK_EQUAL(cuDeviceGetCount(&number), CUDA_ERROR_NOT_INITIALIZED);
  CHECK_EQUAL(cuInit(1), CUDA_ERROR_INVALID_VALUE);
  DONE(cuInit(0));
  CHECK_EQUAL(cuMemAlloc(&address, 4), CUDA_ERROR_INVALID_CONTEXT);
  CHECK_EQUAL(cuStreamSynchronize(nullptr), CUDA_ERROR_INVALID_CONTEXT);
  CHECK_EQUAL(cuCtxPopCurrent(nullptr), CUDA_ERROR_INVALID_CONTEXT);
  CHECK_EQUAL(cuDevicePrimaryCtxRelease(0), CUDA_ERROR_INVALID_CONTEXT);
  CHECK(current_context() == nullptr);
  CHECK_EQUAL(is_primary_active(), 0);
}

CASE(both_apis_describe_one_device) {
  cudaDeviceProp properties{};
  OK(cudaGetDeviceProperties(&properties, 0));
  char name[256];
  size_t size = 0;
  int number = 0;
  CUuuid uuid{};
  DONE(cuDeviceGetName(name, sizeof name, 0));
  CHECK_EQUAL(+name, +properties.name);
  DONE(cuDeviceGetName(name, 4, 0));
  CHECK_EQUAL(+name, "NVI");
  DONE(cuDeviceTotalMem(&size, 0));
  CHECK_EQUAL(size, properties.totalGlobalMem);
  DONE(cuDeviceGetUuid(&uuid, 0));
  CHECK(std::string(uuid.bytes, 16) == std::string(properties.uuid.bytes, 16));
  DONE(cuDeviceGetAttribute(&number, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
  CHECK_EQUAL(number, properties.multiProcessorCount);
  CHECK_EQUAL(cuDeviceGet(&number, 99), CUDA_ERROR_INVALID_DEVICE);
  CHECK_EQUAL(cuDeviceGetAttribute(&number, CU_DEVICE_ATTRIBUTE_MAX, 0), CUDA_ERROR_INVALID_VALUE);
}

CASE(contexts_stack_and_take_their_possessions_along) {
  CUcontext outer = new_context();
  const CUdeviceptr kept = upload({1});
  CUcontext inner = new_context();
  const CUdeviceptr lost = upload({2});
  CUstream stream = nullptr;
  CUcontext found = nullptr;
  DONE(cuStreamCreate(&stream, 0));
  DONE(cuCtxPopCurrent(&found));
  CHECK(found == inner && current_context() == outer);
  DONE(cuStreamGetCtx(stream, &found));
  CHECK(found == inner);
  DONE(cuPointerGetAttribute(&found, CU_POINTER_ATTRIBUTE_CONTEXT, lost));
  CHECK(found == inner);
  CHECK_EQUAL(launch(kernel(load_kernels(), "append"), 1, stream, kept, 1), CUDA_ERROR_INVALID_HANDLE);
  std::thread([] { CHECK(current_context() == nullptr); }).join();

  DONE(cuCtxPushCurrent(inner));
  DONE(cuCtxPushCurrent(inner));
  DONE(cuCtxDestroy(inner));
  CHECK_EQUAL(cuCtxSynchronize(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  DONE(cuCtxPopCurrent(nullptr));
  CHECK(current_context() == outer);
  CHECK(!is_allocated(lost));
  CHECK_EQUAL(download(kept), 1);
  CHECK_EQUAL(cuCtxCreate(&found, nullptr, 3, 0), CUDA_ERROR_INVALID_VALUE);
}

CASE(the_primary_context_lives_while_it_is_retained) {
  CUcontext primary = nullptr;
  DONE(cuInit(0));
  DONE(cuDevicePrimaryCtxRetain(&primary, 0));
  DONE(cuDevicePrimaryCtxRetain(&primary, 0));
  CHECK(current_context() == nullptr);
  DONE(cuCtxSetCurrent(primary));
  const CUdeviceptr address = upload({1});
  CHECK_EQUAL(cuCtxDestroy(primary), CUDA_ERROR_INVALID_CONTEXT);
  DONE(cuDevicePrimaryCtxRelease(0));
  CHECK_EQUAL(download(address), 1);
  DONE(cuDevicePrimaryCtxRelease(0));
  CHECK_EQUAL(is_primary_active(), 0);
  CHECK_EQUAL(cuCtxSynchronize(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  DONE(cuDevicePrimaryCtxRetain(&primary, 0));
  CHECK(!is_allocated(address));
  CHECK_EQUAL(download(upload({3})), 3);
}

CASE(the_runtime_takes_the_primary_context) {
  int* number = device_array();
  CUcontext primary = nullptr;
  DONE(cuDevicePrimaryCtxRetain(&primary, 0));
  CHECK(primary == current_context());
  DONE(cuDevicePrimaryCtxRelease(0));
  cudaStream_t stream = new_stream();
  append_digit(number, 1, stream);
  DONE(launch(kernel(load_kernels(), "append"), 1, stream, number, 2));
  append_digit(number, 3, stream);
  CHECK_EQUAL(download(CUdeviceptr(number)), 123);
  // The driver's failures are not the runtime's last error, and do not clear it.
  CHECK_EQUAL(cuMemFree(CUdeviceptr(number) + 1), CUDA_ERROR_INVALID_VALUE);
  CHECK_EQUAL(cuStreamCreate(nullptr, 0), CUDA_ERROR_INVALID_VALUE);
  OK(cudaGetLastError());
  OK(cudaFree(reinterpret_cast<void*>(upload({1}))));
  OK(cudaDeviceReset());
  CHECK_EQUAL(is_primary_active(), 0);
  CHECK_EQUAL(fetch(device_array()), 0);
  CHECK_EQUAL(is_primary_active(), 1);
}

CASE(the_runtime_works_in_a_created_context) {
  CUcontext context = new_context();
  int* number = device_array();
  cudaStream_t stream = new_stream();
  append_digit(number, 4, stream);
  DONE(launch(kernel(load_kernels(), "append"), 1, stream, number, 2));
  CHECK_EQUAL(fetch(number), 42);
  CHECK(current_context() == context);
  CHECK_EQUAL(is_primary_active(), 0);
  OK(cudaSetDevice(0));
  CHECK(current_context() != context);
  DONE(cuCtxDestroy(context));
  CHECK(!is_allocated(CUdeviceptr(number)));
}

CASE(a_fault_sticks_to_the_context) {
  new_context();
  CUdeviceptr address = 0;
  DONE(launch(kernel(load_kernels(), "append"), 1, nullptr, address, 1));
  CHECK_EQUAL(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
  CHECK_EQUAL(cuMemAlloc(&address, 4), CUDA_ERROR_ILLEGAL_ADDRESS);
}

CASE(entry_points_come_by_version) {
  void* address = &address;
  CUdriverProcAddressQueryResult outcome{};
  DONE(cuGetProcAddress("cuMemAlloc_v2", &address, 13000, 0, &outcome));
  CHECK(address == nullptr && outcome == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
  DONE(cuGetProcAddress("cuMemAlloc", &address, 1000, 0, &outcome));
  CHECK_EQUAL(outcome, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
  CHECK_EQUAL(cuGetProcAddress("cuMemAlloc", &address, 99000, 0, &outcome), CUDA_ERROR_INVALID_VALUE);
  CHECK(entry_point<PFN_cuMemAlloc_v3020>("cuMemAlloc", 13000) == cuMemAlloc);

  CUcontext context = nullptr;
  DONE(entry_point<PFN_cuInit_v2000>("cuInit", 2000)(0));
  DONE(entry_point<PFN_cuCtxCreate_v3020>("cuCtxCreate", 11000)(&context, CU_CTX_SCHED_YIELD, 0));
  unsigned flags = 0;
  DONE(cuCtxGetFlags(&flags));
  CHECK_EQUAL(flags, CU_CTX_SCHED_YIELD);
  cudaDriverEntryPointQueryResult found{};
  OK(cudaGetDriverEntryPointByVersion("cuCtxSynchronize", &address, 13000, cudaEnableDefault, &found));
  DONE(reinterpret_cast<PFN_cuCtxSynchronize_v13000>(address)(context));
}

CASE(per_thread_twins_mean_another_stream) {
  new_context();
  const auto id_of =
      entry_point<PFN_cuStreamGetId_v12000_ptsz>("cuStreamGetId", 13000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  unsigned long long twin = 0, own = 0, legacy = 0;
  DONE(id_of(nullptr, &twin));
  DONE(cuStreamGetId(CU_STREAM_PER_THREAD, &own));
  DONE(cuStreamGetId(nullptr, &legacy));
  CHECK(twin == own && twin != legacy);
}
