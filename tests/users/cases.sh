# shellcheck shell=bash
# What the tests written in shell share. A case is a function named case_*, and runs in an empty folder of its own.

# shellcheck disable=SC2034 # The cases read it.
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

mistake() {
  echo "line ${BASH_LINENO[-4]}: $1"
  [[ ! -f out ]] || tail -n 40 out err
  exit 1
}

# expect STATUS COMMAND...: leaves its standard output in `out`, and its standard error in `err`.
expect() {
  local status=0
  "${@:2}" >out 2>err </dev/null || status=$?
  ((status == $1)) || mistake "status $status, and not $1, from: ${*:2}"
}

# has FILE PATTERN...
has() {
  local pattern
  for pattern in "${@:2}"; do grep -qE -- "$pattern" "$1" || mistake "$1 lacks: $pattern"; done
}

lacks() {
  ! grep -qE -- "$2" "$1" || mistake "$1 has: $2"
}

is() {
  [[ $1 == "$2" ]] || mistake "'$1' is not '$2'"
}

# wait_until COMMAND...
wait_until() {
  for _ in {1..6000}; do
    if "$@"; then return; fi
    sleep 0.02
  done
  mistake "gave up waiting for: $*"
}

# run_cases [NAMES...]
run_cases() {
  local name status=0 names=("$@")
  (($# > 0)) || mapfile -t names < <(compgen -A function case_ | cut -c 6-)
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  for name in "${names[@]}"; do
    echo "== $name"
    mkdir "$scratch/$name"
    (
      set -e
      cd "$scratch/$name"
      "case_$name"
    )
    # shellcheck disable=SC2181 # As a condition, the subshell would ignore `set -e`.
    (($? == 0)) || { echo "FAILED: $name" && status=1; }
  done
  return $status
}
