// A table of stages for each compiler. Their files are known by the ends of their names.
#include "inspect/pipeline.h"

#include <algorithm>
#include <array>
#include <span>

#include "inspect/listings.h"
#include "support/file.h"
#include "support/words.h"

namespace drywarp::inspect {
namespace {

using Lines = std::vector<std::string_view>;
using Excerpt = std::vector<std::string>;

bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

Excerpt lines_with(const Lines& lines, std::initializer_list<std::string_view> parts, size_t most) {
  Excerpt excerpt;
  for (const std::string_view line : lines) {
    const bool fits = std::ranges::any_of(parts, [&](std::string_view part) { return contains(line, part); });
    if (fits && excerpt.size() < most) excerpt.push_back(shortened(tidy_line(line), 150));
  }
  return excerpt;
}

// nvcc writes each function on one line.
Excerpt c_function(const Lines& lines, std::string_view name) {
  const auto line = std::ranges::find_if(lines, [&](std::string_view each) {
    return contains(each.substr(0, each.find('{')), name) && trimmed(each).ends_with('}');
  });
  Excerpt excerpt;
  for (std::string_view rest = line != lines.end() ? trimmed(*line) : ""; !rest.empty();) {
    const size_t size = std::min(rest.find_first_of("{;"), rest.size() - 1) + 1;
    const bool is_inner = !excerpt.empty() && size < rest.size();
    excerpt.push_back((is_inner ? "  " : "") + shortened(trimmed(rest.substr(0, size)), 150));
    rest.remove_prefix(size);
  }
  return excerpt;
}

// The head of the first such function, and its calls of the runtime.
Excerpt llvm_function(const Lines& lines, std::string_view name) {
  Excerpt excerpt;
  for (const std::string_view line : lines) {
    const bool opens = excerpt.empty() && line.starts_with("define ") && contains(line, name);
    if (!opens && excerpt.empty()) continue;
    if (opens || line == "}" || contains(line, "@cuda") || contains(line, "@__cuda"))
      excerpt.push_back(shortened(tidy_line(line.substr(0, line.find(", !dbg"))), 150));
    if (line == "}") break;
  }
  return excerpt;
}

Excerpt joined(Excerpt first, const Excerpt& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct StageRule {
  const char* name;
  const char* title;
  const char* tool;
  std::string_view within;  // the file's name
  std::string_view ending;
  const char* explanation;
  Excerpt (*excerpt)(const Lines&) = nullptr;
};

constexpr const char* about_preprocessing =
    "The source is read twice. This pass is for the device: headers are pasted in, and __CUDA_ARCH__ is defined.";
constexpr const char* about_host_pass =
    "The same text for the host, without __CUDA_ARCH__. Only this pass keeps main and the other host functions.";
constexpr const char* about_ptx =
    "Assembly for a virtual card, with as many registers as it likes. A driver can compile it for any later card, and "
    "it is what drywarp runs.";
constexpr const char* about_cubin =
    "Machine code (SASS) for one architecture, in an ELF file. Only here are registers allotted, and what does not fit "
    "spills to local memory.";
constexpr const char* about_fat_binary =
    "A container of the cubin and the PTX. A card takes the cubin if that fits, and else has the PTX compiled.";
constexpr const char* about_embedding =
    "The fat binary becomes plain data of the host program, in the section .nv_fatbin, behind a small wrapper.";
constexpr const char* about_stub =
    "kernel<<<grid, block>>>(arguments) becomes __cudaPushCallConfiguration(grid, block) and a call of this function, "
    "which pops the configuration, gathers the arguments' addresses and has the runtime launch the kernel.";
constexpr const char* about_constructor =
    "It runs before main, hands the fat binary to the runtime, and tells it which host address stands for which kernel "
    "or variable.";
constexpr const char* about_object = "Ordinary x86-64 code: the host's functions, with the three parts above.";
constexpr const char* about_link =
    "The objects and the CUDA runtime, linked statically. `drywarp run --log-calls` shows the program registering and "
    "launching its kernels.";

Excerpt ptx_heads(const Lines& lines) { return lines_with(lines, {".version", ".target", ".entry"}, 6); }

constexpr std::array nvcc_steps = {
    StageRule{"preprocessed", "Preprocessed source, for the device", "gcc -E", "", ".cpp1.ii", about_preprocessing},
    StageRule{"ptx", "PTX", "cicc", "", ".ptx", about_ptx, ptx_heads},
    StageRule{"cubin", "Cubin", "ptxas", "", ".cubin", about_cubin},
    StageRule{"fatbin", "Fat binary", "fatbinary", "", ".fatbin", about_fat_binary},
    StageRule{"host-preprocessed", "Preprocessed source, for the host", "gcc -E", "", ".cpp4.ii", about_host_pass},
    StageRule{"host", "Host code", "cudafe++", "", ".cudafe1.cpp",
              "Plain C++ for the host's compiler: the kernels' bodies are gone, and each <<<...>>> is a call.",
              [](const Lines& lines) { return lines_with(lines, {"(__cudaPushCallConfiguration("}, 3); }},
    StageRule{"embedded-image", "The embedded image", "fatbinary", "", ".fatbin.c", about_embedding,
              [](const Lines& lines) {
                return lines_with(lines, {"\".section", "fatbinData:", "ba55ed50", "__fatBinC_Wrapper_t", "0x466243b1"},
                                  5);
              }},
    StageRule{"stub", "The launch stub", "cicc", "", ".cudafe1.stub.c", about_stub,
              [](const Lines& lines) { return c_function(lines, "void __device_stub_"); }},
    StageRule{"constructor", "The registering constructor", "cicc", "", ".cudafe1.stub.c", about_constructor,
              [](const Lines& lines) {
                return joined(c_function(lines, "__cudaRegisterAll"),
                              c_function(lines, "__nv_cudaEntityRegisterCallback"));
              }},
    StageRule{"object", "Host object", "gcc", "", ".o", about_object},
    StageRule{"device-link", "Device link", "nvlink", "_dlink", ".cubin",
              "Under -rdc=true this joins the device code of all sources. Without that it holds no kernels."},
};

constexpr std::array clang_steps = {
    StageRule{"preprocessed", "Preprocessed source, for the device", "clang -E", "-cuda-nvptx64-", ".cui",
              about_preprocessing},
    StageRule{
        "llvm", "LLVM IR, for the device", "clang", "-cuda-nvptx64-", ".ll",
        "Kernels and device functions after optimisation; the .bc file beside it has them before. threadIdx is a call "
        "of an intrinsic, and each kind of memory an address space.",
        [](const Lines& lines) { return lines_with(lines, {"target triple", " ptx_kernel "}, 5); }},
    StageRule{"ptx", "PTX", "LLVM's NVPTX back end", "-cuda-nvptx64-", ".s", about_ptx, ptx_heads},
    StageRule{"cubin", "Cubin", "ptxas", "-cuda-nvptx64-", ".o", about_cubin},
    StageRule{"fatbin", "Fat binary", "fatbinary", "", ".fatbin", about_fat_binary},
    StageRule{"host-preprocessed", "Preprocessed source, for the host", "clang -E", "-host-", ".cui", about_host_pass},
    StageRule{"host", "LLVM IR, for the host", "clang", "-host-", ".ll",
              "The host's functions before optimisation. The kernels' bodies are gone, and each <<<...>>> is a call.",
              [](const Lines& lines) { return lines_with(lines, {"call i32 @__cudaPushCallConfiguration"}, 3); }},
    StageRule{"embedded-image", "The embedded image", "clang", "-host-", ".ll", about_embedding,
              [](const Lines& lines) { return lines_with(lines, {R"(c"P\EDU\BA)", "@__cuda_fatbin_wrapper ="}, 2); }},
    StageRule{"stub", "The launch stub", "clang", "-host-", ".ll", about_stub,
              [](const Lines& lines) { return llvm_function(lines, "__device_stub__"); }},
    StageRule{"constructor", "The registering constructor", "clang", "-host-", ".ll", about_constructor,
              [](const Lines& lines) {
                return joined(llvm_function(lines, "@__cuda_module_ctor"),
                              llvm_function(lines, "@__cuda_register_globals"));
              }},
    StageRule{"object", "Host object", "clang", "", "host.o", about_object},
};

bool is_made_by(const StageRule& step, const std::string& file) {
  const bool is_of_device_link = file.starts_with("program_dlink");
  return contains(file, step.within) && file.ends_with(step.ending) && is_of_device_link == (step.within == "_dlink");
}

}  // namespace

Pipeline::Pipeline(KeptBuild kept) : build(std::move(kept)) {
  for (const StageRule& step :
       build.is_clang ? std::span<const StageRule>(clang_steps) : std::span<const StageRule>(nvcc_steps)) {
    for (const std::filesystem::path& path : build.files) {
      if (!is_made_by(step, path.filename())) continue;
      const MappedFile file(path);
      stages.push_back({step.name, step.title, step.tool, path, file.bytes().size(), step.explanation,
                        step.excerpt != nullptr ? step.excerpt(split_lines(file.bytes())) : Excerpt{}});
    }
  }
  if (build.executable.empty()) {
    stages.push_back({"link", "Link", "ld", "", 0,
                      "This fails, since the source is no whole program. Further sources are named with --source.",
                      lines_with(split_lines(build.link_errors), {"ndefined reference"}, 5)});
  } else {
    stages.push_back({"link", "Link", "ld", build.executable, file_size(build.executable), about_link});
  }
}

std::filesystem::path Pipeline::file_of(std::string_view stage) const {
  const auto found = std::ranges::find(stages, stage, &Stage::name);
  return found != stages.end() ? found->file : "";
}

}  // namespace drywarp::inspect
