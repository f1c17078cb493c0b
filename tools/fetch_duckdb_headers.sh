#!/usr/bin/env bash
# Takes DuckDB's headers, and the licences of the code that it embeds, from the source archive of its Python package.
# conda-forge's libduckdb has neither.
set -euo pipefail

# Beside the destination, so that one rename puts the headers in place whole.
scratch=$(dirname "$DUCKDB_INCLUDE_DIR")/download
rm -rf "$scratch"
mkdir -p "$scratch"
trap 'rm -rf "$scratch"' EXIT

echo "duckdb==$DUCKDB_VERSION --hash=sha256:$DUCKDB_SOURCE_SHA256" >"$scratch/requirements.txt"

# pip has no way to only download a source archive: it goes on to run the archive's build backend. With these options
# it verifies the checksum, unpacks, and then stops because the backend's dependencies are missing.
TMPDIR=$scratch "$INGOT_TOOLCHAIN_DIR/bin/python" -I -m pip download --requirement "$scratch/requirements.txt" \
  --require-hashes --no-deps --no-binary duckdb --no-build-isolation --check-build-dependencies \
  --no-clean --no-cache-dir --disable-pip-version-check --dest "$scratch" >"$scratch/pip.log" 2>&1 || true

unpacked=("$scratch"/pip-*/duckdb*/external/duckdb/src/include)
if ! grep --quiet "build dependencies" "$scratch/pip.log" || [[ ! -f ${unpacked[0]}/duckdb.h ]]; then
  cat "$scratch/pip.log" >&2
  echo "error: could not fetch the source archive of DuckDB $DUCKDB_VERSION" >&2
  exit 1
fi
mkdir "$scratch/licences"
(cd "${unpacked[0]}/../.." &&
  find src third_party extension/{icu,jemalloc} '(' -name LICENSE -o -name NOTICES ')' \
    -exec cp --parents --target-directory "$scratch/licences" {} +)
[[ -d $DUCKDB_LICENCES_DIR ]] || mv --no-target-directory "$scratch/licences" "$DUCKDB_LICENCES_DIR"
[[ -d $DUCKDB_INCLUDE_DIR ]] || mv --no-target-directory "${unpacked[0]}" "$DUCKDB_INCLUDE_DIR"
