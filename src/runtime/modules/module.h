// The device code of one fat binary, or of one image that the program loads. Nothing is decompressed, parsed or
// allocated until it is first used.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "fatbin/assembler.h"
#include "fatbin/loaded_code.h"
#include "machine/program/program.h"
#include "runtime/memory/memory.h"
#include "runtime/modules/function.h"

namespace drywarp::runtime {

class Device;

// Owned by a shared_ptr. All members may be called from any thread.
class Module : public std::enable_shared_from_this<Module> {
 public:
  struct Variable {
    Address address;
    size_t size;
  };

  // `wrapper` is the argument of __cudaRegisterFatBinary. Messages call the module by the file that holds it.
  explicit Module(const void* wrapper) : wrapper_(wrapper) {}
  Module(std::string name, fatbin::LoadedCode code) : name_(std::move(name)), loaded_(std::move(code)) {}

  fatbin::DeviceCode code() const;
  std::optional<unsigned> max_threads;  // for kernels without bounds of their own, as the program asked on loading it

  // Finds or makes one; whether the PTX has such a kernel shows at its first use.
  Function& function(std::string_view name);
  // Host code reaches a __managed__ variable through a pointer, which is set when the module is first loaded.
  void add_managed_variable(std::string_view name, void** host_pointer);

  // Reports the cause, and fails with a card's code, if there is no PTX or it is malformed.
  machine::Program& program(const Device& device);
  // Gives the device its copy of the variables, unless it has one.
  machine::SegmentAddresses load(Device& device);
  // The same for a call that asks for it, which a card makes wait for all of the device's work.
  void load_when_idle(Device& device);
  bool is_loaded_on(const Device& device);
  void unload(const Device& device);
  // On all devices, the managed ones too.
  void free_variables();
  Variable variable(std::string_view name, Device& device);

  // What the assembler says of a kernel on the imitated card. The first call may have to run it.
  std::optional<fatbin::KernelResources> resources(std::string_view kernel, const Device& device);
  // The same from whichever machine code the binary holds, which is cheap.
  std::optional<fatbin::KernelResources> embedded_resources(std::string_view kernel, const Device& device);
  std::optional<fatbin::FrameSizes> frame_sizes(std::string_view kernel, const Device& device) const;

 private:
  struct Instance {
    Buffer global;
    Buffer constant;
  };

  std::unique_ptr<machine::Program> link(const Device& device) const;
  Buffer allocate(machine::Segment segment, Device& device) const;
  machine::SegmentAddresses addresses_of(const Instance& instance) const;

  const void* wrapper_ = nullptr;  // or else the next two
  std::string name_;
  std::optional<fatbin::LoadedCode> loaded_;
  std::recursive_mutex mutex_;
  std::map<std::string, Function, std::less<>> functions_;
  std::map<std::string, void**> managed_pointers_;

  std::unique_ptr<machine::Program> program_;
  cudaError_t link_error_ = cudaSuccess;
  Buffer managed_;  // shared by all devices
  std::array<std::optional<Instance>, machine::AddressSpace::max_devices> instances_;

  std::once_flag resources_once_;
  std::once_flag embedded_resources_once_;
  fatbin::ResourceTable resources_;
  fatbin::ResourceTable embedded_resources_;
};

// Gives the texts of a file's device code the names by which messages call them.
std::vector<ptx::Source> name_sources(std::string_view file, std::vector<std::string> texts);

}  // namespace drywarp::runtime
