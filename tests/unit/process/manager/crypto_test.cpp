#include <gtest/gtest.h>
#include <openssl/x509_vfy.h>

#include "config/certificate_name.h"
#include "core/base/owned.h"
#include "process/manager/crypto/certificate.h"
#include "process/manager/crypto/signing.h"

namespace proxyd::manager {
namespace {

// Whether a client that trusts a local root would accept what that root signs for the name.
bool local_root_can_certify(const std::string& name) {
  const Time now = certificates::time_of(std::chrono::system_clock::now());
  const Validity validity{now - std::chrono::hours(1), now + std::chrono::hours(1)};
  const std::string root_pem = make_local_root(validity);
  tls::CertificateReader reader;
  const tls::CertifiedKeyPtr root = *reader.read("root", root_pem);
  const tls::CertifiedKeyPtr leaf = *reader.read(
      "leaf", make_local_certificate(name, tls::leaf_of(*root), *PrivateKey::from_pem(root_pem), validity));
  const Owned<X509_STORE, X509_STORE_free> store(X509_STORE_new());
  X509_STORE_add_cert(store.get(), const_cast<X509*>(&tls::leaf_of(*root)));
  X509_STORE_set_flags(store.get(), X509_V_FLAG_X509_STRICT);
  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> check(X509_STORE_CTX_new());
  X509_STORE_CTX_init(check.get(), store.get(), const_cast<X509*>(&tls::leaf_of(*leaf)), nullptr);
  return X509_verify_cert(check.get()) == 1;
}

TEST(LocalRoot, CanCertifyExactlyTheLocalNames) {
  for (const char* name :
       {"localhost", "*.a.localhost", "db.internal", "nas.local", "tv.home.arpa", "127.9.9.9", "10.1.2.3",
        "172.31.0.1", "192.168.0.1", "100.127.0.1", "169.254.0.1", "::1", "fd00::1", "febf::1"}) {
    EXPECT_TRUE(config::is_local_name(name)) << name;
    EXPECT_TRUE(local_root_can_certify(name)) << name;
  }
  for (const char* name : {"example.com", "notlocalhost", "localhost.example.com", "a.test", "172.32.0.1",
                           "100.128.0.1", "2001:db8::1"}) {
    EXPECT_FALSE(config::is_local_name(name)) << name;
    EXPECT_FALSE(local_root_can_certify(name)) << name;
  }
}

TEST(PrivateKey, PadsEachHalfOfASignature) {
  // About one signature in 128 has a number with a leading zero byte.
  const PrivateKey key = PrivateKey::generate();
  for (int count = 0; count < 1000; ++count) ASSERT_EQ(key.sign("message").size(), 64);
}

TEST(PrivateKey, NoticesAChangedBit) {
  const PrivateKey key = PrivateKey::generate();
  std::string pem = key.to_pem();
  ASSERT_EQ(PrivateKey::from_pem(pem)->x(), key.x());
  char& in_private_part = pem[pem.find('\n') + 55];
  in_private_part = in_private_part == 'A' ? 'B' : 'A';
  EXPECT_FALSE(PrivateKey::from_pem(pem));
}

}  // namespace
}  // namespace proxyd::manager
