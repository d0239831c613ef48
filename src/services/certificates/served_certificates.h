#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "core/io/loop.h"
#include "services/certificates/table.h"
#include "services/tls/certificate_chooser.h"

namespace proxyd::certificates {

// The automatic certificates that a worker shows, and the challenges that it answers. A certificate is parsed
// at its first handshake, so thousands of names cost little time and memory until they are used.
class ServedCertificates final : Pinned, public tls::CertificateSource {
 public:
  explicit ServedCertificates(const io::Loop& loop) : loop_(loop) {}

  void apply(Update update);
  void keep_only(const std::vector<std::string>& names);
  const Table& table() const { return table_; }

  const tls::KeySet* find(const std::string& name) override;
  const tls::KeySet* find_challenge(const std::string& server_name) override;

 private:
  // It has no value until it has been parsed, and is then empty if the text was unusable.
  using Parsed = std::optional<tls::KeySet>;
  struct AlpnChallenge {
    std::string name;
    Parsed keys;
  };

  const tls::KeySet* parse_once(const std::string& name, const std::string& pem, Parsed& keys);

  const io::Loop& loop_;
  Table table_;
  std::optional<tls::CertificateReader> reader_;
  std::unordered_map<std::string, Parsed> certificates_;       // by name
  std::unordered_map<std::string, AlpnChallenge> challenges_;  // by server name
};

}  // namespace proxyd::certificates
