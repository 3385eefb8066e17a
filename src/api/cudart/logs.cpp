#include "call.h"

#include <deque>
#include <fstream>
#include <list>

#include "logs.h"

namespace drywarp::api {
namespace {

class ErrorLog {
 public:
  struct Listener {
    cudaLogsCallback_t function;
    void* data;
  };

  static ErrorLog& get() {
    static ErrorLog log;
    return log;
  }

  void add(std::string message) {
    std::unique_lock lock(mutex_);
    messages_.push_back("[CUDA][E] " + message + '\n');
    if (++end_ > capacity) messages_.pop_front();
    const std::list<Listener> listeners = listeners_;
    lock.unlock();
    for (const Listener& each : listeners) each.function(each.data, cudaLogLevelError, message.data(), message.size());
  }

  void* listen(Listener listener) {
    const std::scoped_lock lock(mutex_);
    return &listeners_.emplace_back(listener);
  }

  void forget(const void* handle) {
    const std::scoped_lock lock(mutex_);
    require(listeners_.remove_if([&](const Listener& listener) { return &listener == handle; }) != 0);
  }

  cudaLogIterator end() {
    const std::scoped_lock lock(mutex_);
    return end_;
  }

  // The latest messages from the iterator on that fit. The iterator moves to the end.
  std::string text(cudaLogIterator* iterator, size_t room = SIZE_MAX) {
    const std::scoped_lock lock(mutex_);
    const size_t wanted = std::min<size_t>(end_ - (iterator != nullptr ? std::exchange(*iterator, end_) : 0), capacity);
    std::string text;
    for (auto message = messages_.rbegin();
         message != messages_.rend() && size_t(message - messages_.rbegin()) < wanted &&
         message->size() <= room - text.size();
         ++message)
      text.insert(0, *message);
    return text;
  }

 private:
  static constexpr size_t capacity = 100;

  std::mutex mutex_;
  std::deque<std::string> messages_;
  cudaLogIterator end_ = 0;
  std::list<Listener> listeners_;
};

}  // namespace

void log_failure(const CudaError& error) {
  if (!error.cause().text.empty()) ErrorLog::get().add(error.cause().text);
}

}  // namespace drywarp::api

using namespace drywarp::api;

cudaError_t cudaLogsRegisterCallback(cudaLogsCallback_t function, void* data, cudaLogsCallbackHandle* handle) {
  return call_from_anywhere([&] {
    require(function != nullptr);
    store_if_wanted(handle, Handle{ErrorLog::get().listen({function, data})});
  });
}

cudaError_t cudaLogsUnregisterCallback(cudaLogsCallbackHandle handle) {
  return call_from_anywhere([&] { ErrorLog::get().forget(handle); });
}

cudaError_t cudaLogsCurrent(cudaLogIterator* iterator, unsigned flags) {
  return call_from_anywhere([&] {
    require(flags == 0);
    at(iterator) = ErrorLog::get().end();
  });
}

cudaError_t cudaLogsDumpToFile(cudaLogIterator* iterator, const char* path, unsigned flags) {
  return call_from_anywhere([&] {
    require(flags == 0 && path != nullptr);
    require((std::ofstream(path) << ErrorLog::get().text(iterator) << std::flush).good());
  });
}

cudaError_t cudaLogsDumpToMemory(cudaLogIterator* iterator, char* buffer, size_t* size, unsigned flags) {
  return call_from_anywhere([&] {
    require(flags == 0 && buffer != nullptr && at(size) != 0);
    *size = ErrorLog::get().text(iterator, *size - 1).copy(buffer, *size);
    buffer[*size] = '\0';
  });
}
