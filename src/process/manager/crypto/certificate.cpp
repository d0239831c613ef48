#include "process/manager/crypto/certificate.h"

#include <openssl/x509v3.h>

#include <algorithm>

#include "core/base/text.h"
#include "process/manager/crypto/openssl.h"
#include "protocol/http/base64.h"

namespace proxyd::manager {
namespace {

std::string bytes_in(const ASN1_STRING* field) {
  if (field == nullptr) return {};
  return {ASN1_STRING_get0_data(field), ASN1_STRING_get0_data(field) + ASN1_STRING_length(field)};
}

// RFC 9773 wants the serial as DER has it, with any leading zero, but without the tag and the length.
std::string renewal_id_of(const X509& leaf, std::string_view issuer_key_id) {
  constexpr size_t kHeaderSize = 2;
  const std::string serial = to_der(X509_get0_serialNumber(&leaf), i2d_ASN1_INTEGER);
  if (issuer_key_id.empty() || serial.size() <= kHeaderSize) return {};
  return concat(http::encode_base64url(issuer_key_id), '.',
                http::encode_base64url(serial.substr(kHeaderSize)));
}

}  // namespace

Result<CertificatePtr> Certificate::parse(tls::CertificateReader& reader, std::string pem,
                                          const std::string& name, std::string file) {
  const Result<tls::CertifiedKeyPtr> certified = reader.read("the certificate", pem);
  if (!certified) return certified.error();
  const X509& leaf = tls::leaf_of(**certified);
  auto certificate = std::make_shared<Certificate>(
      Certificate{{std::move(pem), std::move(file), config::CertificateSummary::of(leaf)}});
  const config::CertificateSummary& summary = certificate->summary;
  if (std::ranges::count(summary.names, name) == 0)
    return Error{concat("the certificate is for ", summary.names.front(), ", and not for ", name)};
  if (summary.not_after <= summary.not_before) return Error{"the certificate ends before it begins"};
  certificate->issuer_key_id = bytes_in(X509_get0_authority_key_id(const_cast<X509*>(&leaf)));
  certificate->renewal_id = renewal_id_of(leaf, certificate->issuer_key_id);
  return CertificatePtr(std::move(certificate));
}

std::string key_id_of(const X509& certificate) {
  return bytes_in(X509_get0_subject_key_id(const_cast<X509*>(&certificate)));
}

}  // namespace proxyd::manager
