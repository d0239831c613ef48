#pragma once

#include <string>
#include <string_view>

#include "config/acme.h"
#include "process/manager/crypto/private_key.h"
#include "services/control/json.h"

// JSON Web Signatures, as ACME uses them (RFC 8555, section 6.2).
namespace proxyd::manager {

// Returns the body of a POST. Without an `account_url`, it carries the public key instead.
std::string sign_request(const PrivateKey& key, std::string_view account_url, std::string_view url,
                         std::string_view nonce, std::string_view payload);
// The `externalAccountBinding` of a request to `url`.
Json sign_binding(const config::ExternalAccount& account, const PrivateKey& key, std::string_view url);
// RFC 7638
std::string thumbprint_of(const PrivateKey& key);

}  // namespace proxyd::manager
