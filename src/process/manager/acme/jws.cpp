#include "process/manager/acme/jws.h"

#include <nlohmann/json.hpp>

#include "protocol/http/base64.h"

namespace proxyd::manager {
namespace {

using http::encode_base64url;

// A thumbprint needs the members in this order.
Json public_key_of(const PrivateKey& key) {
  return Json::object(
      {{"crv", "P-256"}, {"kty", "EC"}, {"x", encode_base64url(key.x())}, {"y", encode_base64url(key.y())}});
}

template <class Sign>
Json flattened_jws(const Json& header, std::string_view payload, const Sign& sign) {
  const std::string encoded_header = encode_base64url(json::dump(header));
  const std::string encoded_payload = encode_base64url(payload);
  return Json::object({{"protected", encoded_header},
                       {"payload", encoded_payload},
                       {"signature", encode_base64url(sign(concat(encoded_header, '.', encoded_payload)))}});
}

}  // namespace

std::string sign_request(const PrivateKey& key, std::string_view account_url, std::string_view url,
                         std::string_view nonce, std::string_view payload) {
  Json header = Json::object({{"alg", "ES256"}, {"nonce", nonce}, {"url", url}});
  header[account_url.empty() ? "jwk" : "kid"] = account_url.empty() ? public_key_of(key) : Json(account_url);
  return json::dump(
      flattened_jws(header, payload, [&key](std::string_view input) { return key.sign(input); }));
}

Json sign_binding(const config::ExternalAccount& account, const PrivateKey& key, std::string_view url) {
  return flattened_jws(Json::object({{"alg", "HS256"}, {"kid", account.id}, {"url", url}}),
                       json::dump(public_key_of(key)),
                       [&account](std::string_view input) { return hmac_sha256(account.key, input); });
}

std::string thumbprint_of(const PrivateKey& key) {
  return encode_base64url(sha256(json::dump(public_key_of(key))));
}

}  // namespace proxyd::manager
