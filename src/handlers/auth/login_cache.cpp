#include "handlers/auth/login_cache.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <algorithm>

#include "core/os/random.h"

namespace proxyd::auth {
namespace {

constexpr Duration kRememberFor = std::chrono::minutes(5);
constexpr size_t kMostLogins = 10'000;

}  // namespace

void LoginCache::OpenSslDeleter::operator()(EVP_MD* algorithm) const { EVP_MD_free(algorithm); }
void LoginCache::OpenSslDeleter::operator()(EVP_MD_CTX* context) const { EVP_MD_CTX_free(context); }

LoginCache::LoginCache() : algorithm_(EVP_MD_fetch(nullptr, "SHA256", nullptr)), context_(EVP_MD_CTX_new()) {
  os::fill_random(salt_);
}

bool LoginCache::compute(std::string_view password, Digest& digest) {
  EVP_MD_CTX* const context = context_.get();
  return algorithm_ && context_ && EVP_DigestInit_ex2(context, algorithm_.get(), nullptr) == 1 &&
         EVP_DigestUpdate(context, salt_.data(), salt_.size()) == 1 &&
         EVP_DigestUpdate(context, password.data(), password.size()) == 1 &&
         EVP_DigestFinal_ex(context, digest.data(), nullptr) == 1;
}

bool LoginCache::contains(std::string_view hash, std::string_view password, Instant now) {
  const auto found = entries_.find(hash);
  Digest digest{};
  return found != entries_.end() && now < found->second.expiry && compute(password, digest) &&
         CRYPTO_memcmp(digest.data(), found->second.digest.data(), digest.size()) == 0;
}

void LoginCache::add(const std::string& hash, std::string_view password, Instant now) {
  Entry entry{.expiry = now + kRememberFor};
  if (!compute(password, entry.digest)) return;
  if (entries_.size() >= kMostLogins)
    entries_.erase(
        std::ranges::min_element(entries_, {}, [](const auto& each) { return each.second.expiry; }));
  entries_[hash] = entry;
}

}  // namespace proxyd::auth
