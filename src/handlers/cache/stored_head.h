#pragma once

#include <optional>
#include <string>

#include "handlers/cache/freshness.h"

namespace proxyd::cache {

// All of a stored response but its body. The strings are views of what it was made or decoded from. Any
// change to the encoding needs a new StateFile::kFormat.
struct StoredHead {
  // Nothing if `bytes` is not what encode() gives.
  static std::optional<StoredHead> decode(std::string_view bytes);
  std::string encode() const;

  // Encodes the fields that may be shared, for `fields` below. `unshared` is a list of more names to leave
  // out.
  static std::string encode_fields(const http::Fields& fields, std::string_view unshared);
  // Fills in the status, the reason and the fields.
  void copy_to(http::ResponseHead& head) const;

  uint64_t check = 0;  // a second hash of the key, which itself may have secrets and so is not stored
  Freshness freshness;
  std::optional<uint64_t> length;  // if it was known before the body arrived
  uint16_t status = 0;
  std::string_view reason;
  std::string_view vary;  // from vary_names()
  Url url;
  std::string_view tags;
  std::string_view fields;
};

// Replaces the fields of a stored head with those of a 304: RFC 9111, section 3.2.
void update_fields(http::Fields& stored, const http::Fields& not_modified);

}  // namespace proxyd::cache
