// The reading of images, and the functions for linking them.
#include "loading.h"

#include <fmt/core.h>

#include "runtime/modules/code_faults.h"
#include "runtime/modules/registry.h"

namespace drywarp::api::driver {
namespace {

using fatbin::LoadedCode;

unsigned card_architecture() { return device_of(0).card().architecture(); }

[[noreturn]] void reject(cudaError_t code, const std::string& reason, const JitOptions& options) {
  options.report(reason);
  fail(code, {reason});
}

void read_code(LoadedCode& code, const CodeSource& source, const JitOptions& options) {
  std::optional<MappedFile> file;
  try {
    if (const auto* path = std::get_if<std::filesystem::path>(&source.image)) file.emplace(*path);
  } catch (const Error& error) {
    reject(cudaErrorFileNotFound, error.what(), options);
  }
  try {
    if (const auto* start = std::get_if<const void*>(&source.image)) return code.add(*start);
    code.add(file ? file->bytes() : std::get<std::string_view>(source.image));
  } catch (const fatbin::NoImage& error) {
    reject(cudaErrorNoKernelImageForDevice, fmt::format("{}: {}", source.name, error.what()), options);
  } catch (const fatbin::MissingPtx& error) {
    options.report(error.what());
    refuse(fmt::format("cannot load {}: {}", source.name, error.what()), cudaErrorNoKernelImageForDevice);
  } catch (const Error& error) {
    reject(cudaErrorInvalidKernelImage, fmt::format("{}: {}", source.name, error.what()), options);
  }
}

// `code` takes the place of cudaErrorInvalidPtx.
void require_sound(const LoadedCode& loaded, const std::string& name, const JitOptions& options, bool is_whole,
                   cudaError_t code = cudaErrorInvalidPtx) {
  // What has been through the assembler is sound, whatever drywarp makes of it.
  const auto fault =
      loaded.has_foreign_text() ? find_code_fault(loaded, name, card_architecture(), is_whole) : std::nullopt;
  if (fault) reject(fault->code == cudaErrorInvalidPtx ? code : fault->code, fault->text, options);
  options.report();
}

// What a link makes is the text of all its units. Loading that links them.
struct Link {
  JitOptions options;
  LoadedCode code{card_architecture()};
  std::string result;

  void add(CUjitInputType type, const CodeSource& source, const JitOptions& own_options) {
    require(unsigned(type) < CU_JIT_NUM_INPUT_TYPES);
    if (type == CU_JIT_INPUT_NVVM) refuse("the driver does not link NVVM IR; nvJitLink does");
    LoadedCode part(card_architecture());
    read_code(part, source, options);
    if (part.has_foreign_text() && type != CU_JIT_INPUT_PTX)
      reject(cudaErrorInvalidKernelImage, source.name + ": it is PTX, and was given as another type of input", options);
    part.add_assembler_options(" --compile-only");
    require_sound(part, source.name, options, false);
    read_code(code, source, options);
    own_options.report();
  }
};

HandleTable<Link, cudaErrorInvalidResourceHandle>& links() {
  static auto& table = *new HandleTable<Link, cudaErrorInvalidResourceHandle>;
  return table;
}

}  // namespace

JitOptions::JitOptions(unsigned count, const CUjit_option* options, void** values) : values_(values) {
  require(count == 0 || (options != nullptr && values != nullptr));
  options_.assign(options, options + count);
  for (const CUjit_option option : options_) require(unsigned(option) < CU_JIT_NUM_OPTIONS);
  require(number(CU_JIT_CACHE_MODE) <= CU_JIT_CACHE_OPTION_CA);
  if (const unsigned target = number(CU_JIT_TARGET) % CU_COMPUTE_ACCELERATED_TARGET_BASE; target != 0) {
    require(find(CU_JIT_THREADS_PER_BLOCK) == nullptr);
    if (target / 10 != card_architecture() / 10 || target > card_architecture())
      fail(target < CU_TARGET_COMPUTE_30 ? cudaErrorInvalidKernelImage : cudaErrorInvalidSource,
           {"CU_JIT_TARGET is not the card's"});
  }
  if (number(CU_JIT_GLOBAL_SYMBOL_COUNT) != 0) refuse("binding device symbols to host addresses is not supported");
  info_capacity_ = number(CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES);
  error_capacity_ = number(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
}

unsigned JitOptions::number(CUjit_option option) const {
  return find(option) ? unsigned(address_of(*find(option))) : 0;
}

std::string JitOptions::for_assembler() const {
  constexpr unsigned most_registers = 255;
  unsigned registers = number(CU_JIT_MAX_REGISTERS) != 0 ? number(CU_JIT_MAX_REGISTERS) : most_registers;
  if (const unsigned threads = std::max(number(CU_JIT_THREADS_PER_BLOCK), number(CU_JIT_MAX_THREADS_PER_BLOCK))) {
    const unsigned resident = threads * std::max(number(CU_JIT_MIN_CTA_PER_SM), 1U);
    registers =
        std::min(registers, device_of(0).card()[cudaDevAttrMaxRegistersPerBlock] / std::max(resident, 1U) / 8 * 8);
  }
  return registers < most_registers ? fmt::format(" --maxrregcount {}", registers) : "";
}

void JitOptions::report(std::string_view error) const {
  store_if_wanted(find(CU_JIT_WALL_TIME), nullptr);  // a float, whose bits are 0
  write_log(CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, info_capacity_, {});
  write_log(CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, error_capacity_, error);
}

void** JitOptions::find(CUjit_option option) const {
  const auto place = std::ranges::find(options_, option);
  return place != options_.end() ? values_ + (place - options_.begin()) : nullptr;
}

void JitOptions::write_log(CUjit_option buffer, CUjit_option size, size_t capacity, std::string_view text) const {
  if (capacity == 0 || find(buffer) == nullptr || *find(buffer) == nullptr) return;
  auto* const log = static_cast<char*>(*find(buffer));
  const size_t length = text.copy(log, capacity - 1);
  log[length] = '\0';
  *find(size) = pointer_to(length);
}

CodeSource CodeSource::in_memory(const void* image) {
  static std::atomic<unsigned> count = 0;
  require(image != nullptr);
  return {fmt::format("module{}", ++count), image};
}

CodeSource CodeSource::in_file(const char* path) {
  const std::filesystem::path file = &at(path);
  return {file.filename(), file};
}

std::shared_ptr<Module> load_module(const CodeSource& source, const JitOptions& options) {
  LoadedCode code(card_architecture());
  read_code(code, source, options);
  if (code.units().empty()) reject(cudaErrorInvalidKernelImage, source.name + ": it has no device code", options);
  code.add_assembler_options(options.for_assembler());
  require_sound(code, source.name, options, true);
  auto module = std::make_shared<Module>(source.name, std::move(code));
  if (const unsigned most = options.number(CU_JIT_MAX_THREADS_PER_BLOCK)) module->max_threads = most;
  module->program(device_of(0));
  Registry::get().add_loaded_module(module);
  return module;
}

}  // namespace drywarp::api::driver

using namespace drywarp::api;
using namespace drywarp::api::driver;

CUresult cuLinkCreate_v2(unsigned count, CUjit_option* options, void** values, CUlinkState* link) {
  return answer([&] {
    usable_device();
    require(link != nullptr);
    *link = Handle{links().add(std::make_shared<Link>(Link{{count, options, values}}))};
  });
}

CUresult cuLinkAddData_v2(CUlinkState link, CUjitInputType type, void* data, size_t size, const char* name,
                          unsigned count, CUjit_option* options, void** values) {
  return answer([&] {
    const std::string_view bytes(&at(static_cast<const char*>(data)), size);
    links().find(link)->add(type, {name != nullptr ? name : "an input", bytes}, {count, options, values});
  });
}

CUresult cuLinkAddFile_v2(CUlinkState link, CUjitInputType type, const char* path, unsigned count,
                          CUjit_option* options, void** values) {
  return answer([&] { links().find(link)->add(type, CodeSource::in_file(path), {count, options, values}); });
}

CUresult cuLinkComplete(CUlinkState handle, void** image, size_t* size) {
  return answer([&] {
    const std::shared_ptr<Link> link = links().find(handle);
    require(image != nullptr && !link->code.units().empty());
    link->result = link->code.linked_text(link->options.for_assembler());
    LoadedCode linked(card_architecture());
    linked.add(std::string_view(link->result));
    require_sound(linked, "link", link->options, true,
                  link->options.has_error_log() ? cudaErrorInvalidSource : cudaErrorUnknown);
    *image = link->result.data();
    store_if_wanted(size, link->result.size() + 1);
  });
}

CUresult cuLinkDestroy(CUlinkState link) {
  return answer([&] { links().remove(link); });
}
