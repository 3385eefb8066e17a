// clang and CUDA 12, the options for a .cu argument, and sources as other systems save them.
#include "command.h"

#include "../browser.h"
#include "../verdict.h"

#include <nlohmann/json.hpp>

namespace drywarp {
namespace {

using testing::ContainsRegex;

class Cuda12 : public Command {
 protected:
  void SetUp() override {
    if (!is_installed(NVCC12)) GTEST_SKIP() << "set DRYWARP_NVCC12 to test CUDA 12";
  }
};

TEST_F(Cuda12, RunsChecksAndProfilesWithItsOwnStructuresAndOldShuffles) {
  for (const char* name : {"cuda12_static", "cuda12_shared"}) {
    SCOPED_TRACE(name);
    expect_output(run({"--engine", "interpreter", program(name)}), "done\n");
    expect_output(run({"--engine", "jit", "--device", "gtx1060", program(name)}), "done\n");
    const ProcessResult checked = drywarp({"check", program(name)});
    EXPECT_EQ(checked.output, "done\n");
    EXPECT_THAT(checked.errors, is_clean_verdict());
    EXPECT_THAT(drywarp({"check", program(name), "bad"}).errors, HasSubstr("error: cudaMemAdvise fails with"));
    const ProcessResult profiled = drywarp({"profile", program(name)});
    EXPECT_EQ(profiled.status, 0);
    EXPECT_THAT(profiled.errors, HasSubstr("sum_lanes"));
    EXPECT_THAT(
        run({"--log-calls", program(name)}).errors,
        ContainsRegex("cudaMemPrefetchAsync(_ptsz)?\\(devPtr=0x[0-9a-f]+, count=16, dstDevice=-1, stream=0\\)"));
    EXPECT_THAT(drywarp({"inspect", program(name)}).output,
                ContainsRegex("runtime: CUDA 12.*ptx +sm_60 +8.*drywarp can run it"));
  }
}

TEST_F(Cuda12, HasEveryFunctionOfItsSharedRuntime) {
  const fs::path real = fs::path(NVCC12).parent_path() / "../lib/libcudart.so.12";
  expect_output(shell(R"(names() { nm -D --defined-only "$1" | grep -o ' T .*' | sort; }
                         names "${0%/*}/../lib/libdrywarp_cudart.12.so" >ours
                         names ')" +
                      real.native() + R"(' | tee theirs | comm -23 - ours; grep -c 'cudaFree@' theirs)"),
                "1\n");
}

TEST_F(Cuda12, CompilesASourceForAnOldCard) {
  write("old.cu", R"(
    #include <cstdio>
    __global__ void print() { printf("%d\n", __CUDA_ARCH_LIST__); }
    int main() { print<<<1, 1>>>(); return cudaDeviceSynchronize(); })");
  expect_output(run({"--compiler", NVCC12, "--device", "gtx1060", "old.cu"}), "610\n");
}

class EachCompiler : public Command, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    if (!is_installed(GetParam())) GTEST_SKIP() << "install clang 22 to test it";
    options.environment.push_back(std::string("DRYWARP_COMPILER=") + GetParam());
  }
};

TEST_P(EachCompiler, TakesFlagsAndSeveralSourcesAndWatchesTheirHeaders) {
  write("main.cu", R"(
    #include <cstdio>
    extern "C" int from_c(void);
    int main(int, char** arguments) { std::printf("%d %s %s\n", from_c(), GREETING, arguments[1]); })");
  write("more/plain.c", "#include <a value.h>\nint from_c(void) { int class = VALUE; return class; }");
  const auto run_all = [&] {
    return run({"--flags", R"(-I 'my headers' "-DGREETING=\"hello\"")", "--source", "more/plain.c", "main.cu", "a.cu"});
  };
  write("my headers/a value.h", "#define VALUE 1");
  expect_output(run_all(), "1 hello a.cu\n");
  const auto stored = [&] { return shell("ls -i cache/programs*").output; };
  const std::string before = stored();
  expect_output(run_all(), "1 hello a.cu\n");
  EXPECT_EQ(stored(), before);
  write("my headers/a value.h", "#define VALUE 2");
  expect_output(run_all(), "2 hello a.cu\n");
}

TEST_P(EachCompiler, LinksDeviceCodeAcrossSources) {
  write("main.cu", R"(
    #include <cstdio>
    __device__ int triple(int value);
    __global__ void print() { printf("%d\n", triple(2)); }
    int main() { print<<<1, 1>>>(); return cudaDeviceSynchronize(); })");
  write("triple.cu", "__device__ int triple(int value) { return 3 * value; }");
  expect_output(run({"--source", "triple.cu", "main.cu"}), "6\n");
}

TEST_P(EachCompiler, HintsAtWhatCudaHasRemoved) {
  write("book.cu", R"(
    __global__ void parent(int* data) { cudaDeviceSynchronize(); }
    int main() {
      cudaDeviceProp card;
      cudaThreadSynchronize();
      cudaMemPrefetchAsync(&card, 4, 0, 0);
      return card.clockRate + card.memoryClockRate;
    })");
  expect_failure(run({"book.cu"}), {"cudaDevAttrClockRate", "cudaDevAttrMemoryClockRate", "cudaMemLocationTypeDevice",
                                    "write cudaDeviceSynchronize for cudaThreadSynchronize"});
  write("book.cu", "__global__ void parent() { cudaDeviceSynchronize(); }");
  expect_failure(run({"book.cu"}), {"cudaStreamTailLaunch"});
  write("book.cu", "__global__ void sum(int* data) { *data += __shfl_down(*data, 1); }");
  expect_failure(run({"book.cu"}), {"__shfl_down_sync(0xffffffff"});
}

// Line 1 follows a byte-order mark or holds GBK, and line 5 ends with a comment in the same encoding.
TEST_P(EachCompiler, ReportsTheRightLinesOfAWindowsFile) {
  for (const auto& [start, comment, shown] :
       {std::tuple{"\xEF\xBB\xBF", "竞争", "竞争"}, {"// \xC4\xE3\xBA\xC3", "\xBE\xBA", "\uFFFD\uFFFD"}}) {
    write("课程.cu", std::string(start) +
                         "\r\n__global__ void count(int* data) {\r\n"
                         "  int unset;\r\n"
                         "  data[32 * threadIdx.x] = unset;\r\n"
                         "  atomicAdd(data + 1024 + 32 * threadIdx.x, 1);  // " +
                         comment +
                         "\r\n"
                         "}\r\n"
                         "int main() {\r\n"
                         "  int* data;\r\n"
                         "  cudaMalloc(&data, 4096);\r\n"
                         "  count<<<1, 32>>>(data);\r\n"
                         "  count<<<0, 32>>>(data);\r\n"
                         "  cudaDeviceSynchronize();\r\n"
                         "}\r\n");
    const std::string line = std::string("1);  // ") + shown;
    const ProcessResult checked = drywarp({"check", "--html", "check.html", "--json", "check.json", "课程.cu"});
    EXPECT_THAT(checked.errors, HasSubstr("5 |   atomicAdd(data + 1024 + 32 * threadIdx.x, " + line + "\n"));
    EXPECT_THAT(read("check.html"), HasSubstr(line));
    std::map<std::string, int> lines;
    const auto report = nlohmann::json::parse(read("check.json"));
    for (const auto& finding : report["findings"]) lines.emplace(finding["kind"], finding["places"][0]["line"]);
    EXPECT_EQ(lines["out-of-bounds"], 5);
    EXPECT_EQ(lines["uninitialized"], 4);
    EXPECT_EQ(lines["api-error"], 11);

    const ProcessResult profiled = drywarp({"profile", "--lines", "--html", "profile.html", "课程.cu"});
    EXPECT_THAT(profiled.errors, ContainsRegex(std::string("课程.cu:5 [^\n]*// ") + shown + "\n"));
    EXPECT_THAT(read("profile.html"), HasSubstr(line));
    if (*start != '/') continue;
    EXPECT_THAT(drywarp({"inspect", "--ptx", "--html", "inspect.html", "课程.cu"}).output,
                ContainsRegex(std::string("// 课程.cu:5  atomicAdd[^\n]*// ") + shown + "\n"));
    EXPECT_THAT(read("inspect.html"), HasSubstr(line + "</p>"));
  }
}

INSTANTIATE_TEST_SUITE_P(All, EachCompiler, testing::Values(NVCC, CLANG),
                         [](const auto& each) { return each.index == 0 ? "Nvcc" : "Clang"; });

TEST_F(Command, HonoursTheAssemblersFlagsInRegisterCounts) {
  write("spills.cu", R"(
    #include <cstdio>
    __global__ void hungry(float* data) {
      float kept[40];
      for (int i = 0; i < 40; ++i) kept[i] = data[i];
      __syncthreads();
      for (int i = 0; i < 40; ++i) data[i] = kept[39 - i];
    }
    int main() {
      cudaFuncAttributes attributes;
      cudaFuncGetAttributes(&attributes, hungry);
      std::printf("%d %d\n", attributes.numRegs, attributes.localSizeBytes > 0);
    })");
  // With PTX alone, the flags have to reach a later run of the assembler.
  expect_output(run({"--flags", "-arch=compute_80 -maxrregcount=24 -Xptxas -dlcm=cg", "spills.cu"}), "24 1\n");
}

TEST_F(Command, AddsOpenMpAndTheLibrariesThatASourceCalls) {
  write("libraries.cu", R"(
    #include <cublas_v2.h>
    #include <cuda.h>
    #include <omp.h>
    #include <cstdio>
    int main() {
      float *x, values[] = {1, 2}, alpha = 1.5;
      cublasHandle_t handle;
      cudaMalloc(&x, sizeof values);
      cuMemcpyHtoD(CUdeviceptr(x), values, sizeof values);
      cublasCreate(&handle);
      cublasSscal(handle, 2, &alpha, x, 1);
      cublasGetVector(2, sizeof(float), x, 1, values, 1);
      std::printf("%g %d\n", values[1], omp_get_thread_num());
    })");
  const ProcessResult result = run({"--log-calls", "libraries.cu"});
  EXPECT_EQ(result.output, "3 0\n") << result.errors;
  EXPECT_THAT(result.errors, ContainsRegex("cuMemcpyHtoD_v2\\(dstDevice=0x[^\n]*ByteCount=8\\) = CUDA_SUCCESS\n"));
  EXPECT_THAT(result.errors,
              ContainsRegex("cublasSscal_v2\\([^\n]*n=2, alpha=\\[1.5\\], x=0x[^\n]* = CUBLAS_STATUS_SUCCESS\n"));
}

TEST_F(Command, RefusesBadChoicesOfCompilerAndSources) {
  write("main.cu", "int other();\nint main() { return other(); }");
  write("other.cu", "int other() { return 0; }");
  expect_failure(run({"main.cu", "other.cu"}), {"is passed to the program", "--source"});
  expect_failure(run({"--source", "absent.cu", "main.cu"}), {"'absent.cu'"});
  expect_failure(run({"--compiler", "absent", "main.cu"}), {"the compiler 'absent' was not found"});
  expect_failure(run({"--flags", "'-O2", "main.cu"}), {"not closed"});
  expect_failure(run({"--flags", "-O2", "true"}), {"for a .cu file"});
}

}  // namespace
}  // namespace drywarp
