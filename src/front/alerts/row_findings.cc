#include "front/alerts/row_findings.h"

#include <ranges>

#include "base/core/hash.h"
#include "base/core/text.h"
#include "engine/query/query.h"

namespace ingot {
namespace {

constexpr size_t kFieldBytesMax = 1000;
constexpr int64_t kRowsReadMax = 10'000;
// More than can fire, so that those which do are found again among them.
constexpr size_t kFindingsMax = 10 * kAlertInstancesMax;

class FindingSink final : public ResultSink {
 public:
  FindingSink(int64_t for_ms, Evaluation& evaluation) : for_ms_(for_ms), evaluation_(evaluation) {}

  void Begin(std::span<const ResultColumn> columns) override {
    for (const ResultColumn& column : columns) {
      const bool is_text = column.type == "VARCHAR" || column.type == "UUID" || column.type.starts_with("ENUM(");
      // These change when a row is published, updated or rebuilt, which must not fire it anew.
      const bool names_a_run = column.name == "tid" || column.name == "last_tid";
      columns_.emplace_back(FieldText(column.name), is_text && !names_a_run);
    }
  }

  void Row(ResultRow row) override {
    if (++rows_ > kRowsReadMax || places_.size() == kFindingsMax) {
      evaluation_.is_cut_short = true;
      Fail(ErrorKind::kLimit, "enough rows have been read");
    }
    Finding finding = {.for_ms = for_ms_};
    for (const auto& [column, cell] : std::views::zip(columns_, row)) {
      // To Alertmanager, an empty label is none.
      if (cell && !cell->empty()) (column.is_label ? finding.labels : finding.details)[column.name] = FieldText(*cell);
    }
    const auto [known, is_new] = places_.emplace(finding.labels, places_.size());
    if (is_new) return evaluation_.findings.push_back(std::move(finding));
    ++evaluation_.findings[known->second].rows;
  }

 private:
  struct Field {
    std::string name;
    bool is_label;
  };

  int64_t for_ms_;
  Evaluation& evaluation_;
  std::vector<Field> columns_;
  std::map<AlertFields, size_t> places_;
  int64_t rows_ = 0;
};

}  // namespace

Evaluation FindRows(Lake& lake, const Snapshot& snapshot, const Alert& alert) {
  Evaluation evaluation = {.started_ms = snapshot.now_ms};
  FindingSink sink(alert.for_ms, evaluation);
  // Or a condition for the last minutes would miss the very newest rows.
  Engine engine = lake.EngineForCaller().DatingUnpublishedRows(snapshot.now_ms - 1);
  try {
    RunQuery(engine, snapshot, {alert.query}, sink, {}, lake.streams().TailReaderOf(snapshot));
  } catch (const Error&) {
    if (!evaluation.is_cut_short) throw;
  }
  return evaluation;
}

std::string FieldText(std::string_view text) {
  if (text.size() <= kFieldBytesMax && IsValidUtf8(text)) return std::string(text);
  return std::format("{} #{}", Abbreviate(ToValidUtf8(text.substr(0, 2 * kFieldBytesMax)), kFieldBytesMax),
                     HashOf(text).substr(0, 8));
}

}  // namespace ingot
