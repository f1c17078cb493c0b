#!/usr/bin/env bash
# Installs the environment file given as the argument, from conda-forge alone, with whichever installer there is.
set -euo pipefail

readonly rattler_version=0.30.0
packages_dir=$INGOT_CACHE_DIR/packages

# Every installer takes specs as arguments, whereas they differ in how they take a file.
mapfile -t specs < <(sed -n '/^dependencies:/,/^[a-z]/s/^ *- *\([^ #]*\).*/\1/p' "$1")

install_with_conda() {
  local installer=$1 settings=()
  # A home of its own keeps the installer out of ~/.conda; the user's proxy and mirror settings still apply.
  [[ -f $HOME/.condarc ]] && settings+=("CONDARC=${CONDARC:-$HOME/.condarc}")
  [[ -f $HOME/.mambarc ]] && settings+=("MAMBARC=${MAMBARC:-$HOME/.mambarc}")
  mkdir -p "$INGOT_CACHE_DIR/installer-home"
  env "${settings[@]}" HOME="$INGOT_CACHE_DIR/installer-home" CONDA_PKGS_DIRS="$packages_dir" \
    "$installer" create --yes --quiet --prefix "$INGOT_TOOLCHAIN_DIR" --override-channels --channel conda-forge \
    "${specs[@]}"
}

install_with_rattler() {
  local venv=$INGOT_CACHE_DIR/rattler-venv
  if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' || ! python3 -m venv --clear "$venv"; then
    echo "error: set-up needs micromamba, mamba or conda on PATH, or else Python 3.10 or later with venv" >&2
    exit 1
  fi
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-cache-dir --only-binary :all: \
    "py-rattler==$rattler_version"
  "$venv/bin/python" "$INGOT_ROOT/tools/install_with_rattler.py" \
    --prefix "$INGOT_TOOLCHAIN_DIR" --cache "$packages_dir/rattler" "${specs[@]}"
}

if installer=$(type -P micromamba || type -P mamba || type -P conda); then
  install_with_conda "$installer"
else
  install_with_rattler
fi
