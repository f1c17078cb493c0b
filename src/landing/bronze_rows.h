#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "files/line_reader.h"
#include "segment/encoder.h"

namespace ingot {

// Collects one source's lines as batches with a bronze table's own columns.
class BronzeRows {
 public:
  BronzeRows(std::string source, int64_t source_version);
  BronzeRows(const BronzeRows&) = delete;
  BronzeRows& operator=(const BronzeRows&) = delete;
  ~BronzeRows();

  // False if the line is not valid UTF-8, so that `entry` only approximates it.
  bool Add(int64_t line_number, const Line& line);

  bool IsFull() const;

  // The rows added since the last call.
  Batch Take();

 private:
  struct Builders;

  std::string source_;
  int64_t source_version_;
  std::unique_ptr<Builders> builders_;
};

}  // namespace ingot
