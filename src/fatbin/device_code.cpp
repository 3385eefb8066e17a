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

std::vector<const Container*> DeviceCode::containers_to_link() const {
  // Link-time optimisation can leave PTX for the whole, and leaves none for the parts.
  if (objects_.empty() || whole_.best_ptx(0) != nullptr) return {&whole_};
  std::vector<const Container*> containers;
  for (const Container& object : objects_) {
    if (!is_device_runtime(object)) containers.push_back(&object);
  }
  return containers;
}

bool DeviceCode::has_ptx() const {
  return std::ranges::all_of(containers_to_link(), [](const Container* each) { return each->best_ptx(0) != nullptr; });
}

bool DeviceCode::runs_on(unsigned card_arch) const {
  return has_ptx() && std::ranges::all_of(containers_to_link(), [&](const Container* each) {
           return each->best_ptx(card_arch)->fits(card_arch);
         });
}

std::vector<const Image*> DeviceCode::ptx_images(unsigned card_arch) const {
  std::vector<const Image*> images;
  for (const Container* container : containers_to_link()) {
    const Image* image = images.emplace_back(container->best_ptx(card_arch));
    if (image == nullptr) throw MissingPtx(describe_missing_ptx(*container));
    if (image->fits(card_arch)) continue;
    const std::string remedy = fmt::format(
        "\n  help: add -gencode arch=compute_{0},code=compute_{0} to nvcc's flags, or choose the card with --device",
        card_arch);
    const std::string target = fmt::format("compute_{}{}", image->arch,
                                           image->is_arch_specific     ? "a"
                                           : image->is_family_specific ? "f"
                                                                       : "");
    if (container->best_cubin(card_arch) == nullptr)
      throw NoImage(fmt::format("its PTX is for {}, and it has no code for this card, which is sm_{}{}", target,
                                card_arch, remedy));
    // The host's code chooses kernels and their launches by the card's capability, and the other PTX may lack those.
    throw MissingPtx(
        fmt::format("for this card, sm_{}, it holds machine code only, and its PTX for {} cannot stand in for that{}",
                    card_arch, target, remedy));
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
  if (!runs_on(card_arch)) return embedded_resources(card_arch);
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
