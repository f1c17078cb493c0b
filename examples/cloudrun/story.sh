#!/usr/bin/env bash
# Three repairs: a wrong task, a wrong file, and a backup to go back to. Exits 1 if one of them does not work.
# Replaces logs, staging, lake and backup in FOLDER.
set -euo pipefail

if (($# < 2)); then
  echo "Usage: story.sh INGOT FOLDER [options of cloudrun_logs.py, such as --scale 0.1]" >&2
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
size=("${@:3}")
logs=$folder/logs
lake=$folder/lake

# A token or a server that is set for another lake must not apply to this one.
unset "${!INGOT_@}"

ingot() { "$program" --lake "$lake" "$@"; }
step() { printf '\n== %s\n' "$1"; }
fail() { echo "error: $1" >&2 && exit 1; }
generate() { python3 "$example/cloudrun_logs.py" "${size[@]}" "$@"; }
compare_with_logs() { python3 "$example/check.py" --ingot "$program" --lake "$lake" "$logs"; }
value() { ingot sql --format csv "$1" | tail -n 1; }
invoices() { ingot sql --format csv "SELECT account, day, events, amount_micros FROM billing.invoices ORDER BY ALL"; }

land_logs() {
  for stream in stdout stderr requests varlog; do
    ingot land -q "raw_logs.$stream" "$logs/$stream" "$@"
  done
}

show_failures() {
  counted=$(value "SELECT sum(times) FROM ops.failures")
  logged=$(cat "$logs"/stderr/*/*/*/*.json | wc -l)
  echo "ops.failures counts $counted of the $logged lines of stderr."
}

step "A day lands, through a stderr task that forgets jsonPayload"
rm -rf "$logs" "$lake" "$folder/staging" "$folder/backup"
generate "$logs"
for script in silver gold story_mistake; do
  ingot sql -q -f "$example/$script.sql"
done
land_logs
show_failures

step "The task is fixed, and one rebuild repairs its table and the one below"
ingot sql -f "$example/story_fix.sql"
ingot rebuild ops.stderr_log
show_failures
((counted == logged)) || fail "the rebuild did not recover every failure"

step "A file from another project lands by mistake"
right_invoices=$(invoices)
echo "The invoices total $(value "SELECT sum(amount_micros) FROM billing.invoices")."
generate "$folder/staging" --hours 1 --seed 2
wrong_file=$folder/staging/stdout/2026/03/01/00:00:00_00:59:59_S0.json
ingot land -q raw_logs.stdout "$wrong_file"
echo "The invoices total $(value "SELECT sum(amount_micros) FROM billing.invoices")."

step "It is retracted"
ingot retract raw_logs.stdout "$wrong_file"
[[ $(invoices) == "$right_invoices" ]] || fail "the invoices are not as they were"
echo "Every invoice is as it was."

step "A backup is taken while the next day lands"
generate "$logs" --start 2026-03-02 --seed 3
files_before=$(value "SELECT count(*) FROM system.sources")
land_logs --tasks each &
landing=$!
while kill -0 "$landing" 2>/dev/null && (($(value "SELECT count(*) FROM system.sources") == files_before)); do :; done
ingot backup "$folder/backup"
wait "$landing"

step "The lake merges its segments, and deletes those that the backup was copied from"
ingot maintain --grace 0s
ingot check
compare_with_logs

step "The backup opens as a lake, and catches up from the files"
lake=$folder/backup
ingot check
echo "It holds $(($(value "SELECT count(*) FROM system.sources") - files_before)) of the second day's files."
land_logs
ingot maintain -q
compare_with_logs
