// What nested.cu reaches through the device linker.

__device__ int shared_total = 100;

__device__ int triple(int value) { return 3 * value; }

__global__ void append_elsewhere(int* number, int digit) { *number = *number * 10 + digit; }
