#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "base/core/allocator.h"
#include "base/core/error.h"
#include "base/core/text.h"
#include "storage/files/byte_stream.h"

namespace ingot {

// The memory that requests may take between their first byte and their being stored. Thread-safe.
class MemoryBudget {
 public:
  explicit MemoryBudget(int64_t bytes_max) : bytes_max_(bytes_max) {}

  int64_t used() const { return used_; }

 private:
  friend class Reservation;

  int64_t bytes_max_;
  std::atomic<int64_t> used_ = 0;
};

// One request's share, until it is destroyed.
class Reservation {
 public:
  explicit Reservation(MemoryBudget& budget) : budget_(budget) {}
  Reservation(Reservation&& other) noexcept : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}
  Reservation& operator=(Reservation&&) = delete;
  ~Reservation() { Resize(0); }

  // Fails with kBusy. A request that is alone always fits, or a large one could be told to retry for ever.
  void Grow(size_t bytes) {
    const int64_t used = Resize(bytes_ + static_cast<int64_t>(bytes));
    if (used <= budget_.bytes_max_ || used == bytes_) return;
    // In a flood of large requests, the bodies of the refused would otherwise be kept at several times the budget.
    if (bytes_ >= 1 << 20) ReturnFreedMemory();
    Resize(bytes_ - static_cast<int64_t>(bytes));
    Fail(ErrorKind::kBusy,
         "the {} for requests that are not yet stored is full; send this one again shortly, or raise the server's "
         "--memory-limit",
         ByteSize(budget_.bytes_max_));
  }

  // Without asking. Returns what all requests now use.
  int64_t Resize(int64_t bytes) {
    const int64_t before = std::exchange(bytes_, bytes);
    return budget_.used_ += bytes - before;
  }

 private:
  MemoryBudget& budget_;
  int64_t bytes_ = 0;
};

// A request's bytes, within kRequestBytesMax and the budget. What exceeds these fails with kLimit or kBusy.
class RequestBody {
 public:
  explicit RequestBody(MemoryBudget& budget) : memory_(budget) {}

  // Makes room for all at once, so that of many large requests some get through rather than a part of each.
  void Expect(size_t bytes);
  void Append(std::string_view bytes);
  // Fails with kInvalid if it is damaged.
  void Decompress(Compression compression);
  // The same for Snappy's block format, which has no mark to know it by.
  void UndoSnappy();

  std::string& bytes() { return bytes_; }
  Reservation& memory() { return memory_; }

 private:
  std::string bytes_;
  size_t charged_ = 0;
  Reservation memory_;
};

}  // namespace ingot
