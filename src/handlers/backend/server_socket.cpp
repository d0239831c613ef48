#include "handlers/backend/server_socket.h"

#include <mutex>
#include <set>
#include <string>

#include "core/base/text.h"
#include "core/io/no_handler.h"
#include "handlers/backend/faults.h"

namespace proxyd::backend {
namespace {

using Kind = tls::Failure::Kind;

std::string_view setting_for(tls::VerifyError verify_error) {
  switch (verify_error) {
    case tls::VerifyError::name: return "backends.NAME.tls.name";
    case tls::VerifyError::dates: return "backends.NAME.tls.verify";
    default: return "backends.NAME.tls.ca";
  }
}

std::string_view describe(Kind kind) {
  switch (kind) {
    case Kind::closed: return "the backend closed the connection during the TLS handshake";
    case Kind::alert: return "the backend sent a TLS alert";
    default: return "the backend does not speak TLS as expected";
  }
}

}  // namespace

std::string_view intern_cause(std::string_view what, std::string_view reason) {
  static std::mutex mutex;
  static auto& causes = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return *causes.insert(concat(what, reason.empty() ? "" : ": ", reason)).first;
}

Detached detach_connection(io::Socket& socket) {
  tls::Socket* secure = tls::Socket::of(socket);
  return secure != nullptr ? secure->detach_session() : Detached{socket.detach(), nullptr};
}

io::SocketPtr adopt_connection(io::Loop& loop, Detached connection) {
  if (!connection.fd) return nullptr;
  if (connection.ssl) return tls::adopt(loop, std::move(connection), io::no_handler());
  return loop.adopt(std::move(connection.fd), io::no_handler());
}

io::SocketPtr connect_to(io::Loop& loop, const os::SocketAddress& address, tls::Client* tls,
                         io::SocketHandler& handler) {
  return tls != nullptr ? tls->connect(loop, address, handler) : loop.connect(address, handler);
}

http::Fault connect_fault_of(io::Socket& socket, int error) {
  return tls_fault_of(socket).value_or(faults::connect_failure(error));
}

std::optional<http::Fault> tls_fault_of(io::Socket& socket) {
  const tls::Socket* secure = tls::Socket::of(socket);
  const tls::Failure failure = secure != nullptr ? secure->failure() : tls::Failure();
  if (failure.kind == Kind::none) return std::nullopt;
  if (failure.kind == Kind::certificate) {
    return http::Fault{http::FaultKind::backend_certificate,
                       intern_cause("the backend's certificate does not verify", failure.reason),
                       setting_for(tls::verify_error_of(*secure))};
  }
  const std::string_view reason = failure.kind == Kind::closed ? "" : failure.reason;
  return http::Fault{
      http::FaultKind::backend_tls, intern_cause(describe(failure.kind), reason),
      reason.ends_with("no application protocol") ? "backends.NAME.protocol" : "backends.NAME.servers"};
}

bool lacks_close_notify(io::Socket& socket) {
  const tls::Socket* secure = tls::Socket::of(socket);
  return secure != nullptr && !secure->ended_cleanly();
}

}  // namespace proxyd::backend
