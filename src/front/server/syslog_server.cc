#include "front/server/syslog_server.h"

#include <list>
#include <thread>

#include "base/net/tcp.h"
#include "base/net/udp.h"
#include "engine/sql/names.h"
#include "intake/protocols/messages.h"
#include "intake/protocols/syslog.h"

namespace ingot {
namespace {

constexpr Metric kSyslogDrops = {"ingot_syslog_dropped_datagrams_total", "Syslog datagrams that found no room"};

// No sender waits for its messages to be stored, so they are gathered for this long, or up to this size.
constexpr std::chrono::milliseconds kSyslogLinger(100);
constexpr size_t kSyslogBatchBytes = 1 << 20;
// Past this, nothing is read until the batch before is stored.
constexpr size_t kSyslogWaitingBytesMax = 4 << 20;
constexpr size_t kSyslogReadBytes = 64 << 10;
constexpr int kSyslogPollMs = 500;
constexpr int64_t kSyslogHandshakeMs = 10'000;
// For reading what was sent before the server was asked to stop.
constexpr int64_t kSyslogDrainMs = 2000;

// Gathers the messages of all senders, and stores them, however many attempts that takes. Thread-safe.
class SyslogQueue {
 public:
  SyslogQueue(IngestFront& ingest, IdSource& ids, Log& log, std::string table)
      : ingest_(ingest), ids_(ids), log_(log), table_(std::move(table)), storer_([this] { StoreUntilClosed(); }) {}

  ~SyslogQueue() {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    has_work_.NotifyOne();
  }

  // Waits for room, and then takes the messages that `produce` shows to its visitor.
  void Add(std::string_view transport, std::string_view peer,
           const std::function<void(const SyslogFramer::Visitor&)>& produce) {
    // An IPv4 sender looks so to a socket of both families.
    if (peer.starts_with("::ffff:") && peer.contains('.')) peer.remove_prefix(7);
    const std::string start = std::format(R"({{"transport":"{}","peer":"{}")", transport, peer);
    const std::string note = start + "}";
    std::unique_lock lock(mutex_);
    has_room_.Wait(lock, [&] { return batch_.size() < kSyslogWaitingBytesMax; });
    produce([&](const SyslogMessage& message) {
      const size_t before = batch_.size();
      if (message.is_cut) {
        batch_.Add(table_, start + R"(,"cut":true})", message.text, message.eol);
      } else {
        batch_.Add(table_, note, message.text, message.eol);
      }
      if (before == 0 || (before < kSyslogBatchBytes && batch_.size() >= kSyslogBatchBytes)) has_work_.NotifyOne();
    });
  }

  // A batch that fails after then is given up, and so are all that follow.
  void GiveUpAt(int64_t deadline_ms) { deadline_ms_ = deadline_ms; }

 private:
  void StoreUntilClosed() {
    int64_t lost = 0;
    std::unique_lock lock(mutex_);
    while (true) {
      has_work_.Wait(lock, [&] { return is_closed_ || batch_.size() > 0; });
      has_work_.WaitFor(lock, kSyslogLinger, [&] { return is_closed_ || batch_.size() >= kSyslogBatchBytes; });
      if (batch_.size() == 0) break;
      MessageBatch taken = std::exchange(batch_, MessageBatch(nullptr));
      has_room_.NotifyAll();
      lock.unlock();
      // By the id, an attempt that was stored although it failed is not stored again.
      const std::string bytes = std::move(taken).Finish(ids_.Next());
      if (lost > 0 || !Store(bytes)) lost += CheckMessages(bytes).facts.records;
      lock.lock();
    }
    if (lost > 0)
      log_.Failure(std::format("{} could not be stored before the server stopped", Count(lost, "syslog message")));
  }

  bool Store(const std::string& bytes) {
    while (!ingest_.Store(Syslog(), table_, bytes)) {
      if (SteadyMs() >= deadline_ms_) return false;
      std::this_thread::sleep_for(std::chrono::milliseconds(kSyslogPollMs));
    }
    return true;
  }

  IngestFront& ingest_;
  IdSource& ids_;
  Log& log_;
  std::string table_;
  std::atomic<int64_t> deadline_ms_ = INT64_MAX;
  std::mutex mutex_;  // Guards the rest but the thread.
  Condition has_work_;
  Condition has_room_;
  MessageBatch batch_{nullptr};
  bool is_closed_ = false;
  std::jthread storer_;
};

// With a thread for each connection, and one for all datagrams.
class SyslogListener final : public SyslogServer {
 public:
  SyslogListener(Lake& lake, IngestFront& ingest, const ServerOptions& options, int port, const std::string& table)
      : ingest_(ingest),
        metrics_(lake.metrics()),
        log_(options.LogOf("ingest")),
        unfinished_messages_(std::max<int64_t>(options.ingest_bytes, 4 * kSyslogMessageBytesMax)),
        tcp_(options.listen, port),
        udp_(options.listen, tcp_.port()),
        queue_(ingest, lake.services().ids, log_, table) {
    if (options.tls) tls_.emplace(*options.tls, "syslog");
    acceptor_ = std::jthread([this] { AcceptUntilStopped(); });
    receiver_ = std::jthread([this] { ReceiveUntilStopped(); });
  }

  ~SyslogListener() override {
    stop_ms_ = SteadyMs() + kSyslogDrainMs;
    queue_.GiveUpAt(stop_ms_);
  }

  int port() const override { return tcp_.port(); }

 private:
  struct Client {
    std::mutex mutex;  // Guards the pointer, which the client's thread alone changes.
    std::unique_ptr<TcpConnection> connection;
    std::jthread thread;

    bool HasEnded() {
      const std::scoped_lock lock(mutex);
      return !connection;
    }
  };

  // Once the server is stopping, a socket is read until it falls silent, or the time is up.
  bool GoesOn(bool was_silent) const { return stop_ms_ == 0 || (!was_silent && SteadyMs() < stop_ms_); }

  void AcceptUntilStopped() {
    std::list<Client> clients;
    for (bool was_silent = false; GoesOn(was_silent);) {
      std::unique_ptr<TcpConnection> connection = tcp_.Accept(kSyslogPollMs);
      clients.remove_if([](Client& client) { return client.HasEnded(); });
      was_silent = !connection;
      if (connection) Admit(std::move(connection), clients);
    }
    tcp_.Shut();
    // A handshake would outlast the others' reading.
    while (SteadyMs() < stop_ms_ && !std::ranges::all_of(clients, &Client::HasEnded))
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    for (Client& client : clients) {
      const std::scoped_lock lock(client.mutex);
      if (client.connection) client.connection->Interrupt(SteadyMs());
    }
  }

  void Admit(std::unique_ptr<TcpConnection> connection, std::list<Client>& clients) {
    const std::string peer = connection->endpoints().client.address;
    if (clients.size() >= kConnectionsMax)
      return TellOfClosing(peer,
                           Error(ErrorKind::kBusy, std::format("{} are open, which is the limit", kConnectionsMax)));
    Client& client = clients.emplace_back();
    client.connection = std::move(connection);
    try {
      client.thread = std::jthread([this, &client, peer] {
        try {
          Read(*client.connection, peer);
        } catch (const std::exception& error) {
          TellOfClosing(peer, error);
        }
        const std::scoped_lock lock(client.mutex);
        client.connection.reset();
      });
    } catch (const std::system_error& error) {
      clients.pop_back();
      TellOfClosing(peer, error);
    }
  }

  void TellOfClosing(const std::string& peer, const std::exception& error) {
    Refusal refusal = Refusal::Of(error);
    refusal.message = std::format("closed the syslog connection of {}: {}", peer, refusal.message);
    ingest_.Tally(Syslog().traits.label, Syslog(), "", refusal);
  }

  // False if it leaves without a word, as a check of the port does.
  bool Secure(TcpConnection& connection) const {
    const int64_t deadline_ms = SteadyMs() + kSyslogHandshakeMs;
    if (connection.BeginsWithTls(deadline_ms)) {
      if (!connection.StartTls(*tls_, deadline_ms))
        Fail(ErrorKind::kInvalid, "the TLS handshake failed; does the sender trust the server's certificate?");
      return true;
    }
    if (char first = 0; connection.Read({&first, 1}, SteadyMs()) == 0) return false;
    Fail(ErrorKind::kInvalid, "it must speak TLS, as the server has --tls-cert");
  }

  void Read(TcpConnection& connection, const std::string& peer) {
    if (tls_ && !Secure(connection)) return;
    const char* transport = tls_ ? "tls" : "tcp";
    SyslogFramer framer;
    Reservation memory(unfinished_messages_);
    std::string buffer(kSyslogReadBytes, '\0');
    for (bool was_silent = false; GoesOn(was_silent);) {
      const int64_t deadline_ms = SteadyMs() + kSyslogPollMs;
      const size_t bytes = connection.Read(buffer, deadline_ms);
      was_silent = bytes == 0;
      if (was_silent && SteadyMs() < deadline_ms) break;
      if (was_silent) continue;
      queue_.Add(transport, peer, [&](const auto& visit) { framer.Add({buffer.data(), bytes}, visit); });
      memory.Resize(0);
      if (framer.held_bytes() > kSyslogReadBytes) memory.Grow(framer.held_bytes());
    }
    queue_.Add(transport, peer, [&](const auto& visit) { framer.Finish(visit); });
  }

  void ReceiveUntilStopped() {
    int64_t next_count_ms = 0;
    int64_t dropped = 0;
    for (bool was_silent = false; GoesOn(was_silent);) {
      try {
        const std::optional<UdpListener::Datagram> datagram = udp_.Receive(kSyslogPollMs);
        was_silent = !datagram;
        if (const SyslogMessage message = SyslogMessage::Of(datagram ? datagram->bytes : ""); !message.text.empty())
          queue_.Add("udp", datagram->sender, [&](const auto& visit) { visit(message); });
        if (SteadyMs() < next_count_ms) continue;
        next_count_ms = SteadyMs() + 1000;
        const int64_t before = std::exchange(dropped, udp_.dropped());
        if (dropped <= before) continue;
        metrics_.Count(kSyslogDrops, {}, static_cast<double>(dropped - before));
        log_.Warn(std::format("lost {}, which came faster than they were stored; TCP would wait",
                              Count(dropped - before, "syslog datagram")));
      } catch (const std::exception& error) {
        log_.Failure(std::format("lost a syslog datagram: {}", error.what()));
      }
    }
  }

  IngestFront& ingest_;
  Metrics& metrics_;
  Log log_;
  // Apart from that of requests, which senders without a token could otherwise hold for ever.
  MemoryBudget unfinished_messages_;
  std::optional<TlsContext> tls_;
  TcpListener tcp_;
  UdpListener udp_;
  std::atomic<int64_t> stop_ms_ = 0;
  SyslogQueue queue_;
  std::jthread acceptor_;
  std::jthread receiver_;
};

}  // namespace

std::unique_ptr<SyslogServer> StartSyslogServer(Lake& lake, IngestFront* ingest, const ServerOptions& options) {
  if (!options.syslog_port && options.syslog_table) Fail(ErrorKind::kUsage, "--syslog-table goes with --syslog-port");
  if (!options.syslog_port) return nullptr;
  if (ingest == nullptr) Fail(ErrorKind::kUsage, "--syslog-port needs the ingest role");
  const std::string table = ParseName(options.syslog_table.value_or("syslog"));
  EnsureLandingTable(lake.catalog(), lake.reporter(), table, TableKind::kBronze);
  if (!IsLoopback(options.listen))
    options.LogOf("server").Warn("syslog has no tokens, so whoever can reach its port may add rows to " + table);
  // A port that is free for TCP may be taken for UDP.
  for (int attempts_left = 10;; --attempts_left) {
    try {
      return std::make_unique<SyslogListener>(lake, *ingest, options, *options.syslog_port, table);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kAlreadyExists || *options.syslog_port != 0 || attempts_left == 0) throw;
    }
  }
}

}  // namespace ingot
