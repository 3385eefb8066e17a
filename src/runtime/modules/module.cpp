#include "runtime/modules/module.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>

#include "runtime/device/device.h"
#include "runtime/device_calls/externals.h"
#include "runtime/observer.h"
#include "runtime/status.h"
#include "support/error.h"
#include "support/report.h"

namespace drywarp::runtime {
namespace {

using machine::Segment;

std::string file_holding(const void* address) {
  Dl_info info{};
  if (dladdr(address, &info) == 0 || info.dli_fname == nullptr) return "the program";
  return std::filesystem::path(info.dli_fname).filename().string();
}

// CUDA 13 compiles for nothing older than 7.5, so a source that is to run on an older card has been built for that.
unsigned code_architecture(const Device& device) {
  return std::max(device.card().architecture(), device.settings().is_built_from_source ? 75U : 0U);
}

std::optional<fatbin::KernelResources> look_up(const fatbin::ResourceTable& table, std::string_view kernel) {
  const auto entry = table.find(kernel);
  return entry == table.end() ? std::nullopt : std::optional(entry->second);
}

}  // namespace

std::vector<ptx::Source> name_sources(std::string_view file, std::vector<std::string> texts) {
  if (file.ends_with(".ptx")) file.remove_suffix(4);
  std::vector<ptx::Source> sources;
  for (std::string& text : texts) {
    const std::string number = texts.size() == 1 ? "" : fmt::format(".{}", sources.size() + 1);
    sources.push_back({fmt::format("{}{}.ptx", file, number), std::move(text)});
  }
  return sources;
}

Function& Module::function(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  return functions_.try_emplace(std::string(name), *this, name).first->second;
}

void Module::add_managed_variable(std::string_view name, void** host_pointer) {
  const std::scoped_lock lock(mutex_);
  managed_pointers_.emplace(name, host_pointer);
}

machine::Program& Module::program(const Device& device) {
  const std::scoped_lock lock(mutex_);
  if (link_error_ != cudaSuccess) fail(link_error_);
  try {
    if (!program_) program_ = link(device);
  } catch (const CudaError& error) {
    link_error_ = error.code();
    throw;
  }
  return *program_;
}

fatbin::DeviceCode Module::code() const {
  return loaded_ ? loaded_->device_code() : fatbin::DeviceCode::from_wrapper(wrapper_);
}

std::unique_ptr<machine::Program> Module::link(const Device& device) const {
  const std::string file = loaded_ ? name_ : file_holding(wrapper_);
  std::vector<ptx::Source> sources;
  try {
    const unsigned architecture = code_architecture(device);
    sources = name_sources(file, code().ptx(architecture));
    const CudaEnvironment& variables = device.environment();
    require(variables.may_compile_ptx || (variables.may_use_machine_code && code().has_machine_code_for(architecture)),
            cudaErrorJitCompilationDisabled);
  } catch (const fatbin::NoImage& error) {
    const std::string reason = fmt::format("{}: {}", file, error.what());
    report_error(reason);
    fail(cudaErrorNoKernelImageForDevice, {reason});
  } catch (const Error& error) {
    refuse(fmt::format("{}: {}", file, error.what()), cudaErrorNoKernelImageForDevice);
  }
  const machine::ProgramOptions options{.observer = Observer::get(),
                                        .policy = device.policy(),
                                        .is_relocatable = sources.size() > 1 || code().is_relocatable()};
  try {
    return std::make_unique<machine::Program>(std::move(sources), external_functions(), options);
  } catch (const Error& error) {
    refuse(error.what(), cudaErrorInvalidPtx);
  }
}

machine::SegmentAddresses Module::load(Device& device) {
  const std::scoped_lock lock(mutex_);
  std::optional<Instance>& instance = instances_[device.index()];
  if (instance) return addresses_of(*instance);

  const machine::Program& linked = program(device);
  Instance fresh{allocate(Segment::global, device), allocate(Segment::constant, device)};
  const bool first_managed = managed_.address() == 0;
  if (first_managed) managed_ = allocate(Segment::managed, device);
  const machine::SegmentAddresses addresses = addresses_of(fresh);
  linked.initialize(Segment::global, fresh.global.bytes(), addresses);
  linked.initialize(Segment::constant, fresh.constant.bytes(), addresses);
  if (first_managed) linked.initialize(Segment::managed, managed_.bytes(), addresses);
  for (const auto& [name, host_pointer] : managed_pointers_) {
    if (const auto place = linked.find_variable(name))
      *host_pointer = pointer_to(addresses[place->segment] + place->offset);
  }
  instance = std::move(fresh);
  return addresses;
}

void Module::load_when_idle(Device& device) {
  if (!is_loaded_on(device)) device.drain();
  load(device);
}

bool Module::is_loaded_on(const Device& device) {
  const std::scoped_lock lock(mutex_);
  return instances_[device.index()].has_value();
}

void Module::free_variables() {
  const std::scoped_lock lock(mutex_);
  for (std::optional<Instance>& instance : instances_) instance.reset();
  managed_ = {};
}

void Module::unload(const Device& device) {
  const std::scoped_lock lock(mutex_);
  instances_[device.index()].reset();
  for (auto& [name, function] : functions_) function.reset(device);
}

Module::Variable Module::variable(std::string_view name, Device& device) {
  const machine::SegmentAddresses addresses = load(device);
  const auto place = program(device).find_variable(name);
  require(place.has_value(), cudaErrorInvalidSymbol);
  return {addresses[place->segment] + place->offset, place->size};
}

std::optional<fatbin::KernelResources> Module::resources(std::string_view kernel, const Device& device) {
  std::call_once(resources_once_, [&] { resources_ = code().resources(code_architecture(device)); });
  return look_up(resources_, kernel);
}

std::optional<fatbin::KernelResources> Module::embedded_resources(std::string_view kernel, const Device& device) {
  std::call_once(embedded_resources_once_,
                 [&] { embedded_resources_ = code().embedded_resources(code_architecture(device)); });
  return look_up(embedded_resources_, kernel);
}

std::optional<fatbin::FrameSizes> Module::frame_sizes(std::string_view kernel, const Device& device) const {
  const unsigned architecture = code_architecture(device);
  return fatbin::find_frame_sizes(code().ptx_images(architecture), architecture, kernel);
}

Buffer Module::allocate(Segment segment, Device& device) const {
  const size_t size = program_->size_of(segment);
  if (size == 0) return {};
  const MemoryKind kind = segment == Segment::managed ? MemoryKind::managed : MemoryKind::device;
  Allocation request{.size = size, .kind = kind, .owner = Owner::module, .device = device.index()};
  Buffer buffer = Buffer::zeroed(device.memory(), request, machine::Program::segment_alignment);
  request.address = buffer.address();
  if (Observer* observer = Observer::get()) observer->segment_loaded(*program_, segment, request);
  return buffer;
}

machine::SegmentAddresses Module::addresses_of(const Instance& instance) const {
  return {instance.global.address(), instance.constant.address(), managed_.address()};
}

}  // namespace drywarp::runtime
