// Times one workload through the CUDA runtime.
#include "corpus/all.cuh"
#include "cuda_work.h"
#include "real_kernels.cuh"
#include "side.h"

#include <stdexcept>

namespace bench {
namespace {

KernelTable kernels() {
  KernelTable table = {
      LISTED(streaming_add),  LISTED(stencil),        LISTED(transpose),     LISTED(reduction),
      LISTED(matrix_product), LISTED(divergent_loop), LISTED(binary_search), LISTED(histogram),
      LISTED(strided_add),    LISTED(strided_saxpy),  LISTED(n_body),        LISTED(softmax),
      LISTED(convolution),    LISTED(global_atomics), LISTED(real_atomics),  LISTED(atomic_total),
#define WORKLOAD(name, ...) LISTED(name),
#include "corpus/table.def"
  };
  table.merge(debug_kernels());
  return table;
}

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

using Buffer = std::unique_ptr<uint32_t, decltype(&cudaFree)>;

Buffer upload(const std::vector<uint32_t>& words) {
  void* address = nullptr;
  check(cudaMalloc(&address, words.size() * sizeof(uint32_t)));
  Buffer buffer(static_cast<uint32_t*>(address), cudaFree);
  check(cudaMemcpy(address, words.data(), words.size() * sizeof(uint32_t), cudaMemcpyHostToDevice));
  return buffer;
}

class CudaSide : public Side {
 public:
  explicit CudaSide(const Workload& work)
      : work_(work),
        kernel_(kernels()[work.kernel]),
        algorithm_(algorithms()[work.kernel]),
        a_(upload(work.a.generate())),
        b_(upload(work.b.generate())),
        out_(upload(std::vector<uint32_t>(work.out_words))) {
    if (algorithm_ == nullptr) return;
    check(algorithm_(nullptr, scratch_size_, nullptr, nullptr, nullptr, work.n));
    scratch_ = upload(std::vector<uint32_t>(scratch_size_ / sizeof(uint32_t) + 1));
  }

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
    uint32_t *a = a_.get(), *b = b_.get(), *out = out_.get();
    void* arguments[] = {&a, &b, &out, &work_.n};
    const dim3 grid(work_.grid.x, work_.grid.y, work_.grid.z), block(work_.block.x, work_.block.y, work_.block.z);
    check(algorithm_ != nullptr ? algorithm_(scratch_.get(), scratch_size_, a, b, out, work_.n)
                                : cudaLaunchKernel(kernel_, grid, block, arguments));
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
  Algorithm algorithm_;
  Buffer a_;
  Buffer b_;
  Buffer out_;
  Buffer scratch_{nullptr, cudaFree};
  size_t scratch_size_ = 0;
};

std::unique_ptr<Side> prepare(const Workload& work) { return std::make_unique<CudaSide>(work); }

}  // namespace
}  // namespace bench

int main(int count, char** arguments) { return bench::measure(count, arguments, bench::prepare); }
