// `drywarp run --log-calls`.
#include "command.h"

namespace drywarp {
namespace {

// Each line of `expected` starts a line of the log, in this order. # stands for an address.
void expect_log(const ProcessResult& result, const Words& expected) {
  std::string log = "\n" + result.errors;
  for (size_t at = 0; (at = log.find("0x", at)) != log.npos;)
    log.replace(at, log.find_first_not_of("0123456789abcdef", at + 2) - at, "#");
  size_t position = 0;
  for (const std::string& line : expected) {
    position = log.find("\ndrywarp: " + line, position);
    ASSERT_NE(position, log.npos) << line << "\nis missing, or out of order, in" << log;
    ++position;
  }
}

TEST_F(Command, LogsEachCallFromRegistrationToExit) {
  const ProcessResult result = run({"--log-calls", program("catalog")});
  EXPECT_EQ(result.output, run({program("catalog")}).output);
  EXPECT_EQ(result.status, 0);
  const std::string shape = "gridDim=(2,1,1), blockDim=(8,4,1)";
  expect_log(result,
             {"__cudaRegisterFatBinary(fatCubin=#) = #\n",
              "__cudaRegisterFunction(module=#, hostFun=#, deviceFun=\"bounded\")\n",
              "__cudaRegisterVar(module=#, hostVar=#, deviceName=\"weights\", size=16, constant=1)\n",
              "__cudaRegisterFatBinaryEnd(", "--- main starts\n", "cudaMalloc(devPtr=[#], size=256) = cudaSuccess\n",
              "__cudaPushCallConfiguration(" + shape + ", sharedMem=0, stream=0) = cudaSuccess\n",
              "__cudaPopCallConfiguration(gridDim=[(2,1,1)], blockDim=[(8,4,1)], sharedMem=[0], stream=[0])",
              "__cudaLaunchKernel(kernel=&shapes::reverse<float>, " + shape + ", args=[#, 64], sharedMem=0, stream=0)",
              "cudaFuncGetAttributes(attr=#, func=&hungry)",
              "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(numBlocks=[5], func=&hungry, blockSize=96, ",
              // Structures as results, and as arguments on the stack.
              "cudaCreateChannelDesc(x=8, y=16, z=0, w=0, f=cudaChannelFormatKindFloat) = {8,16,0,0,2}\n",
              "cudaMemset3D(pitchedDevPtr={...}, value=1, extent=(64,2,2)) = cudaSuccess\n",
              "cudaMalloc(devPtr=#, size=549755813888) = cudaErrorMemoryAllocation\n",
              "cudaGetErrorName(error=cudaErrorMemoryAllocation) = \"cudaErrorMemoryAllocation\"\n",
              "--- main returns 0\n", "__cudaUnregisterFatBinary("});
  // It is cudaMemset2D within drywarp.
  EXPECT_EQ(count_of("cudaMemset2D", result.errors), 0);
}

TEST_F(Command, LogsEveryKindOfBuild) {
  const Words calls = {"cudaMalloc(", "__cudaLaunchKernel(kernel=&(anonymous namespace)::add_squares",
                       "cudaMemcpy(dst=#, src=#, count=4, kind=cudaMemcpyDeviceToHost) = cudaSuccess", "cudaFree("};
  for (const char* name : {"fixed_address", "shared_cudart_stripped", "relocatable", "linked_library"})
    expect_log(run({"--log-calls", program(name)}), calls);
  expect_log(run({"--log-calls", program("load"), program("libsquares_shared_cudart.so")}), calls);
}

TEST_F(Command, LogsWhatIsLookedUpByName) {
  const ProcessResult result = run({"--log-calls", "python3", "-c", R"(from ctypes import *
driver, function = CDLL("libcuda.so.1"), c_void_p()
driver.cuGetProcAddress_v2(b"cuInit", byref(function), 13000, c_uint64(0), None)
CFUNCTYPE(c_int, c_uint)(function.value)(0)
print(hasattr(CDLL(None), "cufftCreate")))"});
  EXPECT_EQ(result.output, "False\n");
  expect_log(result,
             {"cuGetProcAddress_v2(symbol=\"cuInit\", pfn=[#], cudaVersion=13000", "cuInit(Flags=0) = CUDA_SUCCESS\n"});
}

TEST_F(Command, LogsChildProcessesApartAndNothingElse) {
  const ProcessResult result = run({"--log-calls", "sh", "-c", "\"$0\"; true", program("plain")});
  EXPECT_EQ(result.output, sum);
  EXPECT_EQ(count_of("drywarp: [process ", result.errors), count_of("\n", result.errors));
  EXPECT_EQ(count_of("main starts", result.errors), 1);
  expect_output(run({"--log-calls", "true"}), "");
}

TEST_F(Command, LoadsNoLoggerUnlessAsked) {
  EXPECT_THAT(run({"--log-calls", "cat", "/proc/self/maps"}).output, HasSubstr("libdrywarp_log"));
  EXPECT_THAT(run({"cat", "/proc/self/maps"}).output, testing::Not(HasSubstr("libdrywarp_log")));
}

}  // namespace
}  // namespace drywarp
