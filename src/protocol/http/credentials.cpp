#include "protocol/http/credentials.h"

#include <openssl/evp.h>

#include <algorithm>

namespace proxyd::http {
namespace {

constexpr CharSet kBase64Digits = CharSet::alphanumerics_and("+/");

// Some clients leave the padding out. OpenSSL needs it, and counts it in the size that it returns.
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

}  // namespace

std::optional<BasicCredentials> parse_basic_credentials(const Fields& fields, Arena& arena) {
  std::string_view value = fields.value_of(FieldId::authorization);
  if (!equals_ignoring_case(take_until(value, ' '), "basic") ||
      std::ranges::count(fields, FieldId::authorization, &Field::id) != 1)
    return std::nullopt;
  std::string_view rest = decode_base64(trim(value), arena).value_or("");
  if (rest.find(':') == kNowhere ||
      std::ranges::any_of(rest, [](unsigned char c) { return c < ' ' || c == 0x7f; }))
    return std::nullopt;
  const std::string_view user = take_until(rest, ':');
  return BasicCredentials{user, rest};
}

}  // namespace proxyd::http
