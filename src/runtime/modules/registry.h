// The modules of the process, and which host address stands for which kernel or variable.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/modules/module.h"

namespace drywarp::runtime {

// It needs no device, so a program that registers kernels and never calls CUDA starts none. All members may be called
// from any thread, also during static construction and destruction.
class Registry {
 public:
  static Registry& get();

  Module& add_module(const void* wrapper);
  void remove_module(const Module& module);
  void add_function(Module& module, const void* host_address, std::string_view name);
  void add_variable(Module& module, const void* host_address, std::string_view name);
  void add_managed_variable(Module& module, void** host_pointer, std::string_view name);

  // For the modules that the program loads itself, and whose kernels it knows by their own addresses only.
  void add_loaded_module(std::shared_ptr<Module> module);
  // No work may be using its variables, which are freed at once. Does nothing for one that has gone.
  void remove_loaded_module(const void* handle);
  void add_loaded_function(Function& function);
  std::shared_ptr<Module> module(const void* handle) const;

  // By its host address, or by its own address, which serves as its cudaKernel_t and cudaFunction_t.
  std::shared_ptr<Function> function(const void* handle) const;
  Module::Variable variable(const void* symbol, Device& device) const;

  // What the compiler has registered so far, but for code that is damaged.
  std::vector<fatbin::DeviceCode> embedded_code() const;
  void unload_all(const Device& device) const;

 private:
  struct Variable {
    Module* module;
    std::string name;
  };

  Registry();

  // Needs the lock.
  void enter(const void* handle, Function& function);

  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<Module>> modules_;
  std::vector<std::shared_ptr<Module>> removed_;
  std::unordered_multimap<const void*, Function*> functions_;  // a template's stub is one for all translation units
  std::unordered_map<const void*, Variable> variables_;
  std::unordered_map<void**, Variable> managed_variables_;
  std::unordered_map<const Module*, std::vector<const void*>> keys_;  // in functions_ and variables_
};

}  // namespace drywarp::runtime
