# shellcheck shell=bash
# ./dev lint: every linter, on the given files or on all.

# matching REGEX FILES... | xargs -0 ...
matching() {
  printf '%s\0' "${@:2}" | grep -zE "$1" || true
}

# Maps the C++ sources on standard input to the units that they are compiled in; see drywarp_unite.
cpp_units() {
  local source united
  mapfile -t united < <(sed -n 's|^ *"file": "\(.*/Unity/.*\)",\?$|\1|p' "${build:?}/compile_commands.json")
  while IFS= read -rd '' source; do
    # The parallel algorithms need TBB, which only a benchmark for a card has.
    ! grep -q '^#include <execution>' "$source" || continue
    grep -lZF -- "\"$source\"" "${united[@]}" /dev/null || printf '%s\0' "$source"
  done | sort -zu
}

# Reading CUDA's headers takes clang-tidy far longer than reading a program, so the sources on standard input become one
# unit for each folder: first all that they include, then each in a namespace of its own.
cuda_units() {
  local source folder unit sources wrapper count=0
  local -A folders=()
  while IFS= read -rd '' source; do
    # Sources that use NVIDIA's libraries would take minutes, and not every toolkit has them.
    grep -qE '^#include <(cub|cusparse|thrust)' "$source" || folders[${source%/*}]+=$source$'\n'
  done
  for folder in "${!folders[@]}"; do
    mapfile -t sources <<<"${folders[$folder]%$'\n'}"
    unit=$build/lint/${folder#"${root:?}"/}/united.cu
    mkdir -p "${unit%/*}"
    {
      echo "// NOLINTBEGIN"
      sed -n -e '/^#include </p' -e "s|^#include \"|&$folder/|p" "${sources[@]}"
      for source in "${sources[@]}"; do
        # What a header declares must be defined in its namespace.
        if [[ -f ${source}h ]]; then wrapper='extern "C++"'; else wrapper="namespace source_$((++count))"; fi
        printf '%s {\n#include "%s"\n}\n' "$wrapper" "$source"
      done
      echo "// NOLINTEND"
    } >"$unit"
    printf '%s\0' "$unit"
  done
}

# nvcc is the judge of what compiles, and clang reads past the few constructs that it lacks, so of its own errors only a
# missing header counts. Two checks are off: kernels take their arguments by value, and loops end by inline PTX.
tidy_cuda() {
  "${clang_tidy:?}" --quiet --checks=-performance-unnecessary-value-param,-bugprone-infinite-loop "$1" -- \
    -x cuda -std=c++20 -ferror-limit=0 \
    --cuda-host-only --cuda-gpu-arch=sm_90 -nocudalib "--cuda-path=${cuda_path:?}" -Wno-unknown-cuda-version \
    -isystem "${cuda_include:?}" -isystem "$cuda_include/cccl" -idirafter "$build/lint/removed" \
    -idirafter "$(c++ -print-file-name=include)" -idirafter "${mpi_include:?}" -I "$root/include" 2>&1 |
    awk '/error: / { counts = !/clang-diagnostic-error/ || /file not found|cannot find/ }
         /^(Stack dump|PLEASE submit)/ { counts = 1 }
         counts { print; failed = 1 }
         END { exit failed }'
}

tidy_unit() {
  if [[ $1 == *.cu ]]; then tidy_cuda "$1"; else "$clang_tidy" --quiet -p "$build/lint" "$1"; fi
}

tidy() {
  cuda_include=$(sed -n 's/^DRYWARP_CUDA_INCLUDE_DIR:PATH=//p' "$build/CMakeCache.txt")
  mpi_include=$(sed -n 's/^MPI_CXX_HEADER_DIR:PATH=//p' "$build/CMakeCache.txt")
  cuda_path=$(dirname "$(realpath "$(sed -n 's/^DRYWARP_NVCC:[A-Z]*=//p' "$build/CMakeCache.txt")")")/..
  # clang 19 includes these, though it needs neither: CUDA 13 has dropped the first, and the second comes with cuRAND.
  mkdir -p "$build/lint/removed"
  touch "$build/lint/removed"/{texture_fetch_functions.h,curand_mtgp32_kernel.h}
  # clang stops at these flags of GCC's.
  sed -E 's/ -f(no-reorder-blocks-and-partition|vect-cost-model=[a-z-]+)//g' "$build/compile_commands.json" \
    >"$build/lint/compile_commands.json"
  export -f tidy_unit tidy_cuda
  export root build clang_tidy cuda_include cuda_path mpi_include
  # shellcheck disable=SC2016 # The inner shell expands it.
  { matching '\.cu$' "$@" | cuda_units && matching '\.cpp$' "$@" | cpp_units; } |
    xargs -0r -n 1 -P "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" bash -c 'tidy_unit "$1"' tidy 2>&1 |
    sed -uE '/^[0-9]+ warnings? generated\.$/d'
}

lint_python() {
  local scripts folder
  mapfile -d '' scripts < <(matching '\.py$' "$@")
  ((${#scripts[@]} > 0)) || return 0
  pip_install python "${python_linters[@]:?}"
  local -x PYTHONPATH=${tools:?}/python RUFF_NO_CACHE=true
  "$tools/python/bin/ruff" check --quiet "${scripts[@]}" || return
  "$tools/python/bin/ruff" format --quiet --diff "${scripts[@]}" || return
  # A folder at a time, since scripts of different folders may share a name. Most tests have no annotations.
  while IFS= read -rd '' folder; do
    python3 -m mypy --no-error-summary --cache-dir "$build/lint/mypy" "$folder"/*.py || return
  done < <(dirname -z "${scripts[@]}" | grep -zvE '/tests/(libraries|python)' | sort -zu)
}

lint() {
  local files=() status=0
  if (($# > 0)); then
    mapfile -d '' files < <(find "$@" -type f -print0 | xargs -0r realpath -z --)
    ((${#files[@]} > 0)) || fail "no files to lint"
  else
    mapfile -d '' files < <(find "$root"/{dev,.ci,bench,cmake,examples,include,python,scripts,src,tests} -type f -print0)
  fi
  cd "$root" || return
  matching '\.(c|cpp|h|cu|cuh|cl)$' "${files[@]}" | xargs -0r "${clang_format:?}" --dry-run --Werror || status=1
  matching '(/dev|/\.ci/run|\.sh)$' "${files[@]}" | xargs -0r shellcheck --external-sources || status=1
  lint_python "${files[@]}" || status=1
  tidy "${files[@]}" || status=1
  if ((status == 0)); then echo "lint: no findings"; fi
  return $status
}
