#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/core/cancellation.h"

namespace ingot {

// Where notices go. Its URL is a secret: no message has any part of it, or of a reply, which may quote it.
class Receiver {
 public:
  // Each has NAME=URL or NAME=alertmanager+URL, or several with blanks between them. Fails with kUsage.
  static std::vector<Receiver> ParseAll(const std::vector<std::string>& options);

  const std::string& name() const { return name_; }
  bool is_alertmanager() const { return is_alertmanager_; }

  struct Failure {
    std::string error;
    bool is_of_body = false;  // Another request may pass.
    int64_t retry_after_ms = 0;
  };

  // Nothing if it was accepted.
  std::optional<Failure> Post(std::string json, Cancellation& stop) const;

 private:
  explicit Receiver(std::string_view option);

  std::string name_;
  bool is_alertmanager_ = false;
  std::string url_;
  std::string authorization_;
};

}  // namespace ingot
