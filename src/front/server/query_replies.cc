#include "front/server/query_replies.h"

#include "base/core/error.h"
#include "base/core/text.h"
#include "engine/formats/json_text.h"

namespace ingot {

std::string TextEvent(std::string_view kind, std::string_view text) {
  return JsonObject().Text(kind, ToValidUtf8(text)).json() + "\n";
}

void EventSink::Begin(std::span<const ResultColumn> columns) {
  columns_.assign(columns.begin(), columns.end());
  const std::string names = JsonOfEach(columns, [](const ResultColumn& column) { return JsonOfText(column.name); });
  work_.Write(JsonObject().Raw("columns", names).json() + "\n");
}

void EventSink::Row(ResultRow row) { work_.Write(JsonObject().Raw("row", JsonOfRow(columns_, row)).json() + "\n"); }

void ChosenResult::Begin(std::span<const ResultColumn> columns) {
  if (IsComing()) sink_.Begin(columns);
}

void ChosenResult::Row(ResultRow row) {
  if (IsComing()) sink_.Row(row);
}

void ChosenResult::End() {
  if (IsComing()) sink_.End();
  ++ended_;
}

void ChosenResult::RequireFound() const {
  if (ended_ < chosen_) Fail(ErrorKind::kInvalid, "there is no result {}: the script has {}", chosen_, ended_);
}

}  // namespace ingot
