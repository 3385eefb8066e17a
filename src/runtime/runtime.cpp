#include "runtime/runtime.h"

#include <pthread.h>

#include "runtime/controller.h"
#include "runtime/device/card_choice.h"
#include "runtime/device/visible_devices.h"
#include "runtime/modules/registry.h"
#include "runtime/observer.h"

namespace drywarp::runtime {
namespace {

// The threads that run kernels do not survive a fork.
bool forked = false;
std::atomic<bool> started = false;

thread_local int current_ordinal = 0;

using StreamsByDevice = std::array<std::shared_ptr<Stream>, machine::AddressSpace::max_devices>;

// Not a thread_local: the main thread's would be destroyed before the program's static objects are.
StreamsByDevice& streams_of_this_thread() {
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    const auto destroy = [](void* streams) { delete static_cast<StreamsByDevice*>(streams); };
    require(pthread_key_create(&created, destroy) == 0, cudaErrorOperatingSystem);
    return created;
  }();
  if (pthread_getspecific(key) == nullptr) pthread_setspecific(key, new StreamsByDevice);
  return *static_cast<StreamsByDevice*>(pthread_getspecific(key));
}

}  // namespace

Runtime& Runtime::get() {
  require(!forked, cudaErrorInitializationError);
  static const auto outcome = []() -> std::pair<Runtime*, cudaError_t> {
    try {
      pthread_atfork(nullptr, nullptr, [] {
        forked = true;
        Observer::install(nullptr);  // one of its locks may be held for ever
        Controller::install(nullptr);
      });
      Settings settings = Settings::from_environment();
      const CudaEnvironment environment = CudaEnvironment::read();
      if (settings.device.empty()) settings.device = choose_card(Registry::get().embedded_code());
      std::vector<DeviceDescription> cards = install_cards(load_device_description(settings.device), settings.gpus);
      if (environment.visible_devices != nullptr) cards = select_cards(cards, environment.visible_devices);
      require(!cards.empty(), cudaErrorNoDevice);
      settings.gpus = unsigned(cards.size());
      return {new Runtime(settings, environment, std::move(cards)), cudaSuccess};
    } catch (...) {
      const cudaError_t code = current_exception_code();
      return {nullptr, code == cudaErrorUnknown ? cudaErrorInitializationError : code};
    }
  }();
  require(outcome.first != nullptr, outcome.second);
  return *outcome.first;
}

Runtime::Runtime(const Settings& settings, const CudaEnvironment& environment, std::vector<DeviceDescription> cards)
    : platform_(settings, environment, cards.front().memory,
                Observer::get() != nullptr || Controller::get() != nullptr) {
  platform_.machine.report_progress();
  for (DeviceDescription& card : cards) {
    pools.add(devices_.emplace_back(platform_, unsigned(devices_.size()), std::move(card)).pools().default_pool());
  }
  started = true;
}

bool Runtime::has_started() { return started; }

Device& Runtime::device(int ordinal) {
  require(ordinal >= 0 && ordinal < device_count(), cudaErrorInvalidDevice);
  return devices_[ordinal];
}

Device& Runtime::current_device() { return devices_[current_ordinal]; }

void Runtime::set_current_device(int ordinal) { current_ordinal = int(device(ordinal).index()); }

std::shared_ptr<Stream> Runtime::per_thread_stream() {
  std::shared_ptr<Stream>& stream = streams_of_this_thread()[current_ordinal];
  if (!stream) stream = std::make_shared<Stream>(current_device(), Stream::Kind::blocking);
  return stream;
}

void Runtime::free(Address address) {
  const Allocation allocation = allocation_at(address);
  if (allocation.on_host()) fail(cudaErrorInvalidValue, {"the pointer is to the host's memory", address});
  require(allocation.is_freed_plainly() || allocation.owner == Owner::pool || allocation.owner == Owner::graph);
  if (allocation.owner == Owner::pool) return release_to_pool(allocation, nullptr);
  wait_for_users_of(allocation);
  if (allocation.owner == Owner::graph) {
    require(devices_[allocation.device].graph_memory().end_use(address) != nullptr);
  } else {
    require(memory().release(address));
  }
}

void Runtime::free_in_order(Address address, Stream& stream) {
  const Allocation allocation = allocation_at(address);
  Device& home = devices_[allocation.device];
  if (allocation.owner == Owner::pool) return release_to_pool(allocation, &stream);
  require(allocation.kind != MemoryKind::managed, cudaErrorNotSupported);
  require(allocation.owner == Owner::graph || (allocation.is_freed_plainly() && !allocation.on_host()));
  stream.issue(
      [&](auto after) {
        std::shared_ptr<const Buffer> kept = home.graph_memory().end_use(address);
        require(kept || allocation.is_freed_plainly());
        Steps release{[this, kept, address](Task& own) {
          if (!kept) memory().release(address, &own);
          return TaskPtr();
        }};
        return stream.device().submit(std::move(release), after);
      },
      1, [&] { return FreeMemory{&home, home.graph_memory().find(address)}; });
}

void Runtime::free_host(Address address, MemoryKind kind) {
  const std::optional<Allocation> allocation = memory().find(address);
  require(allocation || kind != MemoryKind::registered, cudaErrorHostMemoryNotRegistered);
  if (!allocation || allocation->address != address || allocation->kind != kind)
    fail(cudaErrorInvalidValue, {"no live allocation of the right kind starts at the pointer", address});
  wait_for_users_of(*allocation);
  require(memory().release(address));
}

void Runtime::reset(Device& device) {
  device.drain();
  if (Observer* observer = Observer::get()) observer->device_resets(device);
  issue_order().abandon_captures_on(device);
  const auto on_device = [&](const auto& object) { return &object.device() == &device; };
  streams.remove_if(on_device);
  events.remove_if(on_device);
  arrays.remove_if(on_device);
  mipmapped_arrays.remove_if(on_device);
  images.destroy_all(device);
  Registry::get().unload_all(device);
  device.reset();
}

Allocation Runtime::allocation_at(Address address) {
  const std::optional<Allocation> allocation = memory().find(address);
  if (!allocation || allocation->address != address)
    fail(cudaErrorInvalidValue, {"no live allocation starts at the pointer", address});
  return *allocation;
}

void Runtime::release_to_pool(const Allocation& allocation, Stream* stream) {
  const std::shared_ptr<MemoryPool> pool = devices_[allocation.device].pools().holding(allocation.address);
  if (!pool) fail(cudaErrorInvalidValue, {"the block has been freed already", allocation.address});
  pool->release(allocation.address, stream);
}

void Runtime::wait_for_users_of(const Allocation& allocation) {
  for (Device& device : devices_) {
    if (allocation.kind != MemoryKind::device || device.can_reach(allocation.address)) device.drain();
  }
  devices_[allocation.device].deliver_results();
}

}  // namespace drywarp::runtime
