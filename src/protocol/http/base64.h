#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/base/arena.h"
#include "core/base/text.h"

namespace proxyd::http {

inline constexpr CharSet kBase64UrlDigits = CharSet::alphanumerics_and("-_");

// The padding may be left out.
std::optional<std::string_view> decode_base64(std::string_view text, Arena& arena);
// Accepts both alphabets.
std::optional<std::string> decode_base64url(std::string_view text);
// Writes no padding.
std::string encode_base64url(std::string_view bytes);

}  // namespace proxyd::http
