#include "engine/query/result_feed.h"

#include <duckdb/common/arrow/arrow_appender.hpp>
#include <duckdb/common/arrow/arrow_converter.hpp>

#include "storage/auth/audit.h"

namespace ingot {
namespace {

using duckdb::LogicalType;

CellKind CellKindOf(const LogicalType& type) {
  if (type.IsNested() || type.IsJSONType()) return CellKind::kJson;
  if (type.IsNumeric()) return CellKind::kNumber;
  return type == LogicalType::BOOLEAN ? CellKind::kBoolean : CellKind::kText;
}

void FeedRows(Session& session, duckdb::DataChunk& chunk, ResultSink& sink) {
  for (duckdb::Vector& column : chunk.data) {
    const LogicalType type = column.GetType();
    const bool keeps_bytes = type == LogicalType::BLOB && sink.form() == ResultSink::Form::kTextAndBytes;
    if (type.id() != duckdb::LogicalTypeId::VARCHAR && !keeps_bytes) {
      duckdb::Vector text(type.IsNested() ? LogicalType::JSON() : LogicalType::VARCHAR, chunk.size());
      duckdb::VectorOperations::Cast(session.context(), column, text, chunk.size());
      column.ReferenceAndSetType(text);
    }
    column.Flatten(chunk.size());
  }
  std::vector<std::optional<std::string_view>> cells;
  for (size_t row = 0; row < chunk.size(); ++row) {
    cells.clear();
    for (const duckdb::Vector& column : chunk.data) {
      const duckdb::string_t& text = duckdb::FlatVector::GetData<duckdb::string_t>(column)[row];
      auto& cell = cells.emplace_back();
      if (!duckdb::FlatVector::IsNull(column, row)) cell.emplace(text.GetData(), text.GetSize());
    }
    sink.Row(cells);
  }
}

void FeedBatch(Session& session, duckdb::DataChunk& chunk, const duckdb::vector<std::string>& names, ResultSink& sink) {
  duckdb::ClientProperties properties;
  properties.client_context = session.context();
  ArrowSchema schema{};
  duckdb::ArrowConverter::ToArrowSchema(&schema, chunk.GetTypes(), names, properties);
  duckdb::ArrowAppender appender(chunk.GetTypes(), chunk.size(), properties, {});
  if (chunk.size() > 0) appender.Append(chunk, 0, chunk.size(), chunk.size());
  ArrowArray rows = appender.Finalize();
  sink.Rows(rows, schema);
}

}  // namespace

ResultColumn ColumnOfType(const std::string& name, const LogicalType& type) {
  return {name, CellKindOf(type), type.ToString()};
}

void FeedResult(Session& session, duckdb::unique_ptr<duckdb::SQLStatement> statement, ResultSink& sink) {
  const bool wants_batches = sink.form() == ResultSink::Form::kBatches;
  duckdb::vector<std::string> names;
  const auto begin = [&](const ResultHeader& header) {
    names = header.names;
    // JSON objects and Parquet files cannot have a name twice.
    duckdb::QueryResult::DeduplicateColumns(names);
    std::vector<ResultColumn> columns;
    for (const auto& [name, type] : std::views::zip(names, header.types)) columns.push_back(ColumnOfType(name, type));
    sink.Begin(columns);
    if (!wants_batches) return;
    duckdb::DataChunk empty;
    empty.Initialize(session.context(), header.types);
    FeedBatch(session, empty, names, sink);
  };
  session.Stream(std::move(statement), begin, [&](duckdb::DataChunk& chunk) {
    audit::NoteRows(session.rights(), static_cast<int64_t>(chunk.size()));
    if (wants_batches) {
      FeedBatch(session, chunk, names, sink);
    } else {
      FeedRows(session, chunk, sink);
    }
  });
  sink.End();
}

}  // namespace ingot
