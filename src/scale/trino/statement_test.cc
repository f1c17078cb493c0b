#include "scale/trino/statement.h"

#include <gtest/gtest.h>

#include "base/core/text.h"

namespace ingot {
namespace {

// The query with each table in <> and each parameter after a question mark.
std::string WithBindings(const std::string& query) {
  const std::string sql = "INSERT INTO target " + query;
  return TrinoStatement({sql})
      .Bind([](const TableMention& table) { return "<" + Join(table.parts, ".") + ">"; },
            [](const std::string& parameter) { return "?" + parameter; })
      .text();
}

std::string Tables(const std::string& query) {
  const std::string sql = "INSERT INTO target " + query;
  const TrinoStatement statement({sql});
  std::vector<std::string> names;
  for (const TableMention& table : statement.tables()) names.push_back(Join(table.parts, "."));
  return Join(names, " ");
}

TEST(TrinoStatement, FindsEveryTable) {
  EXPECT_EQ(Tables("SELECT * FROM a, x.b AS p JOIN x.y.c q ON p.n = q.n, d LEFT JOIN e USING (n, m)"),
            "a x.b x.y.c d e");
  EXPECT_EQ(Tables("SELECT (SELECT max(n) FROM a), n FROM (b JOIN (c) ON true) WHERE n IN (SELECT n FROM d)"),
            "a b c d");
  EXPECT_EQ(Tables("(SELECT n FROM a) UNION ALL SELECT n FROM b EXCEPT SELECT n FROM \"C c\""), "a b C c");
  EXPECT_EQ(Tables("SELECT n FROM a, UNNEST(l) WITH ORDINALITY u (n, i), LATERAL (SELECT 1 FROM b) x, c"), "a b c");
  EXPECT_EQ(Tables("SELECT n FROM a JOIN b ON ARRAY[p, q] = l AND p IS DISTINCT FROM q, c"), "a b c");
}

TEST(TrinoStatement, TakesNothingElseForATable) {
  EXPECT_EQ(Tables("SELECT extract(year FROM t), trim(BOTH 'x' FROM s), p IS NOT DISTINCT FROM q FROM a"), "a");
  EXPECT_EQ(Tables("SELECT n FROM a GROUP BY n, m ORDER BY n, m"), "a");
  EXPECT_EQ(Tables("SELECT n FROM a WINDOW w AS (ORDER BY n), v AS (ORDER BY m)"), "a");
  EXPECT_EQ(Tables("SELECT 'FROM b' FROM (VALUES 1, x) v (n) -- , c"), "");
}

TEST(TrinoStatement, AWithClauseHidesATableOnlyWhereItsNameHolds) {
  EXPECT_EQ(Tables("WITH a (n) AS (SELECT n FROM a), b AS (SELECT n FROM A, c) SELECT * FROM a, b, x.a"), "a c x.a");
  EXPECT_EQ(Tables("WITH RECURSIVE r (n) AS (SELECT n FROM a UNION ALL SELECT n FROM r) SELECT * FROM r"), "a");
  EXPECT_EQ(Tables("SELECT * FROM (WITH a AS (SELECT 1) SELECT * FROM a) x, a"), "a");
}

TEST(TrinoStatement, BindsTablesAndParametersAndLeavesOutComments) {
  EXPECT_EQ(WithBindings("SELECT ':p', 1e-3 /* /* :p */ */ FROM x.t JOIN u v ON t.n<=-:P ON CONFLICT DO NOTHING"),
            "SELECT ':p', 1e-3 FROM (<x.t>) AS \"t\" JOIN (<u>)  v ON t.n<=- ?p ");
}

TEST(TrinoStatement, LeavesTheRestOfAWriteToIngot) {
  const auto write = [](std::string_view sql) { return TrinoStatement({sql}).WriteOf("Q").text(); };
  EXPECT_EQ(write("INSERT INTO t (a, b) (SELECT 1, 2) ON CONFLICT (a) DO NOTHING"),
            "INSERT INTO t (a, b)  Q  ON CONFLICT (a) DO NOTHING");
  EXPECT_EQ(write("MERGE INTO t USING (SELECT (1) FROM a JOIN b USING (n)) s USING (n) WHEN MATCHED THEN DELETE"),
            "MERGE INTO t USING ( Q ) s USING (n) WHEN MATCHED THEN DELETE");
}

}  // namespace
}  // namespace ingot
