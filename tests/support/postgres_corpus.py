"""Statements that are sent both to Ingot and to a real PostgreSQL. Each is in the list for what must come of it."""

SET_UP = [
    """CREATE TABLE things (id int PRIMARY KEY, i int, b bigint, n numeric(9,2), f float, s text, ok boolean, d date,
                            ts timestamp, tz timestamptz, raw bytea, ints int[], doc json)""",
    r"""INSERT INTO things VALUES
        (1, 7, 9000000000, 2.50, 2.5, 'db error: 50% of a_b', true, '2026-03-01', '2026-03-01 14:05:06.789+01',
         '2026-03-01 14:05:06.789+01', '\x00ff6162', '{1,2,3}', '{"a": 1, "b": [true, "x"], "c": null}'),
        (2, -7, -5, -0.05, 1e15, E'Naïve\nC:\\Temp', false, '2000-12-31', '2000-12-31 00:00:00',
         '2000-12-31 23:30:00-02', 'a\\b\001', '{}', '[]'),
        (3, 2, 2, 1234567.89, -3, '', NULL, '2021-01-03', '2021-01-03 23:59:59.9999996', '2021-01-03', '', '{NULL,5}',
         '"text"'),
        (4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)""",
    "CREATE VIEW halves AS SELECT id, i / 2 AS half, s ~ 'error' AS is_error, ts, raw FROM things",
    """CREATE TABLE stock (item text, shop int, n numeric(9,2) NOT NULL CHECK (n >= 0.5), tags text[], seen timestamp,
                           share float, PRIMARY KEY (shop, item))""",
    "INSERT INTO stock VALUES ('pen', 1, 2.5, '{a}', '2026-03-01', 0.1)",
    "CREATE TABLE written (k int PRIMARY KEY, ts timestamp, tz timestamptz, d date, raw bytea, ints int[], s text)",
]


def of_each_thing(expressions: str) -> list[str]:
    return [f"SELECT {line} FROM things ORDER BY id" for line in lines(expressions)]


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.strip().splitlines()]


# The columns have the same names, and the rows the same values.
SAME = [
    *of_each_thing(r"""
        id, i, b, n, f, s, ok, d, ts, tz, raw, ints, doc
        i / 2
        b / i
        i / '2'
        i / 2.0
        n / 2
        n / 3
        i / 3.0
        b / 7.0
        100.0 * i / id
        round(n / 7, 2)
        i / 7.0 * 7 > i
        round((n / 7) * (i / 3.0) * (i / 3.0) * (i / 3.0), 9)
        b / 1024.0 / 1024 > 0
        coalesce(i / 4.0, 0::numeric)
        coalesce(0.25, sum(n * 100) OVER (), round(i / 3.0))
        CASE WHEN ok THEN i / 3.0 ELSE sum(n) OVER () END
        CASE WHEN ok THEN (i / 3.0)::numeric(38,2) ELSE 0 END
        greatest(i / 3.0, floor(i / 3.0))
        ARRAY[i / 4.0, round(i / 4.0)]
        1.1 ^ 2 = 1.21
        round(1000 * 1.05 ^ abs(i), 2)
        power(2.0, i)
        2 ^ 0.5
        round(sqrt(6.25))
        sqrt(abs(i) + 0.5)
        ln(abs(n))
        log(abs(n))
        log(2, 8)
        exp(1.0)
        exp(i)
        0.1::real + i
        floor(f::real)
        ceil(f::real)
        trunc(f::real)
        0.1::real * n
        0.1::real * 0.1::real
        (f / 25)::real = 0.1
        (f / 25)::real BETWEEN 0 AND 0.1
        (f / 25)::real IN (0.1)
        (f / 25)::real IN (0.1, 0.2)
        nullif((f / 25)::real, 0.1)
        (f / 25)::real::numeric
        (f / 7e14)::float8::numeric(30,20)
        (f / 3)::numeric
        1.005::float8::numeric(9,2)
        'infinity'::float8 * f > 0
        f / 2
        i % 3
        mod(b, i)
        n % 1
        i / nullif(i - 2, 0)
        CASE WHEN i <> 2 THEN 10 / (i - 2) END
        i / (SELECT max(i) FROM things)
        i ^ 2
        -2 ^ 2
        power(i, 3)
        abs(i) << 2
        i / 1e1
        2.5e0::int
        n < '2.504'
        i & 3
        abs(i)
        round(f)
        round(n)
        round(n, 1)
        round(i) / 2
        round(i, 1) / 2
        floor(i) / 2
        ceil(n)
        trunc(n, 1)
        sign(n) / 2
        gcd(i, 14)
        to_hex(i * 100)
        to_hex(b)
        greatest(i, 0, NULL)
        least(i, b)
        coalesce(n, 0)
        f::bigint
        n::int
        n::numeric(9,1)
        0.1::float
        CAST(n AS float)
        ok::int
        'yes'::boolean
        ' 12 '::int
        f::text
        (f / 3)::text
        n::text
        (n * 0.1)::numeric(12,3)::text
        ok::text
        ts::text
        tz::text
        raw::text
        s::varchar(4)
        'abcdef'::varchar(2)
        (interval '1 year 2 months -3 days 4 hours')::text
        s || i
        s || NULL
        f || s
        concat(s, i, ok, f, NULL)
        concat_ws('-', i, NULL, ok)
        s ~ 'error'
        s ~ '^db.*b$'
        s ~ 'e.C'
        s !~ 'error'
        s ~* 'ERROR'
        s !~* 'ERROR'
        s ~ '\yerror\y'
        s ~ '\berror'
        s ~ '\d+%'
        'db' ~ left(s, 1)
        s SIMILAR TO 'db%(a|c)_b'
        s NOT SIMILAR TO 'db.*'
        s LIKE '%50\%%'
        s LIKE '%a\_b'
        s LIKE '%\\Temp'
        s NOT LIKE '%\%%'
        s ILIKE 'DB%\_B'
        s LIKE '%!%%' ESCAPE '!'
        s LIKE s
        regexp_replace(s, 'r+', '<\&>')
        regexp_replace(s, '(E)(r)', '\2\1', 'gi')
        regexp_replace(s, 'error|db', '', 'g')
        regexp_replace(s, 'e.C', '\x')
        regexp_split_to_array(s, '\s+')
        regexp_split_to_array(s, ' *')
        regexp_split_to_array(s, '')
        regexp_replace(s, 'e|er|err', '')
        regexp_replace(s, 'r*', 'X', 'g')
        regexp_replace(s, 'r*(ro)?', 'X', 'g')
        regexp_replace(s, '(er)?(error)?:?', '[\1\2]', 'g')
        regexp_replace(s, 'd.*r\w*?', 'X')
        regexp_replace(s, '^.*?(\d+).*$', '\1')
        substring(s FROM 'e(.*?)r')
        substring('aab' FROM 'a*(?:ab)?')
        substring(s FROM '\d+')
        substring(s FROM '(\w+):')
        substring(s FROM 0 FOR 3)
        substring(s, -1, 4)
        substr(s, i)
        substr(s, i, 2)
        substr(s, (SELECT min(i) + 6 FROM things), i * i)
        substring(s FROM '(x)?b')
        split_part(s, '', 1)
        substring(s FROM 2 FOR 3)
        left(s, i)
        right(s, i)
        split_part(s, ' ', 2)
        split_part(s, ' ', -1)
        position('r' IN s)
        strpos(s, 'zz')
        length(s)
        octet_length(s)
        octet_length(raw)
        upper(s)
        trim(s)
        trim(leading 'db' FROM s)
        lpad(s, 5, '*')
        replace(s, 'r', 'R')
        translate(s, 'dbe', 'D')
        reverse(s)
        repeat(s, i)
        starts_with(s, 'db')
        md5(s)
        sha256(raw)
        string_to_array(s, ' ')
        raw = '\x00ff6162'
        raw || '\x01'
        '\x00ff6162'::bytea
        'a\000\\'::bytea
        E'\\x00ff'::bytea
        E'a\tb\'c'
        ts = '2026-03-01 14:05:06.789+09'
        tz = '2026-03-01 22:05:06.789+09'
        ts BETWEEN '2026-03-01 14:00+05' AND '2026-03-01 15:00+05'
        ts IN ('2000-12-31 00:00:00-08', '2001-01-01')
        d = '2026-03-01 +01'
        coalesce(ts, '2026-01-01 00:30+01')
        CASE WHEN ok THEN ts ELSE '2026-01-01 00:30+01' END
        '2026-03-01T00:30:00+02:00'::timestamp
        timestamp '2026-03-01 00:30:00 Europe/Berlin'
        '2026-03-01 00:30:00 Europe/Berlin'::timestamptz
        '2026-03-01 00:30+02'::date
        (d || ' 00:30:00+02')::timestamp
        (d || ' 00:30:00+02')::timestamptz
        ts::date
        ts::time
        '12:00:00.1234567'::time
        '12:00:09.9999997+01'::timetz
        ts::time = '14:05:06.7889999'
        interval '1.1234567 seconds'
        interval '1 day -00:00:01.1234567'
        interval '1.3 years'
        interval '-0.1234567 hours'
        interval '.5 years'
        (i / 7.0 || ' hours')::interval
        (i / 9.0 || ' days')::interval
        ts::timestamp(0)
        '2026-03-01 12:00:00.5555'::timestamp(3)
        current_date > d
        d + 1
        d - date '2000-01-01'
        d + interval '1 month'
        ts - timestamp '2000-01-01'
        interval '1 day' / 2
        interval '1 hour' * 1.5
        interval '1' day
        age(ts, timestamp '2000-01-31')
        tz AT TIME ZONE 'Europe/Berlin'
        ts AT TIME ZONE 'America/New_York'
        extract(year FROM d)
        extract(hour FROM ts) / 4
        extract(second FROM ts)
        extract(milliseconds FROM tz)
        extract(microseconds FROM ts)
        extract(epoch FROM tz)
        extract(epoch FROM tz) * 1000
        (extract(epoch FROM ts) * 1e9)::bigint
        b * 1e10
        extract(epoch FROM interval '1 year 1 month 1.5 seconds')
        extract(dow FROM d)
        extract(isodow FROM d)
        extract(doy FROM d)
        extract(week FROM d)
        extract(isoyear FROM d)
        extract(century FROM d)
        floor(extract(epoch FROM ts) / 300) * 300
        floor(extract(epoch FROM tz) / 7) / 2
        floor(extract(epoch FROM ts) / 0.5)
        date_part('second', ts)
        date_part('month', d) / 2
        date_trunc('week', ts)
        date_trunc('hour', tz)
        date_trunc('month', d)
        date_trunc('century', ts)
        to_timestamp(i)
        make_date(2026, 2, abs(i))
        to_char(ts, 'YYYY-MM-DD"T"HH24:MI:SS.MS')
        to_char(tz, 'Dy, DD Mon YY HH12:MI:SS.US am TZ OF')
        to_char(d, 'Day MONTH FMMonth FMDD, Q IYYY-IW-ID DDD D WW')
        to_char(n, '9,999,990.00')
        to_char(n, 'FM9G999G999D99')
        to_char(n, '999.9')
        to_char(f, '9')
        to_char(i, '000')
        to_char(i, 'FM999')
        ints[1]
        ints[0]
        ints[-1]
        ints[i]
        ints[2:]
        ints[-1:2]
        ints[1:-1]
        array_length(ints, 1)
        cardinality(ints)
        ints || 4
        ints || ARRAY[4]
        ints || '{4,5}'
        array_append(ints, 4)
        array_position(ints, 5)
        array_to_string(ints, ',')
        array_to_string(ARRAY[ok], ',') || array_to_string(ARRAY[f], ',')
        ARRAY[n, 1.25]
        ints = '{1,2,3}'
        ints @> '{1}'
        ints <@ ints
        '{1,NULL}'::int[]
        '{"a b",c}'::text[]
        2 = ANY(ints)
        i = ANY('{7,2}')
        i <> ALL('{7,NULL}')
        i = ANY('{}')
        ARRAY[i, 1]
        (i, b) = (NULL, NULL)
        (i, id) < (7, 1)
        (i, id) IN ((7, 1), (NULL, 4))
        (i, id) IS NOT NULL
        i IS DISTINCT FROM 7
        i NOT IN (7, NULL)
        doc->>'a'
        doc->'b'->>1
        doc->'b'
        doc->'b'->0
        doc->'c' IS NULL
        json_build_object('i', i, 's', s)
        json_build_object('ts', ts, 'tz', tz, 'd', d, 'raw', raw)->>'tz'
        to_json(ts)
        to_json(raw)
        to_json(interval '1 month')
        array_to_json(ARRAY[tz])
        to_json((i, ts))
        doc->>s
        i AS Total, b AS "Big"
        true
        NULL
        (SELECT max(i) FROM things)
        EXISTS (SELECT 1)
        rank() OVER (ORDER BY i DESC)
        sum(i) OVER (ORDER BY id) / 4
        first_value(s) OVER (ORDER BY n DESC)
    """),
    *lines(r"""
        SELECT id FROM things ORDER BY i
        SELECT id FROM things ORDER BY i DESC
        SELECT id FROM things ORDER BY ts DESC LIMIT 2
        SELECT id FROM things ORDER BY i DESC NULLS LAST
        SELECT i FROM things UNION SELECT 1 ORDER BY 1 DESC
        SELECT DISTINCT ON (ok) ok, id FROM things ORDER BY ok DESC, id
        SELECT array_agg(i ORDER BY i DESC), string_agg(s, ',' ORDER BY id) FROM things
        SELECT count(*), sum(i), min(s), max(ts), bool_and(ok) FROM things
        SELECT sum(i) / count(*) AS whole, sum(b) / 2 AS exact FROM things WHERE i > 0
        SELECT s / 2 FROM (SELECT sum(i) AS s FROM things WHERE i > 0) t
        SELECT sum(i) / count(*) FROM things WHERE false
        SELECT avg(i), round(avg(i)), avg(i)::int AS whole FROM things WHERE i > 0
        SELECT avg(f), sum(n) FILTER (WHERE n > 0) FROM things
        SELECT avg(i) AS i, avg(n) AS n, avg(b) AS b, round(stddev(n), 2) FROM things
        SELECT round(stddev_pop(x)), stddev_pop(x)::int AS whole FROM (VALUES (0), (5)) t(x)
        SELECT sum(x) FROM (VALUES (0.1::real), (0.2::real)) t(x)
        SELECT avg(n) FROM things UNION ALL SELECT sum(n) FROM things ORDER BY 1
        WITH t AS (SELECT sum(n) s, avg(n) a FROM things) SELECT t.s FROM t UNION ALL SELECT a FROM t ORDER BY s
        SELECT count(*) FROM (SELECT current_date, sum(i) FROM things UNION ALL SELECT current_date, 1) t
        SELECT sum(x) FROM things, LATERAL (SELECT i UNION ALL SELECT id) t(x)
        SELECT sum(id) FROM things WHERE 7 IN (SELECT i FROM stock)
        SELECT x FROM (VALUES (0.25), (1::numeric), (round(7 / 2.0))) t(x)
        SELECT 0.25 IN (SELECT round(i / 30.0) FROM things WHERE i > 0)
        SELECT 0.255 AS x UNION ALL SELECT * FROM (SELECT 1.25::numeric(38,2)) t ORDER BY 1
        SELECT x FROM (VALUES (0.255), (1.25::numeric(38,2))) t(x)
        SELECT 0.255 IN (SELECT 0.26::numeric(38,2)) AS found, lag(1.5, 1, 0.255) OVER ()
        SELECT row_to_json(t) FROM (SELECT id, ts, ARRAY[tz] AS "@all" FROM things ORDER BY id) t
        SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY i), mode() WITHIN GROUP (ORDER BY id / 2) FROM things
        SELECT i / 5, count(*) FROM things GROUP BY i / 5 HAVING sum(id) > 1 ORDER BY count DESC, 1
        SELECT generate_series(1, 3)
        SELECT sum(g) / 2 FROM generate_series(1, 5) g
        SELECT sum(generate_series) / 2 FROM generate_series(1, 5::bigint)
        SELECT g FROM generate_series(1, 5, 2) g
        SELECT u FROM unnest(ARRAY[3, 1]) AS u
        SELECT regexp_split_to_table('a,b', ',')
        SELECT * FROM (VALUES (1, 'a'), (2, 'b')) v
        VALUES (1, 2)
        WITH RECURSIVE r(n) AS (SELECT 100 UNION ALL SELECT n / 3 FROM r WHERE n > 0) SELECT n FROM r
        WITH c AS (SELECT count(*) FROM things) SELECT count FROM c
        SELECT id, half, is_error FROM halves ORDER BY id
        SELECT id FROM halves WHERE ts = '2026-03-01 14:05:06.789-05' AND raw = '\x00ff6162'
    """),
]

# The numbers agree to 12 digits. PostgreSQL gives more places than Ingot's types have.
CLOSE = [
    *of_each_thing("""
        i / 30000000.0
        100.0 * i / b
        ln(1.0000001)
        i / 1024.0 / 1024 / 1024 / 1024
        i / 1e9 / 3600
        (n / 7) * (i / 3.0)
        sqrt(abs(i) / 3.0)
        log(abs(i))
        (f / 7e4)::numeric
    """),
    "SELECT avg(id::bigint / 2), avg(b + 1700000000000000000), stddev(i), var_pop(i) FROM things",
]

# With the SQLSTATE that both give.
FAILING = {
    "SELECT i / 0 FROM things": "22012",
    "SELECT 10 / (i - 2) FROM things": "22012",
    "SELECT b % (i - 2) FROM things": "22012",
    "SELECT n / 0 FROM things": "22012",
    "SELECT n % 0 FROM things": "22012",
    "SELECT f / 0 FROM things": "22012",
    "SELECT interval '1 day' / 0": "22012",
    "SELECT 2147483647 + i FROM things": "22003",
    "SELECT '1.5'::int": "22P02",
    "SELECT f * 1e300 FROM things": "22003",
    "SELECT 1e308::float8 + 1e308::float8": "22003",
    "SELECT f / 1e-300 FROM things": "22003",
    "SELECT 1e-300::float8 * 1e-300::float8": "22003",
    "SELECT 1e30::real * 1e30::real": "22003",
    "SELECT 10 ^ 400": "22003",
    "SELECT exp(1000)": "22003",
    "SELECT exp(-1000)": "22003",
    "SELECT '1e400'::float8": "22003",
    "SELECT '1e-50'::real": "22003",
}

# PostgreSQL answers these. Ingot's error has the given words.
REFUSED = {
    "SELECT 'a'::char(3)": "char(n)",
    "SELECT ints::text FROM things": "an array as text",
    "SELECT '{{1},{2}}'::int[]": "several dimensions",
    "SELECT format('%s', 1)": "format",
    "SELECT regexp_matches('a1', '\\d')": "regexp_matches",
    "SELECT regexp_replace('abc', '(a|ab)', '')": "alternatives",
    "SELECT substring('a12' FROM '.*?(\\d+)')": "after a lazy one",
    "SELECT regexp_replace('a', 'a', 'b', 'n')": "flag",
    "SELECT 'ab' ~ 'a(?=b)'": "look-around",
    "SELECT 'aa' ~ '(a)\\1'": "escape",
    "SELECT '\\x00ff' UNION ALL SELECT raw FROM things": "set operation",
    "SELECT x'1F'": "notation",
    "SELECT 0x1F": "notation",
    "SELECT 5::bit(4)": "bit string",
    "SELECT 5 # 3": "syntax error",
    "SELECT '{}'::jsonb": "jsonb",
    "SELECT initcap('a')": "initcap",
    "SELECT ts AT TIME ZONE '+02' FROM things": "time zone",
    "SELECT '2026-07-01 12:00 PST'::timestamptz": "time zone",
    "SELECT to_char(d, 'DDth') FROM things": "to_char",
    "SELECT to_char(n, 'L999') FROM things": "to_char",
    "SELECT to_char(interval '1 hour', 'HH24')": "to_char",
    "SELECT i / 3.0 / b / b FROM things": "keep too little",
    "SELECT 0.3 ^ 40": "keep too little",
    "SELECT b / 0.000000001 FROM things": "cast an operand to float8",
    "SELECT 10.0 ^ 20": "cast an operand to float8",
    "SELECT ARRAY[[1, 2], [3, 4]]": "several dimensions",
    "SELECT array_agg(ARRAY[id]) FROM things": "several dimensions",
    "SELECT (id, s) FROM things": "a row as a column",
    "SELECT (id, s)::text FROM things": "a row as text",
    "SELECT doc->>'$.a' FROM things": "an arrow for each step",
    "SELECT doc->>('$.' || id) FROM things": "an arrow for each step",
    "SELECT ts::timestamp(1) FROM things": "precision",
    "SELECT ts - '2000-01-01' FROM things": "explicit type casts",
    "SELECT i << 2 FROM things": "negative",
}
