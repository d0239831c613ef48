#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/attachment.h"

namespace proxyd::config {

enum class TlsVersion : uint8_t { v1_2, v1_3 };

struct Certificate {
  Attachment cert;  // PEM, with its chain
  Attachment key;
  bool optional = false;

  bool is_present() const { return cert.contents && key.contents; }
};

enum class UnknownName : uint8_t { use_default, reject };

// Each list is in OpenSSL's syntax. It is empty if that version keeps proxyd's own ciphers.
struct Ciphers {
  std::string tls12;
  std::string tls13;
};

struct ListenerTls {
  bool is_automatic = false;
  std::vector<Certificate> certificates;  // Config::certificates follow these
  TlsVersion min_version{};
  std::optional<Attachment> client_ca;
  UnknownName unknown_name{};
  Ciphers ciphers;
};

struct BackendTls {
  bool verify = false;
  std::optional<Attachment> ca;  // none: the system's CAs
  std::optional<std::string> name;
  // The certificate that proxyd presents. A valid config has both of these, or neither.
  std::optional<Attachment> cert;
  std::optional<Attachment> key;
};

}  // namespace proxyd::config
