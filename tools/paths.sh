# shellcheck shell=bash
# Where the checkout, the toolchain and the build are. Sourced by `run`; the scripts it calls inherit the variables.

INGOT_ROOT=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd -P)
INGOT_CACHE_DIR=$(realpath --canonicalize-missing -- "${INGOT_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/ingot}")

export INGOT_ROOT INGOT_CACHE_DIR
export INGOT_BUILD_DIR=$INGOT_ROOT/build/release
export INGOT_TOOLCHAIN_DIR=$INGOT_CACHE_DIR/toolchain

# The headers must be those of the libduckdb in environment.yml; the checksum is that of their source archive.
export DUCKDB_VERSION=1.5.1
export DUCKDB_SOURCE_SHA256=b370d1620a34a4538ef66524fcee9de8171fa263c701036a92bc0b4c1f2f9c6d
export DUCKDB_INCLUDE_DIR=$INGOT_CACHE_DIR/duckdb-$DUCKDB_VERSION/include
export DUCKDB_LICENCES_DIR=$INGOT_CACHE_DIR/duckdb-$DUCKDB_VERSION/licences
