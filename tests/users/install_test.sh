#!/usr/bin/env bash
# Installs outside the checkout in each way that a user can, and runs the merge example from each installation.
# usage: install_test.sh BUILD_FOLDER CMAKE_SETTINGS...   (through ./dev test-install, which builds the packages first)
# shellcheck disable=SC2317 # run_cases calls the cases.
set -uo pipefail
# shellcheck source=tests/users/cases.sh
source "$(dirname "$0")/cases.sh"

build=$1 settings=("${@:2}")
CUDACXX=$(sed -n 's/^DRYWARP_NVCC:[A-Z]*=//p' "$build/CMakeCache.txt")
export CUDACXX

# Each installation is moved to one place, so that the example is compiled only once unless their headers differ.
try_installation() {
  local file prefix="${scratch:?}/moved here"
  local -x DRYWARP_CACHE_DIR=$scratch/cache
  rm -rf "$prefix"
  mv "$1" "$prefix"
  for file in "$build"/lib/libdrywarp*; do is "$(ls "$prefix/lib/drywarp/${file##*/}")" "$prefix/lib/drywarp/${file##*/}"; done
  is "$(ls "$prefix/lib")" drywarp
  diff -r "$here/../../include" "$prefix/include"
  has "$prefix/share/man/man1/drywarp.1" '^.SH EXAMPLES'
  expect 0 find "$prefix"/{bin,lib,libexec} -type f -exec readelf --dynamic {} +
  lacks out "R.*PATH.*$build"
  for file in "$prefix"/bin/*; do expect 0 "$file" --version; done
  expect 0 "$prefix/bin/drywarp" run nvidia-smi -L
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
  # A toolchain from conda-forge makes none.
  [[ ${settings[*]} != *DRYWARP_CXX_RUNTIME* ]] || return 0
  expect 0 dpkg-deb --field "$build"/packages/drywarp_*.deb Depends
  has out libc6 libzstd1
  dpkg-deb --extract "$build"/packages/drywarp_*.deb root
  try_installation root/usr
}

case_a_git_url() {
  # The working tree as it is, so that ccache has seen every file.
  local git=(git --git-dir=origin.git -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false)
  git init --quiet --bare --initial-branch=main origin.git
  "${git[@]}" --work-tree="$here/../.." add --all
  "${git[@]}" --work-tree="$here/../.." commit --quiet --message snapshot
  git clone --quiet "file://$PWD/origin.git" clone
  expect 0 cmake -S clone --preset default -DDRYWARP_TESTS=OFF "${settings[@]/#/-D}"
  expect 0 env CCACHE_BASEDIR="$PWD/clone" cmake --build clone/build --target products
  expect 0 cmake --install clone/build --prefix "$PWD/prefix"
  rm -rf clone
  try_installation prefix

  try_consumer "-DCORANK_URL=file://$PWD/origin.git"
  lacks consumer/CMakeCache.txt 'LLVM_DIR|corank_DIR'
}

# shellcheck disable=SC2119 # All of them.
run_cases
