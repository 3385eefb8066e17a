// Chooses among a registration's images, and asks the assembler for what they do not say.
#include "fatbin/device_code.h"

#include "fatbin/assembler.h"
#include "support/error.h"

#include <fmt/core.h>

#include <algorithm>

namespace drywarp::fatbin {
namespace {

// __fatBinC_Wrapper_t of the toolkit's fatbinary_section.h.
struct Wrapper {
  static constexpr int expected_magic = 0x466243b1;
  static constexpr int linked_version = 2;

  int magic;
  int version;
  const void* container;
  const void* const* objects;  // Ends with null; only in the linked version.
};

ResourceTable resources_of(const std::string& cubin) { return read_resources(ElfFile(cubin)); }

}  // namespace

DeviceCode DeviceCode::from_wrapper(const void* wrapper) {
  const auto* fields = static_cast<const Wrapper*>(wrapper);
  if (fields == nullptr || fields->magic != Wrapper::expected_magic || fields->container == nullptr) {
    throw Error("the program registers device code in an unknown format");
  }
  std::vector<Container> objects;
  if (fields->version == Wrapper::linked_version && fields->objects != nullptr) {
    for (const void* const* object = fields->objects; *object != nullptr; ++object) {
      objects.push_back(container_at(*object));
    }
  }
  return DeviceCode(container_at(fields->container), std::move(objects));
}

std::vector<const Image*> DeviceCode::ptx_images(unsigned card_arch) const {
  std::vector<const Image*> images;
  const auto add = [&](const Container& container) {
    images.push_back(container.best_ptx(card_arch));
    if (images.back() == nullptr) throw Error(describe_missing_ptx(container));
  };
  // Link-time optimisation can leave PTX for the whole, and leaves none for the parts.
  if (objects_.empty() || whole_.best_ptx(card_arch) != nullptr) {
    add(whole_);
    return images;
  }
  for (const Container& object : objects_) {
    if (!is_device_runtime(object)) add(object);
  }
  return images;
}

std::vector<std::string> DeviceCode::ptx(unsigned card_arch) const {
  std::vector<std::string> texts;
  for (const Image* image : ptx_images(card_arch)) texts.push_back(image->contents());
  return texts;
}

ResourceTable DeviceCode::resources(unsigned card_arch) const {
  if (const Image* cubin = whole_.best_cubin(card_arch)) return resources_of(cubin->contents());
  if (const auto cubin = assemble(ptx_images(card_arch), card_arch)) return resources_of(*cubin);
  return embedded_resources(card_arch);
}

ResourceTable DeviceCode::embedded_resources(unsigned card_arch) const {
  if (const Image* cubin = whole_.nearest_cubin(card_arch)) return resources_of(cubin->contents());
  return {};
}

bool is_device_runtime(const Container& container) {
  const Image* image = container.nearest_cubin(0);
  if (image == nullptr) return false;
  const std::string cubin = image->contents();
  return std::ranges::any_of(ElfFile(cubin).symbols(), [](const Symbol& symbol) {
    return symbol.is_defined && symbol.name == "__cudaCDP2LaunchDeviceV2";
  });
}

std::string describe_missing_ptx(const Container& container) {
  const unsigned arch = container.images.empty() ? 90 : container.images.back().arch;
  return fmt::format(
      "its kernels hold machine code only, and drywarp runs PTX\n"
      "  help: add -gencode arch=compute_{0},code=compute_{0} to nvcc's flags, or --cuda-include-ptx=all to clang's\n"
      "  help: -arch=native leaves PTX out; in CMake, set CMAKE_CUDA_ARCHITECTURES to {0}, not to native or {0}-real",
      arch);
}

}  // namespace drywarp::fatbin
