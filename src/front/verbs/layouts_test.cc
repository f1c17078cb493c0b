// Neither a layout, nor pruning, nor taking paths inside the scan, nor a merge may change an answer.
#include <gtest/gtest.h>

#include "base/core/text.h"
#include "intake/landing/restore.h"
#include "testing/support/random_lines.h"
#include "testing/support/test_lake.h"

namespace ingot {
namespace {

// @ stands for the table, P and Q for paths.
constexpr auto kLayoutQueries = std::to_array<std::string_view>({
    "SELECT right(source, 1), line, entry, entry->>P, entry->Q, entry IS JSON, entry IS JSON OBJECT, entry IS JSON "
    "ARRAY FROM @",
    "SELECT entry->>P, count(*), min(entry->>Q) FROM @ GROUP BY ALL",
    "SELECT line, TRY_CAST(entry->>P AS BIGINT), TRY_CAST(entry->>P AS INTEGER), TRY_CAST(entry->>P AS DOUBLE) FROM @",
    "SELECT line, TRY_CAST(entry->>P AS TIMESTAMP), TRY_CAST(entry->>P AS DECIMAL(30,3)), TRY_CAST(entry->>P AS BOOL) "
    "FROM @",
    "SELECT line, TRY_CAST(entry->>P AS TIMESTAMPTZ), TRY_CAST(entry->>P AS DATE), TRY_CAST(entry->>P AS UTINYINT) "
    "FROM @",
    "SELECT sum(CAST(entry->>P AS BIGINT)) FROM @",
    "SELECT max(CAST(entry->>P AS TIMESTAMP)) FROM @",
    "SELECT sum(CAST(entry->>P AS INTEGER)) FROM @ WHERE TRY_CAST(entry->>P AS INTEGER) IS NOT NULL",
    "SELECT sum(CASE WHEN regexp_full_match(entry->>P, '\\d{1,9}') THEN CAST(entry->>P AS BIGINT) END) FROM @",
    "SELECT line FROM @ WHERE CAST(entry->>P AS BIGINT) >= 800",
    "SELECT line FROM @ WHERE CAST(entry->>P AS INTEGER) BETWEEN 5 AND 40",
    "SELECT line FROM @ WHERE 7 = CAST(entry->>P AS BIGINT)",
    "SELECT line FROM @ WHERE CAST(entry->>P AS TIMESTAMP) < TIMESTAMPTZ '2026-03-01 00:03:00Z'",
    "SELECT line, entry FROM @ WHERE TRY_CAST(entry->>P AS BIGINT) > 850 AND entry->>Q IS NOT NULL",
    "SELECT line FROM @ WHERE TRY_CAST(entry->>P AS TIMESTAMP) >= '2026-03-01 00:05' OR entry->>P IS NULL",
    "SELECT line FROM @ WHERE entry->>P > '2026-03-01T00:04' AND entry->>P < 'h'",
    "SELECT line FROM @ WHERE entry->>P IN ('get', 'a\"b\\', '7', 'null', 'naïve 日本')",
    "SELECT line FROM @ WHERE entry->>P <> 'get' OR entry->>P IS NULL",
    "SELECT line FROM @ WHERE entry->>P LIKE '% took 7 %'",
    "SELECT line, entry FROM @ WHERE has_token(entry, 'post') AND (has_token(entry, '7') OR has_term(entry, 'red'))",
    "SELECT line, entry->P FROM @ WHERE has_term(entry, 'took 1 ms') OR has_term(entry, '日')",
    "SELECT right(source, 1), line, line_time(entry->>P, ingest_ms) < '2027-01-01' FROM @",
    "SELECT line FROM @ WHERE line_time(entry->>'t', ingest_ms) BETWEEN '2026-03-01 00:02' AND '2026-03-01 00:09'",
    "SELECT right(source, 1), line FROM @ WHERE line_time(entry->>'t', ingest_ms) > '2027-01-01'",
    "SELECT right(source, 1), line FROM @ ORDER BY least(line_time(entry->>'t', ingest_ms), '2027-01-01') DESC, "
    "source, line LIMIT 5",
    "SELECT right(source, 1), line FROM @ ORDER BY TRY_CAST(entry->>'t' AS TIMESTAMP) DESC, source, line LIMIT 5",
    "SELECT entry->>P FROM (FROM @ ORDER BY source DESC, line DESC LIMIT 9)",
    "WITH some_lines AS (FROM @ WHERE line % 3 = 0) SELECT line, entry->>P FROM some_lines",
    "WITH own AS (FROM @) SELECT a.entry->>P, b.entry->>P FROM own a LEFT JOIN own b ON a.line = b.line + 7 AND "
    "a.source = b.source",
    "SELECT a.line, b.entry IS JSON, b.entry->>Q FROM @ a FULL JOIN (FROM @ WHERE line < 4) b ON a.entry->>P = "
    "b.entry->>P",
    "SELECT TRY_CAST(entry->>P AS INT) FROM (SELECT entry FROM @ UNION ALL SELECT '{\"a\":5}' UNION ALL SELECT entry "
    "FROM @)",
    "WITH own AS NOT MATERIALIZED (SELECT line, CAST(entry->>P AS BIGINT) AS n FROM @) FROM own UNION ALL FROM own",
    "WITH own AS (SELECT TRY_CAST(entry->>P AS INT) AS n FROM @) FROM (FROM own UNION ALL FROM own) ORDER BY n LIMIT 9",
    "SELECT entry->>P FROM (SELECT DISTINCT entry FROM @)",
    "SELECT line, (SELECT count(*) FROM @ b WHERE b.entry->>P = a.entry->>Q) AS n FROM @ a WHERE line < 9",
    "SELECT right(source, 1), line, lag(entry->>P) OVER (ORDER BY source, line), entry->>Q FROM @",
    "SELECT inner_value->>'a' FROM (SELECT entry->P AS inner_value FROM @)",
});

constexpr auto kLayoutPaths = std::to_array<std::string_view>(
    {"'a'", "'b'", "'c'", "'n'", "'t'", "'é'", "'$.a.b'", "'$.b.n'", "'$.c.t'", "'$.a[1].a'"});

std::string WithAll(std::string sql, std::string_view mark, std::string_view text) {
  for (size_t at = 0; (at = sql.find(mark, at)) != std::string::npos; at += text.size())
    sql.replace(at, mark.size(), text);
  return sql;
}

// Which of several bad values an error names is not defined.
std::vector<std::string> AnswerOf(TestProcess& process, const std::string& sql, std::string_view table) {
  try {
    return process.Sql(std::format("SELECT CAST(r AS VARCHAR) FROM ({}) AS r ORDER BY ALL", WithAll(sql, "@", table)));
  } catch (const Error& error) {
    return {error.kind() == ErrorKind::kData ? "a bad value" : error.what()};
  }
}

void CompareLayouts(uint64_t seed) {
  std::mt19937_64 random(seed);
  const ScratchFolder folder;
  ManualClock clock;
  TestProcess usual(folder, clock, 1);
  TestProcess unpruned(folder, clock, 2, {.scans_everything = true});
  TestProcess parsing(folder, clock, 3, {.scans_everything = true, .optimizes = false});
  usual.Sql(
      "CREATE BRONZE TABLE shredded WITH (time = 't'); CREATE BRONZE TABLE plain WITH (layout = 'plain', time = 't')");
  const std::vector<std::string> lines = RandomLines(random, 20 + random() % 300, seed % 3 == 0);
  std::map<std::string, std::string> files;
  for (size_t number = 0; number < lines.size(); ++number) {
    std::string& file = files[std::to_string(3 * number / lines.size())];
    // So that each is taken for a new file of lines in UTF-8.
    if (file.empty()) file = std::format("{{\"first\":{}}}\n{{}}\n{{}}\n", number);
    file += lines[number] + "\n";
  }
  for (const auto& [name, bytes] : files) {
    for (const char* table : {"shredded", "plain"}) usual.Land(table, name, bytes);
  }
  if (seed % 2 == 0) Maintain(usual.lake(), 0);
  if (seed % 5 == 0) {
    for (const std::string table : {"shredded", "plain"})
      usual.Stream("stream" + table, 0, table,
                   R"({"a":"x","b":900,"t":1772323400})"
                   "\n");
  }
  const Table table = usual.lake().catalog().Pin().definitions->GetTable("shredded");
  for (const auto& [name, bytes] : files) {
    std::string restored;
    const Source source = GetSourceNamed(usual.lake().database(), table, folder.path() / "logs" / name, std::nullopt);
    RestoreSource(usual.lake().engine(), table, source, [&](std::string_view piece) { restored += piece; });
    ASSERT_EQ(restored, bytes);
  }
  for (const std::string_view query : kLayoutQueries) {
    std::string sql(query);
    for (const char* mark : {">P", ">Q"})
      sql = WithAll(sql, mark, std::format(">{}", kLayoutPaths.at(random() % kLayoutPaths.size())));
    const std::vector<std::string> expected = AnswerOf(parsing, sql, "shredded");
    ASSERT_TRUE(expected.size() != 1 || expected.front().starts_with('{') || expected.front() == "a bad value")
        << expected.front();
    ASSERT_EQ(AnswerOf(usual, sql, "shredded"), expected) << sql;
    ASSERT_EQ(AnswerOf(usual, sql, "plain"), expected) << sql;
    ASSERT_EQ(AnswerOf(unpruned, sql, "shredded"), expected) << sql;
  }
}

TEST(Layouts, GiveTheSameAnswersAsParsingEachLine) {
  const char* const asked = std::getenv("INGOT_LAYOUT_SEEDS");
  for (uint64_t seed = 0; seed < (asked != nullptr ? std::stoull(asked) : 30) && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    CompareLayouts(seed);
  }
}

}  // namespace
}  // namespace ingot
