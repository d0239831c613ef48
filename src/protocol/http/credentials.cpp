#include "protocol/http/credentials.h"

#include <algorithm>

namespace proxyd::http {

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
