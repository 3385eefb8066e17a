// Wherever it can, a check does the real thing rather than look for its signs.
#include "doctor.h"

#include "compile/recipe.h"

#include "support/cache.h"
#include "support/error.h"
#include "support/file.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/words.h"

#include <fmt/core.h>
#include <unistd.h>

#include <functional>

namespace drywarp::cli {
namespace {

namespace fs = std::filesystem;

struct Requirement {
  const char* subject;
  bool is_needed;
  std::function<std::string()> run;  // Says what it found, or throws an Error that says what is wrong.
  const char* help;
};

std::string without_final_newlines(std::string text) { return text.erase(text.find_last_not_of('\n') + 1); }

std::string output_of(const std::vector<std::string>& command, const ProcessOptions& options = {}) {
  const ProcessResult result = run_process(command, options);
  if (result.status == 0) return without_final_newlines(result.output);
  throw Error(
      fmt::format("{} ended with status {}\n{}", command[0], result.status, without_final_newlines(result.errors)));
}

std::string found_at(const std::optional<fs::path>& program, std::string_view loss) {
  if (!program) throw Error(fmt::format("not found, so {}", loss));
  return *program;
}

std::string examine_libraries() {
  const fs::path folder = library_folder();
  for (const char* name : {"libdrywarp.so", "libdrywarp_io.so", "libdrywarp_jit.so", "libdrywarp_loader.so"}) {
    if (access((folder / name).c_str(), R_OK) != 0) throw_system_error("read", folder / name);
  }
  return folder;
}

std::string examine_virtual_gpu() {
  return output_of({own_folder() / "drywarp", "run", "--gpus", "1", "nvidia-smi", "--query-gpu=name,memory.total",
                    "--format=csv,noheader"});
}

std::string examine_nvcc() {
  const std::string nvcc = found_at(find_cuda_tool("nvcc"), "only programs that are already built can run");
  const std::string text = output_of({nvcc, "--version"});
  const size_t release = text.find("release ");
  if (release == text.npos) throw Error(nvcc + " does not state its release");
  return nvcc + ", " + text.substr(release, text.find(',', release) - release);
}

std::string examine_trial() {
  constexpr const char* source = R"(
    #include <cstdio>
    __managed__ int sum;
    __global__ void add() { atomicAdd(&sum, threadIdx.x); }
    int main() { add<<<1, 64>>>(); cudaDeviceSynchronize(); std::printf("%d", sum); })";
  if (!find_cuda_tool("nvcc")) throw Error("not tried, for want of nvcc");
  const TemporaryFolder folder;
  write_file(folder.path() / "trial.cu", source);
  const std::string sum = output_of({own_folder() / "drywarp", "run", "--engine", "jit", folder.path() / "trial.cu"},
                                    {.environment = {"DRYWARP_CACHE_DIR=" + folder.path().native()}});
  if (sum != std::to_string(63 * 64 / 2)) throw Error("a kernel gave the wrong sum, '" + sum + "'");
  return "a .cu file compiles, and its kernel runs in the JIT";
}

std::string examine_cmake_package() {
  const fs::path file = own_folder().parent_path() / "share/cmake/drywarp/drywarp-tests.cmake";
  if (access(file.c_str(), R_OK) != 0) throw_system_error("read", file);
  return "to run a project's tests, and for `native` architectures:\n-DCMAKE_PROJECT_INCLUDE=" + file.native();
}

std::string examine_cache() {
  const Cache cache("doctor");
  const std::string mark = std::to_string(getpid());
  cache.store("trial", mark);
  if (cache.load("trial") != mark) throw Error("cannot be written, so each run compiles anew");
  return "can be written";
}

std::vector<Requirement> requirements() {
  return {
      {"libraries", true, examine_libraries, "install drywarp again, whole"},
      {"virtual GPU", true, examine_virtual_gpu, "it needs /proc, and valid values in the DRYWARP_* variables"},
      {"nvcc", true, examine_nvcc, how_to_get_nvcc},
      {"host compiler", true, [] { return found_at(find_on_path("g++"), "nvcc cannot compile"); }, "apt install g++"},
      {"trial", true, examine_trial, "mend what is listed above; nvcc also needs a release of GCC that it knows"},
      {"nvdisasm", false, [] { return found_at(find_cuda_tool("nvdisasm"), "`inspect` shows no machine code"); },
       "install cuda-nvdisasm-13-0 from NVIDIA's repository, or cuda-nvdisasm from conda-forge"},
      {"CMake", false, examine_cmake_package, "install drywarp again, whole"},
      {"cache", false, examine_cache, "set DRYWARP_CACHE_DIR to a folder that only you can write"},
  };
}

void print_row(std::string_view verdict, std::string_view subject, std::string_view text) {
  std::string row = fmt::format("{:9}{:15}", verdict, subject);
  const std::string indent(row.size(), ' ');
  for (const char letter : text) row += letter == '\n' ? '\n' + indent : std::string(1, letter);
  write_all(STDOUT_FILENO, printable_lines(row));
}

}  // namespace

bool examine_machine() {
  print_row("ok", "drywarp", DRYWARP_VERSION " in " + own_folder().parent_path().native());
  bool is_well = true;
  for (const Requirement& requirement : requirements()) {
    try {
      print_row("ok", requirement.subject, requirement.run());
    } catch (const std::exception& fault) {
      print_row(requirement.is_needed ? "MISSING" : "optional", requirement.subject,
                fmt::format("{}\nhelp: {}", fault.what(), requirement.help));
      is_well = is_well && !requirement.is_needed;
    }
  }
  return is_well;
}

}  // namespace drywarp::cli
