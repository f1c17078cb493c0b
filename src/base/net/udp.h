#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ingot {

// For one thread.
class UdpListener {
 public:
  // Fails with kAlreadyExists if the port is taken, and else with kUnavailable.
  UdpListener(const std::string& host, int port);
  UdpListener(const UdpListener&) = delete;
  UdpListener& operator=(const UdpListener&) = delete;
  ~UdpListener();

  // Both last until the next call.
  struct Datagram {
    std::string_view bytes;
    std::string_view sender;  // Its numeric address.
  };
  // Nothing if none came in time.
  std::optional<Datagram> Receive(int wait_ms);

  // How many the kernel has dropped for want of room.
  int64_t dropped() const;

 private:
  int descriptor_ = -1;
  std::string buffer_;
  std::string sender_;
};

}  // namespace ingot
