#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct evp_pkey_st;

// OpenSSL fails in these functions only when memory runs out, so they abort rather than return an error.
namespace proxyd::manager {

// A P-256 key. Copies share it, and any thread may use it.
class PrivateKey {
 public:
  static PrivateKey generate();
  // Returns nothing if the text has no such key, or a damaged one.
  static std::optional<PrivateKey> from_pem(std::string_view pem);

  std::string to_pem() const;
  // The public key's coordinates, of 32 bytes each.
  std::string x() const;
  std::string y() const;
  // An ES256 signature: R and S, of 32 bytes each.
  std::string sign(std::string_view message) const;
  evp_pkey_st* get() const { return key_.get(); }

 private:
  explicit PrivateKey(evp_pkey_st* key);

  std::shared_ptr<evp_pkey_st> key_;
};

std::string sha256(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);
// The first `digits` of the SHA-256 in hexadecimal.
std::string hex_digest(std::string_view bytes, size_t digits = 64);

}  // namespace proxyd::manager
