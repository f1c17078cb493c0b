#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/core/limits.h"
#include "intake/protocols/request_body.h"
#include "intake/protocols/wire.h"

namespace ingot {

// Writes the protobuf that a request is stored as. That may be much larger than what was sent, so each call can fail
// with kLimit or kBusy.
class ProtoWriter {
 public:
  // No message of OTLP has this field, so a row with it gets `raw`. It holds what OTLP has no place for.
  static constexpr uint32_t kForeignField = 1000;
  static constexpr size_t kBytesMax = 4 * kRequestBytesMax;

  // `memory` is charged for it, unless it is null.
  explicit ProtoWriter(Reservation* memory) : memory_(memory) {}

  size_t size() const { return out_.size(); }
  std::string Take() { return std::exchange(out_, {}); }

  void Varint(uint32_t field, uint64_t number) { AppendNumberField(field, WireType::kVarint, number, out_); }
  void Fixed64(uint32_t field, uint64_t number) { AppendNumberField(field, WireType::kFixed64, number, out_); }
  void Bytes(uint32_t field, std::string_view bytes) {
    Charge(bytes.size());
    AppendBytesField(field, bytes, out_);
  }
  void BytesIfAny(uint32_t field, std::string_view bytes) {
    if (!bytes.empty()) Bytes(field, bytes);
  }

  // Begins a message. The result is for Close.
  size_t Open(uint32_t field) {
    AppendTag(field, WireType::kBytes, out_);
    out_ += '\0';
    return out_.size();
  }
  void Close(size_t start) {
    Charge(0);
    std::string length;
    AppendVarint(out_.size() - start, length);
    if (length.size() == 1) {
      out_[start - 1] = length.front();
    } else {
      out_.replace(start - 1, 1, length);
    }
  }
  void Message(uint32_t field, const auto& write_fields) {
    const size_t start = Open(field);
    write_fields();
    Close(start);
  }

  // OTLP's AnyValue and KeyValue, with a string.
  void Text(uint32_t field, std::string_view text) {
    Message(field, [&] { Bytes(1, text); });
  }
  void Attribute(uint32_t field, std::string_view key, std::string_view text) {
    // Nearly all are so short that each length takes one byte, which saves most of the work.
    constexpr size_t kFramingBytes = 6;
    if (const size_t bytes = key.size() + text.size() + kFramingBytes; bytes < 0x80 && field < 16) {
      Charge(bytes);
      const auto byte = [](size_t number) { return static_cast<char>(number); };
      const std::array head = {byte(field << 3 | 2), byte(bytes), '\x0A', byte(key.size())};
      const std::array middle = {'\x12', byte(text.size() + 2), '\x0A', byte(text.size())};
      const size_t start = out_.size();
      out_.resize_and_overwrite(start + 2 + bytes, [&](char* room, size_t /*capacity*/) {
        char* end = std::ranges::copy(key, std::ranges::copy(head, room + start).out).out;
        return std::ranges::copy(text, std::ranges::copy(middle, end).out).out - room;
      });
      return;
    }
    Message(field, [&] {
      Bytes(1, key);
      Text(2, text);
    });
  }

 private:
  void Charge(size_t more) {
    const size_t needed = out_.size() + more;
    if (needed <= charged_) return;
    if (needed > kBytesMax) {
      Fail(ErrorKind::kLimit,
           "the request's records would take more than {} MiB, which is the limit; send fewer at a time",
           kBytesMax >> 20);
    }
    const size_t next = std::min(2 * needed + 4096, kBytesMax);
    if (memory_ != nullptr) memory_->Grow(next - charged_);
    charged_ = next;
  }

  Reservation* memory_;
  size_t charged_ = 0;
  std::string out_;
};

}  // namespace ingot
