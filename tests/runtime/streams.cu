// Order and overlap: streams, events, host functions, threads and processes.
#include <sys/wait.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "check.cuh"

// Compiled with --default-stream per-thread.
void append_in_own_default_stream(int* number, int digit);
int fetch_in_own_default_stream(const int* number);

static __global__ void await_then_store(const volatile int* flag, int* result) {
  while (*flag == 0) {
  }
  *result = *flag;
}

static void pause_briefly() { std::this_thread::sleep_for(std::chrono::milliseconds(20)); }

CASE(a_kernel_spins_until_the_host_sets_a_flag) {
  const cudaStream_t stream = new_stream();
  int* number = pinned_array();
  Gate gate(stream);
  append_digit(number, 1, stream);
  pause_briefly();
  CHECK_EQUAL(cudaStreamQuery(stream), cudaErrorNotReady);
  OK(cudaGetLastError());
  CHECK_EQUAL(*number, 0);
  gate.open();
  while (cudaStreamQuery(stream) == cudaErrorNotReady) std::this_thread::yield();
  CHECK_EQUAL(*number, 1);
}

CASE(a_kernel_waits_for_one_in_another_stream) {
  int* flag = device_array();
  int* result = device_array();
  const cudaStream_t first = new_stream(), second = new_stream();
  append_digit(result, 0);
  await_then_store<<<1, 1, 0, first>>>(flag, result);
  append_digit(flag, 7, second);
  CHECK_EQUAL(fetch(result), 7);
}

CASE(the_legacy_stream_orders_blocking_streams_only) {
  const cudaStream_t before = new_stream(), after = new_stream(), apart = new_stream(cudaStreamNonBlocking);
  int* number = device_array();
  Gate gate(before);
  append_digit(number, 2, before);
  FAILS(cudaStreamQuery(nullptr), cudaErrorNotReady);
  append_digit(number, 3);
  append_digit(number, 4, after);
  append_digit(number, 1, apart);
  OK(cudaStreamSynchronize(apart));
  gate.open();
  CHECK_EQUAL(fetch(number), 1234);
}

CASE(each_thread_has_a_default_stream) {
  int* number = device_array();
  append_in_own_default_stream(number, 0);
  OK(cudaDeviceSynchronize());
  Gate gate(cudaStreamPerThread);
  append_in_own_default_stream(number, 2);
  std::thread([&] {
    append_in_own_default_stream(number, 1);
    CHECK_EQUAL(fetch_in_own_default_stream(number), 1);
  }).join();
  append_digit(number, 3);
  gate.open();
  CHECK_EQUAL(fetch(number), 123);
}

CASE(events_order_streams_and_measure_time) {
  const cudaStream_t producer = new_stream(), consumer = new_stream();
  const cudaEvent_t start = new_event(), done = new_event(cudaEventBlockingSync);
  int* number = device_array();
  float milliseconds = -1;
  OK(cudaEventQuery(done));
  OK(cudaStreamWaitEvent(consumer, done));
  OK(cudaEventRecord(start, producer));
  OK(cudaEventSynchronize(start));
  FAILS(cudaEventElapsedTime(&milliseconds, start, done), cudaErrorInvalidResourceHandle);

  Gate gate(producer);
  append_digit(number, 1, producer);
  OK(cudaEventRecord(done, producer));
  OK(cudaStreamWaitEvent(consumer, done));
  append_digit(number, 2, consumer);
  FAILS(cudaEventQuery(done), cudaErrorNotReady);
  FAILS(cudaEventElapsedTime(&milliseconds, start, done), cudaErrorNotReady);
  pause_briefly();
  gate.open();
  OK(cudaEventSynchronize(done));
  OK(cudaEventElapsedTime(&milliseconds, start, done));
  CHECK(milliseconds >= 15);
  CHECK_EQUAL(fetch(number), 12);
}

CASE(an_event_behind_a_stream_is_reached_with_it) {
  const cudaStream_t stream = new_stream();
  const cudaEvent_t event = new_event();
  int* number = device_array();
  int on_time = 0;
  for (int round = 0; round < 200; ++round) {
    append_digit(number, 0, stream);
    OK(cudaEventRecord(event));
    OK(cudaStreamSynchronize(stream));
    on_time += cudaEventQuery(event) == cudaSuccess;
  }
  CHECK_EQUAL(on_time, 200);
}

CASE(work_outlives_its_stream_and_event) {
  const cudaStream_t producer = new_stream(), consumer = new_stream();
  const cudaEvent_t done = new_event();
  int* number = device_array();
  Gate gate(producer);
  append_digit(number, 1, producer);
  OK(cudaEventRecord(done, producer));
  OK(cudaStreamWaitEvent(consumer, done));
  append_digit(number, 2, consumer);
  OK(cudaEventDestroy(done));
  OK(cudaStreamDestroy(producer));
  OK(cudaStreamDestroy(consumer));
  gate.open();
  CHECK_EQUAL(fetch(number), 12);
}

CASE(stream_and_event_arguments) {
  cudaStream_t stream = nullptr;
  cudaEvent_t event = nullptr;
  int priority = 0;
  unsigned flags = 0;
  FAILS(cudaStreamCreateWithFlags(&stream, 2), cudaErrorInvalidValue);
  OK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -99));
  OK(cudaStreamGetPriority(stream, &priority));
  OK(cudaStreamGetFlags(stream, &flags));
  CHECK(priority == -5 && flags == cudaStreamNonBlocking);
  FAILS(cudaStreamDestroy(nullptr), cudaErrorInvalidResourceHandle);
  FAILS(cudaEventCreateWithFlags(&event, 8), cudaErrorInvalidValue);
  FAILS(cudaEventCreateWithFlags(&event, cudaEventInterprocess), cudaErrorInvalidValue);
  FAILS(cudaEventRecord(nullptr), cudaErrorInvalidResourceHandle);
  FAILS(cudaEventRecordWithFlags(new_event(), stream, cudaEventRecordExternal), cudaErrorIllegalState);
}

CASE(copies_of_pinned_memory_wait_their_turn_and_pageable_ones_do_not) {
  const cudaStream_t stream = new_stream();
  int* device = device_array(2);
  int* pinned = pinned_array(2);
  int pageable = 1;
  Gate gate(stream);
  OK(cudaMemcpyAsync(device, &pageable, 4, cudaMemcpyHostToDevice, stream));
  OK(cudaMemcpyAsync(device + 1, pinned, 4, cudaMemcpyHostToDevice, stream));
  OK(cudaMemcpyAsync(pinned + 1, device, 4, cudaMemcpyDeviceToHost, stream));
  pageable = *pinned = 2;
  CHECK_EQUAL(pinned[1], 0);
  gate.open();
  pageable = 0;
  OK(cudaMemcpyAsync(&pageable, device + 1, 4, cudaMemcpyDeviceToHost, stream));
  CHECK_EQUAL(pageable, 2);
  CHECK_EQUAL(pinned[1], 1);
}

CASE(host_functions_run_in_stream_order) {
  const cudaStream_t stream = new_stream();
  int* number = pinned_array();
  const cudaHostFn_t append_two = [](void* target) {
    pause_briefly();
    *static_cast<int*>(target) = *static_cast<int*>(target) * 10 + 2;
    FAILS(cudaDeviceSynchronize(), cudaErrorNotPermitted);
  };
  const cudaStreamCallback_t append_four = [](cudaStream_t, cudaError_t status, void* target) {
    OK(status);
    *static_cast<int*>(target) = *static_cast<int*>(target) * 10 + 4;
  };
  append_digit(number, 1, stream);
  OK(cudaLaunchHostFunc(stream, append_two, number));
  append_digit(number, 3, stream);
  OK(cudaStreamAddCallback(stream, append_four, number, 0));
  OK(cudaStreamSynchronize(stream));
  CHECK_EQUAL(*number, 1234);
}

CASE(a_callback_learns_of_a_fault) {
  static std::atomic<cudaError_t> seen{cudaErrorNotReady};
  const Captured quiet(stderr);
  const cudaStream_t stream = new_stream();
  append_digit(device_array(), 1, stream);
  Gate gate(stream);
  append_digit(nullptr, 1, stream);
  OK(cudaStreamAddCallback(stream, [](cudaStream_t, cudaError_t status, void*) { seen = status; }, nullptr, 0));
  gate.open();
  while (seen == cudaErrorNotReady) std::this_thread::yield();
  FAILS(seen, cudaErrorIllegalAddress);
}

CASE(many_threads_share_the_device) {
  std::vector<std::thread> threads;
  for (int digit = 1; digit <= 6; ++digit) {
    threads.emplace_back([digit] {
      for (int round = 0; round < 30; ++round) {
        const cudaStream_t stream = new_stream(round % 2);
        int* number = device_array();
        for (int place = 0; place < 3; ++place) append_digit(number, digit, stream);
        OK(cudaStreamSynchronize(stream));
        CHECK_EQUAL(fetch(number), 111 * digit);
        OK(cudaFree(number));
        OK(cudaStreamDestroy(stream));
      }
    });
  }
  cudaSetDevice(-1);
  for (std::thread& thread : threads) thread.join();
  FAILS(cudaGetLastError(), cudaErrorInvalidDevice);
}

CASE(the_host_may_run_far_ahead) {
  int* number = device_array();
  const cudaEvent_t event = new_event();
  for (int round = 0; round < 5000; ++round) {
    OK(cudaMemsetAsync(number, 0, 4));
    append_digit(number, round % 10);
    OK(cudaEventRecord(event));
  }
  CHECK_EQUAL(fetch(number), 9);
}

CASE(a_forked_child_gets_an_error_and_harms_nothing) {
  int* number = device_array();
  append_digit(number, 1);
  const pid_t child = fork();
  void* pointer = nullptr;
  if (child == 0) _exit(cudaMalloc(&pointer, 4));
  int status = 0;
  waitpid(child, &status, 0);
  FAILS(cudaError_t(WEXITSTATUS(status)), cudaErrorInitializationError);
  append_digit(number, 2);
  CHECK_EQUAL(fetch(number), 12);
}
