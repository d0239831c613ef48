#include "handlers/auth/password_hash.h"

#include <apr_md5.h>
#include <apr_sha1.h>
#include <crypt.h>
#include <openssl/crypto.h>

#include <array>
#include <memory>
#include <vector>

#include "config/pattern.h"

namespace proxyd::auth {
namespace {

// The first group of each is its work class. The lengths catch a line that an editor or a shell has damaged.
constexpr auto kHashForms = std::to_array<std::string_view>({
    R"(^(\$2[abxy]\$(?:0[4-9]|[12]\d|3[01])\$)[./0-9A-Za-z]{53}$)",     // bcrypt
    R"(^(\$g?y\$[./0-9A-Za-z]+\$)[./0-9A-Za-z]*\$[./0-9A-Za-z]{43}$)",  // yescrypt
    R"(^(\$7\$[./0-9A-Za-z]{11})[./0-9A-Za-z]*\$[./0-9A-Za-z]{43}$)",   // scrypt
    R"(^(\$5\$(?:rounds=\d+\$)?)[^$\s]{0,16}\$[./0-9A-Za-z]{43}$)",     // SHA-256-crypt
    R"(^(\$6\$(?:rounds=\d+\$)?)[^$\s]{0,16}\$[./0-9A-Za-z]{86}$)",     // SHA-512-crypt
    R"(^(\$(?:apr)?1\$)[^$\s]{0,8}\$[./0-9A-Za-z]{22}$)",               // MD5-crypt, and Apache's form of it
    R"(^(\{SHA\})[+/0-9A-Za-z]{27}=$)",                                 // htpasswd -s
    R"(^()[./0-9A-Za-z]{12}[.26AEIMQUYcgkosw]$)",                       // DES, from htpasswd -d
});

const std::vector<config::Pattern>& hash_patterns() {
  static const std::vector<config::Pattern> kPatterns = [] {
    std::vector<config::Pattern> patterns;
    patterns.reserve(kHashForms.size());
    for (const std::string_view form : kHashForms) patterns.push_back(*config::Pattern::compile(form));
    return patterns;
  }();
  return kPatterns;
}

// `setting` is a hash whose scheme and salt are to be used. The result is empty if the library refuses it.
std::string hash_with(const std::string& password, const std::string& setting) {
  std::array<char, 128> text{};
  if (setting.starts_with("$apr1$")) {
    apr_md5_encode(password.c_str(), setting.c_str(), text.data(), text.size());
  } else if (setting.starts_with("{SHA}")) {
    apr_sha1_base64(password.c_str(), static_cast<int>(password.size()), text.data());
  } else {
    const auto scratch = std::make_unique<crypt_data>();
    const char* const hash = crypt_rn(password.c_str(), setting.c_str(), scratch.get(), sizeof(crypt_data));
    return hash != nullptr ? hash : "";
  }
  return text.data();
}

}  // namespace

std::optional<std::string> work_class_of(std::string_view hash) {
  config::Captures groups;
  for (const config::Pattern& pattern : hash_patterns()) {
    if (pattern.search(hash, groups)) return std::string(groups[0]);
  }
  return std::nullopt;
}

bool hash_matches(const std::string& password, const std::string& hash) {
  const std::string computed = hash_with(password, hash);
  return !computed.empty() && computed.size() == hash.size() &&
         CRYPTO_memcmp(computed.data(), hash.data(), hash.size()) == 0;
}

}  // namespace proxyd::auth
