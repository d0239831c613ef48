#include "services/tls/certificate_index.h"

#include <algorithm>

#include "config/certificate_summary.h"

namespace proxyd::tls {

Result<std::shared_ptr<const CertificateIndex>> CertificateIndex::load(
    const std::vector<config::Certificate>& certificates) {
  auto index = std::make_shared<CertificateIndex>();
  CertificateReader reader;
  for (const config::Certificate& files : certificates) {
    if (!files.is_present()) continue;
    const auto certified = reader.read(files);
    if (!certified) return certified.error();
    index->add(*certified);
  }
  return std::shared_ptr<const CertificateIndex>(std::move(index));
}

void CertificateIndex::add(const CertifiedKeyPtr& certified) {
  const auto has_same_key_type = [&](const CertifiedKeyPtr& other) {
    return have_same_key_type(*other, *certified);
  };
  for (const std::string& name : config::CertificateSummary::of(leaf_of(*certified)).names) {
    KeySet& keys = by_name_[name];
    if (std::ranges::none_of(keys, has_same_key_type)) keys.push_back(certified);
    if (first_ == nullptr) first_ = &keys;
  }
}

const KeySet* CertificateIndex::find(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? &found->second : nullptr;
}

}  // namespace proxyd::tls
