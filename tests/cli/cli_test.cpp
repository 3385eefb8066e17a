// The command, end to end, as a user runs it.
#include "command.h"

#include <csignal>

namespace drywarp {
namespace {

TEST_F(Command, RunsEveryKindOfBuildInBothEngines) {
  for (const char* name : {"plain", "fixed_address", "shared_cudart", "shared_cudart_stripped", "debug_uncompressed",
                           "line_info_lz4", "two_units", "relocatable", "linked_library"}) {
    for (const char* engine : {"interpreter", "jit"}) {
      SCOPED_TRACE(std::string(name) + " " + engine);
      expect_output(run({"--engine", engine, program(name)}), sum);
    }
  }
}

TEST_F(Command, RunsLibrariesThatAreOpenedAndClosedAgain) {
  for (const char* name : {"libsquares.so", "libsquares_shared_cudart.so"}) {
    SCOPED_TRACE(name);
    expect_output(run({program("load"), program(name), program(name)}), std::string(sum) + sum);
  }
}

TEST_F(Command, LeavesRoomForALibrarysThreadLocalStorage) {
  expect_output(run({program("needs_thread_storage")}), sum);
}

TEST_F(Command, RedirectsEveryEntryPoint) {
  expect_output(run({program("entry_points")}), "");
  EXPECT_THAT(run_process({program("entry_points")}).output, HasSubstr("__cudaGetProcAddress\n"));
}

TEST_F(Command, ExportsOnlyCudasNames) {
  expect_output(
      shell(
          R"(nm -D --defined-only "${0%/*}/../lib/libdrywarp.so" | grep -vE ' ((__)?cuda|_cu[A-Z])' | cut -d' ' -f3)"),
      "libcudart.so.13\n");
}

TEST_F(Command, WorksFromAndOnPathsWithSpacesAndOtherScripts) {
  const fs::path prefix = folder.path() / "мои программы";
  fs::create_directories(prefix / "bin");
  fs::copy(DRYWARP, prefix / "bin");
  fs::copy(fs::path(DRYWARP).parent_path() / "../lib", prefix / "lib", fs::copy_options::recursive);
  write("计算 一", read_file(program("plain")), true);
  expect_output(run_process({prefix / "bin/drywarp", "run", "--engine", "jit", "计算 一"}, options), sum);
  const fs::path deep = folder.path() / std::string(240, 'd');
  fs::rename(prefix, deep);
  expect_failure(run_process({deep / "bin/drywarp", "run", "true"}, options), {"at most 230 bytes"});
}

TEST_F(Command, GivesChildProcessesTheSameVirtualGpu) {
  write("script", "#!/bin/sh\ncd / && \"$1\" devices\n", true);
  expect_output(run({"--gpus", "3", "--device=h200", "./script", program("faults")}), "3 NVIDIA H200\n");
  write("my card.json", read_file(DEVICES "/h200.json"));
  expect_output(run({"--device", "my card.json", "./script", program("faults")}), "1 NVIDIA H200\n");
  expect_output(run({DRYWARP, "run", program("plain")}), sum);
}

TEST_F(Command, LeavesArgumentsAndStreamsToTheProgram) {
  expect_output(run({"--seed", "1", "--", "printf", "%s|", "--help", "--gpus", "", "--", "[a,b]", "run", "$x é"}),
                "--help|--gpus||--|[a,b]|run|$x é|");
  options.input = "typed\n";
  expect_output(run({"cat"}), "typed\n");
}

TEST_F(Command, PassesStatusesAndSignals) {
  EXPECT_EQ(run({"sh", "-c", "exit 42"}).status, 42);
  EXPECT_EQ(run({"sh", "-c", "kill -SEGV $$"}).status, 128 + SIGSEGV);
  // The pipe holds the signal back until the program is ready for it.
  write("waiter", "#!/bin/sh\ntrap 'exit 7' TERM\necho >ready\nwhile :; do sleep 0.01; done\n", true);
  expect_output(shell(R"(mkfifo ready; "$0" run ./waiter & read -r _ <ready; kill $!; wait $!; echo $?)"), "7\n");
}

TEST_F(Command, TakesTheProgramAlongWhenKilled) {
  // cat ends only once the program has closed its end of the pipe.
  EXPECT_EQ(shell(R"("$0" run sh -c 'kill -KILL $PPID; exec sleep 500' | timeout 100 cat)").status, 0);
}

TEST_F(Command, AnswersHelpAndVersion) {
  EXPECT_THAT(drywarp({"--version"}).output, testing::MatchesRegex("drywarp [0-9.]+\n"));
  EXPECT_THAT(drywarp({"--help"}).output, HasSubstr("Examples:"));
  const ProcessResult help = run({"--help"});
  EXPECT_EQ(help.status, 0);
  EXPECT_THAT(help.output, HasSubstr("--engine"));
}

TEST_F(Command, RefusesBadUsage) {
  expect_failure(drywarp({}), {"no command"});
  expect_failure(drywarp({"a.cu"}), {"unknown command 'a.cu'"});
  expect_failure(run({}), {"no program"});
  expect_failure(run({"--gpus"}), {"--gpus"});
  expect_failure(run({"--fast", "true"}), {"unknown option '--fast'"});
  expect_failure(run({"--fast=1", "true"}), {"--fast"});
  expect_failure(run({"--threads", "0", "true"}), {"--threads must be"});
  expect_failure(run({"--seed", "-1", "true"}), {"--seed must be"});
  expect_failure(run({"--engine", "gpu", "true"}), {"auto, interpreter or jit"});
  expect_failure(run({"--device", "h9000", "true"}), {"h9000", "h100"});
  write("card.json", "{");
  expect_failure(run({"--device", "card.json", "true"}), {"card.json"});
}

TEST_F(Command, RefusesWhatIsNoProgram) {
  const std::string plain = read_file(program("plain"));
  write("empty", "", true);
  write("notes.txt", "hello\n", true);
  write("cut", plain.substr(0, plain.size() / 2), true);
  write("forbidden", plain);
  write("foreign", std::string(plain).replace(18, 1, "\xb7"), true);
  write("orphan", "#!/no/such/shell\n", true);
  expect_failure(run({"absent"}), {"'absent'", "No such file"});
  expect_failure(run({"absent.cu"}), {"'absent.cu'", "No such file"});
  expect_failure(run({"/"}), {"not a regular file"});
  expect_failure(run({"empty"}), {"not a program"});
  expect_failure(run({"notes.txt"}), {"'notes.txt'", "not a program"});
  expect_failure(run({"cut"}), {"cut short"});
  expect_failure(run({"forbidden"}), {"chmod +x"});
  expect_failure(run({"foreign"}), {"x86-64"});
  expect_failure(run({"orphan"}), {"interpreter is missing"});
  expect_failure(run({program("squares.o")}), {"object file"});
  expect_failure(run({program("libsquares.so")}), {"shared library"});
}

TEST_F(Command, NamesTheFlagThatABuildLacks) {
  const std::string ptx_flag = "-gencode arch=compute_80,code=compute_80";
  expect_failure(run({program("machine_code")}), {ptx_flag});
  expect_failure(run({"env", program("machine_code")}), {ptx_flag});
  expect_failure(run({program("load"), program("libmachine_code.so")}), {ptx_flag});
  expect_failure(run({program("stripped")}), {"stripped", "-cudart shared"});
  expect_failure(run({program("load"), program("libstripped.so")}), {"libstripped.so", "-cudart shared"});
  expect_failure(run({program("wholly_static")}), {"without -static"});
}

TEST_F(Command, NamesAnUnsupportedFunctionOnceEvenBelowAScript) {
  const ProcessResult result = run({"sh", "-c", "\"$0\" function; exit 0", program("faults")});
  expect_failure(result, {"cudaGraphicsUnregisterResource"});
  EXPECT_EQ(result.output, "cudaErrorNotSupported\ncudaErrorNotSupported\n");
}

TEST_F(Command, NamesAnUnsupportedInstructionAndRunsTheOtherKernels) {
  const ProcessResult result = run({program("faults"), "instruction"});
  expect_failure(result, {"tex.2dms", "uses_multisampling"});
  EXPECT_EQ(result.output, "7\n");
}

TEST_F(Command, KeepsKernelsOutOfHostMemory) {
  for (const char* engine : {"interpreter", "jit"}) {
    const ProcessResult result = run({"--engine", engine, program("faults"), "host-pointer"});
    EXPECT_EQ(result.output, "cudaErrorIllegalAddress 1\n");
    EXPECT_EQ(result.status, 0);
  }
}

// The toolkit is one whose nvcc counts its runs.
class Source : public Command {
 protected:
  Source() {
    write("toolkit/bin/nvcc", "#!/bin/sh\nprintf x >>\"$0.runs\"\nexec \"$REAL_NVCC\" \"$@\"\n", true);
    options.environment.push_back("DRYWARP_CUDA_HOME=" + (folder.path() / "toolkit").native());
    options.environment.emplace_back("REAL_NVCC=" NVCC);
  }

  size_t compiler_runs() const { return fs::file_size(folder.path() / "toolkit/bin/nvcc.runs"); }

  static constexpr const char* prints_value = R"(
    #include <cstdio>
    #include "a value.h"
    #if !__has_include(<corank/corank.cuh>)
    #error corank is not on the path
    #endif
    __global__ void print(char letter) { printf("%d %c %d %s\n", VALUE, letter, __CUDA_ARCH_LIST__, __FILE__); }
    int main(int, char** arguments) { print<<<1, 1>>>(*arguments[1]); return cudaDeviceSynchronize(); })";
};

TEST_F(Source, IsCompiledAgainOnlyAfterAChange) {
  const std::string name = "λ 文件/my sum.cu";
  write(name, prints_value);
  write("λ 文件/a value.h", "#define VALUE 1");
  expect_output(run({name, "a"}), "1 a 900 " + name + "\n");
  write("λ 文件/a value.h", "#define VALUE 1");
  expect_output(run({name, "b"}), "1 b 900 " + name + "\n");
  EXPECT_EQ(compiler_runs(), 1);

  write("λ 文件/a value.h", "#define VALUE N");
  options.environment.emplace_back("NVCC_APPEND_FLAGS=-DN=2");
  expect_output(run({name, "c"}), "2 c 900 " + name + "\n");
  options.environment.back() = "NVCC_APPEND_FLAGS=-DN=3";
  expect_output(run({name, "d"}), "3 d 900 " + name + "\n");
}

TEST_F(Source, MayHaveAPathThatMeansSomethingToAShell) {
  const fs::path name = "$HOME, \"x\"/`touch marker`'s.cu";
  write(name, prints_value);
  for (const std::string value : {"1", "2"}) {
    write(name.parent_path() / "a value.h", "#define VALUE " + value);
    expect_output(run({name, "a"}), value + " a 900 $HOME, ?x?/`touch marker`'s.cu\n");
  }
  EXPECT_FALSE(fs::exists(folder.path() / "marker"));
}

TEST_F(Source, GetsRelocatableCodeWhereItNeedsIt) {
  write("nested.cu", R"(
    #include <cstdio>
    __global__ void child() {}
    __global__ void parent() { child<<<1, 1>>>(); }
    int main() { std::puts("compiled"); })");
  write("cache", "a file, so that no cache can be written");
  expect_output(run({"nested.cu"}), "compiled\n");
}

TEST_F(Source, ShowsTheCompilersErrors) {
  write("broken.cu", "int main() {\n  return undeclared;\n}\n");
  expect_failure(run({"broken.cu"}), {"broken.cu(2)", "\"undeclared\" is undefined", "does not compile"});
}

TEST_F(Source, NeedsNvcc) {
  write("empty.cu", "");
  fs::remove_all(folder.path() / "toolkit");
  expect_failure(run({"empty.cu"}), {"nvcc was not found"});
}

}  // namespace
}  // namespace drywarp
