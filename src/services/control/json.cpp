#include "services/control/json.h"

#include <nlohmann/json.hpp>

namespace proxyd::json {
namespace {

constexpr int kMaxDepth = 16;

// This runs before parsing, because ordered_json copies an object's members recursively as the object grows,
// so deep nesting can overflow the stack. The parser's callback could limit the depth too, but it takes
// quadratic time on long arrays.
bool is_too_deep(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size() && depth <= kMaxDepth; ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (!in_string && (c == '[' || c == '{')) ++depth;
    if (!in_string && (c == ']' || c == '}')) --depth;
  }
  return depth > kMaxDepth;
}

}  // namespace

std::optional<Json> parse(std::string_view text) {
  if (is_too_deep(text)) return std::nullopt;
  Json value = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (value.is_discarded()) return std::nullopt;
  return value;
}

std::string dump(const Json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

SharedJson share(Json value) { return std::make_shared<const Json>(std::move(value)); }

SharedJson shared_null() {
  static const SharedJson kNull = share(nullptr);
  return kNull;
}

const Json& field(const Json& object, std::string_view key) {
  static const Json kMissing;
  const auto found = object.find(key);
  return found != object.end() ? *found : kMissing;
}

bool flag(const Json& value) { return value.is_boolean() && value.get<bool>(); }

uint64_t count(const Json& value) {
  const bool is_count =
      value.is_number_unsigned() || (value.is_number_integer() && value.get<int64_t>() >= 0);
  return is_count ? value.get<uint64_t>() : 0;
}

double number(const Json& value) {
  return value.is_number_float() ? value.get<double>() : static_cast<double>(count(value));
}

const std::string& text(const Json& value) {
  static const std::string kEmpty;
  return value.is_string() ? value.get_ref<const std::string&>() : kEmpty;
}

const std::vector<Json>& items(const Json& value) {
  static const std::vector<Json> kEmpty;
  return value.is_array() ? value.get_ref<const Json::array_t&>() : kEmpty;
}

}  // namespace proxyd::json
