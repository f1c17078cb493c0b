# shellcheck shell=bash
# Finds the project's source files for lint and format.

# Usage: with_sources PATHSPEC... -- COMMAND...
# Runs the command on the matching files, committed or new, that git does not ignore.
with_sources() {
  local pathspecs=() file
  while [[ $1 != -- ]]; do
    pathspecs+=("$1")
    shift
  done
  shift
  git ls-files -z --cached --others --exclude-standard -- "${pathspecs[@]}" |
    while IFS= read -r -d '' file; do
      if [[ -f $file ]]; then printf '%s\0' "$file"; fi # The index still lists a file just deleted.
    done |
    xargs --null --no-run-if-empty "$@"
}
