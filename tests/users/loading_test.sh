#!/usr/bin/env bash
# Ordinary programs start, their children get the virtual GPU, and NVIDIA's other libraries load.
# usage: loading_test.sh BUILD_FOLDER NVCC [CASES...]
# shellcheck disable=SC2016,SC2317 # Inner shells expand their own words, and run_cases calls the cases.
set -uo pipefail
# shellcheck source=tests/users/cases.sh
source "$(dirname "$0")/cases.sh"

prefix=$1 nvcc=$2
export PATH=$prefix/bin:$PATH subject=$prefix/tests/users/subject

# library FILE SOURCE [FLAGS...]; its soname is its file's name.
library() { cc -shared -fPIC -w -o "$1" "-Wl,-soname,${1##*/}" -x c - -x none "${@:3}" <<<"$2"; }

# program FILE SOURCE [FLAGS...]; it looks for libraries beside itself.
program() { cc -w -o "$1" '-Wl,-rpath,$ORIGIN' -x c - -x none "${@:3}" <<<"$2"; }

case_a_library_of_the_users_may_have_a_name_like_nvidias() {
  local name
  for name in libcufft_utils.so libcudnn_helpers.so.1 libnppx.so libcusparse-tools.so libcuda_math.so; do
    library "$name" 'int cufftHelper(void) { return 7; }'
    program main 'int main(void) { return cufftHelper(); }' "./$name"
    expect 7 drywarp run ./main
  done
}

case_thread_local_storage_of_any_size_fits() {
  local size
  for size in 32768 3000000; do
    library libfirst.so "__attribute__((tls_model(\"initial-exec\"))) __thread char a[$size] = {3}; int first(void) { return *a; }"
    library libsecond.so "__thread char b[$size] = {4};"
    program main 'extern __thread char b[]; int main(int n, char** w) { puts(w[n - 1]); return first() + *b; }' ./lib*.so
    expect 7 drywarp check sh -c './main "" "a b"'
    is "$(cat out)" 'a b'
  done
  # Other programs keep the small stacks that they ask for.
  program small '#include <pthread.h>
    void* work(void* nothing) { return nothing; }
    int main(void) {
      pthread_attr_t a; pthread_t t; pthread_attr_init(&a); pthread_attr_setstacksize(&a, 32768);
      return pthread_create(&t, &a, work, 0) || pthread_join(t, 0); }' -pthread
  expect 0 drywarp run ./small
}

case_leak_sanitizer_finds_only_the_programs_leaks() {
  expect 0 drywarp check --engine jit "$prefix/tests/users/leaky"
  is "$(cat out)" 7
  program main 'void* malloc(long); int main(void) { for (int i = 0; i < 100; ++i) malloc(8); }' -fsanitize=leak
  expect 23 drywarp run ./main
  has err 'Direct leak of [0-9]{3} byte'
}

case_a_program_needs_no_kernels() {
  printf '#include <cuda_runtime_api.h>\nint main() { int n = 0; cudaGetDeviceCount(&n); return n; }\n' >host.cpp
  "$nvcc" -cudart shared host.cpp
  expect 3 drywarp run --gpus 3 ./a.out
  expect 0 drywarp inspect a.out
  has out 'CUDA 13, shared'
  lacks out 'stripped|cannot run'
}

case_the_loader_may_be_run_by_hand() {
  expect 1 drywarp check /lib64/ld-linux-x86-64.so.2 "$subject" overrun
  has err 'subject.cu:12 +128 bytes allocated here'
}

case_addresses_may_be_limited() {
  for command in run check profile; do
    expect 0 bash -c 'ulimit -v 30000000; exec drywarp "$0" --device t4 --gpus 4 --engine jit "$subject"' "$command"
    is "$(cat out)" 7
  done
  cat >grids.cu <<'END'
    #include <cooperative_groups.h>
    #include <cstdio>
    __global__ void meet(int* data, size_t index) { __shared__ int one; one = 1; cooperative_groups::this_grid().sync(); data[index] = one; }
    int main() {
      int* data;
      printf("%s\n", cudaGetErrorName(cudaMalloc(&data, 15000000000)));
      cudaMalloc(&data, 4);
      for (size_t index : {0ul, 1ul << 30}) {
        void* arguments[] = {&data, &index};
        cudaLaunchCooperativeKernel((void*)meet, 500, 32, arguments);
        printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
      }
    }
END
  expect 0 bash -c 'ulimit -v 8000000; exec drywarp run grids.cu'
  is "$(xargs <out)" 'cudaErrorMemoryAllocation cudaSuccess cudaErrorIllegalAddress'
  has err 'an allocation fails because the host has run out of memory'
}

case_running_out_of_memory_is_named() {
  local limit status named=0
  # From too little to start, to enough.
  for limit in $(seq 20000 3000 110000); do
    status=0
    drywarp run --threads 1 --engine interpreter bash -c 'ulimit -v "$0"; exec "$subject"' "$limit" >out 2>err || status=$?
    lacks err 'damaged|bad_alloc|terminate|Resource temporarily'
    ((status == 0)) || has err 'out of memory|failed to map segment|[Cc]annot allocate'
    if grep -q 'host has run out of memory' err; then named=$((named + 1)); fi
  done
  ((named > 0 && status == 0)) || mistake "the limits missed the edge"
}

case_a_child_gets_the_gpu_however_it_is_started() {
  program starter '#define _GNU_SOURCE
    #include <errno.h>
    #include <fcntl.h>
    #include <spawn.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main(int count, char** words) {
      char *path = words[2], *arguments[] = {path, "overrun", 0}, line[4096], *none[] = {0};
      char *own[] = {"LD_PRELOAD=libm.so.6", "GLIBC_TUNABLES=glibc.malloc.check=0", 0};
      static char* many[9000];
      for (int i = 0; i < 8999; ++i) asprintf(&many[i], "V%d=1", i);
      sprintf(line, "\"%s\" overrun", path);
      int way = atoi(words[1]), child;
      clearenv();
      if (execve("/no/such/file", arguments, none) != -1 || errno != ENOENT) return 9;
      if (way == 0) execve(path, arguments, none);
      if (way == 1) execve(path, arguments, own);
      if (way == 2) execlp(path, path, "overrun", NULL);
      if (way == 3) fexecve(open(path, O_RDONLY), arguments, none);
      if (way == 4) posix_spawn(&child, path, 0, 0, arguments, 0);
      if (way == 5) posix_spawnp(&child, path, 0, 0, arguments, many);
      if (way == 6) system(line);
      if (way == 7) fgetc(popen(line, "r"));
      if (way == 8 && vfork() == 0) execv(path, arguments);
      wait(0);
    }'
  local way
  for way in {0..8}; do
    expect 1 drywarp check ./starter "$way" "$subject"
    has err 'checked 1 launch: 1 finding'
  done
  expect 0 drywarp profile --device t4 env -i sh -c 'env -i "$0"' "$subject"
  has err '1 launch on Tesla T4'
  # A value that the child is given stays, and so does an environment that asks to be left alone.
  expect 0 drywarp run env -i DRYWARP_GPUS=2 sh -c 'nvidia-smi -L && env -i PATH=/usr/bin:/bin sh -c "nvidia-smi -L"'
  is "$(wc -l <out)" 4
  expect 0 drywarp run env -i LD_AUDIT= /usr/bin/env
  is "$(cat out)" LD_AUDIT=
}

case_the_programs_own_libraries_are_not_hidden() {
  local name
  for name in libstdc++.so.6 libzstd.so.1 liblz4.so.1 libz.so.1 libxxhash.so.0; do
    mkdir -p own
    library "own/$name" 'int newer(void) { return 7; }' -Wl,--default-symver
    library libplugin.so 'int work(void) { return newer(); }' "own/$name" "-Wl,-rpath,$PWD/own"
    program main '#include <dlfcn.h>
      int main(void) { dlopen("libcuda.so.1", RTLD_NOW); return ((int (*)(void))dlsym(dlopen("./libplugin.so", RTLD_NOW), "work"))(); }'
    expect 7 drywarp check ./main
  done
  expect 0 readelf --dynamic "$prefix"/lib/*.so
  is "$(grep -oP 'NEEDED.*\[\K[^]]*' out | grep -vxE 'lib(c|m|gcc_s|cublasLt)\.so\.[0-9]+|ld-linux.*')" ''
}

# The fakes only serve the linker, and are gone when the program runs.
case_nvidias_other_libraries_load_and_fail_when_called() {
  library libcutensor.so.7 'int cutensorNew(void) {} int _ZN8cutensor3newEv(void) {}' -Wl,--default-symver
  library libnvshmem_host.so.3 'int nvshmem_fence(void) {}' -Wl,--version-script=<(echo 'NVSHMEM { global: *; };')
  library libcusparseLt.so.0 'int cusparseLtInit(void) {} int cusparseLtGetErrorString(void) {}'
  library libcupti.so.13 'int cuptiSubscribe(void) {} int cuptiFinalize(void) {}' -Wl,--default-symver
  library libcudart.so.13 'int cudaOfNextYear(void) {} int cudaGetDeviceCount(void) {}' -Wl,--default-symver
  library libown.so 'int cusparseLtOfMyOwn(void) { return 7; }'
  local source='char* cusparseLtGetErrorString(int);
    int main(int count, char** words) {
      int devices = 0, what = count > 1 ? words[1][0] : 0;
      cudaGetDeviceCount(&devices);
      if (what == 0) printf("%d %d\n", cusparseLtOfMyOwn(), devices);
      if (what == 49) printf("%d %d %s\n", cusparseLtInit(), cusparseLtInit(), cusparseLtGetErrorString(10));
      if (what == 50) printf("%d %d %d %d\n", cutensorNew(), _ZN8cutensor3newEv(), nvshmem_fence(), cudaOfNextYear());
      if (what == 51) printf("%d %d\n", cuptiSubscribe(), cuptiFinalize());
      return 0; }' binding
  program lazy "$source" ./lib*.so*
  program eager "$source" ./lib*.so* -Wl,-z,now -fno-plt
  mkdir plugin
  library plugin/libplugin.so "${source/main/work}" ./lib*.so* "-Wl,-rpath,$PWD"
  program opened '#include <dlfcn.h>
    int main(int count, char** words) {
      dlclose(dlopen("plugin/libplugin.so", RTLD_NOW));
      return ((int (*)(int, char**))dlsym(dlopen("plugin/libplugin.so", RTLD_NOW), "work"))(count, words); }'
  rm lib*.so.*
  for binding in lazy eager opened; do
    expect 0 drywarp run "./$binding"
    is "$(cat out err)" '7 1'
    expect 125 drywarp run "./$binding" 1
    is "$(cat out err)" $'10 10 not supported by drywarp\ndrywarp: error: cusparseLtInit (cuSPARSELt) is not supported yet; it returns 10'
    expect 125 drywarp run "./$binding" 2
    is "$(cat out)" '15 15 3 801'
    has err 'cutensorNew \(cuTENSOR\)' _ZN8cutensor3newEv nvshmem_fence cudaOfNextYear
    # Profilers and direct storage often fail with a card too.
    expect 0 drywarp run "./$binding" 3
    is "$(cat out) $(grep -c 'warning: cupti' err)" '27 27 1'
  done
}

case_a_search_among_versions_ends_at_the_replacement() {
  expect 0 drywarp run python3 -c 'import ctypes
for version in 12, 11, 10:
    try: print(ctypes.CDLL(f"libcurand.so.{version}").curandGetVersion(ctypes.byref(ctypes.c_int())), version)
    except OSError: pass'
  is "$(cat out)" '0 10'
}

case_they_can_be_asked_for_any_function() {
  expect 125 drywarp run python3 -c 'import ctypes
library = ctypes.CDLL("/no/such/folder/libnvjpeg.so.13")
print(hasattr(library, "nvjpegDecode"), hasattr(library, "other"), library.nvjpegCreateSimple(None))'
  is "$(cat out)" 'True False 9'
  is "$(grep -o 'nvjpeg[A-Za-z]*' err)" nvjpegCreateSimple
  # Every other dlsym still knows its caller.
  library libnext.so '#define _GNU_SOURCE
    #include <dlfcn.h>
    int getpid(void) { return dlsym(RTLD_NEXT, "getpid") != getpid; }'
  program main 'int main(void) { return 6 + getpid(); }' ./libnext.so
  expect 7 drywarp run ./main
}

case_nvml_describes_the_virtual_cards() {
  expect 0 env CUDA_VISIBLE_DEVICES=1 drywarp run --device t4 --gpus 2 python3 -c 'import os
from ctypes import *
nvml, cuda = CDLL("libnvidia-ml.so.1"), CDLL("libcudart.so.13")
count, card, text, memory, process = c_uint(), c_void_p(), create_string_buffer(96), (c_uint64 * 3)(), (c_uint64 * 3)()
assert nvml.nvmlDeviceGetCount_v2(byref(count)) == 1
assert nvml.nvmlInit_v2() == 0 and nvml.nvmlDeviceGetCount_v2(byref(count)) == 0 and count.value == 2
assert nvml.nvmlDeviceGetHandleByIndex_v2(2, byref(card)) == 2
if os.fork():
    os._exit(os.wait()[1] != 0)
assert cuda.cudaDeviceGetPCIBusId(text, 96, 0) == 0 and nvml.nvmlDeviceGetHandleByPciBusId_v2(text, byref(card)) == 0
assert cuda.cudaMalloc(byref(c_void_p()), 1 << 30) == 0 and nvml.nvmlDeviceGetMemoryInfo(card, memory) == 0
assert memory[2] >= 1 << 30 and memory[0] == memory[1] + memory[2]
assert nvml.nvmlDeviceGetComputeRunningProcesses_v3(card, byref(count), process) == 0 and count.value == 1
assert (process[0] & 0xffffffff, process[1]) == (os.getpid(), memory[2])
assert nvml.nvmlDeviceGetName(card, text, 3) == 7 and nvml.nvmlDeviceGetFanSpeed(card, byref(count)) == 3
assert nvml.nvmlDeviceGetUUID(card, text, 96) == 0
print(text.value.decode())'
  is "$(cat out err)" "$(drywarp run --device t4 --gpus 2 nvidia-smi -i 1 --query-gpu=uuid --format=csv,noheader)"
}

case_a_stripped_runtime_ends_nothing_until_it_is_used() {
  local stripped=$prefix/tests/users/libstripped.so
  expect 0 drywarp check python3 -c 'import ctypes, sys; ctypes.CDLL(sys.argv[1])' "$stripped"
  lacks err error
  expect 125 drywarp run python3 -c 'import ctypes, sys; ctypes.CDLL(sys.argv[1])._Z13fill_and_readi(1)' "$stripped"
  has err "libstripped.so' calls it" '-cudart shared'
}

case_trampolines_are_no_static_libraries() {
  program main '__attribute__((section(".nv_fatbin"))) char images[8];
    void *_cudart_tramp_table[1], *_cublas_tramp_table[1];
    int __cudaRegisterFatBinary(void) { return 3; } int cublasCreate_v2(void) { return 4; }
    int main(void) { return __cudaRegisterFatBinary() + cublasCreate_v2(); }'
  expect 7 drywarp run ./main
}

case_a_cubin_from_ptxas_runs_as_its_ptx() {
  local head=$'.version 8.0\n.target sm_90\n.address_size 64\n'
  echo "$head.visible .func (.reg .u32 r) seven() { mov.u32 r, 7; ret; }" >seven.ptx
  echo "$head.extern .func (.reg .u32 r) seven();
    .visible .entry k(.param .u64 out) { .reg .u64 p; .reg .u32 r; ld.param.u64 p, [out]; call (r), seven; st.u32 [p], r; ret; }" >k.ptx
  sed 's/.extern .func (.reg .u32 r) seven();/.func (.reg .u32 r) seven() { mov.u32 r, 8; ret; }/' k.ptx >whole.ptx
  ln -s "$(dirname "$(realpath "$nvcc")")/ptxas" ptxas-other
  ln -s "$(dirname "$(realpath "$nvcc")")/nvlink" .
  # Linked as Triton links, and with a probe of a newer driver's function.
  drywarp run sh -c 'cc -w -x c - -o load -L"$TRITON_LIBCUDA_PATH" -l:libcuda.so.1' <<<'
    int main(int count, char** words) {
      void *context, *module, *kernel, *arguments[1]; int* result;
      cuInit(0); cuDevicePrimaryCtxRetain(&context, 0); cuCtxSetCurrent(context); cuMemAllocManaged(&result, 4L, 1);
      if (cuGetProcAddress_v2("cuOfNextYear", &kernel, 99000, 0L, 0L) != 1 || cuModuleLoad(&module, words[1])) return 1;
      cuModuleGetFunction(&kernel, module, "k"); arguments[0] = &result;
      cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0L, arguments, 0L); cuCtxSynchronize();
      return *result; }'
  # The second folder cannot be written.
  for DRYWARP_CACHE_DIR in "$PWD/cache" "$PWD/k.ptx/cache"; do
    expect 8 drywarp check --skip leak sh -c './ptxas-other -v --gpu-name=sm_90 whole.ptx -o whole.o && ./load whole.o'
    has err 'checked 1 launch: no findings'
  done
  export DRYWARP_CACHE_DIR=$PWD/cache
  expect 0 drywarp run sh -c 'for name in k seven; do ./ptxas-other -c -arch sm_90 --output-file $name.cubin $name.ptx; done
    ./nvlink -arch sm_90 k.cubin seven.cubin -o linked.cubin'
  expect 7 drywarp run ./load linked.cubin
  expect 0 drywarp run printenv TRITON_CACHE_DIR
  has out "^$PWD/cache/"
}

run_cases "${@:3}"
