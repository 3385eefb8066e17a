# shellcheck shell=bash
# The wheel: its toolchain, which pip's own build asks for too, and its tag.

wheel_platform=manylinux_2_34_x86_64
wheel_tools=('auditwheel==6.*' 'patchelf==0.*')

# Installs the toolchain, and prints CMake's settings for it. It lies outside the checkout, which pip throws away.
print_wheel_settings() {
  local tools=${XDG_CACHE_HOME:-$HOME/.cache}/drywarp-toolchain toolchain_settings=()
  # pip hides its own modules from a build with these.
  unset PYTHONPATH PYTHONNOUSERSITE
  {
    require_platform
    provide_conda_compilers wheel
    provide_nvcc
  } >&2
  local compiler=$tools/wheel/bin/x86_64-conda-linux-gnu
  printf '%s\n' "${toolchain_settings[@]}" "DRYWARP_CCACHE=$tools/wheel/bin/ccache" \
    "CMAKE_C_COMPILER=$compiler-gcc" "CMAKE_CXX_COMPILER=$compiler-g++"
}

# build_wheel FOLDER; auditwheel refuses the tag to a wheel that needs more of a system than that allows.
build_wheel() {
  local plain=${build:?}/wheel
  rm -rf "$plain"
  pip_install wheel "${wheel_tools[@]}"
  run_pip wheel --quiet --no-deps --wheel-dir "$plain" "${root:?}"
  # The start-up code of glibc 2.34's sysroot asks for x86-64-v2.
  PATH=${tools:?}/wheel/bin:$PATH PYTHONPATH=$tools/wheel python3 -m auditwheel repair --plat $wheel_platform \
    --only-plat --disable-isa-ext-check --exclude 'libcublasLt.so.*' --wheel-dir "$1" "$plain"/*.whl
}
