// Contexts, which the driver API handles openly and the runtime API behind the program's back.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>

namespace drywarp::runtime {

class Device;

// The contexts of one device share its addresses, default stream, limits and faults. Each has its own possessions,
// which end with it. The object itself stays, so that a stale handle is told from a wild one.
struct Context {
  Device& device;
  const uint32_t id;
  const bool is_primary;
  std::atomic<bool> is_alive = false;
  std::atomic<unsigned> flags = 0;  // the primary one has the device's

  // Who keeps the primary one alive.
  std::atomic<bool> is_held_by_runtime = false;
  unsigned retains = 0;
};

// All members may be called from any thread.
class Contexts {
 public:
  // Fails as Runtime::get does.
  static Contexts& get();

  Context& from_handle(const void* handle);
  Context& with_id(uint32_t id);
  Context& primary(const Device& device);

  Context& create(Device& device, unsigned flags);
  void destroy(Context& context);
  Context& retain_primary(const Device& device);
  void release_primary(const Device& device);
  void reset_primary(const Device& device);

  // The calling thread's stack. Its top decides the runtime's current device. Setting null pops, if there is a top.
  static Context* current();
  static void set_current(Context* context);
  static void push(Context& context);
  static Context& pop();

  // For the driver API, which fails without a current one.
  static Context& require_current();
  // For the runtime API, which then takes the primary one of the current device.
  Context& bind();
  // As cudaSetDevice, and as cudaInitDevice.
  void bind_primary(const Device& device);
  Context& activate_primary(const Device& device);

  // Has `end(handle)` called when the context ends, unless the object is gone by then.
  void adopt(Context& owner, const std::shared_ptr<const void>& object, void (*end)(const void* handle));
  Context* owner_of(const void* handle);

 private:
  struct Possession {
    Context* owner;
    std::weak_ptr<const void> object;
    void (*end)(const void*);
  };

  Contexts();

  std::unique_lock<std::mutex> lock_when_idle(Device& device);
  void end_context(Context& context);

  std::mutex mutex_;
  std::deque<Context> contexts_;  // by id, from 1; the primary ones come first
  std::map<const void*, Possession> possessions_;
  size_t next_sweep_ = 0;
};

}  // namespace drywarp::runtime
