// nvJitLink is the real one. This wrapper notes the PTX behind each cubin that it links.
#define NVJITLINK_NO_INLINE
#pragma GCC visibility push(default)
#include <nvJitLink.h>

extern "C" {
nvJitLinkResult nvJitLinkCreate(nvJitLinkHandle* link, uint32_t count, const char** options);
nvJitLinkResult nvJitLinkDestroy(nvJitLinkHandle* link);
nvJitLinkResult nvJitLinkAddData(nvJitLinkHandle link, nvJitLinkInputType type, const void* data, size_t size,
                                 const char* name);
nvJitLinkResult nvJitLinkAddFile(nvJitLinkHandle link, nvJitLinkInputType type, const char* path);
nvJitLinkResult nvJitLinkComplete(nvJitLinkHandle link);
nvJitLinkResult nvJitLinkGetLinkedCubin(nvJitLinkHandle link, void* cubin);
nvJitLinkResult nvJitLinkGetLinkedPtx(nvJitLinkHandle link, char* text);
nvJitLinkResult nvJitLinkGetLinkedPtxSize(nvJitLinkHandle link, size_t* size);
decltype(nvJitLinkGetLinkedPtx) nvJitLinkGetErrorLog, nvJitLinkGetInfoLog;
decltype(nvJitLinkGetLinkedPtxSize) nvJitLinkGetLinkedCubinSize, nvJitLinkGetErrorLogSize, nvJitLinkGetInfoLogSize;
}
#pragma GCC visibility pop

#include <algorithm>
#include <map>
#include <vector>

#include "replacement/real_library.h"
#include "support/file.h"

namespace drywarp::replacement {

const Statuses statuses{.not_supported = NVJITLINK_ERROR_INTERNAL,
                        .out_of_memory = NVJITLINK_ERROR_INTERNAL,
                        .execution_failed = NVJITLINK_ERROR_INTERNAL,
                        .name = [](int) { return "NVJITLINK_ERROR_INTERNAL"; }};

namespace {

// What the real library has accepted for one handle.
struct Link {
  struct Input {
    nvJitLinkInputType type;
    std::string bytes;
  };

  std::vector<std::string> options;
  std::vector<Input> inputs;

  bool has(std::string_view option) const { return std::ranges::count(options, option) != 0; }

  unsigned arch() const {
    const auto option =
        std::ranges::find_if(options, [](const std::string& each) { return each.starts_with("-arch="); });
    return option != options.end() ? unsigned(std::strtoul(option->c_str() + option->find('_') + 1, nullptr, 10)) : 0;
  }
};

std::mutex links_mutex;
std::map<nvJitLinkHandle, Link> links;

Link& link_of(nvJitLinkHandle handle) {
  const std::scoped_lock lock(links_mutex);
  return links[handle];
}

// Its cache is reached through the driver's private tables.
nvJitLinkResult create_real(nvJitLinkHandle* handle, const std::vector<std::string>& options) {
  std::vector<const char*> words{"-no-cache"};
  for (const std::string& option : options) words.push_back(option.c_str());
  return REAL(nvJitLinkCreate, handle, uint32_t(words.size()), words.data());
}

// Has the real library optimize the inputs together once more, and stop at PTX.
std::optional<std::string> optimize_to_ptx(const Link& link, const std::vector<const Link::Input*>& inputs) {
  std::vector<std::string> options = link.options;
  options.emplace_back("-ptx");
  if (services().is_observed() && !link.has("-g")) options.emplace_back("-lineinfo");
  nvJitLinkHandle handle = nullptr;
  bool works = create_real(&handle, options) == NVJITLINK_SUCCESS;
  for (const Link::Input* input : inputs) {
    works = works && REAL(nvJitLinkAddData, handle, input->type, input->bytes.data(), input->bytes.size(), "input") ==
                         NVJITLINK_SUCCESS;
  }
  size_t size = 0;
  works = works && REAL(nvJitLinkComplete, handle) == NVJITLINK_SUCCESS &&
          nvJitLinkGetLinkedPtxSize(handle, &size) == NVJITLINK_SUCCESS;
  std::string text(size, '\0');
  works = works && nvJitLinkGetLinkedPtx(handle, text.data()) == NVJITLINK_SUCCESS;
  REAL(nvJitLinkDestroy, &handle);
  return works ? services().linked_ptx(text, link.arch()) : std::nullopt;
}

// Nothing if an input has only machine code. The loading of the cubin then says so.
std::optional<std::string> ptx_of(const Link& link) {
  std::string text;
  std::vector<const Link::Input*> others;
  for (const Link::Input& input : link.inputs) {
    const auto own =
        input.type == NVJITLINK_INPUT_LTOIR ? std::nullopt : services().linked_ptx(input.bytes, link.arch());
    if (own) text += *own;
    if (!own) others.push_back(&input);
  }
  if (others.empty()) return text;
  const std::optional<std::string> optimized = link.has("-lto") ? optimize_to_ptx(link, others) : std::nullopt;
  return optimized ? std::optional(text + *optimized) : std::nullopt;
}

}  // namespace
}  // namespace drywarp::replacement

using namespace drywarp::replacement;

nvJitLinkResult nvJitLinkCreate(nvJitLinkHandle* link, uint32_t count, const char** options) {
  if (link == nullptr || options == nullptr || std::count(options, options + count, nullptr) != 0)
    return REAL(nvJitLinkCreate, link, count, options);
  nvJitLinkResult created = NVJITLINK_SUCCESS;
  const nvJitLinkResult noted = call(__func__, [&] {
    Link fresh{{options, options + count}};
    created = create_real(link, fresh.options);
    if (created == NVJITLINK_SUCCESS) link_of(*link) = std::move(fresh);
  });
  return created != NVJITLINK_SUCCESS ? created : noted;
}

nvJitLinkResult nvJitLinkDestroy(nvJitLinkHandle* link) {
  if (link != nullptr) {
    const std::scoped_lock lock(links_mutex);
    links.erase(*link);
  }
  return REAL(nvJitLinkDestroy, link);
}

nvJitLinkResult nvJitLinkAddData(nvJitLinkHandle link, nvJitLinkInputType type, const void* data, size_t size,
                                 const char* name) {
  if (const nvJitLinkResult status = REAL(nvJitLinkAddData, link, type, data, size, name)) return status;
  return call(__func__, [&] { link_of(link).inputs.push_back({type, {static_cast<const char*>(data), size}}); });
}

nvJitLinkResult nvJitLinkAddFile(nvJitLinkHandle link, nvJitLinkInputType type, const char* path) {
  if (const nvJitLinkResult status = REAL(nvJitLinkAddFile, link, type, path)) return status;
  return call(__func__, [&] { link_of(link).inputs.push_back({type, drywarp::read_file(path)}); });
}

nvJitLinkResult nvJitLinkComplete(nvJitLinkHandle link) {
  if (const nvJitLinkResult status = REAL(nvJitLinkComplete, link)) return status;
  return call(__func__, [&] {
    size_t size = 0;
    if (link_of(link).has("-ptx") || nvJitLinkGetLinkedCubinSize(link, &size) != NVJITLINK_SUCCESS) return;
    std::string cubin(size, '\0');
    if (nvJitLinkGetLinkedCubin(link, cubin.data()) != NVJITLINK_SUCCESS) return;
    if (const std::optional<std::string> text = ptx_of(link_of(link))) services().remember_ptx(cubin, *text);
  });
}

PASS_ON(nvJitLinkGetErrorLog, 2)
PASS_ON(nvJitLinkGetErrorLogSize, 2)
PASS_ON(nvJitLinkGetInfoLog, 2)
PASS_ON(nvJitLinkGetInfoLogSize, 2)
PASS_ON(nvJitLinkGetLinkedCubin, 2)
PASS_ON(nvJitLinkGetLinkedCubinSize, 2)
PASS_ON(nvJitLinkGetLinkedPtx, 2)
PASS_ON(nvJitLinkGetLinkedPtxSize, 2)
PASS_ON(nvJitLinkVersion, 2)
PASS_ON_NEWER(nvJitLinkGetLinkedLTOIR)
PASS_ON_NEWER(nvJitLinkGetLinkedLTOIRSize)
