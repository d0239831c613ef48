#include "services/redis/transport.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>

#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "services/tls/client.h"

namespace proxyd::redis {
namespace {

constexpr Duration kWatchPeriod = std::chrono::seconds(1);
constexpr size_t kLargestWrite = kMiB;

Instant from_now(Duration time) { return std::chrono::steady_clock::now() + time; }

Error closed_by_server() { return {"the server closed it", ECONNRESET}; }

bool expect_name(SSL& ssl, std::string host) {
  X509_VERIFY_PARAM* wanted = SSL_get0_param(&ssl);
  // SNI cannot carry an IP address or a trailing dot.
  if (os::IpAddress::parse(host)) return X509_VERIFY_PARAM_set1_ip_asc(wanted, host.c_str()) == 1;
  if (host.ends_with('.')) host.pop_back();
  X509_VERIFY_PARAM_set_hostflags(wanted, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  return !host.empty() && X509_VERIFY_PARAM_set1_host(wanted, host.data(), host.size()) == 1 &&
         SSL_set_tlsext_host_name(&ssl, host.c_str()) == 1;
}

}  // namespace

Error timeout_error(std::string_view what, Duration timeout) {
  const int64_t ms = timeout / std::chrono::milliseconds(1);
  return {concat(what, " in ", ms % 1000 == 0 ? concat(ms / 1000, " s") : concat(ms, " ms")), ETIMEDOUT};
}

TlsContext::TlsContext(const config::RedisServer& server)
    : ca_(server.ca), cert_(server.cert), key_(server.key) {}

Result<SSL_CTX*> TlsContext::get() {
  if (context_) return context_.get();
  Result<tls::ClientContext> made =
      tls::make_client_context({.verify = true, .ca = ca_, .name = {}, .cert = cert_, .key = key_});
  if (!made) return made.error();
  context_ = std::move(*made);
  // The context's callback would hand each session to a tls::Client, and these connections have none.
  SSL_CTX_sess_set_new_cb(context_.get(), nullptr);
  SSL_CTX_set_options(context_.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);  // RESP shows a reply that is cut short
  SSL_CTX_set_mode(context_.get(), SSL_MODE_ENABLE_PARTIAL_WRITE);
  return context_.get();
}

Transport::Transport(Options options, Watch watch) : options_(std::move(options)), watch_(std::move(watch)) {}

Transport::~Transport() {
  // Redis logs a connection that ends without this alert.
  if (ssl_ != nullptr && SSL_is_init_finished(ssl_) == 1) SSL_shutdown(ssl_);
  SSL_free(ssl_);
  if (ssl_ != nullptr) ERR_clear_error();
}

Result<> Transport::connect(const config::RedisEndpoint& endpoint, TlsContext* tls) {
  if (Result<> allowed = check_interrupt(); !allowed) return allowed;
  const Result<std::vector<os::SocketAddress>> addresses =
      os::SocketAddress::resolve(endpoint.host, endpoint.port);
  if (!addresses) return addresses.error();
  Error error;
  for (const os::SocketAddress& address : *addresses) {
    const Result<> connected = connect_to(address);
    if (connected) return tls != nullptr ? shake_hands(*tls, endpoint.host) : connected;
    error = connected.error();
    if (error.code == ECANCELED || error.code == ESTALE) break;
  }
  return Error{concat("cannot connect: ", error.message), error.code};
}

Result<> Transport::connect_to(const os::SocketAddress& address) {
  socket_.reset(::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket_ || (::connect(socket_.get(), address.get(), address.size()) != 0 && errno != EINPROGRESS))
    return Error{describe_errno(errno), errno};
  const Result<bool> is_ready = wait(POLLOUT, from_now(options_.timeout));
  if (!is_ready) return is_ready.error();
  if (!*is_ready) return timeout_error("no answer", options_.timeout);
  int code = 0;
  socklen_t size = sizeof code;
  if (getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &code, &size) != 0) code = errno;
  if (code != 0) return Error{describe_errno(code), code};
  const int on = 1;
  setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return {};
}

Result<> Transport::shake_hands(TlsContext& tls, std::string_view host) {
  const Result<SSL_CTX*> context = tls.get();
  if (!context) return context.error();
  ssl_ = SSL_new(*context);
  if (ssl_ == nullptr || SSL_set_fd(ssl_, socket_.get()) != 1 || !expect_name(*ssl_, std::string(host)))
    return Error{"cannot set up TLS", ENOMEM};
  const auto on_certificate_request = [](SSL*, void* was_asked) {
    *static_cast<bool*>(was_asked) = true;
    return 1;
  };
  SSL_set_cert_cb(ssl_, on_certificate_request, &was_asked_for_certificate_);
  for (const Instant deadline = from_now(options_.timeout);;) {
    ERR_clear_error();
    const Result<Progress> progress = tls_progress(SSL_connect(ssl_));
    if (!progress) return handshake_failure(progress.error(), host);
    if (progress->awaited == 0) return {};
    const Result<bool> is_ready = wait(progress->awaited, deadline);
    if (!is_ready) return is_ready.error();
    // A Redis without TLS waits for the end of what it takes for a line.
    if (!*is_ready) return handshake_failure(timeout_error("no answer", options_.timeout), host);
  }
}

Error Transport::handshake_failure(const Error& cause, std::string_view host) const {
  const long verdict = SSL_get_verify_result(ssl_);
  if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH)
    return {concat("the server's certificate is not for ", host), EPROTO};
  if (verdict != X509_V_OK) {
    const bool is_about_dates =
        verdict == X509_V_ERR_CERT_HAS_EXPIRED || verdict == X509_V_ERR_CERT_NOT_YET_VALID;
    return {concat("cannot verify the server's certificate: ", X509_verify_cert_error_string(verdict),
                   is_about_dates ? "" : "; `redis_ca` must hold the CA that signed it"),
            EPROTO};
  }
  const bool speaks_tls = SSL_get_pending_cipher(ssl_) != nullptr;
  return {concat("the TLS handshake failed: ", cause.message,
                 speaks_tls || was_asked_for_certificate_
                     ? early_failure_hint()
                     : "; if this port has no TLS, start the URL with redis, not rediss"),
          cause.code};
}

// In TLS 1.3 a server refuses a client's certificate only after the client has finished its handshake.
std::string_view Transport::early_failure_hint() const {
  if (ssl_ == nullptr) return "; if this port expects TLS, start the URL with rediss";
  if (!was_asked_for_certificate_) return {};
  if (SSL_get_certificate(ssl_) != nullptr)
    return "; the server may not trust the certificate in `redis_cert`";
  return "; the server asks for a client certificate: give `redis_cert` and `redis_key`, or set "
         "tls-auth-clients no";
}

Result<> Transport::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const Result<Progress> progress = try_write(bytes.substr(0, kLargestWrite));
    if (!progress) return progress.error();
    bytes.remove_prefix(progress->bytes);
    if (progress->awaited == 0) continue;
    const Result<bool> is_ready = wait(progress->awaited, from_now(options_.timeout));
    if (!is_ready) return is_ready.error();
    if (!*is_ready) return timeout_error("no answer", options_.timeout);
  }
  return {};
}

Result<size_t> Transport::read(std::span<char> buffer, Instant deadline) {
  for (;;) {
    const Result<Progress> progress = try_read(buffer);
    if (!progress) return progress.error();
    if (progress->awaited == 0) return progress->bytes;
    const Result<bool> is_ready = wait(progress->awaited, deadline);
    if (!is_ready) return is_ready.error();
    if (!*is_ready) return size_t{0};
  }
}

Result<Transport::Progress> Transport::try_write(std::string_view bytes) {
  if (const Result<> allowed = check_interrupt(); !allowed) return allowed.error();
  if (ssl_ != nullptr) {
    ERR_clear_error();
    return tls_progress(SSL_write(ssl_, bytes.data(), static_cast<int>(bytes.size())));
  }
  const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (sent >= 0) return Progress{.bytes = static_cast<size_t>(sent)};
  if (errno == EAGAIN) return Progress{.awaited = POLLOUT};
  return Error{describe_errno(errno), errno};
}

Result<Transport::Progress> Transport::try_read(std::span<char> buffer) {
  if (const Result<> allowed = check_interrupt(); !allowed) return allowed.error();
  if (ssl_ != nullptr) {
    ERR_clear_error();
    return tls_progress(SSL_read(ssl_, buffer.data(), static_cast<int>(buffer.size())));
  }
  const ssize_t received = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
  if (received > 0) return Progress{.bytes = static_cast<size_t>(received)};
  if (received == 0) return closed_by_server();
  if (errno == EAGAIN) return Progress{.awaited = POLLIN};
  return Error{describe_errno(errno), errno};
}

Result<Transport::Progress> Transport::tls_progress(int result) const {
  const int code = errno;
  const int kind = SSL_get_error(ssl_, result);
  if (kind == SSL_ERROR_NONE) return Progress{.bytes = static_cast<size_t>(result)};
  if (kind == SSL_ERROR_WANT_READ) return Progress{.awaited = POLLIN};
  if (kind == SSL_ERROR_WANT_WRITE) return Progress{.awaited = POLLOUT};
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  // OpenSSL forbids sending an alert after a fatal error.
  SSL_set_quiet_shutdown(ssl_, 1);
  if (kind == SSL_ERROR_SSL) return Error{reason != nullptr ? reason : "a TLS error", EPROTO};
  if (kind == SSL_ERROR_SYSCALL && result < 0 && code != 0) return Error{describe_errno(code), code};
  return closed_by_server();
}

Result<bool> Transport::wait(short events, Instant deadline) const {
  std::array<pollfd, 2> watched{
      {{socket_.get(), events, 0}, {options_.interrupt ? options_.interrupt->fd() : -1, POLLIN, 0}}};
  for (;;) {
    const Duration left = std::max(deadline - from_now({}), Duration());
    const auto slice = std::chrono::ceil<std::chrono::milliseconds>(std::min(left, kWatchPeriod));
    const int ready = ::poll(watched.data(), watched.size(), static_cast<int>(slice.count()));
    if (ready < 0 && errno != EINTR) return system_error("cannot wait", errno);
    if (const Result<> allowed = check_interrupt(); !allowed) return allowed.error();
    if (ready > 0) return true;
    if (ready < 0) continue;
    if (left <= kWatchPeriod) return false;
    if (const Result<> goes_on = watch_ ? watch_() : Result<>(); !goes_on) return goes_on.error();
  }
}

Result<> Transport::check_interrupt() const {
  if (options_.interrupt && options_.interrupt->is_triggered()) return Error{"interrupted", ECANCELED};
  return {};
}

}  // namespace proxyd::redis
