// Two threads of the host add to one total, each in a stream of its own.
#pragma once

#include <semaphore.h>

#include <atomic>
#include <future>
#include <mutex>
#include <thread>

#include "cases.cuh"

__global__ void count_visit(int* total) {
  *total += 1;  // <- unordered_host_threads mutex_around_launch_alone
}

inline void visit(int* total) {
  const Stream stream;
  count_visit<<<1, 1, 0, stream>>>(total);
  cudaStreamSynchronize(stream);
}

// One thread tells the other when it has waited for its kernel.
template <class Tell, class Listen>
void visit_in_turn(Tell tell, Listen listen) {
  const Array total(1);
  std::thread second([&] {
    listen();
    visit(total);
  });
  visit(total);
  tell();
  second.join();
}

MENDED_BY(unordered_host_threads, "race", "hold a mutex") {
  const Array total(1), scratch(8);
  std::mutex mutex;
  const auto work = [&](int milliseconds) {
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
    const Stream stream;
    cudaMemsetAsync(scratch + milliseconds, 0, sizeof(int), stream);
    cudaStreamSynchronize(stream);
    const auto lock = bad ? std::unique_lock<std::mutex>() : std::unique_lock(mutex);
    visit(total);
  };
  std::thread other(work, 5);
  work(0);
  other.join();
}

MENDED_BY(mutex_around_launch_alone, "race", "until cudaStreamSynchronize") {
  const Array total(1);
  std::mutex mutex;
  const auto work = [&] {
    const Stream stream;
    std::unique_lock lock(mutex);
    count_visit<<<1, 1, 0, stream>>>(total);
    if (bad) lock.unlock();
    cudaStreamSynchronize(stream);
  };
  std::thread other(work);
  work();
  other.join();
}

CORRECT(host_threads_that_block) {
  std::promise<void> promise;
  visit_in_turn([&] { promise.set_value(); }, [&] { promise.get_future().wait(); });
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  visit_in_turn([&] { sem_post(&semaphore); }, [&] { sem_wait(&semaphore); });
  const Array total(1);
  std::thread(visit, static_cast<int*>(total)).join();
  visit(total);
}

CORRECT(host_threads_with_a_flag) {
  std::atomic<bool> is_done = false;
  visit_in_turn([&] { is_done.store(true, std::memory_order_release); },
                [&] {
                  while (!is_done.load(std::memory_order_acquire))
                    std::this_thread::sleep_for(std::chrono::milliseconds(1));
                });
}
