#!/usr/bin/env bash
# drywarp among a user's other tools: CMake, make, scripts, gdb, AddressSanitizer, man and the shell.
# usage: users_test.sh BUILD_FOLDER NVCC [CASES...]
# shellcheck disable=SC2016,SC2317 # Inner shells expand their own words, and run_cases calls the cases.
set -uo pipefail
# shellcheck source=tests/users/cases.sh
source "$(dirname "$0")/cases.sh"

prefix=$1
export PATH=$prefix/bin:$PATH CUDACXX=$2 subject=$prefix/tests/users/subject

case_a_cmake_project_needs_one_setting() {
  expect 0 cmake -S "$here/existing" -B . -G Ninja "-DCMAKE_PROJECT_INCLUDE=$prefix/share/cmake/drywarp/drywarp-tests.cmake"
  expect 0 cmake --build .
  expect 0 ctest
  has out '0 tests failed out of 4'

  expect 0 cmake . '-DDRYWARP_COMMAND=check --device t4'
  expect 0 cmake --build .
  expect 8 ctest --verbose
  has out '1 tests failed out of 4' 'overrun \(Failed\)' 'error: out-of-bounds' 'GPU 0: Tesla T4'

  # The command can go around CTest as well.
  expect 0 cmake . -DDRYWARP_COMMAND=run
  expect 1 drywarp check ctest --parallel 4
  has out '0 tests failed out of 4'
  has err 'in process [0-9]+: .*/subject overrun' 'drywarp: checked [0-9]+ launches: 1 finding'
}

case_native_without_the_setting_works_or_gets_a_hint() {
  expect 0 drywarp run cmake -S "$here/existing" -B . -G Ninja
  expect 0 drywarp run cmake --build .
  # Whether nvcc keeps PTX depends on its release, and on whether it finds a card.
  if drywarp run ./subject >out 2>err; then is "$(cat out)" 7; else has err 'help: .*CMAKE_CUDA_ARCHITECTURES'; fi
}

case_findings_name_their_processes() {
  printf 'test: %s\n%%:\n\t@$(subject) overrun $@\n' "$(echo {a..h})" >Makefile
  expect 1 drywarp check --json report.json make -j 8 test
  has err 'in process [0-9]+: .*/subject overrun [a-z]' 'and in 4 more' 'seen 9 times'
  is "$(grep -c '"command": ".*/subject",' report.json)" 9
  expect 1 drywarp check "$subject" overrun
  lacks err 'in process'
}

case_profiles_keep_programs_apart() {
  cp "$subject" one
  cp "$subject" other
  expect 0 drywarp profile --json report.json sh -c './one & ./other & ./one; wait'
  has err '^ *fill +1 +32 +2 .* one$' '^ *fill +1 +32 +1 .* other$'
  is "$(grep -oE '"process":[0-9]+,"program":"o' report.json | sort -u | wc -l)" 3
}

case_a_cuda_program_in_the_background_is_waited_for() {
  drywarp check sh -c '"$subject" late-overrun & until [ -f started ]; do sleep 0.02; done' >/dev/null 2>log &
  wait_until grep -qs 'waiting for CUDA programs' log
  touch go
  expect 1 wait $!
  has log 'error: out-of-bounds'
}

case_a_server_in_the_background_is_not() {
  expect 0 drywarp check sh -c 'sleep 500 & echo $!'
  kill "$(cat out)"
  has err 'has left processes running'
}

state_is() { [[ $(cut -d ' ' -f 3 "/proc/$2/stat") == "$1" ]]; }

case_signals_reach_the_program() {
  # A group of its own, in which a stop is not ignored.
  set -m
  for signal in HUP USR2 PIPE WINCH XCPU RTMIN+3; do
    rm -f pid
    drywarp run bash -c "trap 'exit 9' $signal; echo \$\$ >pid; while :; do sleep 0.01; done" &
    wait_until test -s pid
    kill -s "$signal" $!
    expect 9 wait $!
  done
  rm pid
  drywarp check sh -c 'echo $$ >pid; exec sleep 500' &
  set +m
  wait_until test -s pid
  kill -TSTP $!
  for process in $! "$(cat pid)"; do wait_until state_is T "$process"; done
  kill -CONT $!
  wait_until state_is S "$(cat pid)"
  kill -TERM $!
  expect 143 wait -f $!
}

case_gdb_stops_in_host_code() {
  expect 0 drywarp run gdb -nx -batch -ex 'break fill_and_read' -ex run -ex 'print threads' -ex finish \
    -ex 'break cudaGetLastError' -ex continue -ex backtrace -ex kill --args "$subject" fine
  has out 'Breakpoint 1, fill_and_read \(threads=32\)' 'Value returned is .* = 7' 'in main .*subject.cu'
  # On its own, since gdb fails if a process ends while it is still resuming the threads.
  expect 0 drywarp run gdb -nx -batch -ex run --args "$subject" fine
  has out '^7$' 'exited normally'
}

case_address_sanitizer_watches_the_host() {
  local sanitized=$prefix/tests/users/sanitized
  for command in run check profile; do
    expect 0 drywarp "$command" --engine jit "$sanitized"
    is "$(cat out)" 7
    lacks err Sanitizer
  done
  expect 1 drywarp run "$sanitized" copy-too-much
  has err 'AddressSanitizer: heap-buffer-overflow' 'subject.cu'
  expect 1 drywarp check "$sanitized" overrun
  has err 'error: out-of-bounds'
}

case_nvidia_smi_describes_the_virtual_cards() {
  expect 0 drywarp run --gpus 2 sh -c 'nvidia-smi && nvidia-smi -L'
  has out 'CUDA Version: 13' '^GPU 1: NVIDIA H100 80GB HBM3 \(UUID: GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\)$'
  local uuid
  uuid=$(tail -n 1 out | grep -o 'GPU-[^)]*')
  expect 0 env CUDA_VISIBLE_DEVICES="$uuid" drywarp run --gpus 2 "$subject"
  expect 0 env CUDA_VISIBLE_DEVICES= drywarp run --gpus 2 nvidia-smi -i "$uuid" --query-gpu=index,memory.total --format=csv
  is "$(cat out)" $'index, memory.total [MiB]\n1, 81079 MiB'
  expect 0 drywarp run --device t4 nvidia-smi --query-gpu gpu_name,compute_cap,memory.used --format=csv,noheader,nounits
  is "$(cat out)" 'Tesla T4, 7.5, 0'
  # GPUtil's query.
  expect 0 drywarp run --device t4 nvidia-smi --format=csv,noheader,nounits --query-gpu=index,uuid,utilization.gpu,memory.total,memory.used,memory.free,driver_version,name,gpu_serial,display_active,display_mode,temperature.gpu
  has out '^0, GPU-[-0-9a-f]+, 0, ([0-9]+), 0, \1, 580.00, Tesla T4, \[N/A\], Disabled, \[N/A\], [0-9]+$'
  expect 0 drywarp run nvidia-smi --query-gpu=fan.speed,clocks.max.mem,pcie.link.gen.max,mig.mode.current --format=csv
  is "$(cat out)" $'fan.speed [%], clocks.max.memory [MHz], pcie.link.gen.max, mig.mode.current\n[N/A], 2619 MHz, 5, [N/A]'
  expect 0 drywarp run nvidia-smi --query-compute-apps=pid,used_memory --format=csv
  is "$(cat out)" 'pid, used_gpu_memory [MiB]'
  expect 2 drywarp run nvidia-smi --query-gpu=fan.noise --format=csv
  has err "no field 'fan.noise'; it has index"
  expect 2 drywarp run nvidia-smi topo -m
  has err "cannot answer 'topo'" 'help: '
  expect 2 drywarp run nvidia-smi -i 1
}

case_a_report_is_whole_or_absent() {
  expect 0 drywarp check --html page.html "$subject"
  local earlier
  earlier=$(cat page.html)
  chmod 600 page.html
  # The page is larger than this limit, and the JSON is not.
  expect 125 bash -c 'ulimit -f 16; exec drywarp profile --html page.html --trace trace.json "$subject"'
  has err "cannot write '.*/page.html': File too large"
  is "$(cat page.html)" "$earlier"
  is "$(echo .[!.]* *)" '.[!.]* err out page.html trace.json'
  expect 0 drywarp profile --html page.html "$subject"
  is "$(stat -c %a page.html)" 600

  expect 125 drywarp check --json /dev/full --html page.html "$subject" overrun
  has err "cannot write '/dev/full'"
  has page.html out-of-bounds
  expect 125 bash -c 'exec drywarp profile "$subject" 2>/dev/full'
  mkdir gone
  expect 125 drywarp check --json gone/report.json rmdir gone
}

case_endless_files_are_refused() {
  expect 125 drywarp run --device /dev/zero true
  has err 'not a regular file'
  head -c 2000000 /dev/zero | tr '\0' '[' >deep.json
  expect 125 drywarp run --device deep.json true
  has err 'larger than 1 MiB'
  expect 125 drywarp check --suppressions /dev/zero true
  has err 'larger than 16 MiB'
  { printf '{"suppressions": [], "version": ' && head -c 500000 deep.json && head -c 500000 deep.json | tr '[' ']' && echo '}'; } >nested.json
  expect 125 drywarp check --suppressions nested.json true
  has err '"version" needs a number'
  expect 125 drywarp run --device <(:) true
}

case_libraries_in_the_working_folder_are_not_loaded() {
  local name
  for name in $(ldd "$prefix"/lib/*.so | grep -oE '^\slib\S+' | sort -u); do echo 'not a library' >"$name"; done
  test -f libgcc_s.so.1 || mistake "ldd listed nothing"
  for command in run check profile; do
    expect 0 env DRYWARP_CACHE_DIR="$PWD/cache" drywarp "$command" --engine jit "$subject"
    is "$(cat out)" 7
  done
}

case_the_doctor_says_what_is_missing() {
  expect 0 drywarp doctor
  has out '^ok +virtual GPU +NVIDIA H100' '^ok +nvcc .*release 1' '^ok +trial'
  touch file
  expect 1 env DRYWARP_CUDA_HOME="$PWD" DRYWARP_CACHE_DIR="$PWD/file" DRYWARP_THREADS=none PATH="$prefix/bin" drywarp doctor
  has out '^MISSING +virtual GPU' DRYWARP_THREADS '^MISSING +nvcc' 'extra .nvcc.' 'apt install g\+\+' '^optional +cache'
  mkdir bin
  cp "$prefix/bin/drywarp" bin
  expect 1 bin/drywarp doctor
  has out '^MISSING +libraries .*libdrywarp.so'
}

# completions WORDS...: for the last of them.
completions() {
  local COMP_WORDS=(drywarp "$@") COMP_CWORD=$# COMPREPLY=()
  _drywarp
  echo "${COMPREPLY[*]}"
}

case_help_manual_and_completion_agree() {
  local command option
  # shellcheck source=/dev/null
  source "$prefix/share/bash-completion/completions/drywarp"
  for command in $(completions ''); do
    expect 0 drywarp "$command" --help
    [[ $command != -* ]] || continue
    has "$prefix/share/man/man1/drywarp.1" "^\.SS $command$"
    while read -r option; do
      [[ " $(completions "$command" --) " == *" $option "* ]] || mistake "bash is not offered $option"
      has "$prefix/share/man/man1/drywarp.1" "^.fB${option//-/.-}.fR"
      has "$prefix/share/zsh/site-functions/_drywarp" "'\*${option}[=[]"
      has "$prefix/share/fish/vendor_completions.d/drywarp.fish" "from $command' -l ${option#--} "
    done < <(grep -oE '^  --[a-z-]+' out)
  done
  is "$(completions ch)" check
  is "$(completions check --same)" --same-value
  is "$(completions check --same-value --color '')" 'always never auto'
  is "$(completions run --gpus 2 --device h)" 'h100 h200'
  is "$(completions run --engine = i)" interpreter
  is "$(completions profile --page '')" 'details raw'
  is "$(completions completion z)" zsh
  is "$(completions run ./a.out --)" ''
  expect 125 drywarp completion csh
}

run_cases "${@:3}"
