-- nginx's access log in its default format, `combined`:
-- $remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent"

CREATE BRONZE TABLE nginx.raw;

CREATE TABLE nginx.requests (
    time TIMESTAMP NOT NULL, client VARCHAR NOT NULL, user_name VARCHAR,
    request VARCHAR, method VARCHAR, path VARCHAR, query VARCHAR, protocol VARCHAR,
    status SMALLINT NOT NULL, bytes BIGINT, referer VARCHAR, agent VARCHAR
);

CREATE OR REPLACE TASK nginx.parse AS
    INSERT INTO nginx.requests
    WITH matched AS (
        -- Within quotes, nginx writes a quote as \x22 and Apache as \". Neither ends the value.
        SELECT regexp_extract(entry,
                   '^(\S+) - ([^"\[]*) \[([^"\[\]]+)\] "((?:[^"\\]|\\.)*)" (\d{3}) (\d+|-)'
                       || ' "((?:[^"\\]|\\.)*)" "((?:[^"\\]|\\.)*)" *$',
                   ['client', 'user_name', 'time', 'request', 'status', 'bytes', 'referer', 'agent']) AS m
          FROM nginx.raw WHERE ingest_ms > :parent_version
    ), checked AS (
        -- Without a match every group is ''. The error makes the line a reject.
        SELECT CASE WHEN m.client <> '' THEN m ELSE error('not in the combined format') END AS f FROM matched
    ), split AS (
        -- A client may send anything. That is still a request, though without a method or a path.
        SELECT f, regexp_extract(f.request, '^([A-Z_-]+) +([^ ?]+)(?:\?(\S*))?(?: +(HTTP/[\d.]+))?$',
                                 ['method', 'path', 'query', 'protocol']) AS r
          FROM checked
    )
    SELECT strptime(f.time, '%d/%b/%Y:%H:%M:%S %z'), f.client, nullif(f.user_name, '-'),
           nullif(nullif(f.request, ''), '-'),
           nullif(r.method, ''), nullif(r.path, ''), nullif(r.query, ''), nullif(r.protocol, ''),
           f.status, nullif(f.bytes, '-'), nullif(f.referer, '-'), nullif(f.agent, '-')
      FROM split;

CREATE TRIGGER on_nginx ON nginx.raw EXECUTE nginx.parse;
