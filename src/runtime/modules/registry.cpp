#include "runtime/modules/registry.h"

#include <pthread.h>

#include <algorithm>

#include "runtime/observer.h"
#include "runtime/status.h"

namespace drywarp::runtime {

Registry& Registry::get() {
  static auto& instance = *new Registry;
  return instance;
}

// A child that exits unregisters its modules, and so must not inherit the lock from another thread.
Registry::Registry() {
  constexpr auto unlock = [] { get().mutex_.unlock(); };
  pthread_atfork([] { get().mutex_.lock(); }, unlock, unlock);
}

Module& Registry::add_module(const void* wrapper) {
  const auto module = std::make_shared<Module>(wrapper);
  add_loaded_module(module);
  return *module;
}

void Registry::add_loaded_module(std::shared_ptr<Module> module) {
  std::vector<std::shared_ptr<Module>> removed;
  const std::scoped_lock lock(mutex_);
  // An observer may still know their kernels by address.
  if (Observer::get() == nullptr) removed.swap(removed_);
  modules_.push_back(std::move(module));
}

void Registry::remove_loaded_module(const void* handle) try {
  const std::shared_ptr<Module> removed = module(handle);
  remove_module(*removed);
  removed->free_variables();
} catch (const CudaError&) {  // NOLINT(bugprone-empty-catch)
}

void Registry::add_loaded_function(Function& function) {
  const std::scoped_lock lock(mutex_);
  if (functions_.contains(&function)) return;
  function.host_address = &function;
  enter(&function, function);
}

void Registry::enter(const void* handle, Function& function) {
  functions_.emplace(handle, &function);
  keys_[&function.module()].push_back(handle);
}

std::shared_ptr<Module> Registry::module(const void* handle) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = std::ranges::find(modules_, handle, &std::shared_ptr<Module>::get);
  require(entry != modules_.end(), cudaErrorInvalidResourceHandle);
  return *entry;
}

// Most modules go because the process is ending, when taking them apart would only cost time. Those of a closed
// library are destroyed when the next one is opened.
void Registry::remove_module(const Module& module) {
  const std::scoped_lock lock(mutex_);
  const auto entry = std::ranges::find(modules_, &module, &std::shared_ptr<Module>::get);
  if (entry == modules_.end()) return;
  removed_.push_back(*entry);
  modules_.erase(entry);
  const auto belongs = [&](const auto& variable) { return variable.second.module == &module; };
  for (const void* key : keys_[&module]) {
    for (auto [function, end] = functions_.equal_range(key); function != end;)
      function = &function->second->module() == &module ? functions_.erase(function) : std::next(function);
    if (const auto variable = variables_.find(key); variable != variables_.end() && belongs(*variable))
      variables_.erase(variable);
  }
  keys_.erase(&module);
  std::erase_if(managed_variables_, belongs);
}

void Registry::add_function(Module& module, const void* host_address, std::string_view name) {
  Function& function = module.function(name);
  function.host_address = host_address;
  const std::scoped_lock lock(mutex_);
  enter(host_address, function);
  enter(&function, function);
}

void Registry::add_variable(Module& module, const void* host_address, std::string_view name) {
  const std::scoped_lock lock(mutex_);
  variables_.try_emplace(host_address, Variable{&module, std::string(name)});
  keys_[&module].push_back(host_address);
}

void Registry::add_managed_variable(Module& module, void** host_pointer, std::string_view name) {
  module.add_managed_variable(name, host_pointer);
  const std::scoped_lock lock(mutex_);
  managed_variables_.try_emplace(host_pointer, Variable{&module, std::string(name)});
}

std::shared_ptr<Function> Registry::function(const void* handle) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = functions_.find(handle);
  require(entry != functions_.end(),
          handle == nullptr ? cudaErrorInvalidDeviceFunction : cudaErrorInvalidResourceHandle);
  return entry->second->share();
}

Module::Variable Registry::variable(const void* symbol, Device& device) const {
  std::unique_lock lock(mutex_);
  const auto plain = variables_.find(symbol);
  // Host code names a __managed__ variable by where it really is.
  const auto managed = std::ranges::find_if(managed_variables_, [&](const auto& entry) {
    return symbol != nullptr && (*entry.first == symbol || static_cast<const void*>(entry.first) == symbol);
  });
  require(plain != variables_.end() || managed != managed_variables_.end(), cudaErrorInvalidSymbol);
  const Variable found = plain != variables_.end() ? plain->second : managed->second;
  const std::shared_ptr<Module> module = found.module->shared_from_this();
  lock.unlock();
  return module->variable(found.name, device);
}

std::vector<fatbin::DeviceCode> Registry::embedded_code() const {
  const std::scoped_lock lock(mutex_);
  std::vector<fatbin::DeviceCode> all;
  for (const auto& module : modules_) {
    try {
      all.push_back(module->code());
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is reported if it is used
    }
  }
  return all;
}

void Registry::unload_all(const Device& device) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& module : modules_) module->unload(device);
}

}  // namespace drywarp::runtime
