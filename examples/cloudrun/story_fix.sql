-- For story.sh: the stderr task, with jsonPayload again. It applies to new lines only, until a rebuild.

CREATE OR REPLACE TASK ops.load_stderr AS
    INSERT INTO ops.stderr_log
    SELECT CAST(entry->>'timestamp' AS TIMESTAMP), CAST(entry->>'receiveTimestamp' AS TIMESTAMP),
           entry->>'insertId', entry->>'labels', entry->>'logName', entry->>'resource', entry->>'severity',
           entry->>'jsonPayload', entry->>'textPayload', entry->>'sourceLocation'
      FROM raw_logs.stderr
     WHERE ingest_ms > :parent_version AND entry IS JSON OBJECT;
