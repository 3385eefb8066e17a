// What can be told from the file alone. What depends on its libraries is left to the loader's hooks.
#include "launch/program.h"

#include "fatbin/device_code.h"
#include "loader_rules/static_copies.h"
#include "support/error.h"
#include "support/file.h"
#include "support/paths.h"

#include <elf.h>
#include <unistd.h>

#include <algorithm>

namespace drywarp::cli {
namespace {

namespace fs = std::filesystem;
using fatbin::Container;
using fatbin::ElfFile;

fs::path locate(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  std::error_code ignored;
  if (fs::is_regular_file(name, ignored) && access(name.c_str(), X_OK) == 0) return name;
  return find_on_path(name).value_or(name);
}

bool has_kernels(const Container& container) {
  return std::ranges::any_of(container.images, [](const fatbin::Image& image) {
    return image.kind == fatbin::Image::Kind::cubin && !read_resources(ElfFile(image.contents())).empty();
  });
}

// A program with PTX for only some kernels is let through: it may never launch the others.
void require_ptx(std::span<const Container> containers) {
  const auto has_own_ptx = [](const Container& each) {
    return each.best_ptx(0) != nullptr && !is_device_runtime(each);
  };
  if (std::ranges::any_of(containers, has_own_ptx)) return;
  const auto machine_code = std::ranges::find_if(containers, has_kernels);
  if (machine_code != containers.end()) throw Error(describe_missing_ptx(*machine_code));
}

void require_program(std::string_view bytes) {
  if (bytes.starts_with("#!")) return;
  if (!ElfFile::has_magic(bytes)) {
    throw Error("it is not a program\n  help: give an executable, a script that starts with #!, or a .cu file");
  }
  const ElfFile elf(bytes);
  if (elf.machine() == EM_CUDA) throw Error("it is a cubin, not a program\n  help: run the program that loads it");
  if (elf.type() == ET_REL) throw Error("it is an object file, not a program\n  help: link it with nvcc first");
  if (elf.is_library()) throw Error("it is a shared library, not a program\n  help: run the program that uses it");
  if (elf.type() != ET_EXEC && elf.type() != ET_DYN) throw Error("it is not a program");

  const std::vector<Container> containers = read_containers(elf);
  loader::require_loadable(elf, !containers.empty());
  require_ptx(containers);
}

}  // namespace

fs::path find_program(const std::string& name) {
  fs::path path = locate(name);
  const MappedFile file(path);
  try {
    require_program(file.bytes());
    if (access(path.c_str(), X_OK) != 0) throw Error("it may not be executed\n  help: allow that with chmod +x");
  } catch (const Error& reason) {
    throw Error("cannot run '" + name + "': " + reason.what());
  }
  return path;
}

}  // namespace drywarp::cli
