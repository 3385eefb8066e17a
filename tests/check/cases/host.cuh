// Races between streams, devices and the host.
#pragma once

#include <sys/random.h>
#include <unistd.h>

#include <cstring>

#include "cases.cuh"

__global__ void produce(int* out, int value) {
  // v one_of_four_streams
  // v between_streams third_stream between_devices graph_branches copy_against_kernel host_reads_managed
  out[threadIdx.x] = value;
}

__global__ void consume(const int* in, int* out) {
  out[threadIdx.x] = in[threadIdx.x];  // <- between_streams third_stream between_devices graph_branches after_memset
}

MENDED_BY(between_streams, "race", "cudaStreamWaitEvent") {
  const Array values(32), out(32);
  const Stream producer, consumer;
  produce<<<1, 32, 0, producer>>>(values, 1);  // <- between_streams
  usleep(2000);
  if (!bad) consumer.wait_for(producer);
  consume<<<1, 32, 0, consumer>>>(values, out);  // <- between_streams
}

MENDED_BY(third_stream, "race", "cudaStreamWaitEvent") {
  const Array values(32), first(32), second(32);
  const Stream one, other;
  consume<<<1, 32, 0, one>>>(values, first);
  usleep(2000);
  consume<<<1, 32, 0, other>>>(values, second);
  usleep(2000);
  if (!bad) one.wait_for(other);
  produce<<<1, 32, 0, one>>>(values, 1);
}

MENDED_BY(one_of_four_streams, "race", "cudaStreamWaitEvent") {
  const Array values(32), out(4 * 32);
  const Stream readers[4], writer;
  for (size_t index = 0; index < 4; ++index) {
    consume<<<1, 32, 0, readers[index]>>>(values, out + 32 * index);
    usleep(1000);
    if (!bad || index != 2) writer.wait_for(readers[index]);
  }
  produce<<<1, 32, 0, writer>>>(values, 1);
}

MENDED_BY(pageable_copy, "race", "cudaStreamSynchronize") {
  const Array values(32), out(32);
  const Stream stream;
  const int on_host[32] = {};
  cudaMemcpy(values, on_host, sizeof on_host, cudaMemcpyHostToDevice);  // <- pageable_copy
  if (!bad) cudaStreamSynchronize(nullptr);
  consume<<<1, 32, 0, stream>>>(values, out);
}

MENDED_BY(after_memset, "race", "in one stream") {
  const Array values(32), out(32);
  const Stream stream;
  cudaMemset(values, 1, 128);  // <- after_memset
  consume<<<1, 32, 0, bad ? cudaStream_t(stream) : nullptr>>>(values, out);
}

MENDED_BY(copy_against_kernel, "race", "cudaStreamSynchronize") {
  const Array values(32);
  const Stream stream;
  produce<<<1, 32, 0, stream>>>(values, 1);
  if (!bad) cudaStreamSynchronize(stream);
  int on_host[32];
  cudaMemcpy(on_host, values, sizeof on_host, cudaMemcpyDeviceToHost);  // <- copy_against_kernel
}

FULL_CASE(between_devices, "race", "--gpus 2", "cudaStreamSynchronize") {
  const Array values(32), out(32);
  produce<<<1, 32>>>(values, 1);
  if (!bad) cudaDeviceSynchronize();
  cudaSetDevice(1);
  cudaDeviceEnablePeerAccess(0, 0);
  consume<<<1, 32>>>(values, out);
  cudaDeviceSynchronize();
  cudaSetDevice(0);
}

MENDED_BY(graph_branches, "race", "cudaStreamWaitEvent") {
  const Array values(32), out(32);
  const Stream trunk, branch;
  cudaStreamBeginCapture(trunk, cudaStreamCaptureModeGlobal);
  if (bad) branch.wait_for(trunk);
  produce<<<1, 32, 0, trunk>>>(values, 1);
  if (!bad) branch.wait_for(trunk);
  consume<<<1, 32, 0, branch>>>(values, out);
  trunk.wait_for(branch);
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamEndCapture(trunk, &graph);
  cudaGraphInstantiate(&executable, graph);
  for (int round = 0; round < 50; ++round) cudaGraphLaunch(executable, trunk);
  cudaStreamSynchronize(trunk);
}

__global__ void wait_and_consume(const volatile int* flag, const int* in, int* out) {
  while (*flag == 0) {
  }
  __threadfence_system();
  out[threadIdx.x] = in[threadIdx.x];
}

__global__ void produce_and_signal(volatile int* flag, int* out) {
  out[threadIdx.x] = 7;
  __syncthreads();
  __threadfence_system();
  if (threadIdx.x == 0) *flag = 1;
}

CORRECT(flags_between_streams) {
  const Array flags(2), values(32), out(32);
  const Stream waiter, setter;
  wait_and_consume<<<1, 32, 0, waiter>>>(flags, values, out);
  produce_and_signal<<<1, 32, 0, setter>>>(flags, values);
  cudaDeviceSynchronize();
  wait_and_consume<<<1, 32, 0, waiter>>>(flags + 1, values, out);
  produce<<<1, 32, 0, setter>>>(values, 8);
  cudaMemsetAsync(flags + 1, 1, sizeof(int), setter);
  cudaDeviceSynchronize();
  require(out.first() == 8);
}

class Pinned {
 public:
  explicit Pinned(size_t count) {
    cudaMallocHost(&data_, count * sizeof(int));
    std::memset(data_, 0, count * sizeof(int));
  }
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
  ~Pinned() { cudaFreeHost(data_); }

  int* data() const { return data_; }
  volatile int& operator[](size_t index) const { return data_[index]; }

 private:
  int* data_ = nullptr;
};

MENDED_BY(host_reads_managed, "race", "cudaDeviceSynchronize") {
  int* values = nullptr;
  cudaMallocManaged(&values, 128);
  produce<<<1, 32>>>(values, 1);
  if (!bad) cudaDeviceSynchronize();
  require(*static_cast<volatile int*>(values) <= 1);  // <- host_reads_managed
  cudaFree(values);
}

__global__ void dawdle(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

CASE(halves_of_a_page, "race") {
  const Array values(128);
  const Pinned pinned(256);
  const Stream stream;
  dawdle<<<1, 1, 0, stream>>>(1'000'000);
  cudaMemcpyAsync(values, pinned.data(), 512, cudaMemcpyHostToDevice, stream);  // <- halves_of_a_page
  require(pinned[0] == 0);
  for (int index = 255; index >= 128 - bad; --index) pinned[index] = index;  // <- halves_of_a_page
  cudaStreamSynchronize(stream);
}

CASE(read_from_file, "race") {
  const Array values(128);
  const Pinned pinned(8192);
  const Stream stream;
  FILE* zeros = std::fopen("/dev/zero", "rb");
  cudaMemcpyAsync(pinned.data(), values, 512, cudaMemcpyDeviceToHost, stream);
  require(read(fileno(zeros), pinned.data() + 128, 64) == 64 && getrandom(pinned.data() + 128, 64, 0) == 64);
  require(std::fread(pinned.data() + 128 - bad, sizeof(int), 8000, zeros) == 8000);  // <- read_from_file
  cudaStreamSynchronize(stream);
  std::fclose(zeros);
}

MENDED_BY(registered_memory, "race", "cudaStreamSynchronize") {
  static volatile int on_host[4000];
  int* const start = const_cast<int*>(on_host) + 1;
  const Array values(3000);
  const Stream stream;
  cudaHostRegister(start, 3998 * sizeof(int), cudaHostRegisterDefault);
  cudaMemcpyAsync(values, start, 3000 * sizeof(int), cudaMemcpyHostToDevice, stream);
  cudaMemcpyAsync(start, values, 3000 * sizeof(int), cudaMemcpyDeviceToHost, stream);  // <- registered_memory
  on_host[0] = on_host[3001] = 1;
  if (!bad) cudaStreamSynchronize(stream);
  require(on_host[1500] == 0);  // <- registered_memory
  cudaHostUnregister(start);
  on_host[1500] = 1;
}

CORRECT(pinned_flags) {
  const Array out(32);
  const Pinned pinned(64);
  const Stream stream;
  wait_and_consume<<<1, 32, 0, stream>>>(pinned.data(), pinned.data() + 32, out);
  pinned[32] = 5;
  pinned[0] = 1;
  produce_and_signal<<<1, 32, 0, stream>>>(pinned.data() + 1, pinned.data() + 32);
  while (pinned[1] == 0) {
  }
  require(pinned[32] == 7);
  cudaStreamSynchronize(stream);
}

CORRECT(host_function) {
  const Array values(32);
  const Pinned pinned(32);
  const Stream stream;
  cudaMemcpyAsync(pinned.data(), values, 128, cudaMemcpyDeviceToHost, stream);
  cudaLaunchHostFunc(stream, [](void* data) { ++*static_cast<int*>(data); }, pinned.data());
  cudaMemcpyAsync(values, pinned.data(), 128, cudaMemcpyHostToDevice, stream);
  cudaStreamSynchronize(stream);
  require(values.first() == 1);
}
