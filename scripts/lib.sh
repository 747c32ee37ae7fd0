# shellcheck shell=bash
# Helpers that scripts source to get their tools. Each installs what is missing, or names it and fails.

# is_installed 'COMMAND' | 'COMPILER [FLAG...] FILE'
# Whether there is such a command, or whether the compiler finds that file of its libraries.
is_installed() {
  local words
  read -ra words <<<"$1"
  command -v "${words[0]}" >/dev/null || return 1
  local last=$((${#words[@]} - 1))
  ((last == 0)) || [[ $("${words[@]:0:last}" -print-file-name="${words[last]}") != "${words[last]}" ]]
}

# need_packages PROBE:PACKAGE...
# Installs each Debian PACKAGE whose PROBE fails `is_installed`.
need_packages() {
  local need missing=() as_root=()
  for need in "$@"; do
    is_installed "${need%:*}" || missing+=("${need##*:}")
  done
  ((${#missing[@]})) || return 0

  ((EUID == 0)) || as_root=(sudo --non-interactive)
  if command -v apt-get >/dev/null; then
    echo "installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq >&2 &&
      "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --yes --no-install-recommends "${missing[@]}" >&2 &&
      return 0
  fi
  echo "error: install these Debian packages, or your system's equivalents: ${missing[*]}" >&2
  return 1
}

# need_targets TARGET...
# Installs the standard library of each Rust TARGET that lacks one.
need_targets() {
  local target missing=() install=(rustup target add)
  for target in "$@"; do
    compgen -G "$(rustc --print target-libdir --target "$target")/libcore-*.rlib" >/dev/null ||
      missing+=("$target")
  done
  ((${#missing[@]})) || return 0

  [[ -x $offline_installer ]] && install=("$offline_installer")
  "${install[@]}" "${missing[@]}" >&2 && return 0
  echo "error: install these Rust targets: rustup target add ${missing[*]}" >&2
  return 1
}

# need_rust_src
# Installs the standard library's source, for -Zbuild-std.
need_rust_src() {
  local install=(rustup component add rust-src)
  [[ -d $(rustc --print sysroot)/lib/rustlib/src/rust/library ]] && return 0

  [[ -x $offline_installer ]] && install=("$offline_installer")
  "${install[@]}" >&2 && return 0
  echo "error: install the standard library's source: rustup component add rust-src" >&2
  return 1
}

# need_toolchain VERSION
# Installs that Rust, and prints the folder of its programs.
need_toolchain() {
  local prefix=$ebbpool_root/target/rust-$1
  if [[ -x $offline_installer ]]; then
    [[ -x $prefix/bin/cargo ]] ||
      micromamba create --yes --quiet --no-deps --prefix "$prefix" -c conda-forge \
        "rust=$1" "rust-std-$(rustc --print host-tuple)=$1" >&2 || return 1
    echo "$prefix/bin"
  else
    rustup toolchain install --profile minimal --no-self-update "$1" >&2 || return 1
    dirname "$(rustup which --toolchain "$1" rustc)"
  fi
}

# Resolved now, because the caller may change directory.
ebbpool_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# A machine that cannot reach rustup's server keeps an installer beside the checkout.
offline_installer=$ebbpool_root/../shared/bin/rust-targets
