#include "inspect/modules.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "fatbin/assembler.h"
#include "fatbin/device_code.h"
#include "ptx/syntax/parser.h"
#include "support/error.h"

namespace drywarp::inspect {
namespace {

using fatbin::Image;

std::set<std::string> kernels_in(const Part& part) {
  std::set<std::string> names;
  if (const Image* cubin = part.container.nearest_cubin(0)) {
    const std::string bytes = cubin->contents();
    for (const auto& [name, resources] : read_resources(fatbin::ElfFile(bytes))) names.insert(name);
  } else if (const Image* text = part.container.best_ptx(0)) {
    const ptx::Module module = ptx::parse_module({{"PTX", text->contents()}});
    for (const ptx::Function& function : module.functions) {
      if (function.is_kernel) names.emplace(function.name);
    }
  }
  return names;
}

// An archive may hold the parts of several programs, which then define some names twice.
bool can_be_linked(const LinkUnit& module, const Input& input) try {
  ptx::parse_module(ptx_of(module, input, 0));
  return true;
} catch (const Error&) {
  return false;
}

// One image for each part, or none.
std::vector<const Image*> images_of(const std::vector<const Part*>& parts,
                                    const Image* (fatbin::Container::*choose)(unsigned) const, unsigned card_arch) {
  std::vector<const Image*> images;
  for (const Part* part : parts) {
    images.push_back((part->container.*choose)(card_arch));
    if (images.back() == nullptr) return {};
  }
  return images;
}

}  // namespace

std::vector<LinkUnit> find_modules(const Input& input) {
  LinkUnit relocatable;
  std::set<std::string> relocatable_kernels;
  for (const Part& part : input.parts()) {
    if (!part.is_relocatable || part.is_device_runtime) continue;
    relocatable.parts.push_back(&part);
    relocatable_kernels.merge(kernels_in(part));
  }

  std::vector<LinkUnit> modules;
  for (const Part& part : input.parts()) {
    if (part.is_relocatable) continue;
    const auto is_relocatable = [&](const std::string& name) { return relocatable_kernels.contains(name); };
    if (!relocatable.parts.empty() && part.container.best_ptx(0) == nullptr &&
        (std::ranges::any_of(kernels_in(part), is_relocatable) || is_device_runtime(part.container))) {
      relocatable.link = &part;
    } else {
      modules.push_back({{&part}});
    }
  }
  if (relocatable.parts.size() > 1 && !input.is_linked() && !can_be_linked(relocatable, input)) {
    for (const Part* part : relocatable.parts) modules.push_back({{part}});
  } else if (!relocatable.parts.empty()) {
    modules.push_back(std::move(relocatable));
  }
  return modules;
}

std::vector<ptx::Source> ptx_of(const LinkUnit& module, const Input& input, unsigned card_arch) {
  std::vector<ptx::Source> sources;
  for (const Image* image : images_of(module.parts, &fatbin::Container::best_ptx, card_arch)) {
    const bool is_whole_file = input.kind() == Input::Kind::ptx;
    sources.push_back({is_whole_file ? input.path().native() : input.file_name_of(*image), image->contents()});
  }
  return sources;
}

MachineCode machine_code_of(const LinkUnit& module, unsigned card_arch) {
  const auto embedded = [&](const Image* (fatbin::Container::*choose)(unsigned) const) {
    MachineCode code;
    for (const Image* image :
         images_of(module.link != nullptr ? std::vector{module.link} : module.parts, choose, card_arch)) {
      code.cubins.push_back(image->contents());
      code.arch = image->arch;
    }
    return code;
  };
  if (MachineCode code = embedded(&fatbin::Container::best_cubin); !code.cubins.empty()) return code;
  if (auto cubin = fatbin::assemble(images_of(module.parts, &fatbin::Container::best_ptx, card_arch), card_arch))
    return {{std::move(*cubin)}, card_arch};
  return embedded(&fatbin::Container::nearest_cubin);
}

}  // namespace drywarp::inspect
