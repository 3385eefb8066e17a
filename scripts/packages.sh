# shellcheck shell=bash
# Installs packages for ./dev: with apt into the system, or from conda-forge into the ignored folder .tools.

tools=${root:?}/.tools

say() {
  echo "dev: $*" >&2
}

fail() {
  say "$@"
  exit 125
}

have() {
  command -v "$1" >/dev/null
}

# Whether this user may run apt-get install. sudo asks for its password only where there is a terminal.
may_use_apt() {
  have apt-get || return 1
  ((EUID == 0)) || { have sudo && { sudo -n true || sudo -v; } 2>/dev/null; }
}

apt_as_root() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 "$@")
  if ((EUID == 0)); then "${apt[@]}"; else sudo "${apt[@]}"; fi
}

apt_installed() {
  local states
  states=$(dpkg-query --show --showformat='${db:Status-Status}\n' "$@" 2>/dev/null) && ! grep -qvx installed <<<"$states"
}

# One unreachable third-party source makes the update fail, and need not stop us.
apt_refresh() {
  [[ -n ${apt_is_fresh:-} ]] || apt_as_root update || true
  apt_is_fresh=yes
}

# apt_install PACKAGES...: fails where some are missing and cannot be had.
apt_install() {
  local package missing=()
  apt_installed "$@" && return
  may_use_apt || return 1
  for package in "$@"; do apt_installed "$package" || missing+=("$package"); done
  apt_refresh
  apt-get install --simulate "${missing[@]}" &>/dev/null || return 1
  say "installing with apt: ${missing[*]}"
  apt_as_root install --yes --no-install-recommends "${missing[@]}" >/dev/null || fail "apt could not install them"
}

run_pip() {
  local -x PIP_ROOT_USER_ACTION=ignore PIP_DISABLE_PIP_VERSION_CHECK=1
  if python3 -m pip --version &>/dev/null || apt_install python3-pip ca-certificates; then
    python3 -m pip "$@"
  else
    # Anybody may download and unpack a package, and pip runs straight from its wheel.
    have python3 && (cd "$tools" && apt-get download -qq python3-pip-whl && dpkg -x python3-pip-whl_*.deb pip) &&
      python3 "$(echo "$tools"/pip/usr/share/python-wheels/pip-*.whl)/pip" "$@"
  fi
}

# pip_install NAME PACKAGES...: makes sure that the folder .tools/NAME holds just them.
pip_install() {
  grep -qsFx "${*:2}" "$tools/$1/requested" && return
  say "installing with pip into $tools/$1: ${*:2}"
  rm -rf "${tools:?}/$1"
  mkdir -p "$tools"
  run_pip install --quiet --only-binary :all: --target "$tools/$1" "${@:2}" || fail "could not install them"
  echo "${*:2}" >"$tools/$1/requested"
}

# Debian and Ubuntu package no conda client. PyPI has the conda project's own library, which can install one.
bootstrap_micromamba() {
  say "installing micromamba into $tools"
  run_pip install --quiet --upgrade --only-binary :all: --target "$tools/rattler" 'py-rattler==0.30.*' &&
    PYTHONPATH=$tools/rattler python3 - "$tools" <<'END'
import asyncio, pathlib, sys
import rattler

async def install(tools: pathlib.Path) -> None:
    packages = await rattler.solve(["conda-forge"], ["micromamba"], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(packages, tools / "micromamba", cache_dir=tools / "rattler" / "cache", show_progress=False)

asyncio.run(install(pathlib.Path(sys.argv[1])))
END
}

# conda_install NAME PACKAGES...: makes sure that the environment .tools/NAME holds them.
conda_install() {
  local prefix=$tools/$1 action=create client package missing=()
  for package in "${@:2}"; do grep -qsFx -- "$package" "$prefix/requested" || missing+=("$package"); done
  ((${#missing[@]} > 0)) || return 0

  mkdir -p "$tools"
  for client in micromamba mamba conda "$tools/micromamba/bin/micromamba"; do have "$client" && break; done
  if ! have "$client" && ! bootstrap_micromamba; then
    say "install micromamba or conda, or python3 with pip, and try again"
    return 1
  fi
  # The list is written last, so an environment without one was interrupted.
  if [[ -f $prefix/requested ]]; then action=install; else rm -rf "$prefix"; fi
  say "installing from conda-forge into $prefix: ${missing[*]}"
  "$client" "$action" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${@:2}" || return 1
  printf '%s\n' "${missing[@]}" >>"$prefix/requested"
}
