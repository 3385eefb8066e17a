#include "runtime/status.h"

#include <mutex>
#include <new>
#include <set>
#include <string>

#include "support/report.h"

namespace drywarp::runtime {
namespace {

struct Wording {
  const char* name;
  const char* text;
};

Wording wording_of(cudaError_t code) {
  switch (code) {
#define ERROR_CODE(name, text) \
  case name: return {#name, text};
#include "runtime/tables/errors.def"
#undef ERROR_CODE
  }
  return {"unrecognized error code", "unrecognized error code"};
}

}  // namespace

const char* error_name(cudaError_t code) { return wording_of(code).name; }
const char* error_text(cudaError_t code) { return wording_of(code).text; }

void fail(cudaError_t code) { throw CudaError(code); }
void fail(cudaError_t code, Cause cause) { throw CudaError(code, std::move(cause)); }

void report_failure_once(std::string_view message) {
  static auto& mutex = *new std::mutex;
  static auto& reported = *new std::set<std::string, std::less<>>;
  const std::scoped_lock lock(mutex);
  if (reported.emplace(message).second) report_failure(message);
}

void refuse(std::string_view message, cudaError_t code) {
  report_failure_once(message);
  fail(code);
}

cudaError_t current_exception_code() noexcept {
  try {
    throw;
  } catch (const CudaError& error) {
    return error.code();
  } catch (const std::bad_alloc&) {
    report_out_of_host_memory();
    return cudaErrorMemoryAllocation;
  } catch (const std::exception& error) {
    report_failure_once(message_of(error));
  } catch (...) {
    report_failure_once("an exception of unknown type reached the CUDA runtime");
  }
  return cudaErrorUnknown;
}

}  // namespace drywarp::runtime
