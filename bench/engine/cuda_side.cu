// Times one workload through the CUDA runtime.
#include "kernels.cuh"
#include "side.h"

#include <map>
#include <stdexcept>

namespace bench {
namespace {

#define KERNEL(name) {#name, reinterpret_cast<const void*>(name)}
const std::map<std::string, const void*> kernels = {
    KERNEL(streaming_add),  KERNEL(stencil),        KERNEL(transpose),     KERNEL(reduction),
    KERNEL(matrix_product), KERNEL(divergent_loop), KERNEL(binary_search), KERNEL(histogram),
};

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

using Buffer = std::unique_ptr<void, decltype(&cudaFree)>;

Buffer upload(const std::vector<uint32_t>& words) {
  void* address = nullptr;
  check(cudaMalloc(&address, words.size() * sizeof(uint32_t)));
  Buffer buffer(address, cudaFree);
  check(cudaMemcpy(address, words.data(), words.size() * sizeof(uint32_t), cudaMemcpyHostToDevice));
  return buffer;
}

class CudaSide : public Side {
 public:
  explicit CudaSide(const Workload& work)
      : work_(work),
        kernel_(kernels.at(work.name)),
        a_(upload(work.a.generate())),
        b_(upload(work.b.generate())),
        out_(upload(std::vector<uint32_t>(work.out_words))) {}

  std::string device_name() override {
    cudaDeviceProp properties;
    check(cudaGetDeviceProperties(&properties, 0));
    return properties.name;
  }

  void clear_output() override {
    check(cudaMemset(out_.get(), 0, work_.out_words * sizeof(uint32_t)));
    check(cudaDeviceSynchronize());
  }

  void launch() override {
    void *a = a_.get(), *b = b_.get(), *out = out_.get();
    void* arguments[] = {&a, &b, &out, &work_.n};
    check(cudaLaunchKernel(kernel_, dim3(work_.grid.x, work_.grid.y), dim3(work_.block.x, work_.block.y), arguments));
    check(cudaDeviceSynchronize());
  }

  std::vector<uint32_t> read_output() override {
    std::vector<uint32_t> words(work_.out_words);
    check(cudaMemcpy(words.data(), out_.get(), words.size() * sizeof(uint32_t), cudaMemcpyDeviceToHost));
    return words;
  }

 private:
  Workload work_;
  const void* kernel_;
  Buffer a_;
  Buffer b_;
  Buffer out_;
};

std::unique_ptr<Side> prepare(const Workload& work) { return std::make_unique<CudaSide>(work); }

}  // namespace
}  // namespace bench

int main(int count, char** arguments) { return bench::measure(count, arguments, bench::prepare); }
