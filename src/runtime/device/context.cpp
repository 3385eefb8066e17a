#include "runtime/device/context.h"

#include <algorithm>
#include <vector>

#include "runtime/runtime.h"

namespace drywarp::runtime {
namespace {

// Plain data, so that it lasts through the destruction of static objects.
thread_local Context* top_context = nullptr;
thread_local std::vector<Context*>* covered_contexts = nullptr;  // null instead of empty

void make_top(Context* context) {
  top_context = context;
  if (context != nullptr) Runtime::get().set_current_device(int(context->device.index()));
}

}  // namespace

Contexts& Contexts::get() {
  Runtime::get();
  static auto& instance = *new Contexts;
  return instance;
}

Contexts::Contexts() {
  Runtime& runtime = Runtime::get();
  for (int ordinal = 0; ordinal < runtime.device_count(); ++ordinal)
    contexts_.emplace_back(runtime.device(ordinal), ordinal + 1, true);
}

Context& Contexts::from_handle(const void* handle) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(contexts_, handle, [](const Context& each) -> const void* { return &each; });
  if (found == contexts_.end()) fail(cudaErrorDeviceUninitialized, {"the handle is not that of a context"});
  require(found->is_alive || found->is_primary, cudaErrorContextIsDestroyed);
  return *found;
}

Context& Contexts::with_id(uint32_t id) {
  const std::scoped_lock lock(mutex_);
  return contexts_[id - 1];
}

Context& Contexts::primary(const Device& device) { return with_id(device.index() + 1); }

Context& Contexts::create(Device& device, unsigned flags) {
  device.memory().charge(device.index(), device.limits().context_size());
  const std::scoped_lock lock(mutex_);
  return contexts_.emplace_back(device, contexts_.size() + 1, false, true, flags);
}

void Contexts::destroy(Context& context) {
  if (context.is_primary) fail(cudaErrorDeviceUninitialized, {"a primary context is released, not destroyed"});
  {
    const auto lock = lock_when_idle(context.device);
    end_context(context);
  }
  context.device.memory().refund(context.device.index(), context.device.limits().context_size());
  if (top_context == &context) pop();
}

Context& Contexts::retain_primary(const Device& device) {
  Context& context = primary(device);
  const std::scoped_lock lock(mutex_);
  ++context.retains;
  context.is_alive = true;
  return context;
}

void Contexts::release_primary(const Device& device) {
  Context& context = primary(device);
  {
    const std::scoped_lock lock(mutex_);
    if (context.retains == 0) fail(cudaErrorDeviceUninitialized, {"the primary context has not been retained"});
    if (--context.retains != 0 || context.is_held_by_runtime) return;
  }
  const auto lock = lock_when_idle(context.device);
  if (context.retains == 0 && !context.is_held_by_runtime) end_context(context);
}

void Contexts::reset_primary(const Device& device) {
  Context& context = primary(device);
  const auto lock = lock_when_idle(context.device);
  end_context(context);
}

Context* Contexts::current() { return top_context; }

void Contexts::set_current(Context* context) {
  if (context != nullptr) return make_top(context);
  if (top_context != nullptr) pop();
}

void Contexts::push(Context& context) {
  if (top_context != nullptr) {
    if (covered_contexts == nullptr) covered_contexts = new std::vector<Context*>;
    covered_contexts->push_back(top_context);
  }
  make_top(&context);
}

Context& Contexts::pop() {
  if (top_context == nullptr) fail(cudaErrorDeviceUninitialized, {"the thread has no current context"});
  Context& popped = *top_context;
  make_top(covered_contexts != nullptr ? covered_contexts->back() : nullptr);
  if (covered_contexts != nullptr) {
    covered_contexts->pop_back();
    if (covered_contexts->empty()) delete std::exchange(covered_contexts, nullptr);
  }
  return popped;
}

Context& Contexts::require_current() {
  if (top_context == nullptr) fail(cudaErrorDeviceUninitialized, {"the thread has no current context"});
  require(top_context->is_alive, cudaErrorContextIsDestroyed);
  return *top_context;
}

Context& Contexts::bind() {
  if (top_context == nullptr || (top_context->is_primary && !top_context->is_held_by_runtime))
    bind_primary(Runtime::get().current_device());
  return require_current();
}

void Contexts::bind_primary(const Device& device) { make_top(&activate_primary(device)); }

Context& Contexts::activate_primary(const Device& device) {
  Context& context = primary(device);
  const std::scoped_lock lock(mutex_);
  context.is_alive = true;
  context.is_held_by_runtime = true;
  return context;
}

void Contexts::adopt(Context& owner, const std::shared_ptr<const void>& object, void (*end)(const void*)) {
  const std::scoped_lock lock(mutex_);
  if (possessions_.size() >= next_sweep_) {
    std::erase_if(possessions_, [](const auto& entry) { return entry.second.object.expired(); });
    next_sweep_ = 2 * possessions_.size() + 64;
  }
  possessions_.insert_or_assign(object.get(), Possession{&owner, object, end});
}

Context* Contexts::owner_of(const void* handle) {
  const std::scoped_lock lock(mutex_);
  const auto entry = possessions_.find(handle);
  return entry != possessions_.end() && !entry->second.object.expired() ? entry->second.owner : nullptr;
}

// The wait comes first, since the work may depend on a thread that needs the lock.
std::unique_lock<std::mutex> Contexts::lock_when_idle(Device& device) {
  device.drain();
  return std::unique_lock(mutex_);
}

void Contexts::end_context(Context& context) {
  context.is_held_by_runtime = false;
  context.is_alive = false;
  for (auto entry = possessions_.begin(); entry != possessions_.end();) {
    const auto& [handle, possession] = *entry;
    if (possession.owner == &context && !possession.object.expired()) possession.end(handle);
    entry = possession.owner == &context ? possessions_.erase(entry) : std::next(entry);
  }
  Device& device = context.device;
  if (std::ranges::none_of(contexts_, [&](const Context& other) { return &other.device == &device && other.is_alive; }))
    return Runtime::get().reset(device);
  device.output().flush();
  device.memory().release_program_memory(device.index(), context.id);
}

}  // namespace drywarp::runtime
