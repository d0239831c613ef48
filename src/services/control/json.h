#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace proxyd {

// Keys keep their order, because users read the output. A .cpp file that builds or copies a value includes
// <nlohmann/json.hpp>.
using Json = nlohmann::ordered_json;

// For members of classes in headers, where Json is an incomplete type. The pointer is never null.
using SharedJson = std::shared_ptr<const Json>;

}  // namespace proxyd

// Use these functions on whatever another process sent. nlohmann's own accessors throw or abort on a missing
// key, a wrong type or invalid UTF-8.
namespace proxyd::json {

// Returns nothing if `text` is malformed or deeply nested.
std::optional<Json> parse(std::string_view text);
// Bytes that are not UTF-8 become U+FFFD. A negative `indent` gives one line.
std::string dump(const Json& value, int indent = -1);

SharedJson share(Json value);
SharedJson shared_null();

// Returns null if `object` is not an object, or lacks `key`.
const Json& field(const Json& object, std::string_view key);

// A value that is missing or has another type reads as false, zero or empty. So does a negative count.
bool flag(const Json& value);
uint64_t count(const Json& value);
double number(const Json& value);
const std::string& text(const Json& value);
const std::vector<Json>& items(const Json& value);

inline bool flag(const Json& object, std::string_view key) { return flag(field(object, key)); }
inline uint64_t count(const Json& object, std::string_view key) { return count(field(object, key)); }
inline double number(const Json& object, std::string_view key) { return number(field(object, key)); }
inline const std::string& text(const Json& object, std::string_view key) { return text(field(object, key)); }
inline const std::vector<Json>& items(const Json& object, std::string_view key) {
  return items(field(object, key));
}

}  // namespace proxyd::json
