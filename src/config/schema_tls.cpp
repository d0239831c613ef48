// The rows for TLS. See schema.cpp.
#include "config/ciphers.h"
#include "config/schema.h"
#include "config/tls_rules.h"

namespace proxyd::config {
namespace {

// Whether a missing file is a mistake depends on `optional`, so the files are read last.
Type<Certificate> certificate() {
  const Type<Attachment> named{{"a path"}, [](Binder& binder, const Node& node, Attachment& file) {
                                 path().read(binder, node, file.path);
                               }};
  const Type<Certificate> type = section<Certificate>({
      {"cert", &Certificate::cert, named, Default::required(),
       "A PEM file with the certificate, followed by its chain."},
      {"key", &Certificate::key, named, Default::required(),
       "A PEM file with the private key. Only the master process needs permission to read it."},
      {"optional", &Certificate::optional, boolean(), "false",
       "Treat missing files as a warning, not a mistake. Use this before certbot's first run."},
  });
  return {type.shape, [type](Binder& binder, const Node& node, Certificate& value) {
            type.read(binder, node, value);
            const auto missing = value.optional ? Binder::IfMissing::warn : Binder::IfMissing::refuse;
            if (!value.cert.path.empty()) binder.attach(value.cert, node.find("cert")->at, missing);
            if (!value.key.path.empty()) binder.attach(value.key, node.find("key")->at, missing);
            check_certificate(binder, node, value);
          }};
}

// The word `auto` stands for {auto: true}.
Type<std::optional<ListenerTls>> or_automatic(const Type<std::optional<ListenerTls>>& type) {
  return {{"`auto`, " + type.shape.words, type.shape.section},
          [type](Binder& binder, const Node& node, std::optional<ListenerTls>& value) {
            if (is_word(node, "auto"))
              return type.read(binder, *make_map("auto", make_scalar("true", node.at)), value);
            if (node.kind == Node::Kind::scalar && !is_on(node) && !is_off(node))
              return binder.refuse(node, "is not `auto`, `true`, `false` or a section");
            type.read(binder, node, value);
          }};
}

}  // namespace

Type<std::optional<Attachment>> authorities() { return optional(checked(attachment(), check_authorities)); }

Type<std::vector<Certificate>> certificates() { return list_of(certificate()); }

Type<std::optional<ListenerTls>> listener_tls() {
  const Type<ListenerTls> type = section<ListenerTls>({
      {"auto", &ListenerTls::is_automatic, boolean(), "false",
       "[Get and renew certificates](https.md) for the names that no configured certificate covers."},
      {"certificates", &ListenerTls::certificates, certificates(), "[]",
       "This listener's certificates. proxyd picks one by the name that the client asks for (SNI), and the "
       "first is the default. The top-level `certificates` are added after these."},
      {"min_version", &ListenerTls::min_version, one_of<TlsVersion>({"1.2", "1.3"}), "\"1.2\"",
       "The oldest TLS version that clients may use."},
      {"client_ca", &ListenerTls::client_ca, authorities(), Default::unset("none"),
       "A PEM file of CA certificates. If it is set, each client must present a certificate signed by one of "
       "these CAs."},
      {"unknown_name", &ListenerTls::unknown_name, one_of<UnknownName>({"default", "reject"}), "default",
       "What a client gets if it asks for a name that no certificate covers, or for no name: the first "
       "certificate, or a failed handshake."},
      {"ciphers", &ListenerTls::ciphers, cipher_list(),
       Default::unset("[proxyd's](tls.md#versions-and-ciphers)"),
       "The ciphers to offer, best first, in OpenSSL's names. Names that start with `TLS_` are for TLS 1.3, "
       "and the "
       "others for TLS 1.2. A version with none in the list keeps its default ciphers."},
  });
  return or_automatic(switchable(checked(type, check_listener_tls)));
}

Type<BackendTls> backend_tls() {
  const Type<BackendTls> type = section<BackendTls>({
      {"verify", &BackendTls::verify, boolean(), "true", "Check the server's certificate chain and name."},
      {"ca", &BackendTls::ca, authorities(), Default::unset("the system's"),
       "A PEM file of the CA certificates to trust."},
      {"name", &BackendTls::name, optional(host()), Default::unset("the server's host"),
       "The name to ask the server for (SNI), and to check in its certificate."},
      {"cert", &BackendTls::cert, optional(attachment()), Default::unset("none"),
       "A PEM file with the client certificate that proxyd presents to the servers, followed by its chain."},
      {"key", &BackendTls::key, optional(attachment()), Default::unset("none"),
       "A PEM file with the private key of `cert`. Only the master process needs permission to read it."},
  });
  return checked(type, check_client_certificate);
}

}  // namespace proxyd::config
