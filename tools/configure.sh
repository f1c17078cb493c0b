#!/usr/bin/env bash
# Configures a build against the toolchain, which needs no activation. Prints only warnings and errors.
# The argument is `release`, the default, or `asan` (with UBSan and libFuzzer's coverage) or `tsan`.
set -euo pipefail

kind=${1:-release}
compiler=$INGOT_TOOLCHAIN_DIR/bin/x86_64-conda-linux-gnu-g++
settings=(-DCMAKE_BUILD_TYPE=Release)
if [[ $kind != release ]]; then
  # libFuzzer comes only with clang, which is pointed at GCC's libraries.
  gcc_dir=$(dirname -- "$("$compiler" -print-libgcc-file-name)")
  flags="--target=$("$compiler" -dumpmachine) --sysroot=$("$compiler" -print-sysroot) --gcc-install-dir=$gcc_dir"
  settings=(-DCMAKE_BUILD_TYPE=Sanitized "-DINGOT_SANITIZER=$kind" "-DCMAKE_CXX_FLAGS=$flags"
    "-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=mold -L$INGOT_TOOLCHAIN_DIR/lib")
  compiler=$INGOT_TOOLCHAIN_DIR/bin/clang++-22
fi

cmake -S "$INGOT_ROOT" -B "$INGOT_ROOT/build/$kind" -G Ninja "${settings[@]}" \
  -DCMAKE_CXX_COMPILER="$compiler" \
  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
  -DCMAKE_PREFIX_PATH="$INGOT_TOOLCHAIN_DIR" \
  -DDUCKDB_INCLUDE_DIR="$DUCKDB_INCLUDE_DIR" >/dev/null
