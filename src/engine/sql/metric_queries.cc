// The arithmetic of OpenTelemetry's data points. docs/metrics.md states its rules.
#include "engine/sql/metric_queries.h"

#include "base/core/text.h"
#include "engine/sql/clock_functions.h"
#include "engine/sql/parse.h"
#include "engine/sql/tree.h"

namespace ingot {
namespace {

constexpr auto kMetricTable = "__ingot_metrics";

// The stored points of one metric. A run is the part of a series in which each point goes on from the one before: two
// processes that share a resource count separately, and only their start times tell them apart. Where Prometheus
// has not said whether it is a counter, the type is a guess, so the points are read both ways.
constexpr std::string_view kStoredPoints = R"(
    SELECT timestamp, service_name, sorted_json(resource) AS resource, scope_name,
           sorted_json(attributes) AS attributes, coalesce(unit, '') AS unit, metric_type,
           CASE WHEN aggregation_temporality = 'delta' THEN 'delta'
                WHEN metric_type = 'gauge' OR is_monotonic = false THEN 'level' ELSE 'cumulative' END AS form,
           coalesce(contains(metadata, '"prometheus.type":"unknown"'), false) AS is_untyped,
           hash(sorted_json(resource)) AS sender,
           hash(concat_ws('/', sender, hash(sorted_json(attributes)), hash(scope_name), hash(scope_version), hash(unit),
                          metric_type, form)) AS series,
           hash(concat_ws('/', series, if(form = 'cumulative', start_time_unix_nano, NULL))) AS run,
           time_unix_nano AS nanos, start_time_unix_nano AS start_nanos, make_timestamp(start_nanos // 1000) AS started,
           coalesce("value", "count") AS total, coalesce(value_int, "count") AS total_int, "sum", "min",
           bucket_counts, explicit_bounds, "scale", zero_count, zero_threshold,
           positive_offset, positive_bucket_counts, negative_offset, negative_bucket_counts
      FROM __ingot_metrics
     WHERE signal = 'metric' AND name = $name AND ($unit IS NULL OR coalesce(unit, '') = $unit)
       AND flags & 1 = 0 AND NOT isnan(coalesce("value", "count")))";

// The first explicit bucket has no lower bound. It is taken to begin at zero, unless something in it is less.
constexpr std::string_view kBuckets = R"(
    list_filter(CASE metric_type
      WHEN 'histogram' THEN list_transform(bucket_counts, lambda n, i: {
             low: CASE WHEN i > 1 THEN coalesce(explicit_bounds[i - 1], explicit_bounds[-1], 0)
                       WHEN least("min", explicit_bounds[1]) < 0 THEN '-inf'::DOUBLE ELSE 0 END,
             high: coalesce(explicit_bounds[i], 'inf'::DOUBLE), count: n})
      WHEN 'exponential_histogram' THEN list_concat(
             list_reverse(list_transform(negative_bucket_counts, lambda n, i: {
               low: -pow(2, (negative_offset + i) * pow(0.5::DOUBLE, "scale")),
               high: -pow(2, (negative_offset + i - 1) * pow(0.5::DOUBLE, "scale")), count: n})),
             [{low: 0 - zero_threshold, high: zero_threshold, count: zero_count}],
             list_transform(positive_bucket_counts, lambda n, i: {
               low: pow(2, (positive_offset + i - 1) * pow(0.5::DOUBLE, "scale")),
               high: pow(2, (positive_offset + i) * pow(0.5::DOUBLE, "scale")), count: n}))
      END, lambda bucket: bucket.count > 0))";

// Each point with what it adds. The point before a range is nearly always in the ten minutes before it. Older rows are
// read only for the runs that began earlier and have none there.
constexpr std::string_view kPoints = R"(
    WITH __ingot_recent AS MATERIALIZED (
      $$stored AND timestamp >= $since - INTERVAL 10 MINUTE AND timestamp < $until + $$ahead),
    -- The sorts are much quicker without these texts, so they are joined last.
    __ingot_series AS (
      SELECT DISTINCT ON (series) series, service_name, resource, scope_name, attributes, unit, metric_type
        FROM __ingot_recent),
    __ingot_unresolved AS MATERIALIZED (
      SELECT run, coalesce(min(started), TIMESTAMP '-infinity') AS earliest FROM __ingot_recent
       WHERE form = 'cumulative' AND coalesce(started < $since - INTERVAL 10 MINUTE, true)
       GROUP BY run HAVING min(timestamp) >= $since),
    __ingot_older AS (
      SELECT DISTINCT ON (run) *
        FROM ($$stored AND timestamp < $since - INTERVAL 10 MINUTE
                 AND timestamp >= (SELECT coalesce(min(earliest), $since) FROM __ingot_unresolved))
       WHERE run IN (SELECT run FROM __ingot_unresolved) ORDER BY run, timestamp DESC, total DESC),
    __ingot_paired AS (
      SELECT *, lag(timestamp) OVER earlier AS time_before, lag(total) OVER earlier AS total_before,
             coalesce(CAST(total_int::HUGEINT - lag(total_int) OVER earlier AS DOUBLE), total - total_before) AS growth,
             "sum" - lag("sum") OVER earlier AS sum_growth,
             histogram_increase(buckets, lag(buckets) OVER earlier) AS bucket_growth,
             growth < 0 OR (bucket_growth IS NULL AND buckets IS NOT NULL) AS has_restarted,
             timestamp = max(timestamp) OVER (PARTITION BY run) AS is_last,
             -- Two events may agree in a time of whole seconds, unless they also say when they began.
             nanos = lag(nanos) OVER earlier AND growth = 0 AND coalesce(sum_growth, 0) = 0
               AND coalesce(start_nanos = lag(start_nanos) OVER earlier, nanos % 1000000000 > 0) AS is_resent,
             max(timestamp) OVER (PARTITION BY sender, start_nanos ORDER BY timestamp
                                  RANGE BETWEEN UNBOUNDED PRECEDING AND INTERVAL 1 SECOND PRECEDING) AS sender_before
        FROM (SELECT timestamp, form, is_untyped, sender, series, run, nanos, start_nanos, started, total, total_int, "sum",
                     $$buckets AS buckets
                FROM (FROM __ingot_recent UNION ALL FROM __ingot_older))
      WINDOW earlier AS (PARTITION BY run ORDER BY timestamp, nanos, start_nanos, total, "sum")),
    __ingot_points AS (
      SELECT timestamp, form, sender, series, time_before IS NULL AS is_first, is_last,
             CASE WHEN form = 'level' AND NOT is_untyped THEN NULL
                  WHEN form = 'delta' THEN 'all'
                  WHEN time_before IS NOT NULL THEN if(has_restarted, 'all', 'growth')
                  WHEN start_nanos < nanos
                   AND (started >= least($since, timestamp - INTERVAL 1 HOUR) OR sender_before IS NOT NULL) THEN 'all'
              END AS adds,
             CASE WHEN form = 'delta' THEN least(started, timestamp)
                  WHEN time_before IS NOT NULL THEN time_before
                  WHEN adds = 'all' THEN greatest(started, sender_before) END AS since,
             if(form = 'level' OR is_untyped, total, NULL) AS level,
             if(form = 'level' OR is_untyped, total_before, NULL) AS level_before,
             CASE adds WHEN 'all' THEN total WHEN 'growth' THEN growth END AS increase,
             CASE adds WHEN 'all' THEN "sum" WHEN 'growth' THEN sum_growth END AS added_sum,
             CASE adds WHEN 'all' THEN buckets WHEN 'growth' THEN bucket_growth END AS added_buckets
        FROM __ingot_paired
       WHERE is_resent IS NOT TRUE
         AND (SELECT CASE WHEN count(DISTINCT unit) < 2 THEN true
                          ELSE error(format('{} has points in {} and in {}; choose with unit := {}', $name,
                                            to_json(min(unit)), to_json(max(unit)), '''' || min(unit) || '''')) END
                FROM __ingot_recent WHERE timestamp >= $since AND timestamp < $until)))";

constexpr std::string_view kEachPoint = R"(
    SELECT timestamp, since, service_name, resource, scope_name, attributes, unit, metric_type,
           level AS "value", increase, added_sum AS "sum", added_buckets AS buckets
      FROM __ingot_points JOIN __ingot_series USING (series) WHERE timestamp >= $since)";

// Times are in microseconds here. A point's interval is cut into a piece for each step that it touches. Rates and
// levels end at the horizon, up to which every live sender has reported; after it, a sum would lack some of them.
constexpr std::string_view kEachStep = R"(,
    __ingot_timed AS MATERIALIZED (
      SELECT *, epoch_us(timestamp) AS t1, coalesce(epoch_us(since), t1) AS t0 FROM __ingot_points),
    __ingot_senders AS MATERIALIZED (
      SELECT sender, min(t0) AS oldest, max(t1) AS newest, 
             quantile_disc(t1 - t0, 0.5) FILTER (t1 > t0 AND (form = 'delta' OR NOT is_first)) AS usual,
             bool_or(form = 'delta') AS has_deltas
        FROM __ingot_timed GROUP BY sender),
    __ingot_known AS (
      SELECT $step AS step, least(epoch_us($until), greatest(epoch_us(now()), max(newest))) AS edge,
             min(newest) FILTER (newest_of_all - newest <= least(coalesce(usual, 0) * 3 // 2, 120000000)) AS horizon,
             -- A sender of deltas is silent while idle, so time without its points counts, unless a report is due.
             greatest(epoch_us($since), if(bool_or(has_deltas), NULL, min(oldest))) AS known_from,
             if(bool_or(has_deltas) AND edge - max(newest) > coalesce(max(usual), 0) * 3 // 2, edge,
                least(edge, horizon)) AS known_to
        FROM (SELECT *, max(newest) OVER () AS newest_of_all FROM __ingot_senders)),
    __ingot_intervals AS (
      SELECT *, t1 - t0 > greatest(3 * usual, 120000000) AS is_silence,
             greatest(t0, epoch_us($since)) // step * step AS first_step,
             least(t1, epoch_us($until) - 1) // step * step AS last_step
        FROM __ingot_timed JOIN __ingot_senders USING (sender), __ingot_known
       WHERE timestamp >= $since AND coalesce(t0 < epoch_us($until), true)),
    __ingot_pieces AS (
      SELECT *, timestamp < $until AND step_start = last_step AS is_own,
             greatest(step_start, known_from) AS known_start, least(step_start + step, known_to) AS known_end,
             if(t1 = t0, CAST(is_own AS DOUBLE),
                greatest(least(t1, known_end) - greatest(t0, known_start), 0) / (t1 - t0)) AS share
        FROM (SELECT *, unnest(generate_series(first_step, last_step,
                                               if(is_silence, greatest(last_step - first_step, 1), step))) AS step_start
                FROM __ingot_intervals)),
    __ingot_steps AS (
      SELECT step_start, series, count(*) FILTER (is_own) AS points,
             count(*) FILTER (is_own AND form <> 'level' AND increase IS NULL) AS baselines,
             sum(increase) FILTER (is_own) AS step_increase,
             if(known_end > known_start, sum(increase * share) * 1e6 / (known_end - known_start), NULL) AS rate,
             sum(added_sum) FILTER (is_own) AS step_sum,
             flatten(list(added_buckets) FILTER (is_own AND added_buckets IS NOT NULL)) AS buckets,
             if(step_start <= horizon, coalesce(avg(level) FILTER (is_own), max(level_before)), NULL) AS step_level,
             coalesce(min(level) FILTER (is_own), step_level) AS least_level,
             coalesce(max(level) FILTER (is_own), step_level) AS greatest_level,
             min(t1) FILTER (is_own AND is_first) AS began,
             max(t1) FILTER (is_own AND is_last AND t1 < horizon) AS ended
        FROM __ingot_pieces
       GROUP BY step_start, known_start, known_end, horizon, series
      HAVING bool_or(is_own OR NOT is_silence))
    SELECT make_timestamp(step_start) AS "time", service_name, resource, scope_name, attributes, unit, metric_type,
           points, baselines,
           -- An instance that another replaced within the step must not be added to it.
           if(ended < max(began) OVER (PARTITION BY step_start, service_name, attributes), NULL, step_level) AS "value",
           least_level AS "min", greatest_level AS "max", step_increase AS increase, rate, step_sum AS "sum", buckets
      FROM __ingot_steps JOIN __ingot_series USING (series))";

// What each `$name` of those stands for, given the argument as `$given`.
constexpr auto kMetricParameters = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"table", ""},
    {"name", "CAST($given AS VARCHAR)"},
    {"since", "coalesce(CAST($given AS TIMESTAMP), TIMESTAMP '-infinity')"},
    {"until", "coalesce(CAST($given AS TIMESTAMP), TIMESTAMP 'infinity')"},
    {"step", R"(CASE WHEN epoch_us(CAST($given AS INTERVAL)) > 0
                      AND year(CAST($given AS INTERVAL)) = 0 AND month(CAST($given AS INTERVAL)) = 0
                     THEN epoch_us(CAST($given AS INTERVAL))
                     ELSE error('a step is an interval longer than 0, without months or years') END)"},
    {"unit", "CAST($given AS VARCHAR)"},
});

using MetricArguments = std::map<std::string, ExpressionPtr>;

std::string MetricSql(bool has_steps) {
  std::string sql = std::string(kPoints).append(has_steps ? kEachStep : kEachPoint);
  // The last step's rate needs the points that follow it.
  const std::string_view ahead = has_steps ? "INTERVAL 10 MINUTE" : "INTERVAL 0 MINUTE";
  for (const auto& [mark, text] :
       {std::pair("$$stored", kStoredPoints), std::pair("$$buckets", kBuckets), std::pair("$$ahead", ahead)})
    sql = duckdb::StringUtil::Replace(sql, mark, std::string(text));
  return sql;
}

MetricArguments MetricArgumentsOf(const duckdb::FunctionExpression& call, bool has_steps) {
  std::vector<std::string> names;
  for (const std::string_view name : std::views::keys(kMetricParameters)) {
    if (has_steps || name != "step") names.emplace_back(name);
  }
  const auto refuse = [&](const duckdb::ParsedExpression& where, std::string_view reason) {
    FailAt(PositionOf(where.GetQueryLocation()), "{}; write {}({})", reason, Lower(call.function_name),
           Join(names, ", "));
  };
  MetricArguments arguments;
  for (const ExpressionPtr& given : call.children) {
    if (arguments.size() == names.size()) refuse(*given, "there are too many arguments");
    const std::string name = given->HasAlias() ? Lower(given->GetAlias()) : names[arguments.size()];
    if (!std::ranges::contains(names, name)) refuse(*given, "there is no argument named " + name);
    if (arguments.contains(name)) refuse(*given, name + " is given twice");
    // It would be taken for a column of the metric's table.
    const auto is_column = [](const duckdb::ParsedExpression& part) {
      return As<duckdb::ColumnRefExpression>(part) != nullptr && !ReadsClock(part);
    };
    if (name != "table" && Contains(*given, is_column))
      refuse(*given, name + " cannot be a column, and text needs quotes");
    arguments[name] = Named("", given->Copy());
  }
  for (const char* name : {"table", "name", "step"}) {
    if (std::ranges::contains(names, name) && !arguments.contains(name))
      refuse(call, std::format("{} is missing", name));
  }
  return arguments;
}

std::string MetricTableIn(const duckdb::ParsedExpression& argument) {
  if (const auto* column = As<duckdb::ColumnRefExpression>(argument)) return Lower(Join(column->column_names, "."));
  FailAt(PositionOf(argument.GetQueryLocation()), "name the table as after FROM, without single quotes");
}

// A walk that puts what `value_of` gives in the place of each parameter.
DeepWalk Substitution(const std::function<ExpressionPtr(const std::string&)>& value_of) {
  return {.on_expression = [value_of](ExpressionPtr& expression) {
    if (const auto* parameter = As<duckdb::ParameterExpression>(*expression))
      expression = Named(expression->GetAlias(), value_of(parameter->identifier));
  }};
}

}  // namespace

void ExpandMetricFunction(TableRefPtr& ref) {
  if (ref->type != duckdb::TableReferenceType::TABLE_FUNCTION) return;
  const auto* call = As<duckdb::FunctionExpression>(*ref->Cast<duckdb::TableFunctionRef>().function);
  const std::string function = call != nullptr ? Lower(call->function_name) : "";
  const bool has_steps = function == "metric_steps";
  if (!has_steps && function != "metric_points") return;

  MetricArguments arguments = MetricArgumentsOf(*call, has_steps);
  const std::string table = MetricTableIn(*arguments.at("table"));
  for (const auto& [name, sql] : kMetricParameters | std::views::drop(1)) {
    ExpressionPtr& argument = arguments[std::string(name)];
    const ExpressionPtr given = argument ? std::move(argument) : Constant(duckdb::Value());
    argument =
        std::move(ParseInternalQuery(std::format("SELECT {}", sql))->Cast<duckdb::SelectNode>().select_list.front());
    Substitution([&](const std::string& /*given*/) { return given->Copy(); })(argument);
  }

  QueryPtr query = ParseInternalQuery(MetricSql(has_steps));
  DeepWalk walk = Substitution([&](const std::string& name) { return arguments.at(name)->Copy(); });
  walk.on_table = [&](duckdb::TableRef& item) {
    if (item.type != duckdb::TableReferenceType::BASE_TABLE) return;
    auto& named = item.Cast<duckdb::BaseTableRef>();
    if (named.table_name != kMetricTable) return;
    const TableRefPtr real = TableNamed(table, "");
    named.schema_name = real->Cast<duckdb::BaseTableRef>().schema_name;
    named.table_name = real->Cast<duckdb::BaseTableRef>().table_name;
    named.query_location = ref->query_location;
  };
  walk(*query);

  TableRefPtr expanded = Subquery(std::move(query), ref->alias.empty() ? function : ref->alias);
  expanded->column_name_alias = std::move(ref->column_name_alias);
  expanded->sample = std::move(ref->sample);
  expanded->query_location = ref->query_location;
  ref = std::move(expanded);
}

}  // namespace ingot
