-- Syslog lines of any form that parse_syslog reads. The traditional form has neither a zone nor a year:
--   Mar  1 12:00:00 host program[pid]: message
-- So say in which zone such lines were written. Until then they are rejects.
--   INSERT INTO syslog.files (pattern, zone) VALUES ('%', 'UTC')

CREATE BRONZE TABLE syslog.raw;

-- Of the LIKE patterns that match a line's `source`, the longest counts. `last_day` is for old files: no line is later.
CREATE TABLE syslog.files (pattern VARCHAR PRIMARY KEY, zone VARCHAR NOT NULL, last_day DATE);

CREATE TABLE syslog.messages (
    time TIMESTAMP NOT NULL, local_time TIMESTAMP, ambiguous BOOLEAN NOT NULL,
    host VARCHAR NOT NULL, program VARCHAR, pid VARCHAR,
    facility TINYINT, severity TINYINT, data JSON, message VARCHAR NOT NULL
) WITH (time_column = time);

CREATE OR REPLACE TASK syslog.parse AS
    INSERT INTO syslog.messages
    WITH parsed AS (
        SELECT parse_syslog(entry) AS m, source, ingest_ms AS landed_ms,
               (SELECT arg_max({'zone': zone, 'last_day': last_day}, (length(pattern), pattern))
                  FROM syslog.files WHERE source LIKE pattern) AS file
          FROM syslog.raw WHERE ingest_ms > :parent_version
    ), checked AS (
        -- An error makes the line a reject.
        SELECT m, file.zone AS zone,
               CASE WHEN m IS NULL THEN error('not a syslog line')
                    WHEN m->>'time' IS NOT NULL THEN NULL
                    WHEN m->>'stamp' IS NULL THEN error('the line has no time')
                    WHEN file.zone IS NULL THEN error('the line has no zone; give its file one in syslog.files')
                    ELSE m->>'stamp' END AS stamp,
               -- No line is later than the day that was given, the date in its file's name, or its landing. A rebuild
               -- sees all three as they were. The two days allow for zones and for clocks that run ahead.
               coalesce(CAST(file.last_day AS TIMESTAMP),
                        coalesce(try_strptime(regexp_extract(source, '-(20\d{6})[^/]*$', 1), '%Y%m%d'),
                                 epoch_ms(landed_ms)) + INTERVAL 2 DAYS) AS latest
          FROM parsed
    ), placed AS (
        -- A day that comes after `latest` in the calendar is last year's. 2000 stands in because it has a 29 February.
        SELECT m, zone, stamp, year(latest) - CAST(
                   strftime(strptime('2000 ' || stamp, ['%Y %b %d %H:%M:%S', '%Y %b %d %H:%M:%S.%n']), '%m%d')
                   > strftime(latest, '%m%d') AS INTEGER) AS year
          FROM checked
    ), dated AS (
        SELECT m, zone, CAST(strptime(year || ' ' || stamp, ['%Y %b %d %H:%M:%S', '%Y %b %d %H:%M:%S.%n'])
                             AS TIMESTAMP) AS local_time
          FROM placed
    ), zoned AS (
        SELECT m, zone, local_time, timezone(zone, local_time) AS zoned_time FROM dated
    )
    -- When clocks go back an hour comes twice. `time` takes the second, and `ambiguous` says that it may be the first.
    SELECT coalesce(zoned_time, CAST(m->>'time' AS TIMESTAMP)), local_time,
           coalesce(timezone(zone, zoned_time - INTERVAL 1 HOUR) = local_time, false),
           m->>'host', m->>'program', m->>'pid', m->>'facility', m->>'severity', m->'data', m->>'message'
      FROM zoned;

CREATE TRIGGER on_syslog ON syslog.raw EXECUTE syslog.parse;
