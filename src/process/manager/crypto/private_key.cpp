#include "process/manager/crypto/private_key.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>

#include <array>

#include "core/base/check.h"
#include "core/base/encoding.h"
#include "core/base/owned.h"
#include "process/manager/crypto/openssl.h"

namespace proxyd::manager {
namespace {

constexpr int kCoordinateSize = 32;

std::string fixed_size(const BIGNUM* number) {
  std::string bytes(kCoordinateSize, '\0');
  PROXYD_CHECK(BN_bn2binpad(number, writable_octets(bytes), kCoordinateSize) == kCoordinateSize);
  return bytes;
}

std::string coordinate_of(const EVP_PKEY* key, const char* name) {
  BIGNUM* number = nullptr;
  PROXYD_CHECK(EVP_PKEY_get_bn_param(key, name, &number) == 1);
  return fixed_size(Owned<BIGNUM, BN_free>(number).get());
}

bool is_sound_p256(EVP_PKEY* key) {
  std::array<char, 32> group{};
  const Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context(EVP_PKEY_CTX_new(key, nullptr));
  return EVP_PKEY_get_group_name(key, group.data(), group.size(), nullptr) == 1 &&
         std::string_view(group.data()) == SN_X9_62_prime256v1 && EVP_PKEY_check(context.get()) == 1;
}

}  // namespace

PrivateKey::PrivateKey(EVP_PKEY* key) : key_(key, EVP_PKEY_free) { PROXYD_CHECK(key != nullptr); }

PrivateKey PrivateKey::generate() { return PrivateKey(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")); }

std::optional<PrivateKey> PrivateKey::from_pem(std::string_view pem) {
  const Owned<BIO, BIO_free> input(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  Owned<EVP_PKEY, EVP_PKEY_free> key(
      input ? PEM_read_bio_PrivateKey(input.get(), nullptr, no_passphrase, nullptr) : nullptr);
  const bool is_usable = key && is_sound_p256(key.get());
  ERR_clear_error();
  return is_usable ? std::optional(PrivateKey(key.release())) : std::nullopt;
}

std::string PrivateKey::to_pem() const {
  const Owned<PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free> info(EVP_PKEY2PKCS8(get()));
  PROXYD_CHECK(info);
  return to_pem_block(PEM_STRING_PKCS8INF, to_der(info.get(), i2d_PKCS8_PRIV_KEY_INFO));
}

std::string PrivateKey::x() const { return coordinate_of(get(), OSSL_PKEY_PARAM_EC_PUB_X); }
std::string PrivateKey::y() const { return coordinate_of(get(), OSSL_PKEY_PARAM_EC_PUB_Y); }

std::string PrivateKey::sign(std::string_view message) const {
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  std::string der(EVP_PKEY_get_size(get()), '\0');
  size_t size = der.size();
  PROXYD_CHECK(context && EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, get()) == 1 &&
               EVP_DigestSign(context.get(), writable_octets(der), &size, octets(message), message.size()) ==
                   1);
  const unsigned char* cursor = octets(der);
  const Owned<ECDSA_SIG, ECDSA_SIG_free> signature(d2i_ECDSA_SIG(nullptr, &cursor, static_cast<long>(size)));
  PROXYD_CHECK(signature);
  return fixed_size(ECDSA_SIG_get0_r(signature.get())) + fixed_size(ECDSA_SIG_get0_s(signature.get()));
}

std::string sha256(std::string_view bytes) {
  std::string sum(SHA256_DIGEST_LENGTH, '\0');
  PROXYD_CHECK(SHA256(octets(bytes), bytes.size(), writable_octets(sum)) != nullptr);
  return sum;
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  std::string sum(SHA256_DIGEST_LENGTH, '\0');
  PROXYD_CHECK(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), octets(bytes), bytes.size(),
                    writable_octets(sum), nullptr) != nullptr);
  return sum;
}

std::string hex_digest(std::string_view bytes, size_t digits) {
  const std::string sum = sha256(bytes);
  std::string text(2 * sum.size(), '0');
  write_hex({octets(sum), sum.size()}, text.data());
  return text.substr(0, digits);
}

}  // namespace proxyd::manager
