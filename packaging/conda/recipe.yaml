# rattler-build build --recipe packaging/conda --channel conda-forge

package:
  name: drywarp
  version: 0.1.0

source:
  - path: ../..
  # conda-forge has no package of it, and only a header is needed.
  - git: https://github.com/mborgerding/kissfft.git
    tag: 131.1.0
    target_directory: kissfft

build:
  number: 0
  skip: not linux or not x86_64
  script:
    - cmake -B build-conda -G Ninja $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX="$PREFIX"
      -DDRYWARP_TESTS=OFF -DDRYWARP_NVCC="$PREFIX/bin/nvcc" -DKISSFFT_INCLUDE_DIR="$SRC_DIR"
    - cmake --build build-conda --target products
    - cmake --install build-conda

requirements:
  build: [gcc_linux-64 14.*, gxx_linux-64 14.*, sysroot_linux-64 2.34.*, cmake, ninja, python]
  host:
    - cuda-version 13.0.*
    - cuda-nvcc-impl
    - cuda-cudart-static
    - cuda-cccl
    - cuda-profiler-api
    - cuda-nvrtc-dev
    - libcublas-dev
    - libcudnn-dev 9.*
    - libcufft-dev
    - libcurand-dev
    - libcusolver-dev
    - libcusparse-dev
    - libnvjitlink-dev
    - cli11
    - fmt 10.*
    - llvmdev 19.*
    - lz4-c
    - lz4-c-static
    - libopenblas
    - nlohmann_json
    - xbyak
    - xxhash
    - zlib
    - zstd-static
  run: [cuda-version 13.*, cuda-nvcc-impl, cuda-cudart-static, cuda-cccl, gxx 14.*, libedit, libopenblas, onednn 3.*]
  # These are linked statically, or only their headers are used.
  ignore_run_exports:
    from_package: [fmt, llvmdev, lz4-c, xxhash, zlib, zstd-static,
                   libcublas-dev, libcudnn-dev, libcufft-dev, libcusolver-dev, libcusparse-dev]

tests:
  - script:
      - drywarp doctor
      - drywarp run "$PREFIX/share/drywarp/examples/merge.cu"

about:
  summary: A virtual GPU that runs, checks and profiles CUDA programs on a CPU
  license: Apache-2.0
  license_file: LICENSE
