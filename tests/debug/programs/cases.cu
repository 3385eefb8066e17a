// Kernels that stop, fail, wait or take long. The argument chooses one.
#include <cooperative_groups.h>
#include <mma.h>

#include <cassert>
#include <cstdio>
#include <string>

__global__ void stops(int* out) {
  out[threadIdx.x] = 1;
  if (threadIdx.x == 2) __brkpt();
  out[threadIdx.x] = 2;
}

__global__ void strays(int* out) {
  const long index = threadIdx.x == 5 ? 1L << 30 : threadIdx.x;
  out[index] = 1;
}

__global__ void asserts(int* out) {
  assert(threadIdx.x != 3);
  out[0] = 1;
}

__global__ void hangs(int* out) {
  if (threadIdx.x < 32) {
    asm volatile("bar.sync 1, 64;");
  } else {
    __syncthreads();
  }
  out[0] = 1;
}

__global__ void spins(volatile int* flag) {
  printf("spinning\n");
  while (*flag == 0) {
  }
}

__global__ void overruns(int* out) {
  for (int round = 0; round < 4; ++round) {
    out[round * 20 + threadIdx.x] = round;
  }
}

__global__ void meets(int* out) {
  out[blockIdx.x] = 10 + blockIdx.x;
  cooperative_groups::this_grid().sync();
  const int neighbour = out[(blockIdx.x + 1) % gridDim.x];
  out[8 + blockIdx.x] = neighbour;
}

__global__ void allocates(int** out) {
  int* own = static_cast<int*>(malloc(sizeof(int)));
  *own = 7;
  out[blockIdx.x] = own;
  atomicAdd(reinterpret_cast<int*>(out + 8), 1);
}

__global__ void multiplies(float* out) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) half tile[16][16];
  for (int at = threadIdx.x; at < 256; at += 32) tile[at / 16][at % 16] = __int2half_rn(at);
  __syncwarp();
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, row_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  load_matrix_sync(a, tile[0], 16);
  load_matrix_sync(b, tile[0], 16);
  for (int at = threadIdx.x; at < 256; at += 32) out[at] = at;
  __syncwarp();
  load_matrix_sync(c, out, 16, mem_row_major);
  mma_sync(c, a, b, c);
  store_matrix_sync(out, c, 16, mem_row_major);
}

__global__ void million(int* out, int rounds) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  int sum = 0;
  for (int round = 0; round < rounds; ++round) {
    sum += (i ^ round) * 3;
  }
  out[i] = sum;
}

__global__ void __cluster_dims__(2) exchanges(int* out) {
  __shared__ int own[32];
  out[64 + blockIdx.x * 32 + threadIdx.x] = 100 * blockIdx.x + threadIdx.x;
  const int* source = &out[64 + blockIdx.x * 32 + threadIdx.x];
  const unsigned target = __cvta_generic_to_shared(&own[threadIdx.x]);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(target), "l"(source));
  asm volatile("cp.async.wait_all;");
  const auto cluster = cooperative_groups::this_cluster();
  cluster.sync();
  const int* other = cluster.map_shared_rank(own, cluster.block_rank() ^ 1);
  out[blockIdx.x * 32 + threadIdx.x] = other[threadIdx.x];
  cluster.sync();
}

__global__ void multiplies_registers(float* out) {
  __shared__ __align__(16) half tile[16][16];
  for (int at = threadIdx.x; at < 256; at += 32) tile[at / 16][at % 16] = __int2half_rn(at);
  __syncwarp();
  const unsigned row = __cvta_generic_to_shared(&tile[threadIdx.x % 16][threadIdx.x / 16 * 8]);
  unsigned a[4], b[2];
  float c[4];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
               : "r"(row));
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];" : "=r"(b[0]), "=r"(b[1]) : "r"(row));
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%10, %10, %10, %10};"
      : "=f"(c[0]), "=f"(c[1]), "=f"(c[2]), "=f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "f"(0.0f));
  __brkpt();
  out[threadIdx.x] = c[0];
}

__global__ void awaits(volatile int* flag) {
  while (*flag == 0) {
  }
}

__global__ void signals(volatile int* flag) { *flag = 1; }

void launch_side_by_side(int* flag) {
  cudaStream_t streams[2];
  for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
  awaits<<<1, 1, 0, streams[0]>>>(flag);
  signals<<<1, 1, 0, streams[1]>>>(flag);
}

int main(int count, char** words) {
  const std::string name = words[1];
  int* out;
  cudaMalloc(&out, name == "overruns" ? 64 * sizeof(int) : sizeof(int) << 20);
  cudaMemset(out, 0, 256);
  void* arguments[] = {&out};
  if (name == "stops") stops<<<1, 4>>>(out);
  if (name == "strays") strays<<<1, 8>>>(out);
  if (name == "asserts") asserts<<<1, 4>>>(out);
  if (name == "hangs") hangs<<<1, 64>>>(out);
  if (name == "spins") spins<<<1, 1>>>(out);
  if (name == "overruns") overruns<<<1, 8>>>(out);
  if (name == "meets") cudaLaunchCooperativeKernel(meets, 3, 1, arguments);
  if (name == "allocates") allocates<<<3, 1>>>(reinterpret_cast<int**>(out));
  if (name == "multiplies") multiplies<<<1, 32>>>(reinterpret_cast<float*>(out));
  if (name == "registers") multiplies_registers<<<1, 32>>>(reinterpret_cast<float*>(out));
  if (name == "awaits") launch_side_by_side(out);
  if (name == "exchanges") exchanges<<<2, 32>>>(out);
  if (name == "million") million<<<4096, 256>>>(out, count > 2 ? std::stoi(words[2]) : 1);
  const cudaError_t status = cudaDeviceSynchronize();
  cudaMemset(out + 1, 0, sizeof(int));
  cudaFree(out);
  printf("%s\n", cudaGetErrorName(status));
  return status != cudaSuccess;
}
