#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>

#include "core/base/units.h"

struct evp_md_st;
struct evp_md_ctx_st;

namespace proxyd::auth {

// Remembers passwords that have been verified, as salted digests, since a browser sends its password with
// every request. An entry belongs to the user's stored hash, so a changed password or a removed user needs no
// notice.
class LoginCache {
 public:
  LoginCache();

  bool contains(std::string_view hash, std::string_view password, Instant now);
  void add(const std::string& hash, std::string_view password, Instant now);

 private:
  using Digest = std::array<unsigned char, 32>;
  struct Entry {
    Digest digest{};
    Instant expiry;
  };
  struct OpenSslDeleter {
    void operator()(evp_md_st* algorithm) const;
    void operator()(evp_md_ctx_st* context) const;
  };

  bool compute(std::string_view password, Digest& digest);

  std::unique_ptr<evp_md_st, OpenSslDeleter> algorithm_;
  std::unique_ptr<evp_md_ctx_st, OpenSslDeleter> context_;
  std::array<uint8_t, 16> salt_{};
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace proxyd::auth
