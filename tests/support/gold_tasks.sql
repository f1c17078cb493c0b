-- The example's gold.sql as tasks, which must give the same rows. Run after its silver.sql.

CREATE TABLE ops.audit_log (event_timestamp TIMESTAMP, kind VARCHAR, account VARCHAR, action VARCHAR, target VARCHAR);
CREATE TASK ops.split_audit AS
    INSERT INTO ops.audit_log
    SELECT event_timestamp, json_payload->>'eventType', json_payload->>'account',
           json_payload->>'action', json_payload->>'target'
      FROM ops.stdout_log VERSION AS OF :current_version
     WHERE ingest_ms > :parent_version AND json_payload->>'eventType' IN ('audit', 'catalog', 'policy');
CREATE TRIGGER on_stdout_audit ON ops.stdout_log EXECUTE ops.split_audit;

-- The source may deliver an entry twice; its timestamp and insert id identify it.
CREATE TABLE billing.events (
    event_timestamp TIMESTAMP, insert_id VARCHAR,
    account VARCHAR NOT NULL, sku VARCHAR, amount_micros BIGINT NOT NULL,
    PRIMARY KEY (event_timestamp, insert_id)
);
CREATE TASK billing.split_events AS
    INSERT INTO billing.events
    SELECT event_timestamp, insert_id, json_payload->>'account', json_payload->>'sku',
           CAST(json_payload->>'amountMicros' AS BIGINT)
      FROM ops.stdout_log VERSION AS OF :current_version
     WHERE ingest_ms > :parent_version AND json_payload->>'eventType' = 'billing'
        ON CONFLICT DO NOTHING;
CREATE TRIGGER on_stdout_billing ON ops.stdout_log EXECUTE billing.split_events;

-- Each run appends a new version of the invoices it touches.
CREATE TABLE billing.invoices (account VARCHAR, day DATE, events BIGINT, amount_micros BIGINT, PRIMARY KEY (account, day));
CREATE TASK billing.roll_up AS
    MERGE INTO billing.invoices AS invoice
    USING (SELECT account, CAST(event_timestamp AS DATE) AS day, count(*) AS events, sum(amount_micros) AS amount_micros
             FROM billing.events VERSION AS OF :current_version
            WHERE ingest_ms > :parent_version
            GROUP BY account, day) AS fresh
       ON invoice.account = fresh.account AND invoice.day = fresh.day
     WHEN MATCHED THEN UPDATE SET events = invoice.events + fresh.events,
                                  amount_micros = invoice.amount_micros + fresh.amount_micros
     WHEN NOT MATCHED THEN INSERT VALUES (fresh.account, fresh.day, fresh.events, fresh.amount_micros);
CREATE TRIGGER on_billing_events ON billing.events EXECUTE billing.roll_up;
