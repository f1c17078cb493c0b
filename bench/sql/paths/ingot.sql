-- Queries on JSON paths in bronze. A name begins with its workload. DuckDB is asked in the same words.
-- Those of bluesky ask JSONBench's five questions, with ties broken.

-- name: cloudrun, one path
SELECT entry->>'$.resource.labels.service_name' AS service, count(*) AS n FROM raw_logs.stdout GROUP BY ALL;

-- name: cloudrun, three paths
SELECT entry->>'$.httpRequest.requestMethod' AS method, entry->>'severity' AS severity, count(*) AS n,
       sum(CAST(entry->>'$.httpRequest.status' AS INT64)) AS total
  FROM raw_logs.requests GROUP BY ALL;

-- name: cloudrun, filtered
SELECT entry->>'$.jsonPayload.account' AS account, sum(CAST(entry->>'$.jsonPayload.amountMicros' AS INT64)) AS total
  FROM raw_logs.stdout WHERE (entry->>'$.jsonPayload.eventType') = 'billing' GROUP BY ALL;

-- name: cloudrun, status 500 and above
SELECT count(*) AS n FROM raw_logs.requests WHERE CAST(entry->>'$.httpRequest.status' AS INT64) >= 500;

-- name: cloudrun, a substring in one path
SELECT count(*) AS n FROM raw_logs.stdout WHERE (entry->>'$.textPayload') LIKE '%orders in 42%';

-- name: shapes, wide
SELECT entry->>'region' AS region, sum(CAST(entry->>'count_30' AS INT64)) AS total FROM raw_logs.wide GROUP BY ALL;

-- name: shapes, deep
SELECT entry->>'$.edge.mesh.service.handler.client.pool.driver.socket.peer.region' AS region,
       sum(CAST(entry->>'$.edge.mesh.status' AS INT64)) AS total
  FROM raw_logs.deep GROUP BY ALL;

-- name: bluesky, events by collection
SELECT entry->>'$.commit.collection' AS collection, count(*) AS n
  FROM raw_logs.events GROUP BY ALL ORDER BY n DESC, collection;

-- name: bluesky, users by collection
SELECT entry->>'$.commit.collection' AS collection, count(*) AS n, count(DISTINCT entry->>'$.did') AS users
  FROM raw_logs.events WHERE (entry->>'$.kind') = 'commit' AND (entry->>'$.commit.operation') = 'create'
 GROUP BY ALL ORDER BY n DESC, collection;

-- name: bluesky, events by hour
SELECT entry->>'$.commit.collection' AS collection, hour(make_timestamp(CAST(entry->>'$.time_us' AS INT64))) AS hour,
       count(*) AS n
  FROM raw_logs.events
 WHERE (entry->>'$.kind') = 'commit' AND (entry->>'$.commit.operation') = 'create'
   AND (entry->>'$.commit.collection') IN ('app.bsky.feed.post', 'app.bsky.feed.repost', 'app.bsky.feed.like')
 GROUP BY ALL ORDER BY hour, collection;

-- name: bluesky, first to post
SELECT entry->>'$.did' AS did, min(make_timestamp(CAST(entry->>'$.time_us' AS INT64))) AS first_post
  FROM raw_logs.events
 WHERE (entry->>'$.kind') = 'commit' AND (entry->>'$.commit.operation') = 'create'
   AND (entry->>'$.commit.collection') = 'app.bsky.feed.post'
 GROUP BY ALL ORDER BY first_post, did LIMIT 3;

-- name: bluesky, longest active
SELECT entry->>'$.did' AS did,
       date_diff('millisecond', min(make_timestamp(CAST(entry->>'$.time_us' AS INT64))),
                 max(make_timestamp(CAST(entry->>'$.time_us' AS INT64)))) AS active_ms
  FROM raw_logs.events
 WHERE (entry->>'$.kind') = 'commit' AND (entry->>'$.commit.operation') = 'create'
   AND (entry->>'$.commit.collection') = 'app.bsky.feed.post'
 GROUP BY ALL ORDER BY active_ms DESC, did LIMIT 3;
