// The rules for launches, their attributes and limits, modules, contexts and the environment.
#include "objects.h"

namespace questions {
namespace {

using Attribute = cudaLaunchAttribute;

// In a launch, on a stream, and on a node.
void tried(const std::string& what, const Attribute& attribute) {
  say(what + '=' + std::to_string(launch_with({attribute})) + ',' +
      std::to_string(cudaStreamSetAttribute(new_stream(), attribute.id, &attribute.val)) + ',' +
      std::to_string(cudaGraphKernelNodeSetAttribute(Added(kernel_node(put, 4)).node, attribute.id, &attribute.val)));
}

QUESTION(attributes_of_zeros) {
  for (int number = 0; number <= 20; ++number) {
    const auto id = cudaLaunchAttributeID(number);
    if (id != cudaLaunchAttributeProgrammaticEvent && id != cudaLaunchAttributeLaunchCompletionEvent)
      tried("set_" + std::to_string(number), {id});
    std::array<int, 16> value{};
    say("of_stream", cudaStreamGetAttribute(stream(), id, as<cudaLaunchAttributeValue*>(value.data())));
    say("value", std::exchange(value[0], 0));
    say("of_node",
        cudaGraphKernelNodeGetAttribute(Added(kernel_node()).node, id, as<cudaLaunchAttributeValue*>(value.data())));
    say("value", value[0]);
  }
}

QUESTION(attribute_values) {
  const auto window = [](const std::string& what, const cudaAccessPolicyWindow& given) {
    tried(what, {.id = cudaLaunchAttributeAccessPolicyWindow, .val = {.accessPolicyWindow = given}});
  };
  constexpr auto persists = cudaAccessPropertyPersisting;
  window("window", {device(), 64, 1, persists});
  window("window_vast", {device(), size_t{1} << 30, 1, persists});
  window("window_past_allocation", {device(), 1 << 20, 1, persists});
  window("window_null", {nullptr, 64, 1, persists});
  window("window_ratio", {device(), 64, 1.5F, persists});
  window("window_negative_ratio", {device(), 64, -1, persists});
  window("window_misses_persist", {device(), 64, 1, persists, persists});
  window("window_property", {device(), 64, 1, cudaAccessProperty(7)});
  for (const auto id :
       {cudaLaunchAttributeCooperative, cudaLaunchAttributeSynchronizationPolicy,
        cudaLaunchAttributeClusterSchedulingPolicyPreference, cudaLaunchAttributeProgrammaticStreamSerialization,
        cudaLaunchAttributePriority, cudaLaunchAttributeMemSyncDomainMap, cudaLaunchAttributeMemSyncDomain,
        cudaLaunchAttributePreferredSharedMemoryCarveout, cudaLaunchAttributeNvlinkUtilCentricScheduling}) {
    for (const int value : {-1, 1, 2, 3, 4, 5, 100, 101})
      tried(std::to_string(id) + ':' + std::to_string(value), {.id = id, .val = {.priority = value}});
  }
  const auto cluster = [](unsigned x, unsigned y, cudaLaunchAttributeID id = cudaLaunchAttributeClusterDimension) {
    return Attribute{.id = id, .val = {.clusterDim = {x, y, y}}};
  };
  tried("cluster", cluster(2, 1));
  tried("cluster_partly_zero", cluster(2, 0));
  tried("cluster_uneven", cluster(3, 1));
  constexpr auto preferred = cudaLaunchAttributePreferredClusterDimension;
  tried("preferred_alone", cluster(2, 1, preferred));
  say("preferred", launch_with({cluster(2, 1), cluster(4, 1, preferred)}));
  say("preferred_uneven", launch_with({cluster(2, 1), cluster(3, 1, preferred)}));
  say("cluster_twice", launch_with({cluster(3, 1), cluster(2, 1)}));
  const Attribute cooperative{.id = cudaLaunchAttributeCooperative, .val = {.cooperative = 1}};
  say("cooperative_clusters", launch_with({cooperative, cluster(2, 1)}));
  say("cooperative_dependent",
      launch_with({cooperative, {.id = cudaLaunchAttributeProgrammaticStreamSerialization, .val = {.priority = 1}}}));
  say("updatable_outside_capture",
      launch_with({{.id = cudaLaunchAttributeDeviceUpdatableKernelNode, .val = {.priority = 1}}}));
  for (const auto id : {cudaLaunchAttributeProgrammaticEvent, cudaLaunchAttributeLaunchCompletionEvent}) {
    for (const unsigned flags : {0, cudaEventDisableTiming, cudaEventDisableTiming | cudaEventInterprocess})
      say("event_" + std::to_string(flags), launch_with({{.id = id, .val = {.programmaticEvent = {event(flags)}}}}));
    for (const int flags : {1, 2})
      say("record_flags",
          launch_with({{.id = id, .val = {.programmaticEvent = {event(cudaEventDisableTiming), flags}}}}));
    say("no_event", launch_with({{.id = id}}));
  }
}

QUESTION(function_attributes) {
  const auto fresh = [] { return static_cast<const void*>(result_of(cudaLibraryGetKernel, library(), "put")); };
  for (int attribute = 0; attribute <= 16; ++attribute) {
    std::string answer = "set_" + std::to_string(attribute) + '=';
    const void* const kernel = fresh();
    for (const int value : {-2, -1, 0, 1, 2, 3, 17, 101})
      answer += std::to_string(cudaFuncSetAttribute(kernel, cudaFuncAttribute(attribute), value)) + ',';
    say(answer);
  }
  const void* const partial = fresh();
  cudaFuncSetAttribute(partial, cudaFuncAttributeRequiredClusterWidth, 2);
  say("width_alone", launch(partial, stream()));
  say("bounded_in_a_plane", cudaLaunchKernel(put_bounded, 1, dim3(8, 9), arguments(), 0, stream()));
  say("cooperative_with_clusters", cudaLaunchCooperativeKernel(put_in_pairs, 2, 1, arguments(), 0, stream()));
}

QUESTION(occupancy) {
  for (const int threads : {0, 33, 1024, 1025}) {
    int blocks = -1;
    say("status", cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, put, threads, 0));
    say("blocks", blocks);
    say("bounded", result_of(cudaOccupancyMaxActiveBlocksPerMultiprocessor, put_bounded, threads, 0));
  }
  for (const size_t shared : {10000, 49152, 49153})
    say("with_shared", result_of(cudaOccupancyMaxActiveBlocksPerMultiprocessor, put, 32, shared));
  for (const int blocks : {1, 4, 32, 33})
    say("available", long(result_of(cudaOccupancyAvailableDynamicSMemPerBlock, put, blocks, 64)));
  say("clusters_without_size", cudaOccupancyMaxActiveClusters(keep(0), put, keep(cudaLaunchConfig_t{4, 32})));
}

QUESTION_ALONE(limits, "") {
  const auto set = [](cudaLimit limit, size_t value) {
    const int status = cudaDeviceSetLimit(limit, value);
    say(std::to_string(limit) + ':' + std::to_string(value) + '=' + std::to_string(status) + '/' +
        std::to_string(result_of(cudaDeviceGetLimit, limit)));
  };
  for (const auto limit : {cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize,
                           cudaLimitDevRuntimePendingLaunchCount, cudaLimitMaxL2FetchGranularity}) {
    for (const size_t value : {size_t{0}, size_t{33}, size_t{5000}, size_t{1} << 42}) set(limit, value);
  }
  set(cudaLimitPrintfFifoSize, 3000001);
  set(cudaLimitMallocHeapSize, 9000001);
  set(cudaLimitStackSize, 500000);
  set(cudaLimitStackSize, 1024);
  launch(large_frame, stream());
  say("stack_after_large_frame", long(result_of(cudaDeviceGetLimit, cudaLimitStackSize)));
  say("vast_frame", launch(vast_frame, stream()));
  launch(print_nothing, stream());
  set(cudaLimitPrintfFifoSize, 4 << 20);
  set(cudaLimitMallocHeapSize, 16 << 20);
  launch(never_allocate, stream());
  set(cudaLimitMallocHeapSize, 32 << 20);
  set(cudaLimitMallocHeapSize, 16 << 20);
  for (const size_t value : {0, 1})
    say("stack_waits", long(waits_for_stream([&] { cudaDeviceSetLimit(cudaLimitStackSize, 8192 << value); })));
}

int loaded(const std::string& text, std::vector<CUjit_option> options = {}, std::vector<size_t> values = {}) {
  return cuModuleLoadDataEx(keep(CUmodule{}), text.c_str(), unsigned(options.size()), options.data(),
                            as<void**>(values.data()));
}

QUESTION(ptx_that_a_card_refuses) {
  for (const char* target : {"sm_50", "sm_89", "sm_90", "sm_90a", "sm_100", "sm_100f", "sm_120a", "sm_91"})
    say(target, loaded(module_text(std::string(".version 8.8\n.target ") + target)));
  say("newer_version", loaded(module_text(".version 12.0\n.target sm_80")));
  say("version_too_old_for_target", loaded(module_text(".version 6.0\n.target sm_80")));
  const auto with_code = [](std::string_view what, const std::string& code) {
    say(what, loaded(module_text(".version 8.0\n.target sm_75", code)));
  };
  with_code("instruction_of_newer_target", ".reg .b32 r; redux.sync.add.s32 r, r, -1;");
  with_code("wrong_width", ".reg .b32 r; add.u32 r, r, address;");
  with_code("much_shared", ".shared .b8 tile[65536]; st.shared.u8 [tile], 0;");
  const std::string large =
      module_text(".version 8.0\n.target sm_75", ".shared .b8 tile[65536]; st.volatile.shared.u8 [tile], 0;");
  say("its_launch",
      launch(result_of(cuModuleGetFunction, result_of(cuModuleLoadData, large.c_str()), "put"), stream()));
  with_code("undeclared", "mov.u32 r, 0;");
  say("empty", loaded(""));
  say("no_ptx", loaded("hello"));
}

QUESTION(compiler_options) {
  for (const auto& [option, value] : {std::pair{CU_JIT_OPTIMIZATION_LEVEL, 4},
                                      {CU_JIT_OPTIMIZATION_LEVEL, 5},
                                      {CU_JIT_TARGET, 90},
                                      {CU_JIT_TARGET, 80},
                                      {CU_JIT_TARGET, 100},
                                      {CU_JIT_TARGET, 7},
                                      {CU_JIT_FALLBACK_STRATEGY, 2},
                                      {CU_JIT_CACHE_MODE, 3},
                                      {CU_JIT_MAX_REGISTERS, 1},
                                      {CU_JIT_MAX_REGISTERS, 999},
                                      {CU_JIT_THREADS_PER_BLOCK, 2048},
                                      {CU_JIT_MAX_THREADS_PER_BLOCK, 64},
                                      {CU_JIT_MIN_CTA_PER_SM, 2},
                                      {CU_JIT_LTO, 1},
                                      {CU_JIT_FTZ, 1}})
    say(std::to_string(option) + ':' + std::to_string(value), loaded(module_text(), {option}, {size_t(value)}));
  say("threads_and_target", loaded(module_text(), {CU_JIT_THREADS_PER_BLOCK, CU_JIT_TARGET}, {64, 90}));
  const std::string text = module_text();
  CUmodule bounded =
      result_of(cuModuleLoadDataEx, text.c_str(), 1, keep(CU_JIT_MAX_THREADS_PER_BLOCK), keep(as<void*>(64L)));
  say("most_threads", result_of(cuFuncGetAttribute, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                                result_of(cuModuleGetFunction, bounded, "put")));
  CUmodule cached = result_of(cuModuleLoadDataEx, text.c_str(), 1, keep(CU_JIT_CACHE_MODE),
                              keep(as<void*>(long{CU_JIT_CACHE_OPTION_CA})));
  say("cache_mode",
      result_of(cuFuncGetAttribute, CU_FUNC_ATTRIBUTE_CACHE_MODE_CA, result_of(cuModuleGetFunction, cached, "put")));
  for (const int option : {1, 7})
    say("library_option", cudaLibraryLoadData(keep(cudaLibrary_t{}), text.c_str(), nullptr, nullptr, 0,
                                              keep(cudaLibraryOption(option)), keep<void*>(nullptr), 1));
  CUlinkState link = nullptr;
  cuLinkCreate(0, nullptr, nullptr, &link);
  std::string garbage = "hello";
  say("link_nothing", cuLinkComplete(link, keep<void*>(nullptr), nullptr));
  cuLinkCreate(0, nullptr, nullptr, &link);
  say("link_ptx_as_cubin",
      cuLinkAddData(link, CU_JIT_INPUT_CUBIN, keep(text)->data(), text.size() + 1, "a", 0, nullptr, nullptr));
  say("link_garbage",
      cuLinkAddData(link, CU_JIT_INPUT_PTX, garbage.data(), garbage.size() + 1, "b", 0, nullptr, nullptr));
  garbage = module_text(".version 8.0\n.target sm_80", "mov.u32 r, 0;");
  say("link_unsound",
      cuLinkAddData(link, CU_JIT_INPUT_PTX, garbage.data(), garbage.size() + 1, "c", 0, nullptr, nullptr));
}

QUESTION_ALONE(contexts, "") {
  say("before_init", cuCtxGetCurrent(keep(CUcontext{})));
  const auto is_active = [] {
    int active = 0;
    cuDevicePrimaryCtxGetState(0, keep(0U), &active);
    return active;
  };
  cudaGetDevice(keep(0));
  say("active_after_get_device", is_active());
  say("flags", result_of(cudaGetDeviceFlags));
  say("active_after_get_flags", is_active());
  cudaInitDevice(0, 0, 0);
  say("active_after_init_device", is_active());
  say("current_after_init_device", long(context() != nullptr));
  cudaStream_t first_stream = new_stream();
  cudaEvent_t first_event = event();
  cudaGraphExec_t first_graph = Added(kernel_node()).instantiate();
  cudaDeviceSetLimit(cudaLimitStackSize, 2048);
  CUcontext primary = context();
  say("bad_flags", cuCtxCreate(keep(CUcontext{}), nullptr, 3, 0));
  CUcontext second = result_of(cuCtxCreate, nullptr, CU_CTX_SCHED_YIELD, 0);
  say("flags", result_of(cudaGetDeviceFlags));
  say("set_flags", cudaSetDeviceFlags(cudaDeviceScheduleSpin));
  say("flags", result_of(cuCtxGetFlags));
  say("stack", long(result_of(cudaDeviceGetLimit, cudaLimitStackSize)));
  say("record_foreign_event", cudaEventRecord(first_event, new_stream()));
  say("wait_for_foreign_event", cudaStreamWaitEvent(new_stream(), first_event, 0));
  say("launch_in_foreign_stream", launch(put, first_stream));
  say("memset_in_foreign_stream", cudaMemsetAsync(device(), 0, 4, first_stream));
  say("launch_foreign_graph", cudaGraphLaunch(first_graph, new_stream()));
  cudaEventRecord(first_event, first_stream);
  cudaEventSynchronize(first_event);
  say("elapsed_across", cudaEventElapsedTime(keep(0.F), first_event, recorded_event()));
  say("enable_peer", cuCtxEnablePeerAccess(primary, 0));
  say("destroy", cuCtxDestroy(second));
  say("back_in_primary", long(context() == primary));
  cudaMalloc(nullptr, 4);
  say("reset", cudaDeviceReset());
  say("last_error_after_reset", cudaGetLastError());
  say("active_after_reset", is_active());
}

QUESTION_ALONE(loading_while_a_kernel_runs, "") {
  cudaStream_t other = new_stream();
  const std::string plain = ".version 8.0\n.target sm_80\n.address_size 64\n.entry nothing() { ret; }";
  const std::string text = module_text();
  CUmodule first = result_of(cuModuleLoadData, plain.c_str());
  result_of(cuModuleLoadData, text.c_str());
  say("plain_module", long(waits_for_stream([&] { loaded(plain); })));
  say("module_with_variables", long(waits_for_stream([&] { loaded(text); })));
  say("unload", long(waits_for_stream([&] { cuModuleUnload(first); })));
  say("first_launch", long(waits_for_stream([&, target = device()] { launch(put_two, other, target); })));
}

void say_what_blocks() {
  cudaGraphExec_t executable = Added(kernel_node()).instantiate();
  auto* flags = as<int*>(pinned());
  int microseconds = 20000;
  std::array<void*, 2> given{static_cast<void*>(&flags), &microseconds};
  cudaGraphNodeParams slow = kernel_node(spin, 1);
  slow.kernel.kernelParams = given.data();
  const auto ended = [&](std::string_view what, int status) {
    say(what, status != 0 ? -status : std::exchange(flags[1], 0));
    cudaDeviceSynchronize();
    flags[1] = 0;
  };
  flags[0] = flags[1] = 0;
  ended("kernel", cudaLaunchKernel(spin, 1, 1, given.data(), 0, stream()));
  ended("driver_kernel",
        cuLaunchKernel(result_of(cudaGetFuncBySymbol, spin), 1, 1, 1, 1, 1, 1, 0, stream(), given.data(), nullptr));
  ended("graph", cudaGraphLaunch(Added(slow).instantiate(), stream()));
  cudaStreamBeginCapture(stream(), cudaStreamCaptureModeGlobal);
  say("captured", launch(put, stream()));
  say("end", cudaStreamEndCapture(stream(), keep(cudaGraph_t{})));
  say("sound_graph", cudaGraphLaunch(executable, stream()));
  say("fault", launch(put, stream(), nullptr));
}

QUESTION_ALONE(launch_blocking, "CUDA_LAUNCH_BLOCKING=1") { say_what_blocks(); }

void say_what_loads() {
  say("kernel", launch(put, stream()));
  say("ptx", loaded(module_text()));
  say("mode", result_of(cuModuleGetLoadingMode));
}

QUESTION_ALONE(without_compiler, "CUDA_DISABLE_PTX_JIT=1 CUDA_CACHE_DISABLE=1") { say_what_loads(); }
QUESTION_ALONE(without_any_compiler, "CUDA_DISABLE_JIT=1 CUDA_CACHE_DISABLE=1") { say_what_loads(); }
QUESTION_ALONE(only_ptx_without_compiler, "CUDA_FORCE_PTX_JIT=1 CUDA_DISABLE_PTX_JIT=1 CUDA_CACHE_DISABLE=1") {
  say_what_loads();
}
QUESTION_ALONE(eager_loading, "CUDA_MODULE_LOADING=EAGER") { say_what_loads(); }
QUESTION_ALONE(a_card_named_twice, "CUDA_VISIBLE_DEVICES=0,0") {
  say("status", cudaGetDeviceCount(keep(0)));
  say("driver", cuInit(0));
}
QUESTION_ALONE(no_card_named, "CUDA_VISIBLE_DEVICES=-1") {
  say("status", cudaGetDeviceCount(keep(0)));
  say("driver", cuInit(0));
  say("count", cuDeviceGetCount(keep(0)));
}
QUESTION_ALONE(unknown_order_of_cards, "CUDA_DEVICE_ORDER=SLOWEST") { say("status", cudaGetDeviceCount(keep(0))); }

}  // namespace
}  // namespace questions
