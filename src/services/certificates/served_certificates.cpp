#include "services/certificates/served_certificates.h"

#include "core/base/text.h"
#include "services/telemetry/log.h"

namespace proxyd::certificates {

void ServedCertificates::apply(Update update) {
  for (const Entry& entry : update.entries) {
    if (update.is_provisional) break;
    const Entry& known = table_.find(entry.name);
    if (entry.issued && known.issued && entry.issued->pem != known.issued->pem) {
      certificates_.erase(entry.name);
      reader_.reset();  // it would keep the old chain's intermediates
    }
    if (!entry.challenge) continue;
    if (known.challenge) challenges_.erase(known.challenge->server_name);
    if (!entry.challenge->pem.empty()) challenges_[entry.challenge->server_name] = {entry.name};
  }
  table_.apply(std::move(update));
}

void ServedCertificates::keep_only(const std::vector<std::string>& names) {
  table_.keep_only(names);
  std::erase_if(certificates_, [this](const auto& each) { return !table_.find(each.first).issued; });
  std::erase_if(challenges_, [this](const auto& each) { return table_.find(each.second.name).name.empty(); });
}

const tls::KeySet* ServedCertificates::find(const std::string& name) {
  const Entry& entry = table_.find(name);
  if (!entry.is_usable(time_of(loop_.wall_time()))) return nullptr;
  return parse_once(name, entry.issued->pem, certificates_[name]);
}

const tls::KeySet* ServedCertificates::find_challenge(const std::string& server_name) {
  const auto found = challenges_.find(server_name);
  if (found == challenges_.end()) return nullptr;
  auto& [name, keys] = found->second;
  const std::optional<Challenge>& challenge = table_.find(name).challenge;
  return challenge ? parse_once(name, challenge->pem, keys) : nullptr;
}

const tls::KeySet* ServedCertificates::parse_once(const std::string& name, const std::string& pem,
                                                  Parsed& keys) {
  if (!keys) {
    keys.emplace();
    if (!reader_) reader_.emplace();
    const Result<tls::CertifiedKeyPtr> read = reader_->read(concat("the certificate for ", name), pem);
    if (read) keys->push_back(*read);
    if (!read) telemetry::log(telemetry::Level::error, read.error().message);
  }
  return keys->empty() ? nullptr : &*keys;
}

}  // namespace proxyd::certificates
