#!/usr/bin/env bash
# Brings the cache up to date: the toolchain and DuckDB's headers. Silent when there is nothing to do.
set -euo pipefail

# Written last, so that an interrupted install is begun again.
stamp=$INGOT_TOOLCHAIN_DIR/installed-environment.yml
environment=$INGOT_ROOT/environment.yml

if [[ $(uname -sm) != "Linux x86_64" ]]; then
  echo "error: the pinned toolchain is for Linux x86_64, and this is $(uname -sm)" >&2
  exit 1
fi
if [[ $INGOT_CACHE_DIR == *[[:space:]]* ]]; then
  echo "error: conda-forge's GCC cannot link from '$INGOT_CACHE_DIR'; set INGOT_CACHE_DIR to a path without spaces" >&2
  exit 1
fi

mkdir -p "$INGOT_CACHE_DIR"
exec {lock}>"$INGOT_CACHE_DIR/setup.lock"
if ! flock --nonblock "$lock"; then
  echo "Waiting for another set-up in $INGOT_CACHE_DIR" >&2
  flock "$lock"
fi

if ! cmp --silent "$environment" "$stamp"; then
  echo "Installing the toolchain in $INGOT_TOOLCHAIN_DIR" >&2
  # Install from a copy, so that the stamp is true even if the file is edited meanwhile.
  pending=$INGOT_CACHE_DIR/pending-environment.yml
  cp "$environment" "$pending"
  rm -f "$stamp"
  rm -rf "$INGOT_TOOLCHAIN_DIR"
  "$INGOT_ROOT/tools/install_toolchain.sh" "$pending"
  mv "$pending" "$stamp"
fi

if [[ ! -d $DUCKDB_INCLUDE_DIR || ! -d $DUCKDB_LICENCES_DIR ]]; then
  echo "Fetching the headers of DuckDB $DUCKDB_VERSION" >&2
  "$INGOT_ROOT/tools/fetch_duckdb_headers.sh"
fi
