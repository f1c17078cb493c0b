#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "engine/query/cell_spellings.h"
#include "engine/query/engine.h"
#include "storage/files/byte_stream.h"
#include "storage/files/layout.h"

// A table as people save one, in CSV or JSON: what `ingot load`, READ_CSV, posted CSV and COPY read.
namespace ingot {

// What the user has said of a file.
struct SheetOptions {
  enum class Place { kCommandLine, kSql, kUrl };

  Place place = Place::kCommandLine;  // Where they said it.
  std::optional<std::string> encoding;
  std::optional<DecimalMark> decimal;
  std::optional<DateOrder> date_order;
  bool takes_every_row = false;  // Even one that looks like a heading or a total.
  // Only READ_CSV has these, as no table's columns lead it to the header.
  std::optional<char> separator;
  std::optional<int64_t> skipped_lines;
  bool has_header = true;

  // For "encoding", "decimal" and "date_order".
  void Set(std::string_view name, const std::string& value);
  // How the user would give an option. Without a value, it is a flag.
  std::string Spelled(std::string_view name, std::string_view value = "") const;
};

struct SheetCell {
  enum class Kind : uint8_t {
    kEmpty,
    kTyped,   // A number or a date in it may be in any country's spelling.
    kExact,   // It is in SQL's spelling.
    kCopied,  // The same, and a FLOAT or a DOUBLE may round it.
  };

  std::string text;
  Kind kind = Kind::kEmpty;
};

struct SheetColumn {
  std::string name;  // As the target spells it, if there is one.
  std::vector<SheetCell> cells;
};

struct Sheet {
  std::string name;
  SheetOptions options;
  Layout layout;
  std::vector<SheetColumn> columns;
  // For each row: the line on which it begins, and which of the layout's records that is.
  std::vector<int64_t> lines;
  std::vector<int64_t> records;
  std::set<int64_t> continuing_lines;        // Those that begin inside a cell.
  std::vector<std::string> unknown_columns;  // They are not the target's, and are left out.
  int64_t lines_above_header = 0;            // Unless they are all empty.
};

// Of a file, which is held in memory several times over.
int64_t SheetBytesMax(const EngineOptions& options);

size_t SheetCellsMax(const EngineOptions& options);
// Fails with kLimit.
void RequireRoomForCells(const std::string& sheet_name, size_t cells, size_t cells_max);

// All of a stream. Fails with kLimit past `bytes_max`.
std::string ReadWhole(ByteStream& stream, const std::string& name, int64_t bytes_max);

// The header is the row that names most of `target`, or without a target the first that has several cells. Fails with
// kInvalid, and names the line.
Sheet ReadSheet(Engine& engine, std::string name, std::string_view bytes, const SheetOptions& options,
                std::span<const Column> target);

// What is wrong with a sheet's rows, gathered so that the user can mend many at a time.
class SheetFaults {
 public:
  explicit SheetFaults(std::string sheet_name) : sheet_name_(std::move(sheet_name)) {}

  void Add(int64_t line, std::string fault);
  // With kInvalid, and the first few by their lines.
  void FailIfAny() const;

 private:
  std::string sheet_name_;
  std::set<std::pair<int64_t, std::string>> first_;
  int64_t count_ = 0;
};

// For a message.
std::string ShownCell(std::string_view text);

}  // namespace ingot
