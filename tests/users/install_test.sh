#!/usr/bin/env bash
# Installs outside the checkout in each way that a user can, and runs the merge example from each installation.
# usage: install_test.sh BUILD_FOLDER CMAKE_SETTINGS...   (through ./dev test-install, which builds the packages first)
# shellcheck disable=SC2016,SC2317 # Inner shells expand their own words, and run_cases calls the cases.
set -uo pipefail
# shellcheck source=tests/users/cases.sh
source "$(dirname "$0")/cases.sh"

build=$1 settings=("${@:2}")
CUDACXX=$(sed -n 's/^DRYWARP_NVCC:[A-Z]*=//p' "$build/CMakeCache.txt")
export CUDACXX

# Scripts, which do not start as a binary does, are passed over.
needs_only_the_c_library() {
  expect 0 find "$@" -type f '(' -executable -o -name '*.so*' ')' \
    -exec cmp -sn 4 {} /bin/sh ';' -exec readelf --dynamic {} +
  is "$(grep -oP '(NEEDED|PATH).*\[\K[^]]*' out | grep -vxE 'lib(c|m|dl|rt|pthread|gcc_s|cublasLt)\.so\.[0-9]+|ld-linux.*')" ''
}

# Each installation is moved to one place, so that the example is compiled only once unless their headers differ.
try_installation() {
  local file prefix="${scratch:?}/moved here"
  local -x DRYWARP_CACHE_DIR=$scratch/cache
  rm -rf "$prefix"
  mv "$1" "$prefix"
  for file in "$build"/lib/{libdrywarp*,driver}; do is "$(ls -d "$prefix/lib/drywarp/${file##*/}")" "$prefix/lib/drywarp/${file##*/}"; done
  is "$(ls "$prefix/lib")" drywarp
  diff -r "$here/../../include" "$prefix/include"
  has "$prefix/share/man/man1/drywarp.1" '^.SH EXAMPLES'
  needs_only_the_c_library "$prefix"/{bin/drywarp,lib,libexec}
  for file in "$prefix"/bin/*; do expect 0 "$file" --version; done
  expect 0 "$prefix/bin/drywarp" run nvidia-smi -L
  expect 0 "$prefix/bin/drywarp" run ncu --version
  expect 0 env -C "$prefix/share/drywarp" "$prefix/bin/drywarp" run examples/merge.cu
  has out 'corank::merge'
}

# try_consumer CMAKE_OPTIONS...
try_consumer() {
  expect 0 cmake -S "$here/consumer" -B consumer -G Ninja "-DCMAKE_PREFIX_PATH=$scratch/moved here" "$@"
  expect 0 cmake --build consumer
  expect 0 ctest --test-dir consumer --output-on-failure --no-tests=error
}

case_the_tarball() {
  tar -xzf "$build"/packages/drywarp-*.tar.gz
  try_installation drywarp-*
  try_consumer

  # The README's first steps.
  cd "$scratch/moved here/share/drywarp" || return
  expect 1 ../../bin/drywarp check examples/race.cu
  has err 'error: race on shared memory' 'examples/race.cu:[0-9]+' 'help: put __syncthreads'
}

case_the_deb() {
  expect 0 dpkg-deb --field "$build"/packages/drywarp_*.deb Depends
  has out libc6 libopenblas0
  lacks out cublas
  dpkg-deb --extract "$build"/packages/drywarp_*.deb root
  try_installation root/usr
}

# The working tree as it is, so that ccache has seen every file.
make_origin() {
  local git=(git --git-dir=origin.git -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false)
  git init --quiet --bare --initial-branch=main origin.git
  "${git[@]}" --work-tree="$here/../.." add --all
  "${git[@]}" --work-tree="$here/../.." commit --quiet --message snapshot
}

# pip_into_new_environment REQUIREMENT; nothing but the system's own programs is then on PATH.
pip_into_new_environment() {
  python3 -m venv environment
  expect 0 environment/bin/pip install "$1"
  PATH=$PWD/environment/bin:/usr/bin:/bin
  installed=$(echo "$PWD"/environment/lib/python*/site-packages/drywarp/prefix)
  needs_only_the_c_library "$installed"
  expect 1 drywarp check "$installed/share/drywarp/examples/race.cu"
  has err 'error: race on shared memory' 'examples/race.cu:[0-9]+'
}

case_the_wheel() {
  export DRYWARP_CACHE_DIR=$PWD/cache
  unset DRYWARP_CUDA_HOME
  pip_into_new_environment "$(echo "$build"/packages/drywarp-*manylinux*.whl)[nvcc]"
  expect 0 drywarp doctor
  has out "^ok +nvcc +$PWD/environment/"
  expect 0 drywarp run --engine jit "$installed/share/drywarp/examples/merge.cu"
  has out 'corank::merge'

  expect 0 drywarp run nvcc "$here/later_release.cu" -o static
  expect 0 drywarp check ./static
  is "$(cat out)" ''
  expect 0 drywarp check --flags '-cudart shared --default-stream per-thread' "$here/later_release.cu"
  is "$(cat out)" ''
  expect 125 drywarp run ./static unsupported
  has err 'cudaDeviceGetExecutionCtx .* is not supported'

  expect 0 drywarp run python -c 'from ctypes import *
cuda, blas = CDLL("libcudart.so.13"), CDLL("libcublas.so.13")
handle, x, one, zero = c_void_p(), POINTER(c_float)(), c_float(1), c_float(0)
cuda.cudaMallocManaged(byref(x), 8, 1), blas.cublasCreate_v2(byref(handle))
x[0] = 7
blas.cublasSgemm_v2(handle, 0, 0, 1, 1, 1, byref(one), x, 1, x, 1, byref(zero), byref(x.contents, 4), 1)
cuda.cudaDeviceSynchronize()
print(x[1], open("/proc/self/maps").read())'
  has out '^49.0 ' "$installed/lib/drywarp/openblas/"
  lacks out 'libopenblas|libLLVM'
  # Python ignores this signal, and a program must not inherit that.
  expect 141 drywarp run sh -c 'kill -PIPE $$'

  expect 0 "$here/../python/run.sh"
}

case_the_corank_wheel() {
  python3 -m venv environment
  expect 0 environment/bin/pip install "$build"/packages/corank-*.whl numpy
  expect 0 env DRYWARP_CACHE_DIR="$PWD/cache" "$build/bin/drywarp" run environment/bin/python -B "$here/../corank/python_test.py"
}

case_pip_takes_a_git_url() {
  make_origin
  export DRYWARP_CUDA_HOME=${CUDACXX%/bin/*}
  pip_into_new_environment "git+file://$PWD/origin.git"
  expect 0 "$here/../python/run.sh" short
}

case_a_git_url() {
  make_origin
  git clone --quiet "file://$PWD/origin.git" clone
  expect 0 cmake -S clone --preset default -DDRYWARP_TESTS=OFF "${settings[@]/#/-D}"
  expect 0 env CCACHE_BASEDIR="$PWD/clone" cmake --build clone/build --target products
  expect 0 cmake --install clone/build --prefix "$PWD/prefix"
  rm -rf clone
  try_installation prefix

  try_consumer "-DCORANK_URL=file://$PWD/origin.git"
  lacks consumer/CMakeCache.txt 'LLVM_DIR|corank_DIR'
}

read -ra chosen <<<"${DRYWARP_INSTALL_CASES:-}"
run_cases "${chosen[@]}"
