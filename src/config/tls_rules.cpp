#include "config/tls_rules.h"

#include <array>
#include <ctime>

#include "core/base/text.h"

namespace proxyd::config {
namespace {

constexpr std::chrono::days kExpiryNotice{14};

std::string format_time(std::chrono::sys_seconds time) {
  const std::time_t seconds = time.time_since_epoch().count();
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %R UTC", &parts)};
}

std::optional<std::string> validity_warning(const CertificateSummary& validity) {
  // Compares in seconds, since a date in 9999 overflows nanoseconds.
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  if (validity.not_after < now) return concat("expired on ", format_time(validity.not_after));
  if (validity.not_before > now)
    return concat("is not yet valid: it starts on ", format_time(validity.not_before));
  if (validity.not_after < now + kExpiryNotice)
    return concat("expires soon, on ", format_time(validity.not_after));
  return std::nullopt;
}

void check_chain(Binder& binder, const Node& node, std::string_view key, const Attachment& file) {
  const Binder::Scope scope(binder, key);
  const Position at = node.find(key)->at;
  const Result<CertificateSummary> validity = binder.pem_inspector().inspect_chain(file);
  if (!validity) return binder.mistake(at, validity.error().message);
  if (const auto warning = validity_warning(*validity))
    binder.warn(at, concat("the certificate in ", file.path, ' ', *warning));
}

void check_key(Binder& binder, const Node& node, std::string_view key, const Certificate& certificate) {
  const Binder::Scope scope(binder, key);
  const Position at = node.find(key)->at;
  const Result<> verdict = binder.pem_inspector().inspect_key(certificate.key, certificate.cert);
  if (!verdict) binder.mistake(at, verdict.error().message);
}

}  // namespace

void check_certificate(Binder& binder, const Node& node, const Certificate& certificate,
                       const CertificateKeys& keys) {
  if (!binder.context().reads_files || !certificate.is_present() || binder.has_enough_mistakes()) return;
  check_chain(binder, node, keys.cert, certificate.cert);
  check_key(binder, node, keys.key, certificate);
}

void check_client_certificate(Binder& binder, const Node& node, const BackendTls& tls) {
  if (tls.cert && tls.key) return check_certificate(binder, node, {*tls.cert, *tls.key});
  if (tls.cert) binder.mistake(node.find("cert")->at, "`cert` needs `key`, which may name the same file");
  if (tls.key) binder.mistake(node.find("key")->at, "`key` needs `cert`, which may name the same file");
}

void check_authorities(Binder& binder, const Node& node, const Attachment& file) {
  if (!binder.context().reads_files || !file.contents) return;
  const Result<> verdict = binder.pem_inspector().inspect_authorities(file);
  if (!verdict) binder.mistake(node.at, verdict.error().message);
}

void check_listener_tls(Binder& binder, const Node& node, const ListenerTls& tls) {
  if (!binder.context().reads_files) return;
  if (tls.min_version == TlsVersion::v1_3 && !tls.ciphers.tls12.empty()) {
    binder.warn(node.find("ciphers")->at,
                "the TLS 1.2 ciphers in this list have no effect, because `min_version` is 1.3");
  }
  if (tls.is_automatic) return;
  const std::vector<Certificate>& shared = binder.config().certificates;
  if (tls.certificates.empty() && shared.empty()) {
    return binder.mistake(node.at,
                          "a TLS listener needs a certificate: give `certificates` here or at the top level, "
                          "or write `tls: auto`");
  }
  const auto is_awaited = [](const Certificate& one) { return one.optional && !one.is_present(); };
  if (std::ranges::all_of(tls.certificates, is_awaited) && std::ranges::all_of(shared, is_awaited))
    binder.warn(node.at, "this listener has no certificate yet, so handshakes fail until a reload finds one");
}

void check_backend_tls(Binder& binder, const Node& node, const Backend& backend) {
  const Node* tls = node.find("tls");
  if (!binder.context().reads_files || tls == nullptr || tls->entries.empty()) return;
  const Binder::Scope scope(binder, "tls");
  if (!backend.has_tls_server()) {
    binder.warn(tls->at, "these settings have no effect, because no server is written as https://");
  } else if (backend.tls.ca && !backend.tls.verify) {
    binder.warn(tls->find("ca")->at, "`ca` has no effect, because `verify` is false");
  }
}

}  // namespace proxyd::config
