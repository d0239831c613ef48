#pragma once

#include <optional>
#include <string_view>

#include "protocol/http/message.h"
#include "protocol/http1/scan.h"

namespace proxyd::http1 {

// With `max_header` alone, a head of tiny fields would cost ten times its size to hold.
inline constexpr size_t kMaxFields = 1024;

// What a head or trailer section says about its connection and its framing.
struct HopFields {
  enum class Coding : uint8_t { none, chunked, unsupported, malformed };

  std::optional<uint64_t> content_length;
  bool bad_length = false;
  Coding coding = Coding::none;
  std::string_view host;
  size_t hosts = 0;
  bool close = false;
  bool keep_alive = false;
  bool upgrade = false;   // named by Connection
  bool trailers = false;  // named by TE
  http::Expectation expectation = http::Expectation::none;
  // Has an oddity allowed only from backends: space before a colon, or a repeated length.
  bool irregular = false;
};

// Parses scanned lines up to the empty one. End-to-end fields and Upgrade are added to `fields`. Hop-by-hop
// fields, and fields that Connection names, are not. Returns false if a line is not a valid field.
bool parse_fields(std::string_view lines, Sender sender, http::Fields& fields, HopFields& hop);

// Whether a comma-separated list contains `wanted`, ignoring case.
bool has_member(std::string_view list, std::string_view wanted);

}  // namespace proxyd::http1
