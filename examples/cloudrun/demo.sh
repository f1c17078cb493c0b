#!/usr/bin/env bash
# Takes a day of generated logs from files to invoices, and adds an hour of traces and metrics.
# Replaces logs, lake and serve.log in FOLDER.
set -euo pipefail

if (($# != 2)); then
  echo "Usage: demo.sh INGOT FOLDER (INGOT is the program, by its path or its name on PATH)" >&2
  exit 2
fi
if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
  echo "error: the example makes its logs with python3, which must be on PATH, in version 3.11 or later" >&2
  exit 1
fi
example=$(dirname -- "$(realpath -- "${BASH_SOURCE[0]}")")
program=$(type -P -- "$1") || { echo "error: '$1' is not a program" >&2 && exit 2; }
program=$(realpath -- "$program")
mkdir -p -- "$2"
folder=$(realpath -- "$2")
logs=$folder/logs
lake=$folder/lake

# A token or a server that is set for another lake must not apply to this one.
unset "${!INGOT_@}"

ingot() { "$program" --lake "$lake" "$@"; }
step() { printf '\n== %s\n' "$1"; }

# Starts a server on free ports for as long as it takes to send. It publishes the rows as it stops.
send_telemetry() {
  local log=$folder/serve.log address=
  : >"$log"
  "$program" --lake "$lake" serve --roles ingest,nursery --listen 127.0.0.1 --http-port 0 --grpc-port 0 \
    --log-format json 2>"$log" &
  server=$!
  trap 'kill "$server" 2>/dev/null' EXIT
  until [[ $address ]]; do
    kill -0 "$server" 2>/dev/null || { cat "$log" >&2 && exit 1; }
    sleep 0.05
    address=$(sed -n 's/.*"http":"\([^"]*\)".*/\1/p' "$log")
  done
  python3 "$example/service_telemetry.py" "http://$address"
  trap - EXIT
  kill "$server"
  wait "$server"
}

step "Generating a day of Cloud Run logs in $logs"
rm -rf "$logs" "$lake"
python3 "$example/cloudrun_logs.py" "$logs"

step "Creating the tables, tasks and materialized views in $lake"
ingot sql -f "$example/silver.sql"
ingot sql -f "$example/gold.sql"

step "Landing the four streams, which runs the tasks and refreshes the views"
for stream in stdout stderr requests varlog; do
  ingot land "raw_logs.$stream" "$logs/$stream"
done

step "The largest invoices"
ingot sql "SELECT account, day, events, amount_micros FROM billing.invoices ORDER BY amount_micros DESC LIMIT 10"

step "Checking the lake against the files"
python3 "$example/check.py" --ingot "$program" --lake "$lake" "$logs"

step "Sending an hour of the services' traces, logs and metrics over OTLP"
send_telemetry

step "Try next"
first_files=("$logs"/stdout/*/*/*/*.json)
cat <<EOF
export PATH=$(printf %q "$(dirname "$program")"):"\$PATH" INGOT_LAKE=$(printf %q "$lake")

# Query the logs
ingot sql "SELECT http_request->>'status' AS status, count(*) AS n FROM ops.request_log GROUP BY 1 ORDER BY 1"

# See how fresh the tables are, and any backlog or rejects
ingot status

# Get a landed file back, byte for byte
file=$(printf %q "${first_files[0]}")
ingot restore raw_logs.stdout "\$file" | cmp - "\$file" && echo identical

# Read a table as it was before its last file landed, and as it is now
ingot sql "SELECT count(*) FROM raw_logs.stdout VERSION AS OF PREVIOUS"
ingot sql "SELECT count(*) FROM raw_logs.stdout"
EOF

step "Open the UI"
cat <<EOF
$(printf %q "$program") --lake $(printf %q "$lake") serve
# Then open http://localhost:4318 in a browser.
EOF
