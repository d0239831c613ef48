// The input is an htpasswd file, and also the value of an Authorization field. A user must have the hash that
// its first line gives, and credentials must come back from the text that encodes them.
#include <openssl/evp.h>

#include <string>

#include "handlers/auth/password_file.h"
#include "handlers/auth/password_hash.h"
#include "protocol/http/credentials.h"
#include "support/input.h"

namespace proxyd::fuzz {
namespace {

void check_file(std::string_view text) {
  const auth::PasswordFile file(text);
  PROXYD_CHECK(file.problems().size() <= 12);
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    const std::string* hash = file.hash_of(trim(take_until(line, ':')));
    PROXYD_CHECK(hash == nullptr || (auth::work_class_of(*hash) && contains(text, *hash)));
  }
}

std::optional<http::BasicCredentials> parse(std::string_view value, Arena& arena) {
  http::Fields fields(arena);
  fields.add("Authorization", value);
  return http::parse_basic_credentials(fields, arena);
}

void check_credentials(std::string_view bytes) {
  Arena arena;
  if (const auto login = parse(bytes, arena))
    PROXYD_CHECK(!has_control(login->user) && !has_control(login->password));
  std::string encoded(bytes.size() / 3 * 4 + 5, 0);
  encoded.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()),
                                 reinterpret_cast<const unsigned char*>(bytes.data()),
                                 static_cast<int>(bytes.size())));
  const auto login = parse(concat("Basic ", encoded), arena);
  PROXYD_CHECK(login.has_value() == (contains(bytes, ":") && !has_control(bytes)));
  PROXYD_CHECK(!login || concat(login->user, ':', login->password) == bytes);
}

}  // namespace

void check_input(std::string_view bytes) {
  check_file(bytes);
  check_credentials(bytes);
}

}  // namespace proxyd::fuzz
