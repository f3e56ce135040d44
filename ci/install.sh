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

# unpack_debian_12 FOLDER ARCHITECTURE PACKAGE...: from this machine's mirror, without installing them.
unpack_debian_12() (
  apt=$(mktemp -d)
  trap 'rm -r "$apt"' EXIT
  # shellcheck disable=SC2016 # the variable is apt's
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
  if [[ -z $mirror ]]; then
    echo "apt knows no mirror of Debian. On Debian, run apt-get update first." >&2
    exit 1
  fi
  cd "$apt" || exit
  mkdir lists none
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror bookworm main" >sources.list
  options=(-qq -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o "APT::Sandbox::User=$(id -un)"
    -o "Dir::Etc::SourceList=$apt/sources.list" -o "Dir::Etc::SourceParts=$apt/none"
    -o "Dir::State::Lists=$apt/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$apt")
  apt-get "${options[@]}" update
  apt-get "${options[@]}" download "${@:3}"
  for package in *.deb; do dpkg-deb --extract "$package" "$1"; done
)

# wheel_tools ARCH: in $cache/wheel-ARCH, a compiler for glibc 2.28, the libraries, and toolchain.cmake.
# The libraries are Debian 12's, whose archives call nothing that glibc 2.28 lacks.
wheel_tools() {
  local prefix=$cache/wheel-$1 conda=linux-64 debian=amd64
  if [[ $1 == aarch64 ]]; then conda=linux-aarch64 debian=arm64; fi
  [[ ! -e $prefix/toolchain.cmake ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "The compiler for glibc 2.28 comes from conda-forge, so install micromamba first." >&2
    return 1
  fi
  step "Installing the tools for $1 in $prefix"
  debian_packages cmake ninja-build
  rm -rf "$prefix"
  micromamba create -y -q -p "$prefix" -c conda-forge \
    "gxx_impl_$conda=14.3" "sysroot_$conda=2.28" python=3.13 pip
  rm "$prefix"/lib/gcc/*/*/specs # they would write this folder's path into every program
  "$prefix/bin/python" -m pip install -q --disable-pip-version-check --root-user-action ignore \
    auditwheel==6.8.2 build scikit-build-core==1.2.1 wheel
  unpack_debian_12 "$prefix/debian" $debian libboost1.74-dev libcli11-dev libclang-rt-19-dev \
    libdlpack-dev libfmt-dev libfmt9 librapidcheck-dev libtomlplusplus-dev libtomlplusplus3 \
    nlohmann-json3-dev libgtest-dev libmpfr-dev libgmp-dev
  mv "$prefix/debian/usr/include/$1-linux-gnu/gmp.h" "$prefix/debian/usr/include"
  cat >"$prefix/toolchain.cmake" <<END
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR $1)
set(CMAKE_C_COMPILER "$prefix/bin/$1-conda-linux-gnu-gcc")
set(CMAKE_CXX_COMPILER "$prefix/bin/$1-conda-linux-gnu-g++")
set(CMAKE_CXX_FLAGS_INIT -w) # this GCC has pages of false warnings about fmt and std::vector
set(CMAKE_FIND_ROOT_PATH "$prefix/debian")
set(CMAKE_SYSTEM_PREFIX_PATH /usr/lib/$1-linux-gnu/cmake)
set(CMAKE_SYSTEM_LIBRARY_PATH /usr/lib/$1-linux-gnu)
set(MPFR_LIBRARY "$prefix/debian/usr/lib/$1-linux-gnu/libmpfr.a" "$prefix/debian/usr/lib/$1-linux-gnu/libgmp.a")
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_\${kind} ONLY)
endforeach()
END
}
