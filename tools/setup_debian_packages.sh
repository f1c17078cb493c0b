#!/usr/bin/env bash
# Unpacks Debian's packages, with those that they need and the machine lacks, and prints the folder that stands for `/`.
# It needs no root, runs none of their scripts, and so starts no service.
set -euo pipefail

# shellcheck source=tools/paths.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/paths.sh"

first=${1:?usage: tools/setup_debian_packages.sh PACKAGE...}
root_dir=$INGOT_CACHE_DIR/debian/$first
apt_dir=$root_dir.apt

unpack() {
  echo "Unpacking $* in $root_dir"
  rm -rf "$root_dir" "$apt_dir"
  mkdir -p "$root_dir" "$apt_dir/lists/partial" "$apt_dir/archives/partial"
  local apt=(apt-get -qq -o "Dir::State::Lists=$apt_dir/lists" -o "Dir::Cache=$apt_dir" -o Debug::NoLocking=true
    -o "Dir::Cache::Archives=$apt_dir/archives" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  "${apt[@]}" install --yes --download-only --reinstall --no-install-recommends "$@"
  for package in "$apt_dir"/archives/*.deb; do dpkg-deb --extract "$package" "$root_dir"; done
  rm -rf "$apt_dir"
}

mkdir -p "$INGOT_CACHE_DIR/debian"
exec {lock}>"$root_dir.lock"
flock "$lock"

# Written last, so that an interrupted install is begun again.
stamp=$root_dir/unpacked.txt
if [[ ! -f $stamp || $(<"$stamp") != "$*" ]]; then
  unpack "$@" >&2
  echo "$*" >"$stamp"
fi
echo "$root_dir"
