#include "unasked_errors.h"

#include <fmt/core.h>

#include <atomic>
#include <memory>

#include "support/demangle.h"
#include "support/report.h"

namespace drywarp::api {
namespace {

// The first since the program last asked.
std::atomic<std::string*> unasked = nullptr;

std::unique_ptr<std::string> take_unasked() { return std::unique_ptr<std::string>(unasked.exchange(nullptr)); }

}  // namespace

void note_failed_launch(const runtime::CudaError& error, const std::string& symbol) {
  const std::string& cause = error.cause().text;
  auto message = std::make_unique<std::string>(
      fmt::format("a launch of {} failed with {}, and the program never asked: {}\n"
                  "  help: the kernel has not run; a launch returns nothing, so call cudaGetLastError() after it",
                  function_name(symbol), error.what(), cause.empty() ? runtime::error_text(error.code()) : cause));
  if (std::string* none = nullptr; unasked.compare_exchange_strong(none, message.get()))
    std::ignore = message.release();
}

void note_error_was_asked_for() { take_unasked(); }

void warn_of_unasked_error() {
  if (const auto message = take_unasked()) report_warning(*message);
}

}  // namespace drywarp::api
