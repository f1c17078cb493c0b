#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "base/core/error.h"
#include "base/core/varint.h"

namespace ingot {

// Protobuf's encoding, read in place. Its own parser copies every string, and refuses a whole message for one that is
// not UTF-8.

enum class WireType : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

struct WireField {
  uint32_t number = 0;
  WireType type = WireType::kVarint;
  uint64_t integer = 0;    // Unless it is kBytes.
  std::string_view bytes;  // If it is.
  std::string_view whole;  // With its tag.

  // These fail with kInvalid if it has another type.
  std::string_view AsBytes() const { return Checked(WireType::kBytes).bytes; }
  uint64_t AsVarint() const { return Checked(WireType::kVarint).integer; }
  uint64_t AsFixed64() const { return Checked(WireType::kFixed64).integer; }

  const WireField& Checked(WireType expected) const {
    if (type != expected) Fail(ErrorKind::kInvalid, "field {} of a message has the wrong wire type", number);
    return *this;
  }
};

// What is malformed fails with kInvalid.
class WireReader {
 public:
  explicit WireReader(std::string_view message) : rest_(message) {}

  bool AtEnd() const { return rest_.empty(); }

  bool Next(WireField& field) {
    if (rest_.empty()) return false;
    const std::string_view start = rest_;
    const uint64_t tag = TakeVarint();
    if (tag < 8 || tag > UINT32_MAX) Malformed("a field has no valid number");
    field.number = static_cast<uint32_t>(tag >> 3);
    field.type = static_cast<WireType>(tag & 7);
    if (field.type == WireType::kBytes) {
      field.bytes = TakeBytes(TakeVarint());
    } else {
      field.integer = TakeNumber(field.type);
    }
    field.whole = {start.begin(), rest_.begin()};
    return true;
  }

  uint64_t TakeNumber(WireType type) {
    if (type == WireType::kVarint) return TakeVarint();
    if (type == WireType::kFixed64) return TakeFixed<uint64_t>();
    if (type != WireType::kFixed32) Malformed("a field has an unknown wire type");
    return TakeFixed<uint32_t>();
  }

 private:
  [[noreturn]] static void Malformed(const char* cause) { throw Error(ErrorKind::kInvalid, cause); }

  std::string_view TakeBytes(uint64_t count) {
    if (count > rest_.size()) Malformed("it ends in the middle of a field");
    const std::string_view bytes(rest_.begin(), rest_.begin() + count);
    rest_.remove_prefix(count);
    return bytes;
  }

  template <typename Number>
  Number TakeFixed() {
    Number number = 0;
    std::memcpy(&number, TakeBytes(sizeof(number)).begin(), sizeof(number));
    return number;
  }

  uint64_t TakeVarint() {
    const std::optional<uint64_t> number = ingot::TakeVarint(rest_);
    if (!number) Malformed("a number has no end");
    return *number;
  }

  std::string_view rest_;
};

inline void AppendTag(uint32_t field, WireType type, std::string& out) {
  AppendVarint(uint64_t{field} << 3 | static_cast<uint8_t>(type), out);
}

inline void AppendNumberField(uint32_t field, WireType type, uint64_t number, std::string& out) {
  AppendTag(field, type, out);
  if (type == WireType::kVarint) return AppendVarint(number, out);
  out.append(reinterpret_cast<const char*>(&number), type == WireType::kFixed64 ? 8 : 4);
}

inline void AppendBytesField(uint32_t field, std::string_view bytes, std::string& out) {
  AppendTag(field, WireType::kBytes, out);
  AppendVarint(bytes.size(), out);
  out += bytes;
}

// The last that `message` has of a field of bytes; empty if it has none.
inline std::string_view BytesOfField(std::string_view message, uint32_t number) {
  std::string_view found;
  WireField field;
  for (WireReader reader(message); reader.Next(field);) {
    if (field.number == number && field.type == WireType::kBytes) found = field.bytes;
  }
  return found;
}

}  // namespace ingot
