#include "objects.h"

#include <sys/mman.h>

namespace questions {

char* device() {
  static void* const memory = result_of(cudaMalloc, buffer_size);
  return static_cast<char*>(memory);
}

char* other_device() {
  static void* const memory = result_of(cudaMalloc, buffer_size);
  return static_cast<char*>(memory);
}

char* pinned() {
  static void* const memory = result_of(cudaMallocHost, buffer_size);
  return static_cast<char*>(memory);
}

char* managed() {
  static void* const memory = result_of(cudaMallocManaged, buffer_size, cudaMemAttachGlobal);
  return static_cast<char*>(memory);
}

cudaStream_t stream() {
  static cudaStream_t handle = result_of(cudaStreamCreate);
  return handle;
}

cudaArray_t array() {
  static cudaArray_t handle = result_of(cudaMallocArray, &floats, 16, 16, cudaArraySurfaceLoadStore);
  return handle;
}

char* pageable() {
  return static_cast<char*>(mmap(nullptr, 2 * buffer_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

char* registered(unsigned flags) {
  char* const memory = pageable();
  cudaHostRegister(memory, buffer_size, flags);
  return memory;
}

char* pooled() {
  void* const memory = result_of(cudaMallocAsync, buffer_size, stream());
  cudaStreamSynchronize(stream());
  return static_cast<char*>(memory);
}

cudaStream_t new_stream() { return result_of(cudaStreamCreateWithFlags, cudaStreamNonBlocking); }
cudaEvent_t event(unsigned flags) { return result_of(cudaEventCreateWithFlags, flags); }

cudaEvent_t recorded_event() {
  cudaEvent_t handle = event();
  cudaEventRecord(handle, stream());
  cudaEventSynchronize(handle);
  return handle;
}

cudaMipmappedArray_t mipmap() { return result_of(cudaMallocMipmappedArray, &floats, cudaExtent{16, 16, 0}, 2, 0); }
cudaResourceDesc array_resource() { return {cudaResourceTypeArray, {.array = {array()}}}; }

cudaTextureObject_t texture() {
  return result_of(cudaCreateTextureObject, keep(array_resource()), keep(cudaTextureDesc{}), nullptr);
}

cudaSurfaceObject_t surface() { return result_of(cudaCreateSurfaceObject, keep(array_resource())); }
cudaMemPool_t default_pool() { return result_of(cudaDeviceGetDefaultMemPool, 0); }

cudaUserObject_t user_object() {
  return result_of(cudaUserObjectCreate, nullptr, do_nothing, 2, cudaUserObjectNoDestructorSync);
}

void do_nothing(void* /*argument*/) {}

void** arguments(void* pointer) { return keep<void*>(keep(pointer)); }

cudaError_t launch(const void* kernel, cudaStream_t in, void* pointer) {
  return cudaLaunchKernel(kernel, 2, 1, arguments(pointer), 0, in);
}

cudaError_t launch_with(std::vector<cudaLaunchAttribute> attributes, cudaStream_t in, const void* kernel) {
  const cudaLaunchConfig_t configuration{4, 1, 0, in, attributes.data(), unsigned(attributes.size())};
  return cudaLaunchKernelExC(&configuration, kernel, arguments());
}

int read(const void* pointer) {
  int value = -1;
  cudaMemcpy(&value, pointer, sizeof value, cudaMemcpyDefault);
  return value;
}

bool waits_for_stream(const std::function<void()>& body, int microseconds) {
  static auto* flags = static_cast<volatile int*>(result_of(cudaMallocHost, 2 * sizeof(int)));
  flags[0] = 0;
  flags[1] = 0;
  std::array<void*, 2> given{static_cast<void*>(&flags), &microseconds};
  cudaLaunchKernel(spin, 1, 1, given.data(), 0, stream());
  body();
  const bool has_ended = flags[1] != 0;
  flags[0] = 1;
  cudaGraph_t unwanted = nullptr;
  cudaStreamEndCapture(stream(), &unwanted);
  cudaStreamSynchronize(stream());
  return has_ended;
}

cudaGraph_t graph() { return result_of(cudaGraphCreate, 0); }
cudaGraphNodeParams empty_node() { return {cudaGraphNodeTypeEmpty}; }

cudaGraphNodeParams kernel_node(const void* kernel, unsigned blocks) {
  cudaGraphNodeParams node{cudaGraphNodeTypeKernel};
  node.kernel = {const_cast<void*>(kernel), {blocks, 1, 1}, {1, 1, 1}, 0, arguments()};
  return node;
}

cudaGraphNodeParams copy_node(void* to, void* from, size_t width, size_t height) {
  cudaGraphNodeParams node{cudaGraphNodeTypeMemcpy};
  node.memcpy.copyParams = {.srcPtr = {from, 512, width, height},
                            .dstPtr = {to, 512, width, height},
                            .extent = {width, height, 1},
                            .kind = cudaMemcpyDefault};
  return node;
}

cudaGraphNodeParams fill_node(void* to, size_t width, size_t height, unsigned element_size) {
  cudaGraphNodeParams node{cudaGraphNodeTypeMemset};
  node.memset = {to, 512, 1, element_size, width, height};
  return node;
}

cudaGraphNodeParams host_node() {
  cudaGraphNodeParams node{cudaGraphNodeTypeHost};
  node.host.fn = do_nothing;
  return node;
}

cudaGraphNodeParams child_node(cudaGraph_t child) {
  cudaGraphNodeParams node{cudaGraphNodeTypeGraph};
  node.graph.graph = child;
  return node;
}

cudaGraphNodeParams record_node() {
  cudaGraphNodeParams node{cudaGraphNodeTypeEventRecord};
  node.eventRecord.event = event();
  return node;
}

cudaGraphNodeParams wait_node() {
  cudaGraphNodeParams node{cudaGraphNodeTypeWaitEvent};
  node.eventWait.event = event();
  return node;
}

cudaGraphNodeParams allocation_node() {
  cudaGraphNodeParams node{cudaGraphNodeTypeMemAlloc};
  node.alloc.poolProps = pool_properties;
  node.alloc.bytesize = buffer_size;
  return node;
}

cudaGraphNodeParams free_node(void* pointer) {
  cudaGraphNodeParams node{cudaGraphNodeTypeMemFree};
  node.free.dptr = pointer;
  return node;
}

cudaGraphNodeParams conditional_node(cudaGraph_t owner, cudaGraphConditionalNodeType type) {
  cudaGraphNodeParams node{cudaGraphNodeTypeConditional};
  node.conditional.handle = result_of(cudaGraphConditionalHandleCreate, owner, 0, cudaGraphCondAssignDefault);
  node.conditional.type = type;
  node.conditional.size = 1;
  return node;
}

Added::Added(const cudaGraphNodeParams& given, cudaGraph_t to, std::vector<cudaGraphNode_t> after)
    : owner(to),
      parameters(given),
      status(cudaGraphAddNode(&node, to, after.data(), nullptr, after.size(), &parameters)) {}

std::vector<cudaGraphNode_t> nodes_of(cudaGraph_t owner) {
  size_t count = 64;
  std::vector<cudaGraphNode_t> nodes(count);
  nodes.resize(cudaGraphGetNodes(owner, nodes.data(), &count) == cudaSuccess ? count : 0);
  return nodes;
}

std::string module_text(const std::string& header, const std::string& more_code) {
  return header + R"(
.address_size 64
.visible .global .u32 counter;
.visible .global .attribute(.managed) .u32 shared_counter;
.visible .entry put(.param .u64 target) {
  .reg .u64 address;
  ld.param.u64 address, [target];
  st.u32 [address], 1;
)" + more_code +
         "ret;\n}\n";
}

CUmodule module() { return result_of(cuModuleLoadData, module_text().c_str()); }

cudaLibrary_t library() {
  return result_of(cudaLibraryLoadData, module_text().c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
}

CUcontext context() { return result_of(cuCtxGetCurrent); }

CUmemAllocationProp physical_properties() {
  return {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
}

CUmemGenericAllocationHandle physical_memory() {
  return result_of(cuMemCreate, granule, keep(physical_properties()), 0);
}
CUdeviceptr reservation() { return result_of(cuMemAddressReserve, granule, 0, 0, 0); }

CUdeviceptr mapping(CUmemAccess_flags access) {
  const CUdeviceptr address = reservation();
  cuMemMap(address, granule, 0, physical_memory(), 0);
  const CUmemAccessDesc grant{{CU_MEM_LOCATION_TYPE_DEVICE, 0}, access};
  if (access != CU_MEM_ACCESS_FLAGS_PROT_NONE) cuMemSetAccess(address, granule, &grant, 1);
  return address;
}

}  // namespace questions
