#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace proxyd::control {

// A JSON value. Reading never fails: what is missing, or of another type, reads as
// empty or zero. That suits a message from a peer that is not trusted.
class Json {  // NOLINT(misc-no-recursion)
 public:
  Json() = default;
  template <std::integral Number>
  Json(Number number)
      : kind_(std::same_as<Number, bool> ? Kind::flag : Kind::count), count_(static_cast<uint64_t>(number)) {}
  template <std::floating_point Number>
  Json(Number number) : kind_(Kind::fraction), fraction_(number) {}
  Json(std::string text) : kind_(Kind::text), text_(std::move(text)) {}
  Json(std::string_view text) : Json(std::string(text)) {}
  Json(const char* text) : Json(std::string(text)) {}

  static Json array();
  template <class Range>
  static Json array_of(const Range& values) {
    Json json = array();
    for (const auto& value : values) json.push(value);
    return json;
  }
  static Json object(std::initializer_list<std::pair<std::string_view, Json>> members = {});
  // Nothing if `text` is malformed or deeply nested.
  static std::optional<Json> parse(std::string_view text);

  void push(Json item);
  // The object must not have `key` yet.
  void add(std::string_view key, Json value);

  bool is_null() const { return kind_ == Kind::null; }
  bool flag() const { return kind_ == Kind::flag && count_ != 0; }
  uint64_t count() const { return kind_ == Kind::count ? count_ : 0; }
  // A count, or a number with a fraction.
  double number() const { return kind_ == Kind::count ? static_cast<double>(count_) : fraction_; }
  const std::string& text() const { return text_; }
  const std::vector<Json>& items() const { return items_; }
  const Json& operator[](std::string_view key) const;

  enum class Layout : bool { compact, indented };
  // Bytes that are not UTF-8 become U+FFFD.
  std::string dump(Layout layout = Layout::compact) const;

 private:
  enum class Kind : uint8_t { null, flag, count, fraction, text, array, object };
  struct Codec;

  Kind kind_ = Kind::null;
  uint64_t count_ = 0;
  double fraction_ = 0;
  std::string text_;
  std::vector<std::string> keys_;  // of an object, one for each item
  std::vector<Json> items_;
};

}  // namespace proxyd::control
