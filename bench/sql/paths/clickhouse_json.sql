-- The queries of ingot.sql, on the tables of clickhouse_json_tables.sql.

-- name: cloudrun, one path
SELECT entry.resource.labels.service_name AS service, count(*) AS n FROM raw_logs.stdout GROUP BY ALL;

-- name: cloudrun, three paths
SELECT entry.httpRequest.requestMethod AS method, entry.severity AS severity, count(*) AS n,
       sum(entry.httpRequest.status) AS total
  FROM raw_logs.requests GROUP BY ALL;

-- name: cloudrun, filtered
SELECT entry.jsonPayload.account AS account, sum(entry.jsonPayload.amountMicros) AS total
  FROM raw_logs.stdout WHERE entry.jsonPayload.eventType = 'billing' GROUP BY ALL;

-- name: cloudrun, status 500 and above
SELECT count(*) AS n FROM raw_logs.requests WHERE entry.httpRequest.status >= 500;

-- name: cloudrun, a substring in one path
SELECT count(*) AS n FROM raw_logs.stdout WHERE entry.textPayload LIKE '%orders in 42%';

-- name: shapes, wide
SELECT entry.region AS region, sum(entry.count_30) AS total FROM raw_logs.wide GROUP BY ALL;

-- name: shapes, deep
SELECT entry.edge.mesh.service.handler.client.pool.driver.socket.peer.region AS region,
       sum(entry.edge.mesh.status) AS total
  FROM raw_logs.deep GROUP BY ALL;

-- name: bluesky, events by collection
SELECT entry.commit.collection AS collection, count(*) AS n
  FROM raw_logs.events GROUP BY ALL ORDER BY n DESC, collection;

-- name: bluesky, users by collection
SELECT entry.commit.collection AS collection, count(*) AS n, uniqExact(entry.did) AS users
  FROM raw_logs.events WHERE entry.kind = 'commit' AND entry.commit.operation = 'create'
 GROUP BY ALL ORDER BY n DESC, collection;

-- name: bluesky, events by hour
SELECT entry.commit.collection AS collection, toHour(fromUnixTimestamp64Micro(entry.time_us)) AS hour, count(*) AS n
  FROM raw_logs.events
 WHERE entry.kind = 'commit' AND entry.commit.operation = 'create'
   AND entry.commit.collection IN ('app.bsky.feed.post', 'app.bsky.feed.repost', 'app.bsky.feed.like')
 GROUP BY ALL ORDER BY hour, collection;

-- name: bluesky, first to post
SELECT entry.did AS did, min(fromUnixTimestamp64Micro(entry.time_us)) AS first_post
  FROM raw_logs.events
 WHERE entry.kind = 'commit' AND entry.commit.operation = 'create' AND entry.commit.collection = 'app.bsky.feed.post'
 GROUP BY ALL ORDER BY first_post, did LIMIT 3;

-- name: bluesky, longest active
SELECT entry.did AS did,
       date_diff('millisecond', min(fromUnixTimestamp64Micro(entry.time_us)),
                 max(fromUnixTimestamp64Micro(entry.time_us))) AS active_ms
  FROM raw_logs.events
 WHERE entry.kind = 'commit' AND entry.commit.operation = 'create' AND entry.commit.collection = 'app.bsky.feed.post'
 GROUP BY ALL ORDER BY active_ms DESC, did LIMIT 3;
