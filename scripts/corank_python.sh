# shellcheck shell=bash
# corank's Python package: what it is built with, and its wheel. Both are for whichever Python is first on the path.

provide_nanobind() {
  python3 -c 'import os, sys, sysconfig; sys.exit(not os.path.exists(sysconfig.get_path("include") + "/Python.h"))' ||
    apt_install python3-dev || fail "corank's Python package needs Python's headers"
  pip_install nanobind 'nanobind==3.*' 'scikit-build-core==1.*'
  toolchain_settings+=(
    "Python_EXECUTABLE=$(python3 -c 'import sys; print(sys.executable)')" "nanobind_ROOT=${tools:?}/nanobind/nanobind/cmake")
}

# build_corank_wheel FOLDER, once the project has been configured.
build_corank_wheel() {
  local log=${build:?}/corank-wheel.log
  provide_nanobind
  local -x PYTHONPATH=$tools/nanobind CUDACXX
  CUDACXX=$(sed -n 's/^DRYWARP_NVCC:[A-Z]*=//p' "$build/CMakeCache.txt")
  say "building corank's wheel"
  (cd "${root:?}/python/corank" && python3 -c '
import sys
from scikit_build_core.build import build_wheel
build_wheel(sys.argv[1], {"build-dir": sys.argv[2] + "/{wheel_tag}"})
' "$1" "$build/corank-wheel") >"$log" 2>&1 || fail "could not build corank's wheel; see $log"
}
