#!/usr/bin/env bash
# Configures the release build against the toolchain, which needs no activation. Prints only warnings and errors.
set -euo pipefail

cmake -S "$INGOT_ROOT" -B "$INGOT_BUILD_DIR" -G Ninja \
  -DCMAKE_BUILD_TYPE=Release \
  -DCMAKE_CXX_COMPILER="$INGOT_TOOLCHAIN_DIR/bin/x86_64-conda-linux-gnu-g++" \
  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
  -DCMAKE_PREFIX_PATH="$INGOT_TOOLCHAIN_DIR" \
  -DDUCKDB_INCLUDE_DIR="$DUCKDB_INCLUDE_DIR" >/dev/null
