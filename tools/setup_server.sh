#!/usr/bin/env bash
# Installs the server in tests/servers/NAME, in an environment of its own, and prints that environment's folder.
set -euo pipefail

# shellcheck source=tools/paths.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/paths.sh"

name=${1:?usage: tools/setup_server.sh minio|postgresql|prometheus|trino}
environment=$INGOT_ROOT/tests/servers/$name/environment.yml
server_dir=$INGOT_CACHE_DIR/servers/$name
if [[ ! -f $environment ]]; then
  echo "error: unknown server '$name'" >&2
  exit 2
fi

# Root runs PostgreSQL as another user, who cannot see into root's home.
if [[ $name == postgresql && $EUID == 0 ]]; then
  server_dir=/var/cache/ingot/servers/$name
  umask 022
fi

mkdir -p "$(dirname "$server_dir")"
exec {lock}>"$server_dir.lock"
flock "$lock"

# Written last, so that an interrupted install is begun again.
stamp=$server_dir/installed-environment.yml
if ! cmp --silent "$environment" "$stamp"; then
  echo "Installing $name in $server_dir" >&2
  rm -rf "$server_dir"
  INGOT_TOOLCHAIN_DIR=$server_dir "$INGOT_ROOT/tools/install_toolchain.sh" "$environment" >&2
  cp "$environment" "$stamp"
fi
echo "$server_dir"
