// Runs the kernel `k(out, in)` of the PTX on standard input, and writes `out` to standard output. The arguments are the
// grid's and the block's x and y, and the words of `out`, which starts as zeros, and of `in`, whose i-th word is i * i.
#include <cstdio>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 7) return 2;
  const auto number = [&](int index) { return unsigned(std::stoul(argv[index])); };
  const std::string ptx(std::istreambuf_iterator<char>(std::cin), {});
  std::vector<unsigned> out(number(5)), in(number(6));
  for (unsigned i = 0; i < in.size(); ++i) in[i] = i * i;

  void* buffers[2] = {};
  for (const std::vector<unsigned>* words : {&out, &in}) {
    void*& buffer = buffers[words == &in ? 1 : 0];
    cudaMalloc(&buffer, words->size() * sizeof(unsigned));
    cudaMemcpy(buffer, words->data(), words->size() * sizeof(unsigned), cudaMemcpyHostToDevice);
  }
  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  void* arguments[] = {static_cast<void*>(&buffers[0]), static_cast<void*>(&buffers[1])};
  cudaLibraryLoadData(&library, ptx.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  cudaLibraryGetKernel(&kernel, library, "k");
  cudaLaunchKernel(kernel, {number(1), number(2)}, {number(3), number(4)}, arguments, 0, nullptr);
  cudaMemcpy(out.data(), buffers[0], out.size() * sizeof(unsigned), cudaMemcpyDeviceToHost);
  for (void* buffer : buffers) cudaFree(buffer);
  std::fwrite(out.data(), sizeof(unsigned), out.size(), stdout);
  return cudaGetLastError() == cudaSuccess ? 0 : 1;
}
