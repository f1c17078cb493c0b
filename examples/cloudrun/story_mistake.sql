-- For story.sh, after silver.sql: the stderr task with a mistake, and a table below it that inherits the mistake.

-- A quarter of the lines have their message in jsonPayload, which this leaves out.
CREATE OR REPLACE TASK ops.load_stderr AS
    INSERT INTO ops.stderr_log
    SELECT CAST(entry->>'timestamp' AS TIMESTAMP), CAST(entry->>'receiveTimestamp' AS TIMESTAMP),
           entry->>'insertId', entry->>'labels', entry->>'logName', entry->>'resource', entry->>'severity',
           NULL, entry->>'textPayload', entry->>'sourceLocation'
      FROM raw_logs.stderr
     WHERE ingest_ms > :parent_version AND entry IS JSON OBJECT;

CREATE TABLE ops.failures (cause VARCHAR PRIMARY KEY, times BIGINT);
CREATE TASK ops.count_failures AS
    MERGE INTO ops.failures AS known
    USING (SELECT split_part(coalesce(json_payload->>'message', text_payload), ': ', -1) AS cause, count(*) AS times
             FROM ops.stderr_log
            WHERE ingest_ms > :parent_version AND coalesce(json_payload, text_payload) IS NOT NULL
            GROUP BY cause) AS fresh
       ON known.cause = fresh.cause
     WHEN MATCHED THEN UPDATE SET times = known.times + fresh.times
     WHEN NOT MATCHED THEN INSERT VALUES (fresh.cause, fresh.times);
CREATE TRIGGER on_stderr_log ON ops.stderr_log EXECUTE ops.count_failures;
