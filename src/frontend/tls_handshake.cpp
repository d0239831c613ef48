#include "frontend/tls_handshake.h"

#include "core/base/text.h"
#include "core/os/client_key.h"
#include "frontend/http1_connection.h"
#include "frontend/pre_http_connection.h"

namespace proxyd::frontend {
namespace {

constexpr std::string_view kSetting = "listeners[].tls";
constexpr http::Fault kPlainHttp{http::FaultKind::tls_handshake,
                                 "plain HTTP was sent to a TLS port: use https://", kSetting};
constexpr http::Fault kBroken{http::FaultKind::tls_handshake, "the connection broke in the TLS handshake",
                              kSetting};
constexpr http::Fault kTimeout{http::FaultKind::header_timeout, "the TLS handshake took too long",
                               "clients.header_timeout"};
constexpr http::Fault kNoCertificate{http::FaultKind::no_certificate,
                                     "the TLS handshake failed: the listener has no certificate yet",
                                     kSetting};
constexpr http::Fault kNoAutomaticCertificate{
    http::FaultKind::no_certificate,
    "the TLS handshake failed: the name has no certificate yet, and `proxyctl certificates` says why",
    kSetting};

// A fault's text must be static, so it is cached here. OpenSSL has a fixed set of reasons, which bounds the
// cache.
http::Fault fault_for(const tls::Failure& failure) {
  static thread_local std::map<std::string_view, std::string> causes;
  std::string& cause = causes[failure.reason];
  if (cause.empty()) cause = concat("the TLS handshake failed: ", failure.reason);
  return {http::FaultKind::tls_handshake, cause, kSetting};
}

class TlsHandshake final : public PreHttpConnection {
 public:
  TlsHandshake(Context& context, AcceptedClient accepted, int descriptor,
               std::shared_ptr<const tls::Server> server, tls::SslPtr ssl)
      : PreHttpConnection(context, std::move(accepted)),
        worker_config_(context.worker_config),
        server_(std::move(server)),
        automatic_{context.certificates, descriptor} {
    server_->allow_automatic(*ssl, automatic_);
    tls::Accepted connection{std::move(accepted_.socket), descriptor, std::move(accepted_.input),
                             os::key_of(accepted_.client_info.peer)};
    accepted_.socket = tls::accept(context_.handshakes, std::move(connection), std::move(ssl), *this);
  }

 private:
  tls::Socket& socket() const { return *tls::Socket::of(*accepted_.socket); }
  void report(const http::Fault& fault) {
    context_.faults.report(fault, accepted_.client_info.peer, nullptr, context_.loop.now());
  }

  void on_received(Slice /*bytes*/) override {}

  void on_connected(int error) override {
    // For a challenge, the handshake is the whole answer, and an authority may leave as soon as it has seen
    // the certificate.
    if (automatic_.is_challenge) {
      if (error == 0) context_.refused.linger(socket().unwrap());
    } else {
      error == 0 ? hand_over() : on_handshake_failed(error);
    }
    close();
  }

  void on_timeout() override {
    if (allow_for_pause()) return;
    if (tls::handshake_has_started(socket().ssl())) report(kTimeout);
    close();
  }

  void hand_over() {
    allow_for_pause();
    accepted_.client_info.is_tls = true;
    accepted_.client_info.tls_version = tls::version_of(socket().ssl());
    accepted_.client_info.client_ca_hash = server_->client_ca_hash();
    accepted_.client_info.certificate = tls::client_certificate(socket().ssl());
    accepted_.chose_http2 = tls::chose_http2(socket().ssl());
    new Http1Connection(context_, std::move(accepted_));
  }

  void on_handshake_failed(int error) {
    using Kind = tls::Failure::Kind;
    const tls::Failure failure = socket().failure();
    if (failure.kind == Kind::plain_http) {
      report(kPlainHttp);
      return context_.refused.refuse(socket().unwrap(), kPlainHttp);
    }
    // A connection that never began a handshake, such as a load balancer's health check, is not a fault.
    if (!tls::handshake_has_started(socket().ssl())) return;
    if (failure.kind == Kind::none) return report(kBroken.with_errno(error));
    if (automatic_.lacks_certificate) {
      report(kNoAutomaticCertificate);
    } else {
      report(server_->has_certificates() ? fault_for(failure) : kNoCertificate);
    }
    if (failure.kind != Kind::closed) context_.refused.linger(socket().unwrap());
  }

  // The config outlives server_, so that the certificates are freed off the loop.
  std::shared_ptr<WorkerConfig> worker_config_;
  std::shared_ptr<const tls::Server> server_;
  tls::AutomaticHandshake automatic_;
};

}  // namespace

void start_serving(Context& context, AcceptedClient accepted, int descriptor) {
  const auto server = context.tls_servers.find(accepted.client_info.listener.get());
  if (server == context.tls_servers.end()) {
    new Http1Connection(context, std::move(accepted));
  } else if (tls::SslPtr ssl =
                 server->second->make_ssl(ipc::TicketKeys::in(context.local_worker.segment()))) {
    new TlsHandshake(context, std::move(accepted), descriptor, server->second, std::move(ssl));
  }
}

}  // namespace proxyd::frontend
