-- Syslog lines in the manner of RFC 3164, which have neither a year nor a zone:
-- <priority>Mmm dd hh:mm:ss host program[pid]: message
-- Files usually lack the priority, and some lines lack the program or the pid.

CREATE BRONZE TABLE syslog.raw;

CREATE TABLE syslog.messages (
    time TIMESTAMP NOT NULL, local_time TIMESTAMP NOT NULL, ambiguous BOOLEAN NOT NULL,
    host VARCHAR NOT NULL, program VARCHAR, pid BIGINT,
    facility TINYINT CHECK (facility <= 23), severity TINYINT, message VARCHAR NOT NULL
);

CREATE OR REPLACE TASK syslog.parse AS
    INSERT INTO syslog.messages
    WITH matched AS (
        SELECT 'Europe/Berlin' AS zone,  -- Set this to the zone of the machines that wrote the lines.
               regexp_extract(entry,
                   '^(?:<(\d{1,3})>)?([A-Z][a-z]{2} [ \d]?\d \d\d:\d\d:\d\d) (\S*[^\s:]) '
                       || '(?:([^\s:\[]+)(?:\[(\d+)\])?:(?: |$))?(.*)$',
                   ['priority', 'stamp', 'host', 'program', 'pid', 'message']) AS m,
               -- No line is later than the date in its file's name, or else than its landing. A rebuild sees both as
               -- they were, unlike now(). The two days allow for zones and for clocks that run ahead.
               coalesce(try_strptime(regexp_extract(source, '-(20\d{6})[^/]*$', 1), '%Y%m%d'), epoch_ms(ingest_ms))
                   + INTERVAL 2 DAYS AS latest
          FROM syslog.raw WHERE ingest_ms > :parent_version
    ), checked AS (
        -- Without a match every group is ''. The error makes the line a reject.
        SELECT zone, latest, CASE WHEN m.stamp <> '' THEN m ELSE error('not an RFC 3164 line') END AS f FROM matched
    ), placed AS (
        -- A day that comes after `latest` in the calendar is last year's. 2000 stands in because it has a 29 February.
        SELECT zone, f, year(latest) - CAST(
                   strftime(strptime('2000 ' || f.stamp, '%Y %b %d %H:%M:%S'), '%m%d') > strftime(latest, '%m%d')
                   AS INTEGER) AS year
          FROM checked
    ), dated AS (
        SELECT zone, f, strptime(year || ' ' || f.stamp, '%Y %b %d %H:%M:%S') AS local_time FROM placed
    ), zoned AS (
        SELECT zone, f, local_time, timezone(zone, local_time) AS time FROM dated
    )
    -- When clocks go back an hour comes twice. `time` takes the second, and `ambiguous` says that it may be the first.
    SELECT time, local_time, timezone(zone, time - INTERVAL 1 HOUR) = local_time,
           f.host, nullif(f.program, ''), nullif(f.pid, ''),
           CAST(nullif(f.priority, '') AS INTEGER) // 8, CAST(nullif(f.priority, '') AS INTEGER) % 8, f.message
      FROM zoned;

CREATE TRIGGER on_syslog ON syslog.raw EXECUTE syslog.parse;
