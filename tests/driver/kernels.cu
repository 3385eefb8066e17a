// Device code that the cases load as PTX, as a fat binary and as an object.

__device__ int counter = 5;
__constant__ int factor = 2;
__managed__ int shared_with_host = 9;

extern "C" __global__ void scale(int* items, int count) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) items[index] *= factor;
}

extern "C" __global__ void count_threads() { atomicAdd(&counter, 1); }

extern "C" __global__ void append(int* number, int digit) { *number = *number * 10 + digit; }

extern "C" __global__ void wait_until_set(const volatile int* flag) {
  while (*flag == 0) {
  }
}

extern "C" __global__ void count_cluster_blocks(int* count) { *count = __clusterSizeInBlocks(); }

extern "C" __global__ void sample(cudaTextureObject_t texture, float x, float y, float* out) {
  *out = tex2D<float>(texture, x, y);
}

extern "C" __global__ void paint(cudaSurfaceObject_t surface) { surf2Dwrite<unsigned char>(51, surface, 1, 1); }

__global__ void mangled(int* number) { *number = 1; }
