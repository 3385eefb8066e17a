// Makes right and wrong calls on CUDA arrays, texture objects and surface objects, and prints what each gives.
// answers/array_calls.txt is what an H100 printed.
#include <cstdio>
#include <numeric>
#include <vector>

namespace {

#define SHOW(call) std::printf("%s: %s\n", #call, cudaGetErrorName(call))

const cudaChannelFormatDesc words = cudaCreateChannelDesc<int>();

cudaError_t try_array(cudaChannelFormatDesc channels, cudaExtent extent, unsigned flags = 0) {
  cudaArray_t array = nullptr;
  const cudaError_t status = cudaMalloc3DArray(&array, &channels, extent, flags);
  return status == cudaSuccess ? cudaFreeArray(array) : status;
}

cudaError_t try_texture(cudaResourceDesc resource) {
  cudaTextureObject_t texture = 0;
  const cudaTextureDesc sampling{};
  const cudaError_t status = cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
  return status == cudaSuccess ? cudaDestroyTextureObject(texture) : status;
}

cudaResourceDesc linear(void* start, size_t size) {
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {start, words, size};
  return resource;
}

cudaResourceDesc pitched(void* start, size_t width, size_t height, size_t pitch) {
  cudaResourceDesc resource{cudaResourceTypePitch2D};
  resource.res.pitch2D = {start, words, width, height, pitch};
  return resource;
}

void show_info(cudaArray_t array) {
  cudaChannelFormatDesc channels{};
  cudaExtent extent{};
  unsigned flags = 0;
  SHOW(cudaArrayGetInfo(&channels, &extent, &flags, array));
  std::printf("%d %d %d, %zu x %zu x %zu, flags %u\n", channels.x, channels.y, channels.f, extent.width, extent.height,
              extent.depth, flags);
}

void show_content(cudaArray_t array) {
  std::vector<int> values(12);
  SHOW(cudaMemcpy2DFromArray(values.data(), 16, array, 0, 0, 16, 3, cudaMemcpyDeviceToHost));
  for (const int value : values) std::printf(" %d", value);
  std::printf("\n");
}

void test_allocation() {
  SHOW(try_array(words, {0, 0, 0}));
  SHOW(try_array(words, {4, 0, 4}));
  SHOW(try_array(words, {4, 4, 0}, cudaArrayLayered));
  SHOW(try_array(words, {4, 5, 6}, cudaArrayCubemap));
  SHOW(try_array(words, {4, 4, 12}, cudaArrayCubemap));
  SHOW(try_array(words, {4, 4, 4}, cudaArrayTextureGather));
  SHOW(try_array(words, {131072, 0, 0}));
  SHOW(try_array(words, {131073, 0, 0}));
  SHOW(try_array(words, {1, 65537, 0}));
  SHOW(try_array(words, {1, 1, 40000}));
  SHOW(try_array(words, {1, 1, 2049}, cudaArrayLayered));
  SHOW(try_array(words, {4, 4, 0}, 0x4000));
  SHOW(try_array({32, 32, 32, 0, cudaChannelFormatKindFloat}, {4, 0, 0}));
  SHOW(try_array({8, 0, 0, 0, cudaChannelFormatKindFloat}, {4, 0, 0}));
  SHOW(try_array({8, 16, 0, 0, cudaChannelFormatKindSigned}, {4, 0, 0}));
  SHOW(try_array({64, 0, 0, 0, cudaChannelFormatKindSigned}, {4, 0, 0}));
  SHOW(cudaFreeArray(nullptr));

  cudaMipmappedArray_t mipmap = nullptr;
  cudaArray_t level = nullptr;
  SHOW(cudaMallocMipmappedArray(&mipmap, &words, {20, 3, 2}, 9, cudaArrayLayered));
  SHOW(cudaGetMipmappedArrayLevel(&level, mipmap, 5));
  SHOW(cudaGetMipmappedArrayLevel(&level, mipmap, 2));
  show_info(level);
  SHOW(cudaFreeMipmappedArray(mipmap));
}

void test_copies(cudaArray_t array, char* device) {
  std::vector<int> host(64);
  std::iota(host.begin(), host.end(), 100);
  cudaArray_t other = nullptr;
  SHOW(cudaMallocArray(&other, &words, 4, 3));
  SHOW(cudaMemcpy2DToArray(array, 0, 0, host.data(), 32, 16, 3, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpyToArray(other, 0, 0, host.data(), 48, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpyToArray(array, 8, 0, &host[40], 20, cudaMemcpyDefault));
  show_content(array);
  SHOW(cudaMemcpy2DArrayToArray(other, 4, 1, array, 8, 0, 8, 2));
  SHOW(cudaMemcpyArrayToArray(other, 0, 0, array, 12, 1, 12));
  show_content(other);
  SHOW(cudaMemcpyFromArrayAsync(device, other, 4, 0, 40, cudaMemcpyDeviceToDevice));
  SHOW(cudaMemcpy2DToArrayAsync(array, 4, 1, device, 12, 12, 2, cudaMemcpyDeviceToDevice));
  show_content(array);

  cudaMemcpy3DParms copy{};
  copy.srcArray = other;
  copy.srcPos = {2, 1, 0};
  copy.dstArray = array;
  copy.extent = {2, 2, 1};
  copy.kind = cudaMemcpyDeviceToDevice;
  SHOW(cudaMemcpy3D(&copy));
  show_content(array);
  copy.extent.width = 3;
  SHOW(cudaMemcpy3D(&copy));
  SHOW(cudaMemcpy2DToArray(array, 4, 0, host.data(), 32, 16, 3, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy2DToArray(array, 0, 1, host.data(), 32, 16, 3, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy2DToArray(array, 0, 0, host.data(), 8, 16, 3, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy2DToArray(array, 0, 0, host.data(), 16, 16, 3, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpy2DToArray(nullptr, 0, 0, host.data(), 16, 16, 3, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpyToArray(array, 0, 0, host.data(), 52, cudaMemcpyHostToDevice));
  SHOW(cudaFreeArray(other));
}

void test_objects(cudaArray_t array, char* device) {
  SHOW(try_texture(linear(device, 64)));
  SHOW(try_texture(linear(device + 4, 64)));
  SHOW(try_texture(linear(device + 32, 64)));
  SHOW(try_texture(linear(nullptr, 64)));
  SHOW(try_texture(pitched(device, 4, 4, 32)));
  SHOW(try_texture(pitched(device, 4, 4, 16)));
  SHOW(try_texture(pitched(device, 16, 4, 32)));
  SHOW(try_texture({cudaResourceTypeArray}));

  cudaResourceDesc resource{cudaResourceTypeArray}, found{};
  resource.res.array.array = array;
  cudaTextureDesc sampling{{cudaAddressModeMirror, cudaAddressModeBorder}}, found_sampling{};
  sampling.normalizedCoords = 1;
  cudaTextureObject_t texture = 0;
  SHOW(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  SHOW(cudaGetTextureObjectResourceDesc(&found, texture));
  SHOW(cudaGetTextureObjectTextureDesc(&found_sampling, texture));
  std::printf("%d %d %d\n", found.res.array.array == array, found_sampling.addressMode[1],
              found_sampling.normalizedCoords);
  SHOW(cudaDestroyTextureObject(texture));
  SHOW(cudaDestroyTextureObject(0));

  cudaSurfaceObject_t surface = 0;
  const cudaResourceDesc plain = linear(device, 64);
  SHOW(cudaCreateSurfaceObject(&surface, &plain));
  SHOW(cudaCreateSurfaceObject(&surface, &resource));
  SHOW(cudaGetSurfaceObjectResourceDesc(&found, surface));
  SHOW(cudaDestroySurfaceObject(surface));
}

__global__ void write_outside(cudaSurfaceObject_t surface) { surf2Dwrite(1, surface, 16, 0); }

}  // namespace

int main() {
  cudaArray_t array = nullptr;
  char* device = nullptr;
  SHOW(cudaMalloc(&device, 4096));
  SHOW(cudaMallocArray(&array, &words, 4, 3));
  show_info(array);
  test_allocation();
  test_copies(array, device);
  test_objects(array, device);

  cudaResourceDesc resource{cudaResourceTypeArray};
  cudaSurfaceObject_t surface = 0;
  SHOW(cudaMallocArray(&resource.res.array.array, &words, 4, 3, cudaArraySurfaceLoadStore));
  SHOW(cudaCreateSurfaceObject(&surface, &resource));
  write_outside<<<1, 1>>>(surface);
  SHOW(cudaDeviceSynchronize());
}
