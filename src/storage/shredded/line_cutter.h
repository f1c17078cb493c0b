#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <string_view>
#include <vector>

#include "storage/shredded/outline.h"
#include "storage/shredded/value_column.h"

namespace ingot {

// Cuts lines into tokens and values. Most of a line is not parsed: after each token it first compares the bytes with
// those of the tokens that have followed it before. It refers to the lines and the keys.
class LineCutter {
 public:
  struct Token {
    std::string_view bytes;
    TokenRole role;
    uint32_t target;  // A column, or the key that it opens or closes.
  };

  struct Column {
    uint32_t key;
    Piece kind;
    bool has_escape = false;
    ValueColumn values;  // None if only lines that went on to stay whole had one.
  };

  explicit LineCutter(std::span<const Outline::Key> keys);

  // Adds the line's values to their columns, and returns its template, which is valid until the next call.
  std::span<const uint16_t> Cut(std::string_view line);

  const std::vector<Token>& tokens() const { return tokens_; }
  std::vector<Column>& columns() { return columns_; }

 private:
  static constexpr uint16_t kNone = UINT16_MAX;

  // What the walk needs of a token, side by side.
  struct Step {
    const char* bytes = nullptr;
    uint32_t size = 0;
    TokenRole role = TokenRole::kValue;
    Piece kind = Piece::kLine;
    uint16_t column = 0;
    uint16_t key = 0;
    uint16_t object = 0;  // The key in whose object the next token is.
    std::array<uint16_t, 2> next = {kNone, kNone};
  };

  struct KeyState {
    bool has_children = false;
    uint32_t last_line = 0;
    uint32_t last_members_line = 0;
    uint16_t members_taken = 0;  // In that line.
    uint16_t string_column = kNone;
    uint16_t other_column = kNone;
    std::vector<uint16_t> members_columns;
  };

  bool CutObject(std::string_view line);
  bool Fits(uint16_t token, const char* at) const;
  uint16_t ParseToken(uint16_t last, const char*& at);
  uint16_t TakeRareMember(uint16_t last, std::string_view before, const char* value, const char*& at);
  uint16_t ColumnOf(uint16_t& known, uint32_t key, Piece kind);
  uint16_t TokenOf(std::string_view bytes, TokenRole role, uint16_t target);

  std::span<const Outline::Key> keys_;
  std::vector<KeyState> states_;
  absl::flat_hash_map<std::pair<uint32_t, std::string_view>, uint16_t> children_;
  absl::flat_hash_map<std::pair<uint32_t, std::string_view>, uint16_t> token_numbers_;
  std::vector<Token> tokens_;
  std::vector<Step> steps_;  // One for each token.
  std::vector<Column> columns_;
  uint16_t first_token_ = kNone;  // Of the last line that was an object.

  uint32_t line_number_ = 0;
  const char* end_ = nullptr;
  std::vector<uint16_t> template_;
  std::vector<std::pair<uint16_t, std::string_view>> values_;  // Of the line, each with its column.
  std::string scratch_;
};

}  // namespace ingot
