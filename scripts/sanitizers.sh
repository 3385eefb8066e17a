# shellcheck shell=bash
# ./dev fuzz and ./dev tsan: builds with sanitizers, each in a folder of its own.

# fuzz_reader READER OPTIONS...: what libFuzzer learns goes to CORPUS, and an input that fails to build-fuzz/.
fuzz_reader() {
  local folder=${build:?}/tests/fuzz log=$build/$1.log
  mkdir -p "${corpus:?}/$1"
  if ! DRYWARP_FUZZ_READER=$1 "$build/bin/fuzz_readers" "$corpus/$1" "$folder/seeds/$1" -dict="$folder/words.dict" \
    -artifact_prefix="$build/$1-" -timeout=60 -print_funcs=0 -rss_limit_mb=2560 "${@:2}" 2>"$log"; then
    tail -n 60 "$log" >&2
    return 1
  fi
  echo "fuzz $1: $(tail -n 1 "$log")"
}

# With no argument, a short pass that starts from the seeds alone. Otherwise so many seconds for each reader.
run_fuzzer() {
  local reader corpus status=0 options=("-max_total_time=${1:-}")
  [[ ${1:-1} =~ ^[1-9][0-9]*$ ]] || fail "usage: ./dev fuzz [SECONDS]"
  build=${root:?}/build-fuzz preset=fuzz corpus=$root/build-fuzz/corpus
  local -x DRYWARP_CACHE_DIR=$build/cache
  provide_toolchain sanitizers
  # Optimizing takes longer than all of the short pass.
  local level=1
  (($# > 0)) || level=0
  configure "CMAKE_CXX_COMPILER=$(command -v "${clang:?}")" "CMAKE_CXX_FLAGS=-O$level" DRYWARP_WARNINGS_AS_ERRORS=OFF
  build_targets fuzz_readers
  if (($# == 0)); then
    corpus=$build/short options=(-seed=1 -runs=3000)
    rm -rf "$corpus"
  fi
  for reader in elf fatbin archive ptx device; do fuzz_reader "$reader" "${options[@]}" || status=1; done
  return $status
}

run_thread_sanitizer() {
  # shellcheck disable=SC2034 # configure reads the preset.
  build=$root/build-tsan preset=default
  provide_toolchain tests sanitizers
  local runtime
  runtime=$(find "$("$clang" -print-resource-dir)/lib/" -name 'libclang_rt.tsan*.so' -path '*x86_64*' -print -quit)
  [[ -n $runtime ]] || fail "$clang has no runtime for ThreadSanitizer"
  configure DRYWARP_TESTS=ON "DRYWARP_TSAN_RUNTIME=$runtime"
  build_targets runtime_test
  ctest --test-dir "$build" --parallel "$(nproc)" --tests-regex '^runtime' --output-on-failure --no-tests=error "$@"
}
