#include "protocol/http/base64.h"

#include <openssl/evp.h>

#include <algorithm>

namespace proxyd::http {
namespace {

constexpr CharSet kBase64Digits = CharSet::alphanumerics_and("+/");

}  // namespace

// OpenSSL needs the padding, and counts it in the size that it returns.
std::optional<std::string_view> decode_base64(std::string_view text, Arena& arena) {
  text = text.substr(0, text.find_last_not_of('=') + 1);
  if (!kBase64Digits.contains_all(text) || text.size() % 4 == 1) return std::nullopt;
  const std::string_view padded =
      arena.join({text, std::string_view("===").substr(0, (4 - text.size() % 4) % 4)});
  char* const bytes = arena.allocate(padded.size());
  const int size =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes),
                      reinterpret_cast<const unsigned char*>(padded.data()), static_cast<int>(padded.size()));
  if (size < 0) return std::nullopt;
  return std::string_view(bytes, text.size() * 3 / 4);
}

std::optional<std::string> decode_base64url(std::string_view text) {
  std::string standard(text);
  std::ranges::replace(standard, '-', '+');
  std::ranges::replace(standard, '_', '/');
  Arena arena;
  return std::optional<std::string>(decode_base64(standard, arena));
}

std::string encode_base64url(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size()));
  text.resize((bytes.size() * 4 + 2) / 3);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

}  // namespace proxyd::http
