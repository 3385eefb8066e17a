// Stands for a program linked with libcublas_static.a, which not every toolkit has: it has kernels and cuBLAS's
// functions.
extern "C" int cublasCreate_v2(void** /*handle*/) { return 0; }

__global__ void kernel() {}

int main() { return cublasCreate_v2(nullptr); }
