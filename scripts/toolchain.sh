# shellcheck shell=bash
# What ./dev needs, under apt's names and under conda-forge's, and which of the two supplies it.
# shellcheck disable=SC2034 # ./dev reads the names of the linters, and packages_of reads the tables.

declare -A apt_packages=(
  [build]="g++ cmake ninja-build ccache libcli11-dev libfmt-dev nlohmann-json3-dev liblz4-dev libxxhash-dev libzstd-dev
           zlib1g-dev libxbyak-dev libkissfft-dev libopenblas0-pthread python3"
  [tests]="libgtest-dev libgmock-dev libopenmpi-dev openmpi-bin libedit2 gdb git make"
  [packages]="dpkg-dev file python3-venv"
  [sanitizers]="clang-19 libclang-rt-19-dev"
  [lint]="clang-format-19 shellcheck ocl-icd-opencl-dev"
)
declare -A conda_packages=(
  [build]="gcc=14 gxx=14 binutils sysroot_linux-64=2.34 ccache cli11 fmt=10 nlohmann_json lz4-c lz4-c-static xxhash
           zstd-static zlib xbyak llvmdev=19"
  # pip brings these to a wheel's build.
  [outside_pip]="cmake ninja python libopenblas"
  [tests]="gtest gmock openmpi libedit gdb git make"
  [packages]="file"
  [sanitizers]="clangxx=19 compiler-rt=19"
  [lint]="clang-format=19 shellcheck ocl-icd opencl-headers"
)
conda_cuda=(cuda-version=13.0 cuda-nvcc-impl cuda-cudart-static cuda-cccl cuda-profiler-api cuda-nvtx-dev
            cuda-nvrtc-dev libnvjitlink-dev libcurand)
# Only for their headers. The libraries that they depend on take a gigabyte.
conda_cuda_headers=(libcublas-dev=13.1.0 libcufft-dev=12.0.0 libcurand-dev=10.4.0 libcusolver-dev=12.0.4
                    libcusparse-dev=12.6.3)
conda_cuda12=(cuda-version=12.9 cuda-nvcc-tools cuda-nvcc-dev_linux-64 cuda-nvvm-impl cuda-cudart-dev cuda-cudart-static
  cuda-nvdisasm)
python_linters=('ruff==0.17.*' 'mypy==2.4.*')
llvm_versions=(19 20 21 22)

# CMake cache entries, as NAME=VALUE, that name what was found.
toolchain_settings=()

# Chooses the oldest LLVM that will do: one that is installed, or else one that apt has.
provide_system_llvm() {
  local how version
  for how in apt_installed apt_install; do
    for version in "${llvm_versions[@]}"; do
      if "$how" "llvm-$version-dev"; then
        toolchain_settings+=("LLVM_DIR=/usr/lib/llvm-$version/lib/cmake/llvm")
        return
      fi
    done
  done
  return 1
}

# packages_of TABLE GROUPS... prints them one a line.
packages_of() {
  local -n table=$1
  local group
  for group in "${@:2}"; do xargs -n 1 <<<"${table[$group]}"; done
}

# For the test of the profiler's page, which is skipped without one.
provide_browser() {
  have chromium || have google-chrome || apt_install chromium-headless-shell || say "found no browser to test pages in"
}

# For the tests of other compilers' programs, which are skipped without them.
provide_other_compilers() {
  if have clang++-22 || apt_install clang-22 clang-tools-22; then
    toolchain_settings+=("DRYWARP_CLANG=$(command -v clang++-22)")
  elif conda_install clang clangxx=22; then
    toolchain_settings+=("DRYWARP_CLANG=$tools/clang/bin/clang++")
  else
    say "found no clang 22 to test"
  fi
  if conda_install cuda12 "${conda_cuda12[@]}"; then
    toolchain_settings+=("DRYWARP_NVCC12=$tools/cuda12/bin/nvcc" "DRYWARP_NVDISASM=$tools/cuda12/bin/nvdisasm")
  else
    say "found no nvcc 12 to test"
  fi
}

# conda-forge has none. Only a header is needed, and anybody may download and unpack a package.
unpack_kissfft() {
  local folder=$tools/kissfft
  mkdir -p "$folder"
  if [[ -d $folder/usr ]] || (cd "$folder" && apt-get download -qq libkissfft-dev && dpkg -x libkissfft-dev_*.deb .); then
    toolchain_settings+=("KISSFFT_INCLUDE_DIR=$folder/usr/include")
  fi
}

# provide_conda_compilers NAME GROUPS...
provide_conda_compilers() {
  local packages
  mapfile -t packages < <(packages_of conda_packages build "${@:2}")
  conda_install "$1" "${packages[@]}" || fail "could not install a compiler and LLVM"
  toolchain_settings=("CMAKE_PREFIX_PATH=$tools/$1" "LLVM_DIR=$tools/$1/lib/cmake/llvm")
  ! have apt-get || unpack_kissfft
}

provide_compilers() {
  local packages
  # Once conda-forge supplies the compiler it supplies everything, since C++ libraries of the two do not mix.
  if [[ ! -f ${tools:?}/toolchain/requested ]] && provide_system_llvm; then
    mapfile -t packages < <(packages_of apt_packages build "$@")
    if apt_install "${packages[@]}"; then
      clang=clang++-19 clang_format=clang-format-19
      return
    fi
  fi
  provide_conda_compilers toolchain outside_pip "$@"
  export PATH=$tools/toolchain/bin:$PATH
  clang=clang++ clang_format=clang-format
  # CMake cannot change the compiler of a build folder.
  grep -qsF "$tools/toolchain" "${build:?}/CMakeCache.txt" || rm -rf "$build"/{CMakeCache.txt,CMakeFiles,build.ninja}
}

# provide_cudnn_headers FOLDER, unless they are there. cuDNN is no part of the toolkit.
provide_cudnn_headers() {
  if [[ ! -f $1/cudnn_graph.h ]] && conda_install cudnn_headers --no-deps libcudnn-dev=9.20; then
    toolchain_settings+=("DRYWARP_CUDNN_INCLUDE_DIR=$tools/cudnn_headers/include")
  fi
}

provide_nvcc() {
  local nvcc
  for nvcc in "${DRYWARP_CUDA_HOME:-/nonexistent}/bin/nvcc" "$(command -v nvcc)" /usr/local/cuda/bin/nvcc ""; do
    if [[ -x $nvcc && $("$nvcc" --version) == *"release 13."* ]]; then break; fi
  done
  if [[ -z $nvcc ]]; then
    conda_install cuda "${conda_cuda[@]}" || fail "could not install nvcc 13"
    nvcc=$tools/cuda/bin/nvcc
    # In an environment of their own, or the next change to the toolkit's would fetch the libraries too.
    conda_install cuda_headers --no-deps "${conda_cuda_headers[@]}" || fail "could not install the libraries' headers"
    cp -au "$tools"/cuda_headers/targets/x86_64-linux/include "$tools/cuda/targets/x86_64-linux/"
  fi
  toolchain_settings+=("DRYWARP_NVCC=$nvcc")
  provide_cudnn_headers "$(dirname "$nvcc")/../include"
}

require_platform() {
  [[ $(uname -sm) == "Linux x86_64" ]] || fail "the virtual GPU needs Linux on x86-64"
}

# provide_toolchain [tests] [packages] [sanitizers] [lint]
provide_toolchain() {
  require_platform
  provide_compilers "$@"
  provide_nvcc
  # Each release of a compiler brings new warnings, which must not stop a user. The code is kept clean for version 12.
  local strict=OFF
  if [[ $(c++ -dumpversion) == 12* ]]; then strict=ON; fi
  toolchain_settings+=("DRYWARP_WARNINGS_AS_ERRORS=${DRYWARP_WARNINGS_AS_ERRORS:-$strict}")
}

# Older versions search the system's headers too, and take three times as long.
provide_clang_tidy() {
  clang_tidy='clang-tidy-22'
  have $clang_tidy || apt_install $clang_tidy && return
  conda_install tidy clang-tools=22 || fail "could not install clang-tidy 22"
  clang_tidy=$tools/tidy/bin/clang-tidy
}

# For the tests of the libraries, whichever Python is first on the path.
provide_numpy() {
  local name
  name=numpy-$(python3 -c 'import sys; print(sys.implementation.cache_tag)')
  pip_install "$name" 'numpy==2.*'
  toolchain_settings+=("DRYWARP_NUMPY_DIR=$tools/$name" "DRYWARP_NUMPY_PYTHON=$(command -v python3)")
}

# For the tests of the debugger, likewise.
provide_dap_client() {
  local name
  name=dap-$(python3 -c 'import sys; print(sys.implementation.cache_tag)')
  pip_install "$name" 'dap-python==0.5.0'
  toolchain_settings+=("DRYWARP_DAP_DIR=$tools/$name" "DRYWARP_DAP_PYTHON=$(command -v python3)")
}

# Intel's own build, since Debian 12 has only version 2. `pip install --target` would drop the library.
provide_onednn() {
  local folder=$tools/onednn version=2023.2.0
  local library=$folder/onednn_cpu_gomp-$version.data/data/lib/libdnnl.so.3
  if [[ ! -f $library ]]; then
    say "installing with pip into $folder: oneDNN"
    run_pip download --quiet --no-deps --only-binary :all: --dest "$folder" "onednn-cpu-gomp==$version" ||
      fail "could not download oneDNN"
    python3 -m zipfile --extract "$folder"/*.whl "$folder"
  fi
  toolchain_settings+=("DRYWARP_ONEDNN=$library")
}

provide_pocl() {
  if conda_install pocl pocl-cpu=7 ocl-icd opencl-headers; then
    toolchain_settings+=("OpenCL_INCLUDE_DIR=$tools/pocl/include" "OpenCL_LIBRARY=$tools/pocl/lib/libOpenCL.so")
  else
    say "PoCL 7 is not available; falling back to the system's PoCL"
    apt_install pocl-opencl-icd ocl-icd-opencl-dev || fail "could not install PoCL"
  fi
}
