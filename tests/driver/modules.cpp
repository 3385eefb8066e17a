// Modules, libraries, linking, launches, streams and graphs.
#include "driver.h"

#include <cstring>

namespace {

const std::string preamble = ".version 8.0\n.target sm_75\n.address_size 64\n";
const std::string caller = preamble + R"(
.extern .func (.param .b32 result) answer();
.visible .entry ask(.param .u64 out) {
  .reg .b32 value; .reg .b64 address; .param .b32 returned;
  call (returned), answer, ();
  ld.param.b32 value, [returned]; ld.param.u64 address, [out]; st.b32 [address], value; ret;
})";
const std::string callee =
    preamble + ".visible .func (.param .b32 result) answer() { st.param.b32 [result], 42; ret; }";

CUdeviceptr variable(CUmodule module, const char* name) {
  CUdeviceptr address = 0;
  size_t size = 0;
  DONE(cuModuleGetGlobal(&address, &size, module, name));
  CHECK_EQUAL(size, sizeof(int));
  return address;
}

CUresult add_text(CUlinkState link, std::string text) {
  return cuLinkAddData(link, CU_JIT_INPUT_PTX, text.data(), text.size() + 1, "text", 0, nullptr, nullptr);
}

// An error log, as options for the driver's compiler.
struct Log {
  char text[1000] = "";
  CUjit_option options[2] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[2] = {text, reinterpret_cast<void*>(sizeof text)};

  bool mentions(const char* part) const { return std::strstr(text, part) != nullptr; }
};

}  // namespace

CASE(each_module_has_its_own_variables) {
  new_context();
  CUmodule modules[3] = {load_kernels()};
  DONE(cuModuleLoadData(&modules[1], contents_of("kernels.ptx").c_str()));
  DONE(cuModuleLoadFatBinary(&modules[2], contents_of("kernels.fatbin").data()));
  for (int index = 0; index < 3; ++index) {
    DONE(cuMemsetD32(variable(modules[index], "factor"), 10 + index, 1));
    DONE(launch(kernel(modules[index], "count_threads"), 1 + index, nullptr));
  }
  for (int index = 0; index < 3; ++index) {
    const CUdeviceptr items = upload({1, 2});
    DONE(launch(kernel(modules[index], "scale"), 32, nullptr, items, 2));
    CHECK_EQUAL(download(items, 1), 20 + 2 * index);
    CHECK_EQUAL(download(variable(modules[index], "counter")), 6 + index);
    CHECK_EQUAL(*reinterpret_cast<int*>(variable(modules[index], "shared_with_host")), 9);
    DONE(cuModuleUnload(modules[index]));
  }
}

CASE(bad_images_and_names) {
  new_context();
  CUmodule module = nullptr;
  CHECK_EQUAL(cuModuleLoad(&module, "/nonexistent"), CUDA_ERROR_FILE_NOT_FOUND);
  CHECK_EQUAL(cuModuleLoadData(&module, "nothing that a card could run"), CUDA_ERROR_INVALID_IMAGE);
  CHECK_EQUAL(cuModuleLoadData(&module, nullptr), CUDA_ERROR_INVALID_VALUE);
  CHECK_EQUAL(cuModuleLoadData(&module, caller.c_str()), CUDA_ERROR_INVALID_PTX);
  CHECK_EQUAL(cuModuleLoadData(&module, (preamble + ".entry k() { ret;").c_str()), CUDA_ERROR_INVALID_PTX);
  CHECK_EQUAL(cuModuleLoadData(&module, ".version 9.0\n.target sm_120\n.address_size 64\n"), CUDA_ERROR_INVALID_PTX);
  Log log;
  CHECK_EQUAL(cuModuleLoadDataEx(&module, (preamble + ".entry k() { bogus; }").c_str(), 2, log.options, log.values),
              CUDA_ERROR_INVALID_PTX);
  CHECK(log.mentions("bogus") && size_t(log.values[1]) == std::strlen(log.text));
  CHECK(module == nullptr);

  module = load_kernels();
  CUfunction function = nullptr;
  size_t size = 0;
  CHECK_EQUAL(cuModuleGetFunction(&function, module, "mangled"), CUDA_ERROR_NOT_FOUND);
  CHECK_EQUAL(cuModuleGetFunction(&function, nullptr, "scale"), CUDA_ERROR_INVALID_HANDLE);
  CHECK_EQUAL(cuModuleGetGlobal(nullptr, &size, module, "absent"), CUDA_ERROR_NOT_FOUND);
  DONE(cuModuleGetFunction(&function, module, "_Z7mangledPi"));
}

CASE(libraries_need_no_context) {
  DONE(cuInit(0));
  CUlibrary library = nullptr, found = nullptr;
  CUkernel append = nullptr;
  CUfunction function = nullptr;
  unsigned count = 0;
  const std::string image = contents_of("kernels.fatbin");
  DONE(cuLibraryLoadData(&library, image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  DONE(cuLibraryGetKernel(&append, library, "append"));
  DONE(cuLibraryGetKernelCount(&count, library));
  CHECK_EQUAL(count, 8);
  DONE(cuKernelGetLibrary(&found, append));
  CHECK(found == library);
  CHECK_EQUAL(cuKernelGetFunction(&function, append), CUDA_ERROR_INVALID_CONTEXT);

  int* number = device_array();
  int digit = 3;
  void* arguments[] = {&number, &digit};
  DONE(cuKernelGetFunction(&function, append));
  DONE(launch(function, 1, nullptr, number, 1));
  DONE(launch(reinterpret_cast<CUfunction>(append), 1, nullptr, number, 2));
  OK(cudaLaunchKernel(static_cast<const void*>(append), 1, 1, arguments));
  CHECK_EQUAL(fetch(number), 123);

  CUmodule module = nullptr;
  void* pointer = nullptr;
  DONE(cuLibraryGetModule(&module, library));
  CHECK_EQUAL(cuModuleUnload(module), CUDA_ERROR_NOT_PERMITTED);
  OK(cudaLibraryGetGlobal(&pointer, nullptr, library, "counter"));
  CHECK(CUdeviceptr(pointer) == variable(module, "counter"));
  FAILS(cudaLibraryGetManaged(&pointer, nullptr, library, "counter"), cudaErrorSymbolNotFound);
  OK(cudaLibraryUnload(library));
}

CASE(links_join_text_and_objects) {
  new_context();
  CUlinkState link = nullptr;
  void* image = nullptr;
  size_t size = 0;
  Log log;
  DONE(cuLinkCreate(2, log.options, log.values, &link));
  DONE(add_text(link, caller));
  CHECK_EQUAL(cuLinkComplete(link, &image, &size), CUDA_ERROR_INVALID_SOURCE);
  CHECK(log.mentions("answer"));
  DONE(cuLinkDestroy(link));

  DONE(cuLinkCreate(0, nullptr, nullptr, &link));
  DONE(add_text(link, caller));
  DONE(add_text(link, callee));
  DONE(cuLinkAddFile(link, CU_JIT_INPUT_LIBRARY, path_of("kernels.a").c_str(), 0, nullptr, nullptr));
  DONE(cuLinkComplete(link, &image, &size));
  const std::string copy(static_cast<char*>(image), size);
  DONE(cuLinkDestroy(link));
  CUmodule module = nullptr;
  DONE(cuModuleLoadData(&module, copy.data()));
  const CUdeviceptr number = upload({0});
  DONE(launch(kernel(module, "ask"), 1, nullptr, number));
  DONE(launch(kernel(module, "append"), 1, nullptr, number, 1));
  CHECK_EQUAL(download(number), 421);
}

CASE(launches_in_every_form) {
  new_context();
  CUmodule module = load_kernels();
  CUfunction append = kernel(module, "append");
  struct {
    CUdeviceptr number;
    int digit;
  } packed{upload({0}), 7};
  size_t size = sizeof packed;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  void* arguments[] = {&packed.number, &packed.digit};
  CHECK_EQUAL(cuLaunchKernel(append, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  size = 12;
  CHECK_EQUAL(cuLaunchKernel(append, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, extra), CUDA_ERROR_INVALID_VALUE);
  CHECK_EQUAL(launch(append, 2000, nullptr, packed.number, 1), CUDA_ERROR_INVALID_VALUE);
  CHECK_EQUAL(launch(nullptr, 1, nullptr), CUDA_ERROR_INVALID_HANDLE);
  DONE(cuLaunchKernel(append, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
  DONE(cuLaunchCooperativeKernel(append, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments));
  CHECK_EQUAL(cuLaunchCooperativeKernel(append, 1 << 20, 1, 1, 1, 1, 1, 0, nullptr, arguments),
              CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
  CHECK_EQUAL(cuLaunchKernel(append, 1, 1, 1, 1, 1, 1, 100000, nullptr, arguments, nullptr), CUDA_ERROR_INVALID_VALUE);
  DONE(cuFuncSetAttribute(append, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 100000));
  DONE(cuLaunchKernel(append, 1, 1, 1, 1, 1, 1, 100000, nullptr, arguments, nullptr));
  CHECK_EQUAL(download(packed.number), 777);

  CUlaunchAttribute cluster{.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value = {.clusterDim = {2, 1, 1}}};
  const CUlaunchConfig configuration{4, 1, 1, 1, 1, 1, 0, nullptr, &cluster, 1};
  DONE(cuLaunchKernelEx(&configuration, kernel(module, "count_cluster_blocks"), arguments, nullptr));
  CHECK_EQUAL(download(packed.number), 2);
}

CASE(attributes_and_occupancy) {
  new_context();
  CUfunction scale = kernel(load_kernels(), "scale");
  int value = 0, grid = 0, block = 0, multiprocessors = 0;
  size_t offset = 0, size = 0;
  DONE(cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
  DONE(cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_NUM_REGS, scale));
  CHECK_EQUAL(value, 8);
  DONE(cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, scale));
  CHECK_EQUAL(value, 49152);
  DONE(cuFuncGetParamInfo(scale, 1, &offset, &size));
  CHECK(offset == 8 && size == 4);
  CHECK_EQUAL(cuFuncGetParamInfo(scale, 2, &offset, &size), CUDA_ERROR_INVALID_VALUE);
  DONE(cuOccupancyMaxActiveBlocksPerMultiprocessor(&value, scale, 128, 0));
  CHECK_EQUAL(value, 16);
  DONE(cuOccupancyMaxPotentialBlockSize(&grid, &block, scale, nullptr, 0, 100));
  CHECK(grid == 32 * multiprocessors && block == 64);
  DONE(cuOccupancyMaxPotentialBlockSize(&grid, &block, scale, [](int threads) { return size_t(threads) * 128; }, 0, 0));
  CHECK_EQUAL(block, 352);
  CHECK_EQUAL(grid, 5 * multiprocessors);
}

CASE(streams_and_events_order_work) {
  new_context();
  CUmodule module = load_kernels();
  CUfunction append = kernel(module, "append");
  const CUdeviceptr number = upload({0});
  volatile int* flag = pinned_array();
  CUstream first = nullptr, second = nullptr;
  CUevent event = nullptr;
  DONE(cuStreamCreate(&first, CU_STREAM_NON_BLOCKING));
  DONE(cuStreamCreateWithPriority(&second, CU_STREAM_NON_BLOCKING, -1));
  DONE(cuEventCreate(&event, CU_EVENT_DEFAULT));
  DONE(launch(kernel(module, "wait_until_set"), 1, first, flag));
  DONE(launch(append, 1, first, number, 1));
  DONE(cuEventRecord(event, first));
  DONE(cuStreamWaitEvent(second, event, 0));
  DONE(launch(append, 1, second, number, 2));
  bool was_called = false;
  DONE(cuLaunchHostFunc(second, [](void* mark) { *static_cast<bool*>(mark) = true; }, &was_called));
  CHECK_EQUAL(cuEventQuery(event), CUDA_ERROR_NOT_READY);
  CHECK_EQUAL(cuStreamQuery(second), CUDA_ERROR_NOT_READY);
  *flag = 1;
  DONE(cuStreamSynchronize(second));
  CHECK(was_called);
  CHECK_EQUAL(download(number), 12);
  DONE(cuStreamDestroy(first));
  DONE(cuEventDestroy(event));
}

CASE(graphs_are_built_and_captured) {
  CUcontext context = new_context();
  CUfunction append = kernel(load_kernels(), "append");
  CUdeviceptr number = upload({0});
  int* result = pinned_array();
  int digit = 2;
  void* arguments[] = {&number, &digit};
  CUstream stream = nullptr;
  CUgraph graph = nullptr, captured = nullptr;
  DONE(cuStreamCreate(&stream, 0));
  DONE(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  DONE(launch(append, 1, stream, number, 3));
  DONE(cuStreamEndCapture(stream, &captured));

  CUgraphNode nodes[4] = {};
  const CUDA_MEMSET_NODE_PARAMS fill{number, 0, 1, 4, 1, 1};
  CUDA_KERNEL_NODE_PARAMS call{append, 1, 1, 1, 1, 1, 1, 0, arguments};
  CUgraphNodeParams copy{.type = CU_GRAPH_NODE_TYPE_MEMCPY};
  copy.memcpy = {.copyCtx = context,
                 .copyParams = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                .srcDevice = number,
                                .dstMemoryType = CU_MEMORYTYPE_HOST,
                                .dstHost = result,
                                .WidthInBytes = 4,
                                .Height = 1,
                                .Depth = 1}};
  DONE(cuGraphCreate(&graph, 0));
  DONE(cuGraphAddMemsetNode(&nodes[0], graph, nullptr, 0, &fill, context));
  DONE(cuGraphAddKernelNode(&nodes[1], graph, &nodes[0], 1, &call));
  DONE(cuGraphAddChildGraphNode(&nodes[2], graph, &nodes[1], 1, captured));
  DONE(cuGraphAddNode(&nodes[3], graph, &nodes[2], nullptr, 1, &copy));
  CUgraphExec executable = nullptr;
  DONE(cuGraphInstantiate(&executable, graph, 0));
  DONE(cuGraphLaunch(executable, stream));
  DONE(cuStreamSynchronize(stream));
  CHECK_EQUAL(*result, 123);

  DONE(cuGraphKernelNodeGetParams(nodes[1], &call));
  CHECK(call.func == append && *static_cast<int*>(call.kernelParams[1]) == 2);
  digit = 9;
  call.kernelParams = arguments;
  DONE(cuGraphExecKernelNodeSetParams(executable, nodes[1], &call));
  DONE(cuGraphLaunch(executable, stream));
  DONE(cuStreamSynchronize(stream));
  CHECK_EQUAL(*result, 193);
  CUDA_MEMCPY3D found{};
  DONE(cuGraphMemcpyNodeGetParams(nodes[3], &found));
  CHECK(found.srcDevice == number && found.dstHost == result && found.WidthInBytes == 4);
}
