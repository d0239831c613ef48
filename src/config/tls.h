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

struct ListenerTls {
  std::vector<Certificate> certificates;  // Config::certificates follow these
  TlsVersion min_version{};
  std::optional<Attachment> client_ca;
};

struct BackendTls {
  bool verify = false;
  std::optional<Attachment> ca;  // none: the system's CAs
  std::optional<std::string> name;
};

}  // namespace proxyd::config
