#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_set>

#include "config/config.h"
#include "services/tls/certificate_index.h"

namespace proxyd::tls {

// Gives the automatic certificates, which change while a config is in use. A result is null if there is none,
// and lasts until the loop's next callback.
class CertificateSource {
 public:
  virtual const KeySet* find(const std::string& name) = 0;
  // The answer to a tls-alpn-01 challenge that asks for this server name.
  virtual const KeySet* find_challenge(const std::string& server_name) = 0;

 protected:
  ~CertificateSource() = default;
};

// What one handshake on a listener with `tls: auto` needs, and what it finds.
struct AutomaticHandshake {
  CertificateSource& source;
  int descriptor = -1;
  // An authority is validating a name. It has shown no client certificate, so it must not get to HTTP.
  bool is_challenge = false;
  bool lacks_certificate = false;  // the client asked for an automatic name that has none
};

// The names of a config that get automatic certificates.
struct AutomaticNames {
  explicit AutomaticNames(const std::vector<std::string>& in_config);

  std::unordered_set<std::string> all;
  std::vector<std::string> in_order;
  std::vector<std::string> addresses;  // those that are IP addresses
};

// Decides which certificate a listener shows for the name that a client asks for. It is immutable.
class CertificateChooser {
 public:
  // `indexes` are the listener's own certificates, and then the top-level ones. `automatic` may be null.
  CertificateChooser(std::array<std::shared_ptr<const CertificateIndex>, 2> indexes,
                     std::shared_ptr<const AutomaticNames> automatic, config::UnknownName unknown_name)
      : indexes_(std::move(indexes)), automatic_(std::move(automatic)), unknown_name_(unknown_name) {}

  // Returns null if the handshake must fail. `handshake` is null unless the listener has `tls: auto`.
  const KeySet* choose(std::string_view server_name, AutomaticHandshake* handshake) const;
  // Whether choose() would give a certificate. It usually costs less.
  bool accepts(std::string_view server_name, AutomaticHandshake* handshake) const;
  bool is_automatic() const { return automatic_ != nullptr; }
  bool has_configured_certificates() const { return first_configured() != nullptr; }

 private:
  const KeySet* first_configured() const;

  std::array<std::shared_ptr<const CertificateIndex>, 2> indexes_;
  std::shared_ptr<const AutomaticNames> automatic_;
  config::UnknownName unknown_name_;
};

}  // namespace proxyd::tls
