#!/usr/bin/env bash
# Installs tests/requirements.txt into the toolchain's Python. Silent when there is nothing to do.
set -euo pipefail

# Inside the toolchain, so that a new toolchain gets the libraries again.
stamp=$INGOT_TOOLCHAIN_DIR/installed-requirements.txt
requirements=$INGOT_ROOT/tests/requirements.txt
pip=("$INGOT_TOOLCHAIN_DIR/bin/python" -s -m pip --disable-pip-version-check --no-cache-dir)

exec {lock}>"$INGOT_CACHE_DIR/setup.lock"
flock "$lock"
cmp --silent "$requirements" "$stamp" && exit

echo "Installing the tests' Python libraries in $INGOT_TOOLCHAIN_DIR" >&2
rm -f "$stamp"
cp "$requirements" "$stamp.pending"
"${pip[@]}" install --quiet --root-user-action ignore --only-binary :all: --no-deps --requirement "$stamp.pending"
# Fails if a library needs one that the file does not pin.
problems=$("${pip[@]}" check) || {
  echo "error: $problems" >&2
  exit 1
}
mv "$stamp.pending" "$stamp"
