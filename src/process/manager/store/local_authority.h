#pragma once

#include <optional>

#include "process/manager/crypto/certificate.h"
#include "process/manager/crypto/private_key.h"
#include "process/manager/store/files.h"

namespace proxyd::manager {

// Signs the names that no public authority can certify. Every call may block.
class LocalAuthority {
 public:
  LocalAuthority(const Files& files, tls::CertificateReader& reader) : files_(files), reader_(reader) {}

  // Reads the root, or makes one if there is none that will outlast a new certificate.
  Result<> open(Time now);
  // Call the next two only after open() has succeeded.
  bool has_signed(const Certificate& certificate) const;
  // Returns a certificate in PEM, followed by its key.
  std::string sign(const std::string& name, Time now) const;

 private:
  Result<> use_root(const std::string& text);
  Result<> write_public_copy(bool is_new) const;

  const Files& files_;
  tls::CertificateReader& reader_;
  std::string text_;  // of the root's file
  tls::CertifiedKeyPtr root_;
  std::optional<PrivateKey> key_;
  Time expiry_;
};

}  // namespace proxyd::manager
