-- The raw tables of ClickHouse's JSON type, as someone who knows the data and the queries would declare them.
-- Every path that is queried has a type. No path is skipped, since Ingot keeps them all.

-- name: raw_logs.stdout
-- The keys below `scans` are ids. Without its hint, each would be a path of its own.
CREATE TABLE raw_logs.stdout (
    entry JSON(
        timestamp DateTime64(9), receiveTimestamp DateTime64(9), insertId String,
        logName LowCardinality(String), severity LowCardinality(String),
        labels.`commit-sha` LowCardinality(String), labels.instanceId LowCardinality(String),
        resource.type LowCardinality(String), resource.labels.configuration_name LowCardinality(String),
        resource.labels.location LowCardinality(String), resource.labels.project_id LowCardinality(String),
        resource.labels.revision_name LowCardinality(String), resource.labels.service_name LowCardinality(String),
        textPayload String,
        jsonPayload.eventType LowCardinality(String), jsonPayload.account LowCardinality(String),
        jsonPayload.action LowCardinality(String), jsonPayload.target LowCardinality(String),
        jsonPayload.sku LowCardinality(String), jsonPayload.amountMicros UInt32, jsonPayload.bytesBilled UInt64,
        jsonPayload.sql String, jsonPayload.scans String
    ) CODEC(ZSTD(1))
) ENGINE = MergeTree ORDER BY (entry.resource.labels.service_name, entry.timestamp);

-- name: raw_logs.requests
CREATE TABLE raw_logs.requests (
    entry JSON(
        timestamp DateTime64(9), receiveTimestamp DateTime64(9), insertId String,
        logName LowCardinality(String), severity LowCardinality(String),
        labels.`commit-sha` LowCardinality(String), labels.instanceId LowCardinality(String),
        resource.type LowCardinality(String), resource.labels.configuration_name LowCardinality(String),
        resource.labels.location LowCardinality(String), resource.labels.project_id LowCardinality(String),
        resource.labels.revision_name LowCardinality(String), resource.labels.service_name LowCardinality(String),
        trace String, spanId String, traceSampled Bool,
        httpRequest.requestMethod LowCardinality(String), httpRequest.status UInt16,
        httpRequest.protocol LowCardinality(String), httpRequest.userAgent LowCardinality(String),
        httpRequest.remoteIp LowCardinality(String), httpRequest.requestUrl String, httpRequest.latency String,
        httpRequest.requestSize UInt32, httpRequest.responseSize UInt32
    ) CODEC(ZSTD(1))
) ENGINE = MergeTree ORDER BY (entry.resource.labels.service_name, entry.timestamp);

-- name: raw_logs.wide
CREATE TABLE raw_logs.wide (
    entry JSON(
        time DateTime64(6), host LowCardinality(String), level LowCardinality(String),
        region LowCardinality(String), count_30 UInt32
    ) CODEC(ZSTD(1))
) ENGINE = MergeTree ORDER BY entry.time;

-- name: raw_logs.deep
CREATE TABLE raw_logs.deep (
    entry JSON(
        time DateTime64(6), id String, level LowCardinality(String), edge.mesh.status UInt16,
        edge.mesh.service.handler.client.pool.driver.socket.peer.region LowCardinality(String)
    ) CODEC(ZSTD(1))
) ENGINE = MergeTree ORDER BY entry.time;

-- name: raw_logs.events
-- The hints and the key that JSONBench gives ClickHouse.
CREATE TABLE raw_logs.events (
    entry JSON(
        max_dynamic_paths = 0, did String, time_us UInt64, kind LowCardinality(String),
        commit.collection LowCardinality(String), commit.operation LowCardinality(String)
    ) CODEC(ZSTD(1))
) ENGINE = MergeTree
ORDER BY (entry.kind, entry.commit.operation, entry.commit.collection, entry.did,
          fromUnixTimestamp64Micro(entry.time_us));
