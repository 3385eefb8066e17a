// The part of the stream tests that is compiled with --default-stream per-thread.

static __global__ void append(int* number, int digit) { *number = *number * 10 + digit; }

void append_in_own_default_stream(int* number, int digit) { append<<<1, 1>>>(number, digit); }

int fetch_in_own_default_stream(const int* number) {
  int value = 0;
  cudaMemcpy(&value, number, sizeof value, cudaMemcpyDeviceToHost);
  return value;
}
