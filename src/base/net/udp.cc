#include "base/net/udp.h"

#include <linux/sock_diag.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/net/listen.h"

namespace ingot {
namespace {

constexpr size_t kDatagramBytesMax = 64 << 10;
// For bursts. The kernel gives no more than net.core.rmem_max.
constexpr int kQueueBytes = 16 << 20;

// Negative, with errno set, if it fails.
int BindDatagramSocket(const addrinfo& address) {
  const int descriptor = socket(address.ai_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (descriptor < 0) return descriptor;
  const int off = 0;
  if (address.ai_family == AF_INET6) setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
  setsockopt(descriptor, SOL_SOCKET, SO_RCVBUF, &kQueueBytes, sizeof(kQueueBytes));
  if (bind(descriptor, address.ai_addr, address.ai_addrlen) == 0) return descriptor;
  const int code = errno;
  close(descriptor);
  errno = code;
  return -1;
}

}  // namespace

UdpListener::UdpListener(const std::string& host, int port)
    : descriptor_(ListenAt(host, port, SOCK_DGRAM, BindDatagramSocket)), buffer_(kDatagramBytesMax, '\0') {}

UdpListener::~UdpListener() { close(descriptor_); }

std::optional<UdpListener::Datagram> UdpListener::Receive(int wait_ms) {
  sockaddr_storage storage = {};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t address_bytes = sizeof(storage);
  const auto receive = [&] {
    return recvfrom(descriptor_, buffer_.data(), buffer_.size(), 0, address, &address_bytes);
  };
  ssize_t bytes = receive();
  if (pollfd polled = {descriptor_, POLLIN}; bytes < 0 && poll(&polled, 1, wait_ms) > 0) bytes = receive();
  if (bytes < 0) return std::nullopt;
  std::array<char, 128> host = {};
  getnameinfo(address, address_bytes, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  sender_ = host.data();
  return Datagram{std::string_view(buffer_).substr(0, bytes), sender_};
}

int64_t UdpListener::dropped() const {
  std::array<uint32_t, SK_MEMINFO_VARS> facts = {};
  socklen_t bytes = sizeof(facts);
  getsockopt(descriptor_, SOL_SOCKET, SO_MEMINFO, facts.data(), &bytes);
  return facts[SK_MEMINFO_DROPS];
}

}  // namespace ingot
