// Kernels whose use of each kind of memory is known from the source.

__constant__ int table[100];

extern "C" __global__ void lean(int* data) { data[0] = 1; }

extern "C" __global__ void hungry(int* data) {
  __shared__ int tile[64];
  volatile int stack[50];
  for (int i = 0; i < data[0]; ++i) stack[i] = data[i];
  tile[threadIdx.x] = table[data[1]];
  __syncthreads();
  data[2] = tile[data[3]] + stack[data[4]];
}
