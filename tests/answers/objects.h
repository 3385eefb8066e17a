// Sound objects and arguments for the questions. Nothing is freed, since each process is short.
#pragma once

#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <vector>

#include "kernels.cuh"
#include "question.h"

namespace questions {

constexpr size_t buffer_size = 4096;
constexpr size_t granule = 2 << 20;
constexpr cudaMemLocation on_device{cudaMemLocationTypeDevice, 0};
constexpr cudaChannelFormatDesc floats{32, 0, 0, 0, cudaChannelFormatKindFloat};
constexpr auto to_device = cudaMemcpyHostToDevice;
constexpr auto to_host = cudaMemcpyDeviceToHost;
constexpr auto within_device = cudaMemcpyDeviceToDevice;

// The two APIs have different names for the same types.
template <class To, class From>
To as(From value) {
  if constexpr (std::is_convertible_v<From, To>) {
    return value;
  } else if constexpr (std::is_enum_v<To>) {
    return To(value);
  } else {
    return std::bit_cast<To>(value);
  }
}

// A copy that lasts.
template <class Value>
Value* keep(Value value) {
  return new Value(std::move(value));
}

// What a function stores through its first parameter.
template <class Result, class Status, class... Parameters, class... Arguments>
Result result_of(Status (*function)(Result*, Parameters...), Arguments... arguments) {
  Result result{};
  function(&result, as<Parameters>(arguments)...);
  return result;
}

// These are the same each time, and hold `buffer_size` bytes.
char* device();
char* other_device();
char* pinned();
char* managed();
cudaStream_t stream();  // a blocking one
cudaArray_t array();    // 16 by 16 floats

// The rest are new each time.
char* pageable();  // zeros, aligned to a page
char* registered(unsigned flags = 0);
char* pooled();
cudaStream_t new_stream();  // a non-blocking one
cudaEvent_t event(unsigned flags = 0);
cudaEvent_t recorded_event();
cudaMipmappedArray_t mipmap();
cudaResourceDesc array_resource();
cudaTextureObject_t texture();
cudaSurfaceObject_t surface();
cudaMemPool_t default_pool();
constexpr cudaMemPoolProps pool_properties{.allocType = cudaMemAllocationTypePinned, .location = on_device};
cudaUserObject_t user_object();
void do_nothing(void* argument);

// Arguments for a kernel that takes one pointer.
void** arguments(void* pointer = device());
cudaError_t launch(const void* kernel, cudaStream_t in, void* pointer = device());
cudaError_t launch_with(std::vector<cudaLaunchAttribute> attributes, cudaStream_t in = stream(),
                        const void* kernel = put);
int read(const void* pointer);

// Whether `body` returns only after a kernel in `stream()` has ended.
bool waits_for_stream(const std::function<void()>& body, int microseconds = 200000);

cudaGraph_t graph();
cudaGraphNodeParams empty_node();
cudaGraphNodeParams kernel_node(const void* kernel = put, unsigned blocks = 2);
cudaGraphNodeParams copy_node(void* to = device(), void* from = other_device(), size_t width = 64, size_t height = 1);
cudaGraphNodeParams fill_node(void* to = device(), size_t width = 64, size_t height = 1, unsigned element_size = 1);
cudaGraphNodeParams host_node();
cudaGraphNodeParams child_node(cudaGraph_t child = graph());
cudaGraphNodeParams record_node();
cudaGraphNodeParams wait_node();
cudaGraphNodeParams allocation_node();
cudaGraphNodeParams free_node(void* pointer);
cudaGraphNodeParams conditional_node(cudaGraph_t owner, cudaGraphConditionalNodeType type = cudaGraphCondTypeIf);

// A node, and what there is to know about it.
struct Added {
  explicit Added(const cudaGraphNodeParams& given, cudaGraph_t to = graph(), std::vector<cudaGraphNode_t> after = {});

  cudaGraphExec_t instantiate(unsigned long long flags = 0) const {
    return result_of(cudaGraphInstantiate, owner, flags);
  }

  cudaGraph_t owner;
  cudaGraphNodeParams parameters;
  cudaGraphNode_t node = nullptr;
  cudaError_t status;
};

std::vector<cudaGraphNode_t> nodes_of(cudaGraph_t owner);

// A module with the kernel `put`, and the variables `counter` and `shared_counter`, which is managed.
std::string module_text(const std::string& header = ".version 8.0\n.target sm_80", const std::string& more_code = "");
CUmodule module();
cudaLibrary_t library();
CUcontext context();

CUmemAllocationProp physical_properties();
CUmemGenericAllocationHandle physical_memory();
CUdeviceptr reservation();
CUdeviceptr mapping(CUmemAccess_flags access = CU_MEM_ACCESS_FLAGS_PROT_READWRITE);

}  // namespace questions
