#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace proxyd::sim {

// A record of FastCGI. It shares no code with proxyd's codec, so that mistakes cannot cancel out.
struct FastcgiRecord {
  enum class Type : uint8_t { begin = 1, abort, end, params, input, output, errors };
  static constexpr size_t kLargestContent = 65'535;
  static constexpr size_t kLargestPadding = 255;

  // Removes the first record from `input`, if all of it is there.
  static std::optional<FastcgiRecord> take_from(std::string& input);
  std::string to_bytes() const;

  uint8_t version = 1;
  Type type = Type::output;
  size_t request_id = 0;
  std::string content;
  size_t padding = 0;
};

}  // namespace proxyd::sim
