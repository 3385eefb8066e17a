// Times one workload on PoCL's CPU device, or on Oclgrind's where the program runs under it.
#include "side.h"

#include <CL/cl.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace bench {
namespace {

void check(cl_int status) {
  if (status != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(status));
}

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

// Calls a function whose last parameter receives the status.
template <typename Handle, typename Function, typename... Arguments>
Owned<Handle> create(cl_int (*release)(Handle), Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  Owned<Handle> object(function(arguments..., &status), release);
  check(status);
  return object;
}

std::string version_of(cl_platform_id platform) {
  std::array<char, 1024> text{};
  check(clGetPlatformInfo(platform, CL_PLATFORM_VERSION, text.size(), text.data(), nullptr));
  return text.data();
}

// Such as "PoCL 7.0"; empty for platforms of other makers.
std::string name_of(cl_platform_id platform) {
  const std::string version = version_of(platform);
  const size_t start = std::min(version.find("PoCL"), version.find("Oclgrind"));
  if (start == std::string::npos) return "";
  return version.substr(start, version.find_first_of(" )", version.find(' ', start) + 1) - start);
}

cl_platform_id find_platform() {
  std::array<cl_platform_id, 16> platforms{};
  clGetPlatformIDs(platforms.size(), platforms.data(), nullptr);
  for (cl_platform_id platform : platforms) {
    if (platform != nullptr && !name_of(platform).empty()) return platform;
  }
  throw std::runtime_error("PoCL is not installed");
}

cl_device_id find_cpu(cl_platform_id platform) {
  cl_device_id device = nullptr;
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr));
  return device;
}

class OpenClSide : public Side {
 public:
  explicit OpenClSide(const Workload& work) : work_(work) {
    cl_uint position = 0;
    for (cl_mem buffer : {a_.get(), b_.get(), out_.get()}) {
      check(clSetKernelArg(kernel_.get(), position++, sizeof(cl_mem), static_cast<const void*>(&buffer)));
    }
    check(clSetKernelArg(kernel_.get(), position, sizeof work.n, &work.n));
  }

  std::string device_name() override { return name_of(platform_); }

  void clear_output() override {
    const uint32_t zero = 0;
    check(clEnqueueFillBuffer(queue_.get(), out_.get(), &zero, sizeof zero, 0, work_.out_words * sizeof zero, 0,
                              nullptr, nullptr));
    check(clFinish(queue_.get()));
  }

  void launch() override {
    const std::array<size_t, 3> local = {work_.block.x, work_.block.y, work_.block.z};
    const std::array<size_t, 3> global = {local[0] * work_.grid.x, local[1] * work_.grid.y, local[2] * work_.grid.z};
    const cl_uint axes = global[2] > 1 ? 3 : global[1] > 1 ? 2 : 1;
    check(clEnqueueNDRangeKernel(queue_.get(), kernel_.get(), axes, nullptr, global.data(), local.data(), 0, nullptr,
                                 nullptr));
    check(clFinish(queue_.get()));
  }

  std::vector<uint32_t> read_output() override {
    std::vector<uint32_t> words(work_.out_words);
    check(clEnqueueReadBuffer(queue_.get(), out_.get(), CL_TRUE, 0, words.size() * sizeof(uint32_t), words.data(), 0,
                              nullptr, nullptr));
    return words;
  }

 private:
  Owned<cl_program> build_program() const {
    // Oclgrind has no sub-groups.
    const char* text = work_.has(Workload::textbook) ? "#include \"textbook.cuh\"" : "#include \"all.cuh\"";
    auto program = create(clReleaseProgram, clCreateProgramWithSource, context_.get(), 1, &text, nullptr);
    check(clBuildProgram(program.get(), 1, &device_, "-I" CORPUS_FOLDER, nullptr, nullptr));
    return program;
  }

  Owned<cl_mem> upload(std::vector<uint32_t> words) const {
    return create(clReleaseMemObject, clCreateBuffer, context_.get(), CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                  words.size() * sizeof(uint32_t), words.data());
  }

  Workload work_;
  cl_platform_id platform_ = find_platform();
  cl_device_id device_ = find_cpu(platform_);
  Owned<cl_context> context_ = create(clReleaseContext, clCreateContext, nullptr, 1, &device_, nullptr, nullptr);
  Owned<cl_command_queue> queue_ = create(clReleaseCommandQueue, clCreateCommandQueue, context_.get(), device_, 0);
  Owned<cl_program> program_ = build_program();
  Owned<cl_kernel> kernel_ = create(clReleaseKernel, clCreateKernel, program_.get(), work_.name);
  Owned<cl_mem> a_ = upload(work_.a.generate());
  Owned<cl_mem> b_ = upload(work_.b.generate());
  Owned<cl_mem> out_ = upload(std::vector<uint32_t>(work_.out_words));
};

std::unique_ptr<Side> prepare(const Workload& work) { return std::make_unique<OpenClSide>(work); }

}  // namespace
}  // namespace bench

int main(int count, char** arguments) { return bench::measure(count, arguments, bench::prepare); }
