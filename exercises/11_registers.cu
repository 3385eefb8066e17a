// An array whose index is not known when it is compiled lives in local memory. Keep these counts in registers.
// require: l1tex__t_requests_pipe_lsu_mem_local_op_st.sum==0
#include "exercise.cuh"

__global__ void count_commonest(const int* items, int* most) {
  int counts[4] = {};
  for (int row = 0; row < 64; ++row) {
    const int kind = items[row * 128 + threadIdx.x] & 3;
    ++counts[kind];
  }
  most[threadIdx.x] = max(max(counts[0], counts[1]), max(counts[2], counts[3]));
}

int main() {
  const DeviceArray items(64 * 128, [](int i) { return i / 128; }), most(128);
  count_commonest<<<1, 128>>>(items.data(), most.data());
  return most.expect([](int) { return 16; });
}
