#pragma once

#include <functional>
#include <memory>
#include <span>

#include "config/redis.h"
#include "core/base/pinned.h"
#include "core/os/fd.h"
#include "core/os/socket_address.h"
#include "services/redis/options.h"

struct ssl_ctx_st;
struct ssl_st;

namespace proxyd::redis {

// The TLS settings of one URL, which its Redis and its Sentinels share.
class TlsContext {
 public:
  explicit TlsContext(const config::RedisServer& server);

  // Reading the system's CA bundle is slow, so the context is made only once a server has been reached.
  Result<ssl_ctx_st*> get();

 private:
  std::optional<config::Attachment> ca_;
  std::optional<config::Attachment> cert_;
  std::optional<config::Attachment> key_;
  std::shared_ptr<ssl_ctx_st> context_;
};

// A TCP or TLS stream whose calls block for a bounded time. After an error it is unusable.
class Transport : Pinned {
 public:
  // Runs after each second of a wait. Its error, which has the code ESTALE, ends the wait.
  using Watch = std::function<Result<>()>;

  Transport(Options options, Watch watch);
  ~Transport();

  // Tries each address of the host. `tls` is null for plain TCP.
  Result<> connect(const config::RedisEndpoint& endpoint, TlsContext* tls);
  Result<> write(std::string_view bytes);
  // Returns the number of bytes read, which is 0 if none came by the deadline.
  Result<size_t> read(std::span<char> buffer, Instant deadline);

  // Returns what a mismatch of TLS settings may have to do with a failure before the first reply, as the end
  // of a sentence, or an empty string.
  std::string_view early_failure_hint() const;

 private:
  // The outcome of a call that does not block: the bytes that it moved, or else the poll() events it needs.
  struct Progress {
    size_t bytes = 0;
    short awaited = 0;
  };

  Result<> connect_to(const os::SocketAddress& address);
  Result<> shake_hands(TlsContext& tls, std::string_view host);
  Error handshake_failure(const Error& cause, std::string_view host) const;
  Result<Progress> try_write(std::string_view bytes);
  Result<Progress> try_read(std::span<char> buffer);
  Result<Progress> tls_progress(int result) const;
  // Returns false at the deadline.
  Result<bool> wait(short events, Instant deadline) const;
  Result<> check_interrupt() const;

  Options options_;
  Watch watch_;
  os::Fd socket_;
  ssl_st* ssl_ = nullptr;  // owned; null for plain TCP
  bool was_asked_for_certificate_ = false;
};

// Returns an error such as "no answer in 5 s".
Error timeout_error(std::string_view what, Duration timeout);

}  // namespace proxyd::redis
