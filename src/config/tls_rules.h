#pragma once

#include "config/types.h"

// The checks of TLS settings. Only the master and -t run them, since a worker gets a config that has passed.
namespace proxyd::config {

// The keys under which a section names a certificate's two files.
struct CertificateKeys {
  std::string_view cert = "cert";
  std::string_view key = "key";
};

void check_certificate(Binder& binder, const Node& node, const Certificate& certificate,
                       const CertificateKeys& keys = {});
void check_client_certificate(Binder& binder, const Node& node, const BackendTls& tls);
void check_authorities(Binder& binder, const Node& node, const Attachment& file);
void check_listener_tls(Binder& binder, const Node& node, const ListenerTls& tls);
void check_backend_tls(Binder& binder, const Node& node, const Backend& backend);

}  // namespace proxyd::config
