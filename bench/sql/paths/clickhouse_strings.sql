-- The queries of ingot.sql, on lines kept as strings. Several paths are extracted as one tuple, to parse a line once.

-- name: cloudrun, one path
SELECT JSONExtractString(entry, 'resource', 'labels', 'service_name') AS service, count(*) AS n
  FROM raw_logs.stdout GROUP BY ALL;

-- name: cloudrun, three paths
SELECT e.httpRequest.requestMethod AS method, e.severity AS severity, count(*) AS n, sum(e.httpRequest.status) AS total
  FROM (SELECT JSONExtract(entry, 'Tuple(httpRequest Tuple(requestMethod String, status Int64), severity String)') AS e
          FROM raw_logs.requests)
 GROUP BY ALL;

-- name: cloudrun, filtered
SELECT e.account AS account, sum(e.amountMicros) AS total
  FROM (SELECT JSONExtract(entry, 'jsonPayload', 'Tuple(eventType String, account String, amountMicros Int64)') AS e
          FROM raw_logs.stdout)
 WHERE e.eventType = 'billing' GROUP BY ALL;

-- name: cloudrun, status 500 and above
SELECT count(*) AS n FROM raw_logs.requests WHERE JSONExtractInt(entry, 'httpRequest', 'status') >= 500;

-- name: cloudrun, a substring in one path
SELECT count(*) AS n FROM raw_logs.stdout WHERE JSONExtractString(entry, 'textPayload') LIKE '%orders in 42%';

-- name: shapes, wide
SELECT e.region AS region, sum(e.count_30) AS total
  FROM (SELECT JSONExtract(entry, 'Tuple(region String, count_30 Int64)') AS e FROM raw_logs.wide) GROUP BY ALL;

-- name: shapes, deep
SELECT e.service.handler.client.pool.driver.socket.peer.region AS region, sum(e.status) AS total
  FROM (SELECT JSONExtract(entry, 'edge', 'mesh', 'Tuple(status Int64, service Tuple(handler Tuple(client Tuple(
                   pool Tuple(driver Tuple(socket Tuple(peer Tuple(region String))))))))') AS e
          FROM raw_logs.deep)
 GROUP BY ALL;

-- name: bluesky, events by collection
SELECT JSONExtractString(entry, 'commit', 'collection') AS collection, count(*) AS n
  FROM raw_logs.events GROUP BY ALL ORDER BY n DESC, collection;

-- name: bluesky, users by collection
SELECT e.commit.collection AS collection, count(*) AS n, uniqExact(e.did) AS users
  FROM (SELECT JSONExtract(entry, 'Tuple(did String, kind String,
                                         commit Tuple(operation String, collection String))') AS e
          FROM raw_logs.events)
 WHERE e.kind = 'commit' AND e.commit.operation = 'create'
 GROUP BY ALL ORDER BY n DESC, collection;

-- name: bluesky, events by hour
SELECT e.commit.collection AS collection, toHour(fromUnixTimestamp64Micro(e.time_us)) AS hour, count(*) AS n
  FROM (SELECT JSONExtract(entry, 'Tuple(time_us Int64, kind String,
                                         commit Tuple(operation String, collection String))') AS e
          FROM raw_logs.events)
 WHERE e.kind = 'commit' AND e.commit.operation = 'create'
   AND e.commit.collection IN ('app.bsky.feed.post', 'app.bsky.feed.repost', 'app.bsky.feed.like')
 GROUP BY ALL ORDER BY hour, collection;

-- name: bluesky, first to post
SELECT e.did AS did, min(fromUnixTimestamp64Micro(e.time_us)) AS first_post
  FROM (SELECT JSONExtract(entry, 'Tuple(did String, time_us Int64, kind String,
                                         commit Tuple(operation String, collection String))') AS e
          FROM raw_logs.events)
 WHERE e.kind = 'commit' AND e.commit.operation = 'create' AND e.commit.collection = 'app.bsky.feed.post'
 GROUP BY ALL ORDER BY first_post, did LIMIT 3;

-- name: bluesky, longest active
SELECT e.did AS did,
       date_diff('millisecond', min(fromUnixTimestamp64Micro(e.time_us)),
                 max(fromUnixTimestamp64Micro(e.time_us))) AS active_ms
  FROM (SELECT JSONExtract(entry, 'Tuple(did String, time_us Int64, kind String,
                                         commit Tuple(operation String, collection String))') AS e
          FROM raw_logs.events)
 WHERE e.kind = 'commit' AND e.commit.operation = 'create' AND e.commit.collection = 'app.bsky.feed.post'
 GROUP BY ALL ORDER BY active_ms DESC, did LIMIT 3;
