#include "services/control/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/check.h"

namespace proxyd::control {
namespace {

using Document = nlohmann::ordered_json;

constexpr int kMaxDepth = 16;

}  // namespace

// NOLINTBEGIN(misc-no-recursion): kMaxDepth bounds it
struct Json::Codec {
  static bool is_deeper(const Document& document, int depth) {
    if (!document.is_structured()) return false;
    return std::any_of(document.begin(), document.end(),
                       [depth](const Document& item) { return depth == 0 || is_deeper(item, depth - 1); });
  }

  static Json decode(const Document& document) {
    if (document.is_boolean()) return document.get<bool>();
    if (document.is_number_unsigned()) return document.get<uint64_t>();
    if (document.is_number_float()) return document.get<double>();
    if (document.is_string()) return document.get<std::string>();
    if (!document.is_structured()) return {};
    Json json = document.is_array() ? array() : object();
    for (auto item = document.begin(); item != document.end(); ++item) {
      if (document.is_object()) json.keys_.push_back(item.key());
      json.items_.push_back(decode(*item));
    }
    return json;
  }

  static Document encode(const Json& json) {
    switch (json.kind_) {
      case Kind::null: return nullptr;
      case Kind::flag: return json.flag();
      case Kind::count: return json.count_;
      case Kind::fraction: return json.fraction_;
      case Kind::text: return json.text_;
      case Kind::array: return encode_array(json);
      case Kind::object: return encode_object(json);
    }
    return nullptr;
  }

  static Document encode_array(const Json& json) {
    Document document = Document::array();
    for (const Json& item : json.items_) document.push_back(encode(item));
    return document;
  }

  static Document encode_object(const Json& json) {
    Document document = Document::object();
    for (size_t i = 0; i < json.keys_.size(); ++i) document[json.keys_[i]] = encode(json.items_[i]);
    return document;
  }
};
// NOLINTEND(misc-no-recursion)

Json Json::array() {
  Json json;
  json.kind_ = Kind::array;
  return json;
}

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json json;
  json.kind_ = Kind::object;
  for (const auto& [key, value] : members) json.add(key, value);
  return json;
}

std::optional<Json> Json::parse(std::string_view text) {
  // The parser does not recurse. Its callback could limit the depth, but takes quadratic time on long arrays.
  const Document document = Document::parse(text, nullptr, /*allow_exceptions=*/false);
  if (document.is_discarded() || Codec::is_deeper(document, kMaxDepth)) return std::nullopt;
  return Codec::decode(document);
}

void Json::push(Json item) {
  PROXYD_CHECK(kind_ == Kind::array);
  items_.push_back(std::move(item));
}

void Json::add(std::string_view key, Json value) {
  PROXYD_CHECK(kind_ == Kind::object);
  keys_.emplace_back(key);
  items_.push_back(std::move(value));
}

const Json& Json::operator[](std::string_view key) const {
  static const Json missing;
  for (size_t i = 0; i < keys_.size(); ++i) {
    if (keys_[i] == key) return items_[i];
  }
  return missing;
}

std::string Json::dump(Layout layout) const {
  return Codec::encode(*this).dump(layout == Layout::indented ? 2 : -1, ' ', /*ensure_ascii=*/false,
                                   Document::error_handler_t::replace);
}

}  // namespace proxyd::control
