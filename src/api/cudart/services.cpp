// The runtime's side of the library replacements.
#include "call.h"

#include <set>

#include "../libraries/replacement/services.h"
#include "fatbin/loaded_code.h"
#include "runtime/controller.h"
#include "runtime/observer.h"
#include "support/report.h"
#include "support/source_files.h"

struct drywarp::replacement::WorkOrder {
  // The ends of the latest work outside a capture, and within one.
  std::array<std::shared_ptr<runtime::Event>, 2> ends;
};

namespace drywarp::api {

const DriverFunctions& driver_functions();

namespace {

using replacement::Outcome;

template <class Body>
Outcome outcome_of(const Body& body, Callers callers = Callers::program) noexcept try {
  const CallScope scope;
  if (callers == Callers::program) require_permitted_caller();
  body();
  return {};
} catch (const CudaError& error) {
  return {error.code(), error.cause().text.empty() ? error_text(error.code()) : error.cause().text};
} catch (...) {
  const cudaError_t code = current_exception_code();
  return {code, error_text(code)};
}

std::shared_ptr<Stream> stream_on(Device& device, cudaStream_t handle) {
  if (handle == nullptr || handle == cudaStreamLegacy) return device.legacy_stream().shared_from_this();
  std::shared_ptr<Stream> stream = stream_of(handle);
  if (&stream->device() != &device) fail(cudaErrorInvalidResourceHandle, {"the stream is another device's"});
  return stream;
}

// Work in a graph follows only that of the same capture.
bool can_follow(const Stream& stream, const Event& end) {
  const auto lock = stream.device().issue_order().lock();
  return end.last_record.capture.lock().get() == stream.capture();
}

class RuntimeServices final : public replacement::Services {
 public:
  Outcome find_device() override {
    return outcome_of([] { usable_device(); });
  }

  int current_device() override {
    int index = 0;
    outcome_of([&] { index = int(usable_device().index()); });
    return index;
  }

  int device_count() override {
    int count = 0;
    outcome_of([&] { count = int(Runtime::get().device_count()); });
    return count;
  }

  int device_attribute(cudaDeviceAttr attribute, std::optional<int> device) override {
    int value = 0;
    outcome_of([&] { value = (device ? Runtime::get().device(*device) : usable_device()).card()[attribute]; });
    return value;
  }

  Outcome begin_allocating() override {
    return outcome_of([] { usable_device().issue_order().require_no_capture(); });
  }

  Outcome begin_freeing() override {
    return outcome_of([] {
      Device& device = usable_device();
      device.issue_order().require_no_capture();
      if (!device.issue_order().is_any_stream_captured()) device.synchronize();
    });
  }

  Outcome allocate(int device, size_t size, void*& address) override {
    return outcome_of([&] {
      usable_device().issue_order().require_no_capture();
      address = pointer_to(Runtime::get().memory().allocate(
          {.size = size, .owner = Owner::runtime, .device = Runtime::get().device(device).index()}));
    });
  }

  void release(void* address) override {
    outcome_of([&] { Runtime::get().memory().release(address_of(address)); });
  }

  Outcome enqueue(cudaStream_t handle, LibraryWork work, bool waits) override {
    return outcome_of([&] {
      const std::shared_ptr<Stream> stream = stream_of(handle);
      // No graph can hold work that the host waits for.
      if (waits) stream->spoil_capture(cudaErrorStreamCaptureUnsupported);
      if (waits) stream->device().issue_order().require_no_capture();
      stream->run(std::move(work));
      if (waits) stream->synchronize();
    });
  }

  std::shared_ptr<replacement::WorkOrder> new_order(int device) override {
    auto order = std::make_shared<replacement::WorkOrder>();
    for (auto& end : order->ends) end = std::make_shared<Event>(Runtime::get().device(device), cudaEventDisableTiming);
    return order;
  }

  Outcome enqueue(replacement::WorkOrder& order, std::span<const cudaStream_t> handles, LibraryWork work) override {
    return outcome_of([&] {
      Device& device = order.ends[0]->device();
      const std::shared_ptr<Stream> first = stream_on(device, handles[0]);
      const std::shared_ptr<Event>& end = order.ends[size_t(first->is_being_captured())];
      if (can_follow(*first, *end)) first->wait_for(end);
      for (cudaStream_t other : handles.subspan(1)) {
        stream_on(device, other)->record(end);
        first->wait_for(end);
      }
      first->run(std::move(work));
      first->record(end);
      for (cudaStream_t other : handles.subspan(1)) stream_on(device, other)->wait_for(end);
    });
  }

  Outcome copy(const replacement::RowCopy& rows, cudaStream_t stream, bool waits) override {
    return outcome_of([&] {
      Copy work{
          {address_of(rows.to), rows.to_pitch}, {address_of(rows.from), rows.from_pitch}, {rows.width, rows.height}};
      locate(work, rows.direction, Runtime::get().memory());
      stream_of(stream)->copy(std::move(work), waits ? Style::synchronous : Style::asynchronous);
    });
  }

  Outcome synchronize(cudaStream_t stream) override {
    return outcome_of([&] { stream_of(stream)->synchronize(); });
  }

  Outcome synchronize_device(int device) override {
    return outcome_of([&] { Runtime::get().device(device).synchronize(); });
  }

  bool is_being_captured(cudaStream_t handle) override {
    bool is_captured = false;
    outcome_of([&] { is_captured = stream_of(handle)->is_being_captured(); });
    return is_captured;
  }

  bool is_device_pointer(const void* pointer) override {
    // A program may still fork.
    if (!Runtime::has_started()) return false;
    bool is_on_device = false;
    outcome_of([&] { is_on_device = Runtime::get().memory().space().device_of(address_of(pointer)).has_value(); });
    return is_on_device;
  }

  unsigned threads() override {
    unsigned count = 1;
    outcome_of([&] { count = Runtime::get().settings().threads; });
    return count;
  }

  void call_failed(std::string_view function, std::string_view status, const Outcome& outcome) override {
    outcome_of(
        [&] {
          if (Observer* observer = Observer::get())
            observer->library_call_failed(function, status, CudaError(outcome.code, {outcome.cause}));
        },
        Callers::host_functions_too);
  }

  std::string call_site(size_t longest) override {
    return is_observed() && Observer::get() != nullptr ? Observer::get()->call_site(longest) : std::string();
  }

  void report_misuse(std::string_view message) override {
    outcome_of([&] {
      if (!wants_gaps()) report_error(message);
    });
  }

  void warn(std::string_view message) override {
    const std::scoped_lock lock(warnings_mutex_);
    if (warnings_.emplace(message).second) report_warning(message);
  }

  void report_internal_error(std::string_view message) override { report_failure_once(message); }

  const DriverFunctions& driver() override { return driver_functions(); }

  void remember_ptx(std::string_view cubin, std::string_view text) override {
    outcome_of([&] { fatbin::remember_ptx(cubin, text); });
  }

  std::optional<std::string> linked_ptx(std::string_view image, unsigned arch) override try {
    fatbin::LoadedCode code(arch);
    code.add(image);
    return code.linked_text();
  } catch (const std::exception&) {
    return std::nullopt;
  }

  std::string keep_source(std::string_view text, std::string_view name) override {
    return drywarp::keep_source(text, name);
  }

  bool is_observed() override {
    const CallScope scope;
    return Observer::get() != nullptr || drywarp::runtime::Controller::get() != nullptr;
  }

 private:
  std::mutex warnings_mutex_;
  std::set<std::string> warnings_;
};

}  // namespace
}  // namespace drywarp::api

drywarp::replacement::Services* __cudaDrywarpServices() {
  static drywarp::api::RuntimeServices services;
  return &services;
}
