#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/scan/open_segment.h"
#include "engine/scan/path_casts.h"
#include "storage/shredded/line_builder.h"
#include "storage/shredded/path_reader.h"

namespace ingot {

// A row group's columns as a scan names them, however they are stored: lines may be shredded, and paths are read from
// their own columns or else parsed. For one thread.
class OpenGroup {
 public:
  // `columns` are all that will be asked for. It refers to its arguments.
  OpenGroup(OpenSegment& segment, int number, std::span<const duckdb::column_t> columns,
            duckdb::ClientContext& context);
  OpenGroup(const OpenGroup&) = delete;
  OpenGroup& operator=(const OpenGroup&) = delete;

  std::optional<ColumnBounds> BoundsOf(duckdb::column_t column);
  int64_t PlainBytesOf(duckdb::column_t column);
  std::shared_ptr<const GroupColumn> Read(duckdb::column_t column);

  // Whether it is the lines, and those are shredded. A few of them are then better had from their builder.
  bool IsShredded(duckdb::column_t column) const { return is_shredded_ && column == scan_.lines_column; }
  const LineBuilder& lines();

 private:
  // The paths that the scan takes from one stored column.
  struct Document {
    std::vector<JsonPath> paths;
    std::shared_ptr<const GroupColumn> texts;  // Unless it is shredded.
    std::optional<PathReader> reader;
  };

  size_t rows() const { return segment_.footer().groups[number_].rows; }
  const Outline& outline();
  // Gives `call` the shredded group. It may be called again.
  void WithShredded(const std::function<void(ShreddedGroup&)>& call);
  void WithReader(const PathColumn& column, const std::function<void(PathReader&, size_t path)>& call);
  void CountRead(const PathColumn& column);

  DecodedChunk TextsOf(const PathColumn& column);
  std::optional<DecodedChunk> NumbersOf(const PathColumn& column, const duckdb::LogicalType& type);
  std::shared_ptr<const CastColumns> CastsOf(const PathColumn& column);
  GroupColumn JsonTestOf(const PathColumn& column);
  GroupColumn LineTimesOf(const PathColumn& column);

  OpenSegment& segment_;
  const TableScan& scan_ = segment_.scan();
  int number_;
  std::span<const duckdb::column_t> columns_;
  duckdb::ClientContext& context_;
  bool is_shredded_;

  std::shared_ptr<const Outline> outline_;
  const ObjectReader* file_ = nullptr;  // That `shredded_` reads.
  std::optional<ShreddedGroup> shredded_;
  std::shared_ptr<const LineBuilder> lines_;
  std::map<duckdb::column_t, Document> documents_;
  std::map<std::string, std::shared_ptr<const CastColumns>> casts_;
  size_t counted_bytes_ = 0;  // Of the shredded parts.
};

}  // namespace ingot
