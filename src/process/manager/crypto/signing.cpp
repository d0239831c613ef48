#include "process/manager/crypto/signing.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "config/certificate_name.h"
#include "core/base/owned.h"
#include "core/base/text.h"
#include "core/os/ip_address.h"
#include "core/os/random.h"
#include "process/manager/crypto/openssl.h"

namespace proxyd::manager {
namespace {

constexpr size_t kLongestCommonName = 64;
constexpr int kSerialBits = 127;
constexpr const char* kAcmeIdentifier = "1.3.6.1.5.5.7.1.31";
// The ranges of config::is_local_name(), each with its mask.
constexpr auto kLocalNetworks = std::to_array<std::string_view>(
    {"127.0.0.0/255.0.0.0", "10.0.0.0/255.0.0.0", "172.16.0.0/255.240.0.0", "192.168.0.0/255.255.0.0",
     "100.64.0.0/255.192.0.0", "169.254.0.0/255.255.0.0", "::1/ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff",
     "fc00::/fe00::", "fe80::/ffc0::"});

using Extension = Owned<X509_EXTENSION, X509_EXTENSION_free>;

std::string alternative_name(const std::string& name) {
  return concat(os::IpAddress::parse(name) ? "IP:" : "DNS:", name);
}

void add_to_name(X509_NAME* name, const char* field, std::string_view text) {
  PROXYD_CHECK(X509_NAME_add_entry_by_txt(name, field, MBSTRING_ASC, octets(text),
                                          static_cast<int>(text.size()), -1, 0) == 1);
}

// Builds one certificate, with a new key.
class CertificateBuilder {
 public:
  // A null `issuer` makes it self-signed.
  CertificateBuilder(std::string_view common_name, Validity validity, const X509* issuer)
      : issuer_(issuer != nullptr ? const_cast<X509*>(issuer) : certificate_.get()) {
    X509* const made = certificate_.get();
    const Owned<BIGNUM, BN_free> serial(BN_new());
    const auto set_time = [](ASN1_TIME* field, certificates::Time time) {
      return ASN1_TIME_set(field, std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count());
    };
    PROXYD_CHECK(made != nullptr && serial);
    add_to_name(X509_get_subject_name(made), "O", "proxyd");
    add_to_name(X509_get_subject_name(made), "CN", common_name);
    PROXYD_CHECK(X509_set_version(made, X509_VERSION_3) == 1 &&
                 BN_rand(serial.get(), kSerialBits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
                 BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(made)) != nullptr &&
                 set_time(X509_getm_notBefore(made), validity.from) != nullptr &&
                 set_time(X509_getm_notAfter(made), validity.until) != nullptr &&
                 X509_set_issuer_name(made, X509_get_subject_name(issuer_)) == 1 &&
                 X509_set_pubkey(made, key_.get()) == 1);
  }

  // `value` is in the syntax of openssl.cnf.
  CertificateBuilder& add(const char* extension_name, const std::string& value) {
    X509V3_CTX context{};
    X509V3_set_ctx(&context, issuer_, certificate_.get(), nullptr, nullptr, 0);
    const Extension extension(X509V3_EXT_nconf(nullptr, &context, extension_name, value.c_str()));
    PROXYD_CHECK(extension && X509_add_ext(certificate_.get(), extension.get(), -1) == 1);
    return *this;
  }

  std::string sign(const PrivateKey& signer) {
    PROXYD_CHECK(X509_sign(certificate_.get(), signer.get(), EVP_sha256()) > 0);
    return pem_of(*certificate_) + key_.to_pem();
  }
  std::string sign_by_itself() { return sign(key_); }

 private:
  PrivateKey key_ = PrivateKey::generate();
  Owned<X509, X509_free> certificate_{X509_new()};
  X509* issuer_;
};

}  // namespace

std::string make_request(const std::string& name, const PrivateKey& key) {
  const Owned<X509_REQ, X509_REQ_free> request(X509_REQ_new());
  const Extension names(
      X509V3_EXT_nconf(nullptr, nullptr, SN_subject_alt_name, alternative_name(name).c_str()));
  const auto free_list = [](STACK_OF(X509_EXTENSION) * list) { sk_X509_EXTENSION_free(list); };
  const std::unique_ptr<STACK_OF(X509_EXTENSION), decltype(free_list)> extensions(
      sk_X509_EXTENSION_new_null());
  PROXYD_CHECK(request && names && extensions && sk_X509_EXTENSION_push(extensions.get(), names.get()) > 0);
  if (name.size() <= kLongestCommonName && !os::IpAddress::parse(name))
    add_to_name(X509_REQ_get_subject_name(request.get()), "CN", name);
  PROXYD_CHECK(X509_REQ_add_extensions(request.get(), extensions.get()) == 1 &&
               X509_REQ_set_pubkey(request.get(), key.get()) == 1 &&
               X509_REQ_sign(request.get(), key.get(), EVP_sha256()) > 0);
  return to_der(request.get(), i2d_X509_REQ);
}

std::string pem_of(const X509& certificate) {
  return to_pem_block(PEM_STRING_X509, to_der(&certificate, i2d_X509));
}

std::string make_challenge_certificate(const std::string& name, std::string_view key_authorization,
                                       Validity validity) {
  // 0420 starts an OCTET STRING of 32 bytes.
  return CertificateBuilder("ACME challenge", validity, nullptr)
      .add(SN_subject_alt_name, alternative_name(name))
      .add(kAcmeIdentifier, concat("critical,DER:0420", hex_digest(key_authorization)))
      .sign_by_itself();
}

std::string make_local_root(Validity validity) {
  std::string constraints = "critical";
  for (const std::string_view domain : config::kLocalDomains)
    constraints += concat(",permitted;DNS:", domain);
  for (const std::string_view network : kLocalNetworks) constraints += concat(",permitted;IP:", network);
  // A trust store may hold the roots of several machines, and finds them by name.
  const std::string name = concat("proxyd local authority ", Digits(os::random_number() >> 32U, 16).view());
  return CertificateBuilder(name, validity, nullptr)
      .add(SN_basic_constraints, "critical,CA:TRUE,pathlen:0")
      .add(SN_key_usage, "critical,keyCertSign")
      .add(SN_subject_key_identifier, "hash")
      .add(SN_name_constraints, constraints)
      .sign_by_itself();
}

// The common name is not a host name, which some clients would hold against the root's constraints.
std::string make_local_certificate(const std::string& name, const X509& root, const PrivateKey& root_key,
                                   Validity validity) {
  return CertificateBuilder("local certificate", validity, &root)
      .add(SN_basic_constraints, "critical,CA:FALSE")
      .add(SN_key_usage, "critical,digitalSignature")
      .add(SN_ext_key_usage, "serverAuth")
      .add(SN_subject_alt_name, alternative_name(name))
      .add(SN_subject_key_identifier, "hash")
      .add(SN_authority_key_identifier, "keyid:always")
      .sign(root_key);
}

}  // namespace proxyd::manager
