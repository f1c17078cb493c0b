#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/query/result.h"
#include "front/server/streamed_work.h"

namespace ingot {

// A line of the format `events`, in which a script's results and messages are one stream of JSON objects.
std::string TextEvent(std::string_view kind, std::string_view text);

// Writes results in that format.
class EventSink final : public ResultSink {
 public:
  explicit EventSink(StreamedWork& work) : work_(work) {}

  void Begin(std::span<const ResultColumn> columns) override;
  void Row(ResultRow row) override;
  void End() override { work_.Flush(); }

 private:
  StreamedWork& work_;
  std::vector<ResultColumn> columns_;
};

// Passes on only one of a script's results, counted from 1.
class ChosenResult final : public ResultSink {
 public:
  ChosenResult(ResultSink& sink, int64_t chosen) : sink_(sink), chosen_(chosen) {}

  Form form() const override { return IsComing() ? sink_.form() : Form::kText; }
  void Begin(std::span<const ResultColumn> columns) override;
  void Row(ResultRow row) override;
  void Rows(ArrowArray& rows, ArrowSchema& schema) override { sink_.Rows(rows, schema); }
  void End() override;

  void RequireFound() const;

 private:
  bool IsComing() const { return ended_ + 1 == chosen_; }

  ResultSink& sink_;
  int64_t chosen_;
  int64_t ended_ = 0;
};

}  // namespace ingot
