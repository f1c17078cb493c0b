#pragma once

#include <cstdint>

namespace ingot {

// The only source of wall time, so that a test can move it.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual int64_t NowMs() const = 0;
};

class SystemClock final : public Clock {
 public:
  int64_t NowMs() const override;
};

// User and system time of all of this process's threads.
int64_t ProcessCpuMicros();

}  // namespace ingot
