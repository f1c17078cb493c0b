#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "storage/shredded/notations.h"

// A row group's lines, shredded. A line that is a JSON object is cut into a template, which is the bytes between its
// values, and a value in each of some columns. The outline says which columns there are and where their parts lie.
namespace ingot {

// With these, reading a group takes memory in proportion to its lines. A line that would pass one of the last
// three stays whole.
constexpr size_t kShreddedRowsMax = 16'384;
constexpr size_t kShreddedKeysMax = 512;
constexpr size_t kShreddedColumnsMax = 1024;
constexpr size_t kShreddedTokensMax = 8192;
constexpr int kValueDepthMax = 64;

// What a column has of a line. It has at most one value of each.
enum class Piece : uint8_t {
  kLine,     // All of it: it is no JSON object, has a key twice, or is past a limit.
  kString,   // A key's string, without its quotes.
  kOther,    // A key's number, word or array; or its object, if no key in that is common.
  kMembers,  // Members of an object that follow each other, and whose keys are too rare to have columns.
};

// A template is a sequence of tokens. Each has some bytes, and then stands for what its kind says.
enum class TokenRole : uint8_t {
  kValue,   // Of a column. A string's closing quote follows it.
  kOpens,   // A key's object, with its last byte.
  kCloses,  // The same.
  kBlanks,  // After the line's object.
};

// For each token, so many of those that follow it are remembered as the templates are written and read.
constexpr size_t kSuccessorsMax = 32;

struct Outline {
  // The first is the line itself. Each comes after its parent.
  struct Key {
    uint32_t parent = 0;
    std::string name;  // Without escapes.
  };

  struct Part {
    size_t offset = 0;
    size_t size = 0;
    uint32_t checksum = 0;
  };

  struct Column {
    uint32_t key = 0;  // For kMembers, that of their object.
    Piece kind = Piece::kLine;
    uint32_t values = 0;
    bool has_dictionary = false;
    bool has_escape = false;  // Known only of kString.
    bool has_null = false;
    bool has_nested = false;  // A value may be an array or an object.
    Meanings meanings;
    std::optional<std::pair<std::string, std::string>> text_bounds;
    Part part;
  };

  size_t rows = 0;
  size_t line_bytes = 0;
  size_t templates = 0;
  std::vector<Key> keys;
  std::vector<Column> columns;
  Part tokens_part;     // The tokens, and the templates.
  Part templates_part;  // Which template each row has.

  // The columns' parts follow those two, in order.
  size_t parts_bytes() const {
    const Part& last = columns.empty() ? templates_part : columns.back().part;
    return last.offset + last.size;
  }
  int64_t memory_bytes() const { return std::ssize(keys) * 64 + std::ssize(columns) * 256; }

  bool IsWithin(uint32_t key, uint32_t outer) const;

  std::string Encode() const;
  // Fails with kCorrupt.
  static Outline Decode(std::string_view bytes);
};

uint32_t ChecksumOfPart(std::string_view bytes);

}  // namespace ingot
