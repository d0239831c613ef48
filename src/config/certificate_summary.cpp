#include "config/certificate_summary.h"

#include <openssl/x509v3.h>

#include <algorithm>
#include <ctime>

#include "core/base/encoding.h"
#include "core/base/owned.h"
#include "core/os/ip_address.h"

namespace proxyd::config {
namespace {

constexpr size_t kLongestField = 253;

using AlternativeNames = Owned<GENERAL_NAMES, GENERAL_NAMES_free>;

AlternativeNames alternative_names_of(const X509& certificate) {
  return AlternativeNames(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(&certificate, NID_subject_alt_name, nullptr, nullptr)));
}

std::span<const uint8_t> octets_of(const ASN1_STRING* field) {
  return {ASN1_STRING_get0_data(field), std::min<size_t>(ASN1_STRING_length(field), kLongestField)};
}

std::string string_of(const ASN1_STRING* field) { return {octets_of(field).begin(), octets_of(field).end()}; }

std::string part_of(const X509_NAME* name, int kind) {
  const int index = X509_NAME_get_index_by_NID(name, kind, -1);
  return index < 0 ? "" : string_of(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, index)));
}

std::chrono::sys_seconds time_of(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return std::chrono::sys_seconds(std::chrono::seconds(timegm(&parts)));
}

std::vector<std::string> host_names_of(const X509& certificate) {
  std::vector<std::string> names;
  const AlternativeNames alternatives = alternative_names_of(certificate);
  for (int index = 0; index < sk_GENERAL_NAME_num(alternatives.get()); ++index) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(alternatives.get(), index);
    if (name->type == GEN_DNS) names.push_back(lowercase(string_of(name->d.dNSName)));
  }
  if (names.empty()) names.push_back(lowercase(part_of(X509_get_subject_name(&certificate), NID_commonName)));
  return names;
}

void add_addresses(const X509& certificate, std::vector<std::string>& names) {
  const AlternativeNames alternatives = alternative_names_of(certificate);
  for (int index = 0; index < sk_GENERAL_NAME_num(alternatives.get()); ++index) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(alternatives.get(), index);
    if (name->type != GEN_IPADD) continue;
    const std::span<const uint8_t> octets = octets_of(name->d.iPAddress);
    os::IpAddress::Bytes v6{};
    if (octets.size() == 4) names.push_back(os::IpAddress::from_v4(octets.first<4>()).to_string());
    if (octets.size() != v6.size()) continue;
    std::ranges::copy(octets, v6.begin());
    names.push_back(os::IpAddress(v6).to_string());
  }
}

// The common name of an intermediate, such as "R11", says little without its organisation.
std::string issuer_of(const X509& certificate) {
  const std::string organisation = part_of(X509_get_issuer_name(&certificate), NID_organizationName);
  const std::string name = part_of(X509_get_issuer_name(&certificate), NID_commonName);
  return printable_ascii(name.starts_with(organisation) ? name : trim(concat(organisation, ' ', name)));
}

}  // namespace

CertificateSummary CertificateSummary::of(const X509& certificate) {
  const std::span<const uint8_t> serial = octets_of(X509_get0_serialNumber(&certificate));
  std::string digits(serial.size() * 2, '0');
  write_hex(serial, digits.data());
  CertificateSummary summary{host_names_of(certificate), issuer_of(certificate), uppercase(digits),
                             time_of(X509_get0_notBefore(&certificate)),
                             time_of(X509_get0_notAfter(&certificate))};
  add_addresses(certificate, summary.names);
  return summary;
}

}  // namespace proxyd::config
