#include "services/tls/certificate_chooser.h"

#include "config/certificate_name.h"
#include "core/base/text.h"
#include "core/os/socket_address.h"

namespace proxyd::tls {
namespace {

std::string local_address_of(int descriptor) {
  const std::optional<os::SocketAddress> address = os::SocketAddress::local_of(descriptor);
  return address ? address->ip().to_string() : "";
}

const KeySet* first_in(const std::vector<std::string>& names, CertificateSource& source) {
  for (const std::string& name : names) {
    if (const KeySet* keys = source.find(name)) return keys;
  }
  return nullptr;
}

}  // namespace

AutomaticNames::AutomaticNames(const std::vector<std::string>& in_config)
    : all(in_config.begin(), in_config.end()), in_order(in_config) {
  for (const std::string& name : in_config) {
    if (os::IpAddress::parse(name)) addresses.push_back(name);
  }
}

const KeySet* CertificateChooser::choose(std::string_view server_name, AutomaticHandshake* handshake) const {
  if (server_name.ends_with('.')) server_name.remove_suffix(1);
  // A client that connects to an IP address sends no name.
  const bool may_want_address = server_name.empty() && handshake != nullptr;
  const std::string exact =
      may_want_address ? local_address_of(handshake->descriptor) : lowercase(server_name);
  const std::string wildcard = may_want_address ? "" : config::wildcard_over(exact);
  for (const std::string* name : {&exact, &wildcard}) {
    for (const auto& index : indexes_) {
      if (const KeySet* keys = name->empty() ? nullptr : index->find(*name)) return keys;
    }
  }
  if (handshake == nullptr)
    return unknown_name_ == config::UnknownName::reject ? nullptr : first_configured();

  bool is_awaited = false;
  for (const std::string* name : {&exact, &wildcard}) {
    if (!automatic_->all.contains(*name)) continue;
    if (const KeySet* keys = handshake->source.find(*name)) return keys;
    is_awaited = true;
  }
  handshake->lacks_certificate = is_awaited;
  if (is_awaited || unknown_name_ == config::UnknownName::reject) return nullptr;
  // Behind NAT, the address that a client asked for is not the socket's.
  const KeySet* keys = may_want_address ? first_in(automatic_->addresses, handshake->source) : nullptr;
  if (keys == nullptr) keys = first_configured();
  if (keys == nullptr) keys = first_in(automatic_->in_order, handshake->source);
  handshake->lacks_certificate = keys == nullptr;
  return keys;
}

bool CertificateChooser::accepts(std::string_view server_name, AutomaticHandshake* handshake) const {
  if (handshake == nullptr && unknown_name_ != config::UnknownName::reject)
    return has_configured_certificates();
  return choose(server_name, handshake) != nullptr;
}

const KeySet* CertificateChooser::first_configured() const {
  const KeySet* own = indexes_.front()->first();
  return own != nullptr ? own : indexes_.back()->first();
}

}  // namespace proxyd::tls
