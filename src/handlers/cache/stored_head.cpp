#include "handlers/cache/stored_head.h"

#include <cstring>

#include "services/cache/checksum.h"

namespace proxyd::cache {
namespace {

constexpr uint64_t kUnknownLength = UINT64_MAX;

// These are for one client, or for the proxy that got them.
constexpr auto kUnstoredFields = std::to_array<std::string_view>(
    {"Age", "Set-Cookie", "Set-Cookie2", "Authentication-Info", "Proxy-Authenticate",
     "Proxy-Authentication-Info", "Proxy-Authorization", "X-Accel-Buffering"});
// These describe the stored bytes, which a 304 does not change.
constexpr auto kFixedFields = std::to_array<std::string_view>({"Content-Encoding", "Content-Range", "ETag"});

template <size_t Size>
bool is_among(std::string_view name, const std::array<std::string_view, Size>& names) {
  return std::ranges::any_of(names,
                             [name](std::string_view other) { return equals_ignoring_case(name, other); });
}

struct Numbers {
  uint64_t check;
  Freshness freshness;
  uint64_t length;
  uint64_t status;
};
static_assert(std::has_unique_object_representations_v<Numbers>);

void put_text(std::string& bytes, std::string_view text) {
  bytes.append(bytes_of(static_cast<uint32_t>(text.size()))).append(text);
}

template <class T>
bool take_object(std::string_view& bytes, T& object) {
  if (bytes.size() < sizeof(T)) return false;
  std::memcpy(static_cast<void*>(&object), bytes.data(), sizeof(T));
  bytes.remove_prefix(sizeof(T));
  return true;
}

bool take_text(std::string_view& bytes, std::string_view& text) {
  uint32_t size = 0;
  if (!take_object(bytes, size) || size > bytes.size()) return false;
  text = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return true;
}

}  // namespace

std::optional<StoredHead> StoredHead::decode(std::string_view bytes) {
  Numbers numbers{};
  if (!take_object(bytes, numbers) || numbers.status > 999) return {};
  StoredHead head{numbers.check, numbers.freshness, {}, static_cast<uint16_t>(numbers.status)};
  if (numbers.length != kUnknownLength) head.length = numbers.length;
  for (std::string_view* text : {&head.reason, &head.vary, &head.url.host, &head.url.target, &head.tags}) {
    if (!take_text(bytes, *text)) return {};
  }
  head.fields = bytes;
  return head;
}

std::string StoredHead::encode() const {
  std::string bytes(bytes_of(Numbers{check, freshness, length.value_or(kUnknownLength), status}));
  for (const std::string_view text : {reason, vary, url.host, url.target, tags}) put_text(bytes, text);
  return bytes.append(fields);
}

std::string StoredHead::encode_fields(const http::Fields& fields, std::string_view unshared) {
  std::string bytes;
  for (const http::Field& field : fields) {
    if (is_among(field.name, kUnstoredFields) || http::list_has(unshared, field.name)) continue;
    put_text(bytes, field.name);
    put_text(bytes, field.value);
  }
  return bytes;
}

void StoredHead::copy_to(http::ResponseHead& head) const {
  constexpr size_t kUsualFieldCount = 12;
  head.status = status;
  head.reason = reason;
  head.fields.reserve(kUsualFieldCount);
  std::string_view rest = fields;
  for (std::string_view name, value; take_text(rest, name) && take_text(rest, value);)
    head.fields.add(name, value);
}

void update_fields(http::Fields& stored, const http::Fields& not_modified) {
  const auto is_news = [&not_modified](const http::Field& field) {
    return not_modified.has(field.name) && !is_among(field.name, kFixedFields);
  };
  stored.remove_if(is_news);
  for (const http::Field& field : not_modified) {
    if (!is_among(field.name, kFixedFields)) stored.add(field);
  }
}

}  // namespace proxyd::cache
