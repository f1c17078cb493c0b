// What metric_points and metric_steps need beyond SQL: the identity of attributes, and histograms.
#include <simdjson.h>
#include <duckdb/function/aggregate_function.hpp>

#include <cmath>

#include "base/core/text.h"
#include "base/json/extent.h"
#include "engine/query/extensions.h"

namespace ingot {
namespace {

using duckdb::LogicalType;

// Keys and scalars keep their text, so no number loses a digit.
std::string WithSortedKeys(simdjson::ondemand::value value) {
  std::vector<std::pair<std::string, std::string>> members;
  const simdjson::ondemand::json_type type = value.type();
  if (type == simdjson::ondemand::json_type::array) {
    for (auto item : value.get_array()) members.emplace_back("", WithSortedKeys(item.value()));
  } else if (type == simdjson::ondemand::json_type::object) {
    for (simdjson::ondemand::field field : value.get_object()) {
      std::string key = std::format("\"{}\":", field.escaped_key());
      members.emplace_back(std::move(key), WithSortedKeys(field.value()));
    }
    std::ranges::stable_sort(members, {}, [](const auto& member) { return std::string_view(member.first); });
  } else {
    return std::string(StripBlanks(value.raw_json_token()));
  }
  std::string inner;
  for (const auto& [key, json] : members) inner.append(inner.empty() ? "" : ",").append(key).append(json);
  return type == simdjson::ondemand::json_type::array ? "[" + inner + "]" : "{" + inner + "}";
}

// So that equal attributes are equal text.
void SortJson(duckdb::DataChunk& arguments, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
  // The rows of a request repeat a few texts.
  std::unordered_map<std::string, duckdb::string_t> sorted;
  simdjson::ondemand::parser parser;
  duckdb::UnaryExecutor::Execute<duckdb::string_t, duckdb::string_t>(
      arguments.data[0], result, arguments.size(), [&](duckdb::string_t json) {
        const auto [entry, is_new] = sorted.try_emplace(json.GetString());
        if (!is_new) return entry->second;
        if (MeasureJson(entry->first).IsTooDeep()) throw duckdb::InvalidInputException("the JSON " + TooDeepText());
        // In an array, a lone scalar is a value like any other.
        const simdjson::padded_string wrapped("[" + entry->first + "]");
        try {
          simdjson::ondemand::document document = parser.iterate(wrapped);
          return entry->second = duckdb::StringVector::AddString(result, WithSortedKeys(document.at(0).value()));
        } catch (const simdjson::simdjson_error&) {
          throw duckdb::InvalidInputException(std::string("sorted_json takes strict JSON"));
        }
      });
}

struct HistogramBucket {
  double low;
  double high;
  int64_t count;
};

LogicalType BucketsType() {
  return LogicalType::LIST(LogicalType::STRUCT(
      {{"low", LogicalType::DOUBLE}, {"high", LogicalType::DOUBLE}, {"count", LogicalType::BIGINT}}));
}

class BucketReader {
 public:
  BucketReader(duckdb::Vector& lists, idx_t rows) { duckdb::Vector::RecursiveToUnifiedFormat(lists, rows, lists_); }

  std::optional<std::vector<HistogramBucket>> Of(idx_t row) const {
    const std::optional<duckdb::list_entry_t> list = ValueAt<duckdb::list_entry_t>(lists_, row);
    if (!list) return std::nullopt;
    const duckdb::RecursiveUnifiedVectorFormat& items = lists_.children[0];
    std::vector<HistogramBucket> buckets;
    for (idx_t place = list->offset; place < list->offset + list->length; ++place) {
      const idx_t item = items.unified.sel->get_index(place);
      const auto low = ValueAt<double>(items.children[0], item);
      const auto high = ValueAt<double>(items.children[1], item);
      const auto count = ValueAt<int64_t>(items.children[2], item);
      if (!low || !high || !count || *count < 0 || std::isnan(*low) || std::isnan(*high) || *low > *high)
        throw duckdb::InvalidInputException(std::string("a histogram's bounds must rise, and its counts be from 0 up"));
      buckets.push_back({*low, *high, *count});
    }
    return buckets;
  }

 private:
  template <typename Type>
  static std::optional<Type> ValueAt(const duckdb::RecursiveUnifiedVectorFormat& values, idx_t row) {
    const idx_t place = values.unified.sel->get_index(row);
    if (!values.unified.validity.RowIsValid(place)) return std::nullopt;
    return duckdb::UnifiedVectorFormat::GetData<Type>(values.unified)[place];
  }

  duckdb::RecursiveUnifiedVectorFormat lists_;
};

// Both rise. An exponential histogram's buckets widen as it fills, so each earlier one is taken from the one that holds
// it now. Returns false if that cannot be, as after a restart.
bool TakeEarlier(std::vector<HistogramBucket>& buckets, const std::vector<HistogramBucket>& earlier) {
  auto holder = buckets.begin();
  for (const HistogramBucket& old : earlier) {
    holder = std::find_if(holder, buckets.end(), [&](const HistogramBucket& each) { return each.high >= old.high; });
    if (holder == buckets.end() || holder->low > old.low || holder->count < old.count) return false;
    holder->count -= old.count;
  }
  std::erase_if(buckets, [](const HistogramBucket& bucket) { return bucket.count == 0; });
  return true;
}

void HistogramIncrease(duckdb::DataChunk& arguments, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
  const BucketReader later(arguments.data[0], arguments.size());
  const BucketReader earlier(arguments.data[1], arguments.size());
  for (idx_t row = 0; row < arguments.size(); ++row) {
    auto buckets = later.Of(row);
    const auto before = earlier.Of(row);
    if (!buckets || !before || !TakeEarlier(*buckets, *before)) {
      duckdb::FlatVector::SetNull(result, row, true);
      continue;
    }
    idx_t place = duckdb::ListVector::GetListSize(result);
    duckdb::FlatVector::GetData<duckdb::list_entry_t>(result)[row] = {place, buckets->size()};
    duckdb::ListVector::Reserve(result, place + buckets->size());
    const auto& fields = duckdb::StructVector::GetEntries(duckdb::ListVector::GetEntry(result));
    for (const auto& [low, high, count] : *buckets) {
      duckdb::FlatVector::GetData<double>(*fields[0])[place] = low;
      duckdb::FlatVector::GetData<double>(*fields[1])[place] = high;
      duckdb::FlatVector::GetData<int64_t>(*fields[2])[place++] = count;
    }
    duckdb::ListVector::SetListSize(result, place);
  }
  if (arguments.AllConstant()) result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
}

// The buckets of any number of histograms, which may overlap.
class MergedHistogram {
 public:
  using Bounds = std::pair<double, double>;

  void Add(Bounds bounds, double count) { counts_[bounds] += count; }
  void Add(const MergedHistogram& other) {
    for (const auto& [bounds, count] : other.counts_) Add(bounds, count);
  }

  // With the values of each bucket spread evenly over what `spread` makes of its bounds.
  double Quantile(double fraction, Bounds (*spread)(Bounds)) const {
    std::vector<double> edges;
    for (const Bounds& bounds : std::views::keys(counts_))
      edges.insert(edges.end(), {spread(bounds).first, spread(bounds).second});
    std::ranges::sort(edges);
    const auto count_below = [&](double edge, bool or_at) {
      double below = 0;
      for (const auto& [bounds, count] : counts_) {
        const auto [low, high] = spread(bounds);
        if (low == high ? low < edge || (or_at && low == edge) : high <= edge) {
          below += count;
        } else if (low < edge) {
          below += count * (edge - low) / (high - low);
        }
      }
      return below;
    };
    const double rank = fraction * count_below(edges.back(), true);
    const auto edge = std::ranges::partition_point(edges, [&](double each) { return count_below(each, true) < rank; });
    const double reached = count_below(*edge, false);
    if (edge == edges.begin() || reached <= rank) return *edge;
    const double passed = count_below(*std::prev(edge), true);
    return std::lerp(*std::prev(edge), *edge, (rank - passed) / (reached - passed));
  }

 private:
  std::map<Bounds, double> counts_;
};

// Nothing tells how far beyond its bound the values of an open bucket lie.
MergedHistogram::Bounds Evenly(MergedHistogram::Bounds bounds) {
  if (std::isinf(bounds.second)) return {bounds.second, bounds.second};
  return std::isinf(bounds.first) ? std::pair(bounds.first, bounds.first) : bounds;
}
MergedHistogram::Bounds AtLow(MergedHistogram::Bounds bounds) { return {bounds.first, bounds.first}; }
MergedHistogram::Bounds AtHigh(MergedHistogram::Bounds bounds) { return {bounds.second, bounds.second}; }

// DuckDB moves the states of an aggregate as bytes.
struct QuantileState {
  MergedHistogram* histogram;
  double fraction;

  MergedHistogram& For(double wanted) {
    if (histogram != nullptr && wanted != fraction)
      throw duckdb::InvalidInputException(std::string("a quantile's fraction must be the same for all rows"));
    fraction = wanted;
    if (histogram == nullptr) histogram = std::make_unique<MergedHistogram>().release();
    return *histogram;
  }
};

struct QuantileOperation {
  template <typename State>
  static void Initialize(State& state) {
    state = {};
  }
  template <typename State, typename Operation>
  static void Combine(const State& source, State& target, duckdb::AggregateInputData& /*input*/) {
    if (source.histogram != nullptr) target.For(source.fraction).Add(*source.histogram);
  }
  template <typename State>
  static void Destroy(State& state, duckdb::AggregateInputData& /*input*/) {
    std::default_delete<MergedHistogram>()(state.histogram);
  }
};

QuantileState& QuantileStateAt(const duckdb::UnifiedVectorFormat& states, idx_t row) {
  return *duckdb::UnifiedVectorFormat::GetData<QuantileState*>(states)[states.sel->get_index(row)];
}

void AddToQuantile(duckdb::Vector* inputs, duckdb::AggregateInputData& /*input*/, idx_t /*columns*/,
                   duckdb::Vector& state_vector, idx_t rows) {
  duckdb::UnifiedVectorFormat states;
  duckdb::UnifiedVectorFormat fractions;
  state_vector.ToUnifiedFormat(rows, states);
  inputs[1].ToUnifiedFormat(rows, fractions);
  const BucketReader reader(inputs[0], rows);
  for (idx_t row = 0; row < rows; ++row) {
    const idx_t place = fractions.sel->get_index(row);
    const double fraction =
        fractions.validity.RowIsValid(place) ? duckdb::UnifiedVectorFormat::GetData<double>(fractions)[place] : -1;
    if (std::isnan(fraction) || fraction < 0 || fraction > 1)
      throw duckdb::InvalidInputException(std::string("a quantile's fraction is from 0 to 1, such as 0.95"));
    for (const auto& [low, high, count] : reader.Of(row).value_or(std::vector<HistogramBucket>())) {
      if (count > 0) QuantileStateAt(states, row).For(fraction).Add({low, high}, static_cast<double>(count));
    }
  }
}

void FinishQuantile(duckdb::Vector& state_vector, duckdb::AggregateInputData& /*input*/, duckdb::Vector& result,
                    idx_t rows, idx_t offset) {
  duckdb::UnifiedVectorFormat states;
  state_vector.ToUnifiedFormat(rows, states);
  for (idx_t row = 0; row < rows; ++row) {
    const QuantileState& state = QuantileStateAt(states, row);
    const auto quantile = [&](auto spread) { return duckdb::Value(state.histogram->Quantile(state.fraction, spread)); };
    duckdb::Value value(result.GetType());
    if (state.histogram != nullptr) {
      value = result.GetType() == LogicalType::DOUBLE
                  ? quantile(Evenly)
                  : duckdb::Value::STRUCT(result.GetType(), {quantile(AtLow), quantile(AtHigh)});
    }
    result.SetValue(offset + row, value);
  }
}

duckdb::AggregateFunction QuantileFunction(const std::string& name, const LogicalType& type) {
  using Function = duckdb::AggregateFunction;
  return {name,
          {BucketsType(), LogicalType::DOUBLE},
          type,
          Function::StateSize<QuantileState>,
          Function::StateInitialize<QuantileState, QuantileOperation>,
          AddToQuantile,
          Function::StateCombine<QuantileState, QuantileOperation>,
          FinishQuantile,
          duckdb::FunctionNullHandling::DEFAULT_NULL_HANDLING,
          /*simple_update=*/nullptr,
          /*bind=*/nullptr,
          Function::StateDestroy<QuantileState, QuantileOperation>};
}

}  // namespace

void RegisterMetricFunctions(duckdb::ExtensionLoader& loader) {
  duckdb::ScalarFunction sorted_json("sorted_json", {LogicalType::JSON()}, LogicalType::JSON(), SortJson);
  duckdb::ScalarFunction increase("histogram_increase", {BucketsType(), BucketsType()}, BucketsType(),
                                  HistogramIncrease);
  increase.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  for (duckdb::ScalarFunction* function : {&sorted_json, &increase}) {
    function->SetFallible();
    loader.RegisterFunction(*function);
  }
  loader.RegisterFunction(QuantileFunction("histogram_quantile", LogicalType::DOUBLE));
  loader.RegisterFunction(QuantileFunction(
      "histogram_quantile_bounds", LogicalType::STRUCT({{"low", LogicalType::DOUBLE}, {"high", LogicalType::DOUBLE}})));
}

}  // namespace ingot
