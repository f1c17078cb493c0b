#include "base/net/tcp.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/core/clock.h"
#include "base/core/error.h"
#include "base/net/listen.h"

namespace ingot {
namespace {

constexpr char kTlsHandshake = 0x16;
constexpr int64_t kPollMsMax = 1000;
constexpr size_t kCallBytesMax = 1 << 20;
constexpr int kIdleSecondsBeforeProbes = 60;

void SetOption(int descriptor, int level, int option, int value = 1) {
  setsockopt(descriptor, level, option, &value, sizeof(value));
}

int ChooseProtocol(SSL* /*tls*/, const unsigned char** chosen, unsigned char* chosen_bytes,
                   const unsigned char* offered, unsigned int offered_bytes, void* argument) {
  const auto& own = *static_cast<const std::string*>(argument);
  const int outcome =
      SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_bytes,
                            reinterpret_cast<const unsigned char*>(own.data()), own.size(), offered, offered_bytes);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

// Negative, with errno set, if it fails.
int Listen(const addrinfo& address) {
  const int descriptor = socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (descriptor < 0) return descriptor;
  SetOption(descriptor, SOL_SOCKET, SO_REUSEADDR);
  if (address.ai_family == AF_INET6) SetOption(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(descriptor, address.ai_addr, address.ai_addrlen) == 0 && listen(descriptor, SOMAXCONN) == 0)
    return descriptor;
  const int code = errno;
  close(descriptor);
  errno = code;
  return -1;
}

}  // namespace

TlsContext::TlsContext(const TlsFiles& files, const std::string& protocol)
    : protocols_(static_cast<char>(protocol.size()) + protocol),
      context_(SSL_CTX_new(TLS_server_method()), SSL_CTX_free) {
  SSL_CTX* context = context_.get();
  if (context == nullptr || SSL_CTX_use_certificate_chain_file(context, files.certificate.c_str()) != 1 ||
      SSL_CTX_use_PrivateKey_file(context, files.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    Fail(ErrorKind::kInvalid, "{} and {} are not a certificate and its key in PEM form", files.certificate, files.key);
  }
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION | SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE);
  SSL_CTX_set_alpn_select_cb(context, ChooseProtocol, &protocols_);
}

TcpConnection::TcpConnection(int descriptor) : descriptor_(descriptor) {
  SetOption(descriptor, IPPROTO_TCP, TCP_NODELAY);
  // A peer whose machine has gone would hold its place for ever.
  SetOption(descriptor, SOL_SOCKET, SO_KEEPALIVE);
  SetOption(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, kIdleSecondsBeforeProbes);
}

TcpConnection::~TcpConnection() {
  if (tls_) SSL_shutdown(tls_.get());
  tls_.reset();
  // Closing with unread bytes resets the connection, and the peer could lose the last message.
  std::array<char, 16 << 10> unread = {};
  for (int round = 0; round < 8 && recv(descriptor_, unread.data(), unread.size(), 0) > 0;) ++round;
  close(descriptor_);
}

size_t TcpConnection::Read(std::span<char> buffer, std::optional<int64_t> deadline_ms) {
  const auto bytes = static_cast<int>(std::min(buffer.size(), kCallBytesMax));
  while (last_deadline_ms_ == 0) {
    ERR_clear_error();
    const int64_t result =
        tls_ ? SSL_read(tls_.get(), buffer.data(), bytes) : recv(descriptor_, buffer.data(), bytes, 0);
    if (result > 0) return result;
    if (!AwaitRetry(result, POLLIN, deadline_ms)) break;
  }
  return 0;
}

std::optional<std::string> TcpConnection::ReadExactly(size_t bytes, int64_t deadline_ms) {
  std::string text(bytes, '\0');
  for (size_t done = 0; done < bytes;) {
    const size_t more = Read(std::span(text).subspan(done), deadline_ms);
    if (more == 0) return std::nullopt;
    done += more;
  }
  return text;
}

bool TcpConnection::Write(std::string_view bytes, int64_t stall_ms) {
  while (!bytes.empty()) {
    const auto count = static_cast<int>(std::min(bytes.size(), kCallBytesMax));
    ERR_clear_error();
    const int64_t result =
        tls_ ? SSL_write(tls_.get(), bytes.data(), count) : send(descriptor_, bytes.data(), count, MSG_NOSIGNAL);
    if (result > 0) {
      bytes.remove_prefix(result);
    } else if (!AwaitRetry(result, POLLOUT, SteadyMs() + stall_ms)) {
      return false;
    }
  }
  return true;
}

bool TcpConnection::StartTls(const TlsContext& context, int64_t deadline_ms) {
  tls_.reset(SSL_new(context.context_.get()), SSL_free);
  if (!tls_ || SSL_set_fd(tls_.get(), descriptor_) != 1) return false;
  while (true) {
    ERR_clear_error();
    const int result = SSL_accept(tls_.get());
    if (result == 1) return true;
    if (!AwaitRetry(result, POLLIN, deadline_ms)) return false;
  }
}

bool TcpConnection::BeginsWithTls(int64_t deadline_ms) const {
  char first = 0;
  return Await(POLLIN, deadline_ms) && recv(descriptor_, &first, 1, MSG_PEEK) == 1 && first == kTlsHandshake;
}

Endpoints TcpConnection::endpoints() const {
  const auto ask = [&](const auto& get_name) {
    sockaddr_storage storage = {};
    auto* address = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof(storage);
    std::array<char, NI_MAXHOST> host = {};
    std::array<char, NI_MAXSERV> port = {};
    if (get_name(descriptor_, address, &size) != 0 || getnameinfo(address, size, host.data(), host.size(), port.data(),
                                                                  port.size(), NI_NUMERICHOST | NI_NUMERICSERV) != 0)
      return Endpoint();
    return Endpoint{host.data(), std::stoi(port.data())};
  };
  return {ask(getpeername), ask(getsockname)};
}

bool TcpConnection::HasPeerLeft() const {
  pollfd polled = {descriptor_, POLLRDHUP};
  return poll(&polled, 1, 0) > 0;
}

void TcpConnection::Interrupt(int64_t deadline_ms) {
  last_deadline_ms_ = deadline_ms;
  shutdown(descriptor_, SHUT_RD);
}

bool TcpConnection::Await(int16_t events, std::optional<int64_t> deadline_ms) const {
  while (last_deadline_ms_ == 0 || SteadyMs() < last_deadline_ms_) {
    const int64_t left_ms = deadline_ms ? std::min(*deadline_ms - SteadyMs(), kPollMsMax) : -1;
    if (deadline_ms && left_ms <= 0) return false;
    pollfd polled = {descriptor_, events};
    if (poll(&polled, 1, static_cast<int>(left_ms)) > 0) return true;
  }
  return false;
}

bool TcpConnection::AwaitRetry(int64_t result, int16_t plain_events, std::optional<int64_t> deadline_ms) const {
  if (!tls_) return result < 0 && (errno == EAGAIN || errno == EINTR) && Await(plain_events, deadline_ms);
  const int error = SSL_get_error(tls_.get(), static_cast<int>(result));
  return (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) &&
         Await(error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, deadline_ms);
}

TcpListener::TcpListener(const std::string& host, int port) : descriptor_(ListenAt(host, port, SOCK_STREAM, Listen)) {
  // Both families keep the port in the same place.
  sockaddr_in6 bound = {};
  socklen_t bytes = sizeof(bound);
  getsockname(descriptor_, reinterpret_cast<sockaddr*>(&bound), &bytes);
  port_ = ntohs(bound.sin6_port);
}

TcpListener::~TcpListener() { close(descriptor_); }

std::unique_ptr<TcpConnection> TcpListener::Accept(int wait_ms) const {
  pollfd polled = {descriptor_, POLLIN};
  if (poll(&polled, 1, wait_ms) <= 0) return nullptr;
  const int accepted = accept4(descriptor_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (accepted >= 0) return std::make_unique<TcpConnection>(accepted);
  // The connection is still waiting, and the caller would spin.
  if (errno == EMFILE || errno == ENFILE) poll(nullptr, 0, wait_ms);
  return nullptr;
}

void TcpListener::Shut() const { shutdown(descriptor_, SHUT_RDWR); }

}  // namespace ingot
