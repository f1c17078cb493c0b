#!/usr/bin/env bash
# Writes the sample lake of a format version: make_lake.sh INGOT ARCHIVE.tar.xz
# Run it once, when the version is new. The archives of released versions never change.
set -euo pipefail

ingot=$(realpath -- "$1")
archive=$(realpath -- "$2")
scratch=$(mktemp -d)
trap 'rm -rf -- "$scratch"' EXIT
cd "$scratch"

# A loaded file, a seal and an erasure. They come first, as sealing runs the tasks that are due.
"$ingot" sql --tasks none "CREATE TABLE dues (name VARCHAR PRIMARY KEY, cents INTEGER)"
printf 'name,cents\nzora,5\nyann,7\n' | "$ingot" load dues - --source-name dues.csv --tasks none
"$ingot" seal create first dues
"$ingot" erase dues --where "name = 'zora'"
"$ingot" sql --tasks none "UPDATE dues SET cents = 9"

# An alert that is firing, whose notice waits for its receiver. The server that evaluates it would run tasks, too.
"$ingot" sql "CREATE ALERT in_debt EVERY '1m' NOTIFY pager AS SELECT name, cents FROM dues"
"$ingot" serve --roles tasks --http-port 0 2>/dev/null &
until "$ingot" sql "SELECT state FROM system.alerts" | grep -q firing; do sleep 0.1; done
kill $! && wait $!

"$ingot" sql "
  CREATE BRONZE TABLE raw.app;
  CREATE TABLE silver (at_time TIMESTAMP, who VARCHAR NOT NULL, amount DECIMAL(12,2) CHECK (amount >= 0), tags VARCHAR[]);
  CREATE TASK load AS
    INSERT INTO silver SELECT entry->>'at', entry->>'who', entry->>'amount', entry->'tags'
      FROM raw.app WHERE ingest_ms > :parent_version AND entry IS JSON OBJECT;
  CREATE TRIGGER on_app ON raw.app EXECUTE load;
  CREATE TABLE totals (who VARCHAR PRIMARY KEY, total DECIMAL(18,2));
  CREATE TASK add_up AS
    MERGE INTO totals USING (SELECT who, sum(amount) AS more FROM silver WHERE ingest_ms > :parent_version GROUP BY who) AS new
    USING (who) WHEN MATCHED THEN UPDATE SET total = total + more WHEN NOT MATCHED THEN INSERT VALUES (who, more);
  CREATE TRIGGER on_silver ON silver EXECUTE add_up;
  CREATE VIEW owing AS SELECT who, total FROM totals WHERE total > 0"

printf '\xef\xbb\xbf{"at":"2026-03-01T00:00:00Z","who":"ann","amount":1.50,"tags":["a"]}\r\ncaf\xe9\n{"who":"bob","amo' >log
"$ingot" land raw.app - --source-name app.log <log
# shellcheck disable=SC2016  # The dollar sign is the bad value.
printf 'unt":2}\n{"who":"ann","amount":"$4"}\n{"who":"cy","amount":8}\n{"who":"ann","amount":16}' >>log
"$ingot" land raw.app - --source-name app.log <log
"$ingot" sql "DELETE FROM totals WHERE who = 'cy'; ALTER TABLE silver ADD COLUMN note VARCHAR"
"$ingot" maintain # For merged segments and their indexes, beside those that they replaced.
printf '{"who":"bob","amount":32}\n' | "$ingot" land raw.app - --source-name waiting.log --tasks none

# Other forms of files, a retraction, a token, a job and streams.
printf '[\n  {\n    "id": "\xc3\xa9"\n  }\n]\n' | iconv -f utf-8 -t utf-16 >export.json
"$ingot" land raw.other - --source-name other.json <export.json
echo mistake | "$ingot" land raw.other - --source-name wrong.log
"$ingot" retract raw.other wrong.log
"$ingot" token create --scope read --name dashboard >/dev/null
"$ingot" run --service nightly -- true

# Since version 6: a hole, a skipped copy and a retention that names its time. The requests below leave keys.
for name in holed.log copy.log; do
  { head -c 200000 /dev/zero && echo after; } | "$ingot" land raw.files - --source-name "$name" --copies skip
done
"$ingot" sql "CREATE TABLE visits (n INT, born TIMESTAMP, seen TIMESTAMP)"
"$ingot" table retention set visits 30d --by seen

# Also a replaced file, a retracted line, a row that waits for its partner, and a generation that is kept for `why`.
"$ingot" sql "
  CREATE BRONZE TABLE raw.uses; CREATE TABLE priced (n INT); CREATE TABLE billed (n INT);
  CREATE TABLE prices (item INT PRIMARY KEY, n INT); INSERT INTO prices VALUES (1, 10), (2, 20);
  CREATE TASK price AS
    INSERT INTO priced SELECT n FROM raw.uses u JOIN prices ON item = entry::INT WHERE u.ingest_ms > :parent_version;
  CREATE TRIGGER on_uses ON raw.uses EXECUTE price"
echo 1 | "$ingot" land raw.uses - --source-name uses.log
"$ingot" sql "INSERT INTO billed SELECT sum(n) FROM priced"
printf '2\n3\n4\n' | "$ingot" land raw.uses - --source-name uses.log --replace
"$ingot" retract raw.uses --where "entry = '4'"

# And materialized views with each kind of state, one of them behind, and a table whose columns have been altered.
"$ingot" sql "
  CREATE TABLE calls (id INT, who VARCHAR, unused INT, secs INT); INSERT INTO calls VALUES (1, 'ann', 0, 5), (1, 'ann', 0, 5);
  ALTER TABLE calls DROP COLUMN unused; ALTER TABLE calls RENAME COLUMN secs TO seconds;
  ALTER TABLE calls ALTER COLUMN seconds TYPE BIGINT;
  CREATE MATERIALIZED VIEW unique_calls AS SELECT DISTINCT ON (id) * FROM calls;
  CREATE MATERIALIZED VIEW talk AS
    SELECT who, sum(seconds) AS seconds, count(DISTINCT seconds) AS lengths, max(seconds) AS longest FROM unique_calls GROUP BY who"
"$ingot" sql --tasks none "INSERT INTO calls VALUES (1, 'ann', 5), (2, 'ann', 7)"

# And shredded lines in each notation, with a named time, beside a table that stays plain.
"$ingot" sql "CREATE BRONZE TABLE raw.timed WITH (time = '\$.at'); CREATE BRONZE TABLE raw.plain WITH (layout = 'plain')"
for n in $(seq 300); do
  printf '{"at":"2026-03-01T00:%02d:%02d.%dZ","id":"%08x", "o":{"n":%d.50,"k%d":[%d]},"w":"w%d"}\n' \
    $((n / 60)) $((n % 60)) $((n * n * n)) $((n * 7654321)) "$n" "$n" "$n" $((n % 3))
done >timed.log
echo 'no JSON' >>timed.log
for table in raw.timed raw.plain; do
  # shellcheck disable=SC2094  # The option only names the source.
  "$ingot" land "$table" - --source-name timed.log --tasks none <timed.log
done

# And a transaction of several steps, and a view in PostgreSQL's dialect.
"$ingot" sql --tasks none "CREATE TABLE purses (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO purses VALUES (1, 7), (2, 0);
  BEGIN; UPDATE purses SET n = 3 WHERE id = 2; UPDATE purses SET n = n - (SELECT n FROM purses WHERE id = 2) WHERE id = 1; COMMIT;
  CREATE VIEW halves AS SELECT n / 2 AS half FROM purses WHERE id = 2 AS IN POSTGRESQL"

# And a container's log, in which each stream has a message that is still open.
printf '2026-03-01T12:00:00Z %s\n' 'stdout F one' 'stdout F two' 'stderr P oh' 'stdout F  at x' | tee pod.log |
  "$ingot" land raw.pod - --source-name pod.log --split cri --multiline '^\S' --tasks none

# Sends a log and a line, both saying $2, to a server with the roles $1.
send() {
  "$ingot" serve --roles "$1" --http-port 0 --grpc-port 0 2>served &
  until address=$(grep -oP '"http":"\K[^"]+' served); do sleep 0.1; done
  curl -sSf "$address/v1/logs" -H 'Content-Type: application/json' -o /dev/null \
    -d '{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"timeUnixNano":"1772323200000000001","body":{"stringValue":"'"$2"'"}}]}]}]}'
  curl -sSf "$address/api/v1/lines/raw.other" -o /dev/null -d "$2"
  kill $! && wait $!
  rm served
}
send ingest,nursery published
send ingest waiting

tar --owner=0 --group=0 --exclude=locks -cJf "$archive" lake log export.json timed.log pod.log
