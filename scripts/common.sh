# shellcheck shell=bash
# What the scripts share. It prints only to standard error, which leaves standard output to stoker.

set -euo pipefail

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)
build=$(realpath -m "${STOKER_BUILD:-$root/build}")
venv=$root/.venv

# By their names on Debian 12 and Ubuntu 24.04.
build_packages=(
  g++ cmake ninja-build python3 python3-venv llvm-16-dev libfmt-dev nlohmann-json3-dev
  libcli11-dev libtomlplusplus-dev libsqlite3-dev libssl-dev libcurl4-openssl-dev ca-certificates
  libgtest-dev libgmock-dev
)
oldest_cuda=12040

say() { printf '%s\n' "$*" >&2; }

# 3 is stoker's own exit code for a fault of the environment.
fail() {
  say "error: $*"
  exit 3
}

has() { command -v "$1" >/dev/null; }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_get() {
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@" </dev/null >&2
}

update_package_lists() {
  [[ -z ${lists_are_fresh:-} ]] || return 0
  apt_get update || say "Not every package list could be updated."
  lists_are_fresh=1
}

# Without apt this does nothing, and a failure to configure lists what is needed.
install_packages() {
  has apt-get || return 0
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || has sudo || fail "there is no sudo. As root, run: apt-get install ${missing[*]}"
  say "Installing with apt-get: ${missing[*]}"
  update_package_lists
  apt_get install -y --no-install-recommends --no-remove "${missing[@]}" ||
    fail "cannot install ${missing[*]}. docs/building.md says how to build with other versions"
}

# install_wheels NAME puts scripts/requirements/NAME.txt into .venv.
install_wheels() {
  local list=$root/scripts/requirements/$1.txt
  if [[ ! -x $venv/bin/pip || ! -x $venv/bin/python3 ]]; then
    # stoker traces with this Python once it exists, and a spec may import what its author has installed.
    python3 -m venv --system-site-packages "$venv" >&2 ||
      fail "cannot make $venv. Install Python 3.11 or later, with venv"
  fi
  if cmp -s "$list" "$venv/$1.txt"; then return; fi
  say "Installing into $venv: $(grep -v '^#' "$list" | xargs)"
  "$venv/bin/python3" -m pip install -q --disable-pip-version-check -r "$list" </dev/null >&2 ||
    fail "pip cannot install $list"
  cp "$list" "$venv/$1.txt"
}

has_numpy() {
  "${STOKER_PYTHON:-python3}" -c 'import numpy; assert int(numpy.__version__.split(".")[0]) >= 2' 2>/dev/null
}

is_toolkit() {
  [[ -f $1/include/nvrtc.h && -f $1/include/cuda.h ]] &&
    (($(awk '$1 == "#define" && $2 == "CUDA_VERSION" {print $3}' "$1/include/cuda.h") >= oldest_cuda))
}

# Sets cuda_root.
find_or_install_cuda() {
  if [[ -n ${STOKER_CUDA_ROOT:-} ]]; then
    cuda_root=$STOKER_CUDA_ROOT
    is_toolkit "$cuda_root" || fail "STOKER_CUDA_ROOT: $cuda_root/include does not hold CUDA 12.4 or later"
    return
  fi
  for cuda_root in ${CUDA_HOME:+"$CUDA_HOME"} ${CUDA_PATH:+"$CUDA_PATH"} /usr/local/cuda /opt/cuda /usr; do
    if is_toolkit "$cuda_root"; then return; fi
  done
  install_wheels cuda
  cuda_root=$("$venv/bin/python3" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/nvidia/cu13
}

list_needs() {
  say "stoker needs g++ 12 or later, CMake 3.25, Ninja, Python 3.11 with venv, and the development files of"
  say "LLVM 16 to 19, fmt, nlohmann_json, CLI11, toml++, SQLite, OpenSSL, libcurl, GoogleTest and GoogleMock."
}

# configure [CMAKE_OPTION...] installs what is missing, and runs CMake unless it last ran with these options.
configure() {
  install_packages "${build_packages[@]}"
  if ! has cmake || ! has ninja || ! has python3; then
    list_needs
    fail "install them with this system's package manager"
  fi
  has_numpy || install_wheels run
  find_or_install_cuda
  local options=("-DSTOKER_CUDA_ROOT=$cuda_root" "$@") stamp=$build/options.txt
  if [[ -f $build/build.ninja && -f $stamp && $(<"$stamp") == "${options[*]}" ]]; then return; fi
  if ! cmake -S "$root" -B "$build" -G Ninja --log-level=WARNING "${options[@]}" >&2; then
    list_needs
    fail "CMake cannot configure the build"
  fi
  echo "${options[*]}" >"$stamp"
}

# compile TARGET... is silent if there is nothing to do. Two Ninjas in one folder would corrupt its log.
compile() {
  NINJA_STATUS='[%f/%t] ' flock "$build" ninja -C "$build" "$@" </dev/null 2>&1 |
    sed -u -E '/^ninja: (Entering directory|no work to do)|Re-checking globbed directories/d' >&2 ||
    fail "the build failed"
}

# Gives the tests, and the specs that they trace, the Python packages of scripts/requirements/test.txt.
use_test_python() {
  install_wheels test
  export PATH=$venv/bin:$PATH
}

# Both runners run, whatever the first finds.
run_tests() {
  local status=0
  install_packages dpkg-dev file fish zsh xz-utils # for the tests of the .deb, completion and the weights
  (cd "$root" && STOKER_BUILD=$build "$venv/bin/python3" -m pytest) || status=1
  ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error || status=1
  return "$status"
}

# Where the tests' own Python has PyTorch, run_tests has run these already.
run_pytorch_tests() {
  local prefix=$build/pytorch
  if "$venv/bin/python3" -c 'import torch' 2>/dev/null; then return; fi
  if ! has micromamba ||
    ! micromamba create -q -y -p "$prefix" -c conda-forge -f "$root/scripts/requirements/pytorch.txt" >&2; then
    say "Skipping tests/pytorch: PyTorch is missing, and micromamba is too or cannot install it."
    return
  fi
  (cd "$root" && STOKER_BUILD=$build "$prefix/bin/python3" -m pytest tests/pytorch)
}
