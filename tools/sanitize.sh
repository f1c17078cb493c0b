#!/usr/bin/env bash
# Runs the tests on a build with sanitizers: sanitize.sh asan|tsan [PYTEST ARGUMENTS].
set -euo pipefail

kind=$1
shift
programs=$INGOT_ROOT/build/$kind
tools/configure.sh "$kind"
cmake --build "$programs" --target ingot ingot_tests

# Reports go to files, or a test that expects a failure, or kills its process, would hide them.
reports=$programs/reports
rm -rf -- "$reports"
mkdir -- "$reports"
shared="log_path=\"$reports/report\":exitcode=66"
export ASAN_OPTIONS=$shared UBSAN_OPTIONS=$shared TSAN_OPTIONS=$shared
export SANITIZED=$kind INGOT_BINARY=$programs/ingot

status=0
"$programs/ingot_tests" --gtest_brief=1 || status=1
python -m pytest "$@" || status=1
if [[ -n $(ls -A -- "$reports") ]]; then
  grep --recursive --no-filename SUMMARY "$reports" | sort | uniq -c || true
  echo "error: the sanitizers' reports are in $reports" >&2
  exit 1
fi
exit "$status"
