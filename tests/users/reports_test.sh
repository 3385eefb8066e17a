#!/usr/bin/env bash
# No report costs the user a file or a secret, no verdict is empty, and no cached program is stale.
# usage: reports_test.sh BUILD_FOLDER NVCC [CASES...]
# shellcheck disable=SC2016,SC2317 # Inner shells expand their own words, and run_cases calls the cases.
set -uo pipefail
# shellcheck source=tests/users/cases.sh
source "$(dirname "$0")/cases.sh"

prefix=$1
export PATH=$prefix/bin:$PATH subject=$prefix/tests/users/subject
reports=('check --json' 'check --sarif' 'check --html' 'profile --json' 'profile --html' 'profile --trace'
  'profile --log-file' 'profile --csv --log-file' 'profile --metrics all --log-file' 'inspect --json' 'inspect --html')

case_a_report_replaces_only_a_report() {
  local report file words
  cp "$subject" program
  echo 'int main() {}' >a.cu
  echo '{"version": 1, "suppressions": []}' >known.json
  echo '<!DOCTYPE html><title>drywarp and I</title>' >index.html
  ln -s a.cu link.json
  md5sum -- * >sums
  for report in "${reports[@]}"; do
    read -ra words <<<"$report"
    for file in a.cu known.json index.html link.json program; do
      expect 125 drywarp "${words[@]}" "$file" ./program
      has err "cannot take the place of '$file'"
    done
    : >report
    for _ in first again; do expect 0 drywarp "${words[@]}" report ./program; done
  done
  expect 125 bash -c 'exec drywarp check --json /dev/fd/3 ./program 3<a.cu'
  md5sum --quiet --check sums
  for report in check check profile check; do drywarp "$report" --json shared.json ./program overrun >out 2>err || true; lacks err 'cannot take the place'; done
}

case_a_report_is_no_file_of_the_programs() {
  expect 0 drywarp check --json r.json "$subject"
  ln r.json same.json
  for argument in r.json ./same.json "--input=$PWD/r.json"; do
    expect 125 drywarp check --json r.json cat "$argument"
    has err "of the program's argument"
  done
  expect 125 drywarp profile --log-file new.txt touch new.txt
  expect 125 drywarp check --json made.json sh -c 'echo results >made.json'
  is "$(cat made.json)" results
  touch empty.cu
  expect 125 drywarp check --json empty.cu empty.cu
  expect 125 drywarp check --html empty.cu --source empty.cu other.cu
  has err 'of the source'
}

case_extracting_replaces_only_what_was_extracted() {
  echo '__global__ void k() {}' >a.cu
  echo mine >a.ptx
  expect 125 drywarp inspect --extract . a.cu
  has err "will not replace './a.ptx'"
  is "$(cat a.ptx) $(echo a.*)" 'mine a.cu a.ptx'
  for _ in first again; do expect 0 drywarp inspect --extract images "$subject"; done
  cp images/*.ptx .
  expect 125 drywarp inspect --extract . "$subject"
}

case_no_report_file_holds_arguments() {
  expect 1 drywarp check --json a.json --html a.html --sarif a.sarif sh -c '"$subject" overrun --token=secret; true'
  expect 0 drywarp profile --json b.json --html b.html --trace b.trace --csv --log-file b.csv sh -c '"$subject" --token=secret; true'
  has a.html 'in process [0-9]+: .*/subject$'
  is "$(grep -l secret a.* b.* || true)" ''
}

case_names_are_neither_formulas_nor_escape_codes() {
  local name evil=$'\e[31m\xc2\x9b\a' words
  for name in =1+1 +a -a @a ' =a'; do
    cp "$subject" "./$name"
    expect 0 drywarp profile --csv "./$name"
    grep -qF "\"'$name\"" err || mistake "the cell $name starts a formula"
  done
  printf '{"version": 1, "base": "h100", "name": "=a,\\u001b[31m\\u009b\\""}' >card.json
  expect 0 drywarp run --device card.json nvidia-smi --query-gpu=index,name --format=csv,noheader
  is "$(cat out)" "0, \"'=a,�[31m��\"\"\""

  cp "$subject" "./a$evil"
  printf '#warning %s\n__global__ void k(int* p) { *p = 1; }\nint main() { k<<<1, 1>>>(0); cudaDeviceSynchronize(); }\n' "$evil" >"b$evil.cu"
  while read -ra words; do
    drywarp "${words[0]}" --device card.json "${words[@]:1}" >out 2>&1 </dev/null || true
    test -s out || mistake "no output from ${words[*]}"
    ! LC_ALL=C grep -E $'\e|\a|\xc2\x9b' out || mistake "an escape code from ${words[*]}"
  done <<END
run nvidia-smi
run nvidia-smi -i $evil
run nvidia-smi --query-gpu=pci.$evil --format=csv
run absent$evil
run --$evil
run b$evil.cu
check --kernel $evil --json /dev/stdout timeout 99 ./a$evil overrun
profile --lines --json /dev/stdout b$evil.cu
profile --csv ./a$evil
inspect --ptx --json /dev/stdout a$evil
END
}

case_check_says_what_it_examined() {
  expect 0 drywarp check --json r.json sh -c '"$subject"; "$subject"'
  is "$(cat err)" 'drywarp: checked 2 launches: no findings'
  has r.json '"launches": 2,'
  expect 0 drywarp check true
  is "$(cat err)" $'drywarp: warning: the program launched no kernel\ndrywarp: checked 0 launches: no findings'
}

case_each_kernel_pattern_must_match() {
  for command in check profile inspect; do
    expect 0 drywarp "$command" --kernel fill --kernel _Z4fillPi "$subject"
    expect 125 drywarp "$command" --kernel fill --kernel flil "$subject"
    has err "--kernel 'flil' matches no kernel" 'the kernels are fill'
  done
  expect 125 drywarp check --kernel regex:^ill "$subject" overrun
  expect 1 drywarp check --kernel _Z4fillPi "$subject" overrun

  cat >long.cu <<'END'
    #include <utility>
    template <class Shape> __global__ void fill(int* out) { out[1] = 1; }
    __global__ void other() {}
    int main() { int* out; cudaMalloc(&out, 4); fill<std::make_index_sequence<300>><<<1, 1>>>(out); other<<<1, 1>>>(); cudaFree(out); }
END
  expect 1 drywarp check --kernel fill long.cu
  has err 'in fill<std::integer_sequence<unsigned long, 0ul, '
  expect 0 drywarp check --kernel other long.cu
  is "$(cat err)" 'drywarp: checked 1 of 2 launches: no findings'
  expect 0 drywarp profile --kernel fill long.cu
  has err '^ +fill<std::integer_sequence'
}

case_every_sarif_result_has_a_location() {
  # No frame of this call lies outside the system's libraries.
  cc -w -x c - -o main -pthread <<<'#include <dlfcn.h>
    #include <pthread.h>
    int main(void) { pthread_t t; pthread_create(&t, 0, dlsym(0, "cudaFree"), (void*)8); pthread_join(t, 0); }'
  expect 1 drywarp check --sarif r.sarif ./main
  is "$(grep -c '"ruleId"' r.sarif) $(grep -c '"locations"' r.sarif)" '1 1'
  has r.sarif '"uri": "main"'
}

case_a_cached_program_is_never_stale() {
  mkdir -p first/sub second/sub early late source
  echo '#define N 1' >second/sub/n.h
  cat >source/main.cu <<'END'
    #include <cstdio>
    #include "sub/n.h"
    #if __has_include("optional.h")
    #include "optional.h"
    #endif
    extern "C" int value();
    int main() { printf("%d %d\n", value(), N); }
END
  # archive FOLDER VALUE
  archive() { cc -c -x c - -o "$1/value.o" <<<"int value() { return $2; }" && ar rc "$1/libvalue.a" "$1/value.o"; }
  prints() {
    expect 0 drywarp run --flags '--options-file options -Learly -Llate -lvalue' source/main.cu
    is "$(cat out err)" "$1"
  }
  echo '-Ifirst' >options
  export CPATH=second DRYWARP_CACHE_DIR=$PWD/cache
  archive late 1
  prints '1 1'
  local entry
  entry=$(stat -c %i "$DRYWARP_CACHE_DIR"/programs-*/* | sort)
  touch unrelated first/unrelated.h late/value.o
  prints '1 1'
  is "$(stat -c %i "$DRYWARP_CACHE_DIR"/programs-*/* | sort)" "$entry"
  archive late 2 && prints '2 1'
  archive early 3 && prints '3 1'
  echo '#define N 2' >first/sub/n.h && prints '3 2'
  echo '-Isecond' >options && prints '3 1'
  mkdir source/sub && echo '#define N 3' >source/sub/n.h && prints '3 3'
  printf '#undef N\n#define N 4\n' >second/optional.h && prints '3 4'
}

run_cases "${@:3}"
