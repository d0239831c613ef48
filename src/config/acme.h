#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/attachment.h"

namespace proxyd::config {

inline constexpr const char* kDefaultDirectory = "https://acme-v02.api.letsencrypt.org/directory";
inline constexpr size_t kMostAutomaticNames = 10'000;

// The credentials that tie an ACME account to one that the authority already has.
struct ExternalAccount {
  std::string id;
  std::string key;  // decoded
};

struct Acme {
  std::string directory;
  std::optional<Attachment> ca;  // none: the system's CAs
  std::optional<std::string> email;
  std::optional<ExternalAccount> eab;
  std::optional<std::string> profile;
  std::vector<std::string> names;
  std::optional<std::string> dns_hook;
};

}  // namespace proxyd::config
