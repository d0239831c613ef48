#pragma once

#include <optional>
#include <string_view>

#include "protocol/http/message.h"
#include "protocol/http1/scan.h"

namespace proxyd::http1 {

// With `max_header` alone, a head of tiny fields would cost ten times its size to hold.
inline constexpr size_t kMaxFields = 1024;

// What a section says about its connection and its framing.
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
  bool irregular = false;  // it took a backend's slack: space before a colon, or a repeated length
};

// Parses scanned lines up to the empty one. End-to-end fields and Upgrade go to `fields`; the others, and
// those that Connection names, do not. False if a line is no field.
bool parse_fields(std::string_view lines, Sender sender, http::Fields& fields, HopFields& hop);

// In any case.
bool has_member(std::string_view list, std::string_view wanted);

}  // namespace proxyd::http1
