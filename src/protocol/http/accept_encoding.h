#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "protocol/http/fields.h"

namespace proxyd::http {

enum class Coding : uint8_t { identity, gzip, br, zstd };

std::string_view name_of(Coding coding);

// What a request's Accept-Encoding fields say.
class AcceptEncoding {
 public:
  explicit AcceptEncoding(const Fields& fields);

  // The q-value in thousandths. It is 0 for a coding that is not acceptable, or that the client ranks below
  // identity.
  int weight(Coding coding) const;
  bool operator==(const AcceptEncoding&) const = default;

 private:
  std::array<int, 4> weights_{};
};

// Adds Accept-Encoding to a response's Vary, unless that covers it already.
void vary_by_coding(Fields& fields);

}  // namespace proxyd::http
