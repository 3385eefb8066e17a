// NVIDIA's commands as tutorials and scripts type them. The layouts are those of the originals on a card.
#include "profiling.h"

namespace drywarp::profile {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class StandIn : public Profiling {
 protected:
  // A shell's line below `drywarp run`, in which ./a.out is scenes.cu.
  const ProcessResult& type(const std::string& line) {
    std::error_code ignored;
    std::filesystem::create_symlink(program("scenes"), folder.path() / "a.out", ignored);
    return result = run_process({DRYWARP, "run", "sh", "-c", line}, options);
  }
};

TEST_F(StandIn, NcuPrintsSections) {
  EXPECT_EQ(type("ncu -k turn ./a.out ranges").status, 0);
  EXPECT_THAT(result.errors, HasSubstr("this is drywarp's ncu"));
  EXPECT_THAT(result.output, HasSubstr(R"(
  turn(float *) (1, 1, 1)x(32, 32, 1), Context 1, Stream 7, Device 0, CC 9.0
    Section: GPU Speed Of Light Throughput
    ----------------------- ----------- ------------
    Metric Name             Metric Unit Metric Value
    ----------------------- ----------- ------------
    SM Frequency                    Ghz         1.98
)"));
  EXPECT_THAT(result.output, ContainsRegex("Static Shared Memory Per Block +Kbyte/block +4.10\n"));
  EXPECT_THAT(type("ncu --set full -s 1 -c 1 ./a.out ranges").output,
              ContainsRegex("Grid Size +2\n.*Branch Efficiency"));
  EXPECT_THAT(result.output, Not(HasSubstr("turn")));
  EXPECT_THAT(type("ncu --section Occupancy --print-summary per-kernel ./a.out ranges").output,
              ContainsRegex("Invocations 1\n +Section: Occupancy"));
  EXPECT_THAT(type("ncu -k regex:nothing ./a.out ranges").output, HasSubstr("==WARNING== No kernels were profiled."));
  EXPECT_THAT(type("ncu --query-metrics").output, HasSubstr("\ngpu__time_duration.sum "));
  type("ncu --nvtx --nvtx-include inner/ -f -o profile ./a.out ranges");
  EXPECT_THAT(read("profile.html"), HasSubstr("<title>drywarp profile"));
}

TEST_F(StandIn, NcuPrintsCsv) {
  const std::string line =
      "ncu --csv --log-file=log.csv --metrics launch__thread_count,sm__inst_executed.sum -k turn ./a.out ranges";
  EXPECT_EQ(type(line + " && " + line).status, 0);
  EXPECT_THAT(read("log.csv"), HasSubstr(R"x(,"Device","CC","Section Name","Metric Name","Metric Unit","Metric Value")x"
                                         "\n"));
  EXPECT_THAT(read("log.csv"),
              HasSubstr(R"x("127.0.0.1","turn(float *)","1","7","(32, 32, 1)","(1, 1, 1)","0","9.0",)x"
                        R"x("Command line profiler metrics","launch__thread_count","thread","1,024")x"));
  EXPECT_THAT(read("log.csv"), HasSubstr(R"("sm__inst_executed.sum","inst",)"));
  EXPECT_THAT(type("ncu --csv --page raw --metrics launch__grid_size -c1 ./a.out ranges").output,
              testing::EndsWith("\"9.0\",\"1\"\n"));
}

TEST_F(StandIn, NvprofPrintsItsSummaryTraceAndMetrics) {
  EXPECT_THAT(
      type("nvprof ./a.out ranges").errors,
      HasSubstr(
          "\n            Type  Time(%)      Time     Calls       Avg       Min       Max  Name\n GPU activities: "));
  EXPECT_THAT(result.errors,
              ContainsRegex("% +[0-9.]+us +2 +[0-9.]+us +[0-9.]+us +[0-9.]+us  work\\(float\\*, int\\)\n"));
  EXPECT_THAT(result.errors, HasSubstr("  [CUDA memcpy DtoH]\n"));
  EXPECT_THAT(type("nvprof --print-gpu-trace ./a.out ranges").errors,
              ContainsRegex("\\(1 1 1\\) +\\(32 32 1\\) +[0-9]+ +4.0000KB"));
  type("nvprof --metrics achieved_occupancy,gld_efficiency,branch_efficiency --kernels sum_chunks ./a.out advice");
  EXPECT_THAT(
      result.errors,
      ContainsRegex("    Kernel: sum_chunks\\(float\\*\\)\n +1 +achieved_occupancy +Achieved Occupancy +0.[01]"));
  EXPECT_THAT(result.errors, ContainsRegex("Global Memory Load Efficiency +12.50% +12.50% +12.50%\n"));
  EXPECT_THAT(type("nvprof --csv --metrics all --events all ./a.out work 1").errors,
              HasSubstr(R"x("work(float*, int)",1,"gst_transactions")x"));
}

TEST_F(StandIn, NsysPrintsStatistics) {
  for (const char* command : {"nsys profile --stats=true -t cuda,nvtx --force-overwrite true -o run", "nsys nvprof"}) {
    EXPECT_EQ(type(command + std::string(" ./a.out ranges")).status, 0) << result.errors;
    EXPECT_THAT(result.output,
                HasSubstr("'cuda_gpu_kern_sum' stats report\n\n Time (%)  Total Time (ns)  Instances  Avg (ns)"));
    EXPECT_THAT(result.output, ContainsRegex("0.001 +1 +0.001 [ 0-9.]+\\[CUDA memcpy Host-to-Device\\]"));
    EXPECT_THAT(result.output, HasSubstr("  inner\n"));
  }
  EXPECT_THAT(read("run.html") + read("report1.html"), HasSubstr("NVTX ranges"));
}

TEST_F(StandIn, SanitizerRunsOneToolAndSetsTheStatus) {
  EXPECT_EQ(type("compute-sanitizer --error-exitcode 7 ./a.out leak").status, 0);
  EXPECT_EQ(result.output, "========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors\n");
  EXPECT_EQ(type("compute-sanitizer --leak-check full --error-exitcode=7 ./a.out leak").status, 7);
  EXPECT_THAT(result.output, HasSubstr("========= LEAK SUMMARY: 4194304 bytes leaked in 1 allocations\n"));
  EXPECT_EQ(type("compute-sanitizer --tool memcheck ./a.out faulty").status, 0);
  EXPECT_THAT(result.output,
              ContainsRegex("========= Invalid __global__ write of size 4 bytes\n=========     at reverse in "
                            "scenes.cu:[0-9]+\n=========     by thread \\(63,0,0\\) in block \\(0,0,0\\)\n"));
  EXPECT_THAT(result.output, Not(HasSubstr("Race")));
  EXPECT_EQ(type("compute-sanitizer --tool racecheck --error-exitcode 1 ./a.out faulty").status, 1);
  EXPECT_THAT(result.output, HasSubstr("========= RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)\n"));
  EXPECT_THAT(type("compute-sanitizer ./a.out asked").output, HasSubstr("Program hit cudaErrorInvalidValue"));
}

TEST_F(StandIn, RefusesByNameWhatItCannotDo) {
  write_file(folder.path() / "notes.txt", "mine");
  for (const auto& [line, name] : {std::pair{"ncu --section PmSampling", "PmSampling"},
                                   {"ncu --metrics smsp__warp_issue_stalled_wait", "smsp__warp_issue_stalled_wait"},
                                   {"ncu -i old.ncu-rep", "--import"},
                                   {"ncu --log-file notes.txt", "notes.txt"},
                                   {"nvprof --print-api-trace", "--print-api-trace"},
                                   {"nvprof --metrics stall_sync", "stall_sync"},
                                   {"nsys stats", "stats"},
                                   {"nsys profile --gpu-metrics-devices=all", "--gpu-metrics-devices"},
                                   {"compute-sanitizer --tool other", "--tool other"}}) {
    EXPECT_EQ(type(line + std::string(" echo ran")).status, 125) << line;
    EXPECT_THAT(result.errors, HasSubstr(name));
    EXPECT_EQ(result.output, "");
  }
}

TEST_F(StandIn, RunGivesANewcomerHints) {
  EXPECT_THAT(type("./a.out unasked").errors,
              HasSubstr("a launch of work failed with cudaErrorInvalidValue, and the program never asked"));
  EXPECT_EQ(type("./a.out asked").errors, "");
  EXPECT_THAT(run_process({DRYWARP, "run", program("kernels"), "fault"}).errors, HasSubstr("help: `drywarp check`"));
  write_file(folder.path() / "old.cu", "int main() { cudaThreadSynchronize(); }\n");
  EXPECT_NE(type("nvcc -c old.cu").status, 0);
  EXPECT_THAT(result.errors, HasSubstr("help: CUDA 13 has no cudaThread functions"));
}

}  // namespace
}  // namespace drywarp::profile
