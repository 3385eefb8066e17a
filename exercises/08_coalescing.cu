// The result is right, but a warp's loads are scattered. Let neighbouring lanes take neighbouring elements.
// require: l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio<=4
#include "exercise.cuh"

constexpr int side = 512;

__global__ void increment(int* matrix) {
  const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  matrix[x * side + y] += 1;
}

int main() {
  const DeviceArray matrix(side * side, own_index);
  increment<<<dim3(side / 32, side / 8), dim3(32, 8)>>>(matrix.data());
  return matrix.expect([](int i) { return i + 1; });
}
