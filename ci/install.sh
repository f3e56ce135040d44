# Sourced by the scripts beside it. Each function installs only what is missing.
# shellcheck shell=bash

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
cache=${OPSIEVE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/opsieve}

step() { printf '\n== %s (%d s)\n' "$*" "$SECONDS"; }

debian_packages() {
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so install these yourself: ${missing[*]}" >&2
    return
  fi
  ((EUID == 0)) || as_root=(sudo)
  step "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

build_packages() {
  debian_packages g++ cmake ninja-build libboost-dev libcli11-dev libdlpack-dev libfmt-dev \
    libgtest-dev libmpfr-dev librapidcheck-dev libtomlplusplus-dev nlohmann-json3-dev \
    libclang-rt-19-dev
}

# build PRESET [TARGET...]
build() {
  step "Building: $*"
  cmake --preset "$1" --log-level=WARNING >/dev/null
  cmake --build --preset "$1" --parallel "$(nproc)" ${2:+--target "${@:2}"}
}

# torch_python VERSION [CONDA_PACKAGE...]: prints the interpreter that has this PyTorch.
torch_python() {
  local prefix=$cache/torch-$1
  if ! "$prefix/bin/python" -c 'import torch' 2>/dev/null; then
    step "Installing PyTorch $1 in $prefix"
    rm -rf "$prefix"
    if command -v micromamba >/dev/null; then
      micromamba create -y -q -p "$prefix" -c conda-forge "pytorch-cpu=$1" pip "${@:2}" || return
    else
      debian_packages python3-venv &&
        python3 -m venv "$prefix" &&
        "$prefix/bin/python" -m pip install -q "torch==$1" numpy || return
    fi
  fi >&2
  echo "$prefix/bin/python"
}

# Sets $python to the interpreter of the tests: PyTorch 2.14.1, and the test tools.
test_python() {
  python=$(torch_python 2.14.1)
  "$python" -m pip install -q --disable-pip-version-check --root-user-action ignore \
    -r tests/requirements.txt
}
