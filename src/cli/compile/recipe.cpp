#include "compile/recipe.h"

#include "support/error.h"
#include "support/file.h"
#include "support/paths.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace drywarp::cli {
namespace {

namespace fs = std::filesystem;

// A program gets those that it calls.
constexpr std::array linked_libraries = {"cublas", "cublasLt",  "cufft",    "cusparse", "curand", "nvrtc",
                                         "cuda",   "nvJitLink", "cusolver", "cudnn",    "nccl"};

// clang's PTX does not say where a function was inlined, so every atomicAdd and threadIdx would have a header's line.
// A function without debug information takes its caller's. The guard keeps the driver from including the header first.
constexpr const char* clang_guard = "-D__CLANG_CUDA_RUNTIME_WRAPPER_H__";
constexpr std::string_view clang_prelude = R"(#undef __CLANG_CUDA_RUNTIME_WRAPPER_H__
#pragma clang attribute drywarp.push(__attribute__((nodebug)), apply_to = hasType(functionType))
#include <__clang_cuda_runtime_wrapper.h>
#pragma clang attribute drywarp.pop
)";

bool has_flag(const Words& flags, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(flags, [&](const std::string& flag) {
    return std::ranges::any_of(starts, [&](std::string_view start) { return flag.starts_with(start); });
  });
}

bool is_link_input(const fs::path& file) {
  return !file.native().starts_with('-') &&
         (file.extension() == ".o" || file.extension() == ".a" || file.extension() == ".so");
}

std::string as_argument(const fs::path& file) { return file.native().starts_with('-') ? "." / file : file; }

// nvcc pastes paths into shell commands, where `...` and $(...) would be run, and splits some of them at commas.
bool is_safe_for_nvcc(const fs::path& path) {
  return fs::absolute(path).native().find_first_of("$`\"'\\,\n\r\t") == std::string::npos;
}

fs::path safe_path(const fs::path& path, const fs::path& link) {
  if (is_safe_for_nvcc(path)) return path;
  fs::create_symlink(fs::absolute(path), link);
  return link;
}

// The name ends up between quotes in the PTX, where nvcc escapes nothing.
std::string line_directive(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char letter) { return letter == '"' || letter == '\\' || letter < ' '; }, '?');
  return "#line 1 \"" + name + "\"\n";
}

// The arguments that name the source. One with an unsafe path is compiled as a copy that gives the original's name.
Words nvcc_source(const fs::path& source, const fs::path& link) {
  if (is_safe_for_nvcc(source)) return {as_argument(source)};
  const MappedFile file(source);
  std::string_view text = file.bytes();
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  const fs::path copy = link.native() + (source.extension() == ".c"    ? ".c"
                                         : source.extension() == ".cu" ? ".cu"
                                                                       : ".cpp");
  write_file(copy, line_directive(source).append(text));
  return {"-I", safe_path(fs::absolute(source).parent_path(), link), copy};
}

struct Toolkit {
  fs::path root;  // with include and lib
  unsigned version = 13;

  explicit Toolkit(const fs::path& nvcc) {
    const fs::path home = fs::weakly_canonical(nvcc).parent_path().parent_path();
    root = fs::exists(home / "include/cuda_runtime.h") ? home : home / "targets/x86_64-linux";
    const fs::path header = root / "include/cuda_runtime_api.h";
    if (!fs::exists(header)) return;
    constexpr std::string_view definition = "#define CUDART_VERSION";
    const std::string text = read_file(header);
    if (const size_t at = text.find(definition); at != text.npos)
      version = std::strtoul(&text[at + definition.size()], nullptr, 10) / 1000;
  }

  unsigned oldest_arch() const { return version >= 13 ? 75 : 50; }
};

// drywarp's replacement, which is there even where the toolkit has only the headers; or else the toolkit's own.
std::optional<fs::path> find_library(const Toolkit& toolkit, const std::string& name) {
  std::vector<fs::path> versions;
  std::error_code ignored;
  for (const fs::path& file : fs::directory_iterator(library_folder(), ignored)) {
    if (file.stem().stem() == "libdrywarp_" + name && file.extension() == ".so") versions.push_back(file);
  }
  if (!versions.empty()) return toolkit.version >= 13 ? std::ranges::max(versions) : std::ranges::min(versions);
  for (const char* folder : {"lib64", "lib", "lib64/stubs", "lib/stubs"}) {
    if (fs::path file = toolkit.root / folder / ("lib" + name + ".so"); fs::exists(file)) return file;
  }
  return std::nullopt;
}

class Planner {
 public:
  Planner(const BuildRequest& request, const fs::path& scratch)
      : request_(request), scratch_(scratch), toolkit_(request.compiler.nvcc) {
    recipe_.executable = scratch / "program";
    recipe_.stages = scratch / "stages";
    recipe_.arch = std::max(request.card_arch, toolkit_.oldest_arch());
    fs::create_directory(recipe_.stages);
    for (const std::string& flag : request.flags) {
      const bool is_native = flag.ends_with("arch=native") || (flag == "native" && has_flag(flags_, {"-arch"}));
      flags_.push_back(is_native ? flag.substr(0, flag.rfind("native")) + architecture() : flag);
    }
  }

  // The first source is compiled by the command that links, since NVCC_APPEND_FLAGS may name further inputs.
  Recipe for_nvcc() && {
    Words nvcc = {request_.compiler.path, "-v", "-g", "-I", safe_path(request_.library_headers, scratch_ / "include")};
    if (!has_flag(flags_, {"-arch", "-gencode", "--gpu-architecture", "--generate-code"}))
      nvcc.push_back("-arch=" + architecture());
    if (!has_flag(flags_, {"-G", "--device-debug"})) nvcc.emplace_back("-lineinfo");
    if (toolkit_.version < 13) nvcc.emplace_back("-Wno-deprecated-gpu-targets");
    if (request_.is_relocatable) nvcc.emplace_back("-rdc=true");
    if (request_.uses_openmp) nvcc.emplace_back("-Xcompiler=-fopenmp");

    const auto compile = [&](size_t index) {
      return nvcc + list_headers() + nvcc_source(request_.sources[index], scratch_ / fmt::format("source{}", index));
    };
    Words objects;
    for (size_t index = 1; index < request_.sources.size(); ++index) {
      objects.push_back(scratch_ / fmt::format("unit{}.o", index));
      recipe_.commands.push_back(compile(index) + Words{"-c", "-o", objects.back()} + flags_);
    }
    const Words keep = request_.keeps_stages ? Words{"--keep", "--keep-dir", recipe_.stages} : Words{};
    recipe_.commands.push_back(compile(0) + keep + link(objects, flags_));
    return std::move(recipe_);
  }

  Recipe for_clang() && {
    const fs::path tools = request_.compiler.nvcc.parent_path();
    Words clang = {request_.compiler.path, "--driver-mode=g++", "-gdwarf-4", "-Qunused-arguments",
                   "-fno-crash-diagnostics"};
    if (request_.uses_openmp) clang.emplace_back("-fopenmp");
    write_file(scratch_ / "prelude.h", clang_prelude);
    Words cuda = {"-x", "cuda", "--cuda-path=" + toolkit_.root.native(), "-B", tools, "--cuda-include-ptx=all"};
    cuda = cuda + Words{"-Wno-unknown-cuda-version", "-Wuninitialized", "-Xarch_device", "-O3"};
    cuda = cuda + Words{clang_guard, "-include", scratch_ / "prelude.h"};
    cuda.emplace_back("--no-offload-new-driver");  // the new one embeds no PTX in relocatable code
    cuda.emplace_back("-fno-verbose-asm");         // its comments name files, and ptxas takes only ASCII
    if (!has_flag(flags_, {"--offload-arch", "--cuda-gpu-arch"})) cuda.push_back("--offload-arch=" + architecture());
    const bool is_relocatable = request_.is_relocatable || has_flag(flags_, {"-fgpu-rdc", "-fcuda-rdc"});
    if (is_relocatable) cuda.emplace_back("-fgpu-rdc");
    const Words headers = {"-I",       request_.library_headers,      "-isystem", toolkit_.root / "include",
                           "-isystem", toolkit_.root / "include/cccl"};

    Words objects;
    for (const fs::path& source : request_.sources) {
      const bool keeps = request_.keeps_stages && objects.empty();
      objects.push_back(keeps ? recipe_.stages / "host.o" : scratch_ / fmt::format("unit{}.o", objects.size()));
      const Words language = source.extension() == ".cu" ? cuda : Words{"-x", source.extension() == ".c" ? "c" : "c++"};
      recipe_.commands.push_back(clang + language + headers + list_headers() +
                                 Words{"-c", as_argument(source), "-o", objects.back()} + flags_);
      if (keeps) recipe_.commands.back().emplace_back("-save-temps=obj");
    }
    if (is_relocatable) {
      // That driver leaves the device's link to nvcc.
      Words libraries = request_.uses_openmp ? Words{"-lomp"} : Words{};
      std::ranges::copy_if(flags_, std::back_inserter(libraries),
                           [](const std::string& flag) { return flag.size() > 2 && has_flag({flag}, {"-l", "-L"}); });
      recipe_.commands.push_back(Words{request_.compiler.nvcc, "-v", "-arch=" + architecture()} +
                                 link(objects, libraries));
    } else {
      const Words cudart = {
          "-L", toolkit_.root / "lib64", "-L", toolkit_.root / "lib", "-lcudart_static", "-ldl", "-lrt", "-lpthread"};
      recipe_.commands.push_back(clang + link(objects, flags_ + cudart));
    }
    return std::move(recipe_);
  }

 private:
  std::string architecture() const { return fmt::format("sm_{}", recipe_.arch); }

  Words list_headers() {
    recipe_.rules.push_back(scratch_ / fmt::format("headers{}.d", recipe_.rules.size()));
    return {"-MD", "-MF", recipe_.rules.back()};
  }

  Words link(Words objects, const Words& flags) const {
    for (const fs::path& input : request_.link_inputs) {
      const fs::path alias = scratch_ / fmt::format("input{}{}", objects.size(), input.extension().native());
      objects.push_back(safe_path(fs::absolute(input), alias));
    }
    const fs::path folder = scratch_ / "libraries";
    fs::create_directory(folder);
    // Given twice, --trace lists the members of archives too.
    Words libraries = {"-Xlinker", "--trace", "-Xlinker", "--trace", "-Xlinker", "--as-needed", "-L", folder};
    for (const std::string name : linked_libraries) {
      const std::optional<fs::path> file = find_library(toolkit_, name);
      if (!file) continue;
      fs::create_symlink(fs::absolute(*file), folder / ("lib" + name + ".so"));
      libraries.push_back("-l" + name);
    }
    // For -cudart shared, since NVIDIA's wheels lack this name.
    if (const fs::path cudart = toolkit_.root / fmt::format("lib/libcudart.so.{}", toolkit_.version);
        fs::exists(cudart))
      fs::create_symlink(cudart, folder / "libcudart.so");
    return Words{"-o", recipe_.executable} + objects + flags + libraries;
  }

  const BuildRequest& request_;
  const fs::path& scratch_;
  Toolkit toolkit_;
  Words flags_;
  Recipe recipe_;
};

}  // namespace

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

void append_words(std::string_view text, Words& flags) {
  char quote = 0;
  bool is_within_word = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const bool separates = quote == 0 && std::isspace(uint8_t(letter)) != 0;
    if (!std::exchange(is_within_word, !separates) && !separates) flags.emplace_back();
    if (separates) continue;
    if (letter == '\\' && quote != '\'' && at + 1 < text.size()) {
      flags.back() += text[++at];
    } else if (quote != 0 ? letter == quote : letter == '"' || letter == '\'') {
      quote = quote != 0 ? '\0' : letter;
    } else {
      flags.back() += letter;
    }
  }
  if (quote != 0) throw Error(fmt::format("the compiler's flags have a {} that is not closed: {}", quote, text));
}

Compiler Compiler::find(const std::string& name) {
  const std::optional<fs::path> nvcc = find_cuda_tool("nvcc");
  std::optional<fs::path> path = name == "nvcc"                         ? nvcc
                                 : name == "clang" || name == "clang++" ? find_llvm_tool("clang++")
                                 : name.find('/') == name.npos          ? find_on_path(name)
                                                                        : name;
  std::error_code ignored;
  if (path && (!fs::is_regular_file(*path, ignored) || access(path->c_str(), X_OK) != 0)) path.reset();
  if (!path && name != "nvcc")
    throw Error("the compiler '" + name + "' was not found\n  help: give nvcc, clang, or the name or path of either");
  const bool is_clang = path && path->filename().native().find("clang") != std::string::npos;
  if (!path || (is_clang && !nvcc)) {
    throw Error(std::string("nvcc was not found") + (is_clang ? ", and clang needs its toolkit" : "") +
                "\n  help: " + how_to_get_nvcc);
  }
  return {fs::absolute(*path), is_clang, fs::absolute(is_clang ? *nvcc : *path)};
}

BuildRequest::BuildRequest(const fs::path& source, const CompileOptions& options, unsigned arch)
    : sources{source}, card_arch(arch), library_headers(fs::weakly_canonical(own_folder().parent_path() / "include")) {
  for (const fs::path& file : options.more_sources) (is_link_input(file) ? link_inputs : sources).push_back(file);
  for (const std::string& flag : options.flags) {
    if (is_link_input(flag) && fs::exists(flag)) {
      link_inputs.emplace_back(flag);
    } else {
      flags.push_back(flag);
    }
  }
  for (const fs::path& file : sources) const MappedFile readable(file);
  for (const fs::path& file : link_inputs) const MappedFile readable(file);
  compiler = Compiler::find(options.compiler);
}

Recipe make_recipe(const BuildRequest& request, const fs::path& scratch) {
  return request.compiler.is_clang ? Planner(request, scratch).for_clang() : Planner(request, scratch).for_nvcc();
}

}  // namespace drywarp::cli
