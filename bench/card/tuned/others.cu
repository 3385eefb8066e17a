// Tuned kernels without tensor cores: local arrays, spills, textures, bulk copies, stencils and CUB.
#include <cuda_fp16.h>

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include "inputs.cuh"

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int thread_count() { return gridDim.x * blockDim.x; }

template <int size>
__global__ void insertion_sort(const float* in, float* out) {
  float own[size];
#pragma unroll 1
  for (int i = 0; i < size; ++i) {
    const float value = in[i * thread_count() + thread_index()];
    int at = i;
    for (; at > 0 && own[at - 1] > value; --at) own[at] = own[at - 1];
    own[at] = value;
  }
  for (int i = 0; i < size; ++i) out[i * thread_count() + thread_index()] = own[i];
}

template <int bins>
__global__ void private_histogram(const unsigned* in, unsigned* out, int each) {
  unsigned counts[bins] = {}, most = 0;
  for (int i = 0; i < each; ++i) ++counts[in[i * thread_count() + thread_index()] % bins];
  for (const unsigned count : counts) most = max(most, count);
  out[thread_index()] = most;
}

// Keeps the least `size` of a thread's values in a heap.
template <int size>
__global__ void least_by_heap(const float* in, float* out, int each) {
  float heap[size];
  for (float& value : heap) value = 2;
  for (int i = 0; i < each; ++i) {
    const float value = in[i * thread_count() + thread_index()];
    if (value >= heap[0]) continue;
    int at = 0;
    for (int child = 1; child + 1 < size; at = child, child = 2 * child + 1) {
      child += int(heap[child + 1] > heap[child]);
      if (heap[child] <= value) break;
      heap[at] = heap[child];
    }
    heap[at] = value;
  }
  out[thread_index()] = heap[0];
}

// More values are live than the bounds leave registers.
template <int live, int blocks>
__global__ void __launch_bounds__(256, blocks) spilling(const float* in, float* out, int rounds) {
  float own[live];
#pragma unroll
  for (int i = 0; i < live; ++i) own[i] = in[i * thread_count() + thread_index()];
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < live; ++i) own[i] = own[i] * own[(i + 7) % live] + own[(i + 13) % live];
  }
#pragma unroll
  for (int i = 0; i < live; ++i) out[i * thread_count() + thread_index()] = own[i];
}

template <int radius>
__global__ void texture_box(cudaTextureObject_t image, float* out) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int dy = -radius; dy <= radius; ++dy)
    for (int dx = -radius; dx <= radius; ++dx) sum += tex2D<float>(image, x + dx + 0.5F, y + dy + 0.5F);
  out[y * gridDim.x * blockDim.x + x] = sum;
}

__global__ void texture_rotate(cudaTextureObject_t image, float4* out, float sine, float cosine) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  out[y * gridDim.x * blockDim.x + x] = tex2D<float4>(image, x * cosine - y * sine + 200, x * sine + y * cosine - 100);
}

__global__ void texture_rays(cudaTextureObject_t volume, float* out, int steps) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int step = 0; step < steps; ++step)
    sum = 0.9F * sum + tex3D<float>(volume, 0.2F * x + 0.3F * step, 0.2F * y + 0.1F * step, 1.7F * step);
  out[y * gridDim.x * blockDim.x + x] = sum;
}

// Tiles arrive by bulk copies, and leave by one or through registers.
template <int stages, int vectors, bool stores_in_bulk>
__global__ void bulk_scale(const float4* in, float4* out, int tiles) {
  extern __shared__ float4 staged[];
  __shared__ uint64_t arrived[stages];
  const auto fetch = [&](int step) {
    const int tile = blockIdx.x + step * gridDim.x;
    if (threadIdx.x != 0 || tile >= tiles) return;
    const unsigned barrier = shared_address(&arrived[step % stages]);
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "n"(vectors * 16));
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                     shared_address(staged + step % stages * vectors)),
                 "l"(in + tile * vectors), "n"(vectors * 16), "r"(barrier)
                 : "memory");
  };
  if (threadIdx.x < stages)
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(shared_address(&arrived[threadIdx.x])));
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  for (int step = 0; step < stages; ++step) fetch(step);
  for (int step = 0, tile = blockIdx.x; tile < tiles; ++step, tile += gridDim.x) {
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }" ::"r"(
                     shared_address(&arrived[step % stages])),
                 "r"(step / stages % 2)
                 : "memory");
    float4* own = staged + step % stages * vectors;
    for (int i = threadIdx.x; i < vectors; i += blockDim.x)
      (stores_in_bulk ? own[i] : out[tile * vectors + i]) = {2 * own[i].x, 2 * own[i].y, 2 * own[i].z, 2 * own[i].w};
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
    if (stores_in_bulk && threadIdx.x == 0) {
      asm volatile(
          "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;"
          "cp.async.bulk.wait_group.read 0;" ::"l"(out + tile * vectors),
          "r"(shared_address(own)), "n"(vectors * 16)
          : "memory");
    }
    fetch(step + stages);
  }
}

__global__ void bodies_attract(const float4* bodies, float4* forces, int count) {
  __shared__ float4 tile[128];
  const float4 own = bodies[thread_index()];
  float4 force{};
  for (int first = 0; first < count; first += 128) {
    tile[threadIdx.x] = bodies[first + threadIdx.x];
    __syncthreads();
#pragma unroll 16
    for (const float4 other : tile) {
      const float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
      const float inverse = rsqrtf(x * x + y * y + z * z + 0.01F), pull = other.w * inverse * inverse * inverse;
      force = {force.x + x * pull, force.y + y * pull, force.z + z * pull, 0};
    }
    __syncthreads();
  }
  forces[thread_index()] = force;
}

// A block marches through the planes, with its own in shared memory and their neighbours in registers.
__global__ void marching_stencil(const float* in, float* out, int side, int planes) {
  __shared__ float plane[10][34];
  const int x = threadIdx.x + 1, y = threadIdx.y + 1, area = side * side;
  int at = (blockIdx.z * planes + 1) * area + (blockIdx.y * 8 + threadIdx.y) * side + blockIdx.x * 32 + threadIdx.x;
  float below = in[at - area], here = in[at];
  for (int z = 0; z < planes; ++z, at += area) {
    const float above = in[at + area];
    plane[y][x] = here;
    if (y == 1 || y == 8) plane[y == 1 ? 0 : 9][x] = in[y == 1 ? at - side : at + side];
    if (x == 1 || x == 32) plane[y][x == 1 ? 0 : 33] = in[x == 1 ? at - 1 : at + 1];
    __syncthreads();
    out[at] = below + above + plane[y - 1][x] + plane[y + 1][x] + plane[y][x - 1] + plane[y][x + 1] - 6 * here;
    __syncthreads();
    below = here;
    here = above;
  }
}

__global__ void half_gemv(const uint4* matrix, const uint4* vector, float* out, int chunks) {
  const int row = thread_index() / 32;
  float sum = 0;
#pragma unroll 4
  for (int i = threadIdx.x % 32; i < chunks; i += 32) {
    const uint4 a = matrix[row * chunks + i], b = vector[i];
    for (int j = 0; j < 4; ++j) {
      const float2 x = __half22float2(((const half2*)&a)[j]), y = __half22float2(((const half2*)&b)[j]);
      sum += x.x * y.x + x.y * y.y;
    }
  }
  for (int other = 16; other > 0; other /= 2) sum += __shfl_down_sync(~0U, sum, other);
  if (threadIdx.x % 32 == 0) out[row] = sum;
}

template <class Texel>
cudaTextureObject_t make_texture(const void* texels, cudaExtent extent, cudaTextureFilterMode filter) {
  cudaResourceDesc resource{.resType = cudaResourceTypeArray};
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<Texel>();
  must(cudaMalloc3DArray(&resource.res.array.array, &format, extent));
  const cudaMemcpy3DParms copy{
      .srcPtr = {const_cast<void*>(texels), extent.width * sizeof(Texel), extent.width, extent.height},
      .dstArray = resource.res.array.array,
      .extent = {extent.width, extent.height, std::max<size_t>(extent.depth, 1)},
      .kind = cudaMemcpyDeviceToDevice};
  must(cudaMemcpy3D(&copy));
  const cudaTextureDesc sampling{.filterMode = filter};
  cudaTextureObject_t texture = 0;
  must(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  return texture;
}

struct IsOdd {
  __device__ bool operator()(unsigned value) const { return value % 2 != 0; }
};

int main(int count, char** words) {
  constexpr int size = 8 << 20;
  const device_array<float> reals(random_values<float>(size)), results(size);
  const device_array<unsigned> integers(random_values<unsigned>(size)), scratch(size);
  float *in = reals.get(), *out = results.get();
  unsigned *keys = integers.get(), *sorted = reinterpret_cast<unsigned*>(out);
  size_t room = size * sizeof(unsigned);
  if (!wants_held_out(count, words)) {
    launch(insertion_sort<32>, 512, 128, 0, in, out);
    launch(private_histogram<64>, 256, 256, 0, keys, sorted, 64);
    launch(spilling<48, 8>, 528, 256, 0, in, out, 16);
    launch(texture_box<2>, dim3(64, 64), dim3(16, 16), 0, make_texture<float>(in, {1024, 1024, 0}, cudaFilterModePoint),
           out);
    launch(bulk_scale<4, 1024, false>, 132, 256, 4 << 14, (float4*)in, (float4*)out, size / 4096);
    launch(bodies_attract, 264, 128, 0, (float4*)in, (float4*)out, 1024);
    must(cub::DeviceReduce::Sum(scratch.get(), room, in, out, size));
    must(cub::DeviceScan::ExclusiveSum(scratch.get(), room, keys, sorted, size / 2));
  } else {
    launch(insertion_sort<64>, 128, 256, 0, in, out);
    launch(least_by_heap<31>, 512, 128, 0, in, out, 96);
    launch(spilling<96, 4>, 264, 256, 0, in, out, 24);
    launch(texture_rotate, dim3(64, 64), dim3(16, 16), 0,
           make_texture<float4>(in, {1024, 1024, 0}, cudaFilterModeLinear), (float4*)out, 0.34F, 0.94F);
    launch(texture_rays, dim3(32, 32), dim3(16, 16), 0, make_texture<float>(in, {128, 128, 128}, cudaFilterModeLinear),
           out, 48);
    launch(bulk_scale<2, 512, true>, 528, 128, 2 << 13, (float4*)in, (float4*)out, size / 2048);
    launch(marching_stencil, dim3(8, 32, 3), dim3(32, 8), 0, in, out, 256, 32);
    launch(half_gemv, 1024, 128, 0, (uint4*)in, (uint4*)in, out, 512);
    must(cub::DeviceRadixSort::SortKeys(scratch.get(), room, keys, sorted, size / 4, 0, 8));
    must(cub::DeviceSelect::If(scratch.get(), room, keys, sorted, sorted + size - 1, size / 2, IsOdd{}));
    must(cub::DeviceHistogram::HistogramEven(scratch.get(), room, in, sorted, 257, -1.0F, 1.0F, size));
    must(cub::DeviceMergeSort::SortKeys(scratch.get(), room, keys, size / 16, cuda::std::less<>{}));
  }
  must(cudaDeviceSynchronize());
}
