// ptxas for each image, then nvlink where they are relocatable.
#include "fatbin/assembler.h"

#include "fatbin/spills.h"
#include "support/cache.h"
#include "support/file.h"
#include "support/hash.h"
#include "support/paths.h"
#include "support/process.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <sstream>

namespace drywarp::fatbin {
namespace {

namespace fs = std::filesystem;

void append_words(std::string_view text, std::vector<std::string>& words) {
  for (size_t start = 0; (start = text.find_first_not_of(' ', start)) != text.npos; start += words.back().size()) {
    words.emplace_back(text.substr(start, text.find(' ', start) - start));
  }
}

bool is_relocatable(const Image* image) { return image->assembler_options.find("--compile-only") != std::string::npos; }

// The options come from the file that is read, which must not have the assembler touch anything outside its folder.
bool names_a_file(const Image* image) {
  return std::ranges::any_of(std::array{"/", "-optf", "options-file"}, [&](const char* part) {
    return image->assembler_options.find(part) != std::string::npos;
  });
}

// Empty where a tool refuses. What ptxas says of each function goes to `log`.
std::string run_tools(const fs::path& ptxas, std::span<const Image* const> images, unsigned arch, std::string& log) {
  const TemporaryFolder scratch;
  const bool is_specific = std::ranges::any_of(images, &Image::is_arch_specific);
  const std::string target = fmt::format("-arch=sm_{}{}", arch, is_specific ? "a" : "");
  const auto succeeds = [&](const std::vector<std::string>& command, const std::string& product) {
    const ProcessResult result = run_process(command, {.folder = scratch.path()});
    log += result.errors;
    return result.status == 0 && fs::exists(scratch.path() / product);
  };

  std::vector<std::string> link = {ptxas.parent_path() / "nvlink", target, "-o", "linked.cubin"};
  for (const Image* image : images) {
    link.push_back(fmt::format("{}.cubin", link.size()));
    write_file(scratch.path() / "input.ptx", image->contents());
    std::vector<std::string> command = {ptxas, target, "-v", "input.ptx", "-o", link.back()};
    append_words(image->assembler_options, command);
    if (!succeeds(command, link.back())) return {};
  }
  if (std::ranges::none_of(images, is_relocatable)) return read_file(scratch.path() / link.back());

  const fs::path toolkit = ptxas.parent_path().parent_path();
  link.insert(link.end(), {"-L", toolkit / "lib64", "-L", toolkit / "lib", "-lcudadevrt"});
  return fs::exists(link.front()) && succeeds(link, "linked.cubin") ? read_file(scratch.path() / "linked.cubin") : "";
}

enum class Product : uint8_t { cubin, log, log_even_of_failure };

std::optional<std::string> make(Product product, std::span<const Image* const> ptx_images, unsigned arch) {
  const auto ptxas = find_cuda_tool("ptxas");
  if (!ptxas || ptx_images.empty() || std::ranges::any_of(ptx_images, names_a_file)) return std::nullopt;
  Hasher key;
  key.add(file_identity(*ptxas)).add(std::to_string(arch));
  for (const Image* image : ptx_images) key.add(image->stored).add(image->assembler_options);

  const Cache cache("cubins");
  if (auto stored = cache.load(key.hex() + (product != Product::cubin ? ".log" : ""))) return stored;
  std::string log;
  std::string cubin = run_tools(fs::absolute(*ptxas), ptx_images, arch, log);
  if (cubin.empty()) return product == Product::log_even_of_failure ? std::optional(log) : std::nullopt;
  cache.store(key.hex(), cubin);
  cache.store(key.hex() + ".log", log);
  return product != Product::cubin ? log : cubin;
}

}  // namespace

std::optional<std::string> assemble(std::span<const Image* const> ptx_images, unsigned arch) {
  return make(Product::cubin, ptx_images, arch);
}

std::optional<std::string> find_assembler_errors(std::span<const Image* const> ptx_images, unsigned arch) {
  std::istringstream log(make(Product::log_even_of_failure, ptx_images, arch).value_or(""));
  std::string errors;
  for (std::string line; std::getline(log, line);) {
    const auto has = [&](const char* part) { return line.find(part) != line.npos; };
    // The driver's own assembler loads a kernel with too much shared memory.
    if (has("Unsupported .version") || has("for option 'gpu-name'") || has("too much shared data")) return std::nullopt;
    if (line.starts_with("ptxas") && (has(" error  ") || has(" fatal  "))) errors.append(line).append("\n");
  }
  return errors.empty() ? std::nullopt : std::optional(errors);
}

// A cubin will not do: without -rdc=true or -G, it gives each function the frame of its kernel.
std::optional<FrameSizes> find_frame_sizes(std::span<const Image* const> ptx_images, unsigned arch,
                                           std::string_view kernel) {
  const auto log = make(Product::log, ptx_images, arch);
  if (!log) return std::nullopt;
  const bool has_own_copies = std::ranges::none_of(ptx_images, is_relocatable);
  FrameSizes sizes;
  bool is_kernels = false;
  std::istringstream words(*log);
  for (std::string earlier, word, name; words >> word; earlier = word) {
    uint32_t size = 0;
    if (earlier == "entry" && word == "function" && words >> name)
      is_kernels = has_own_copies && name == fmt::format("'{}'", kernel);
    if (earlier == "properties" && word == "for" && words >> name >> size && (is_kernels || !sizes.contains(name)))
      sizes[name] = size;
  }
  return sizes;
}

uint32_t find_spill_stores(std::span<const Image* const> ptx_images, unsigned arch, std::string_view kernel) {
  const std::string log = make(Product::log, ptx_images, arch).value_or("");
  const size_t frame = log.find("frame,", log.find(fmt::format("properties for {}\n", kernel)));
  uint32_t bytes = 0;
  if (frame != log.npos) std::istringstream(log.substr(log.find(' ', frame), 16)) >> bytes;
  return bytes;
}

}  // namespace drywarp::fatbin
