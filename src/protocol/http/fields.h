#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/base/arena.h"
#include "core/base/text.h"

namespace proxyd::http {

// The fields that proxyd itself looks at, recognised once when a head is parsed.
enum class FieldId : uint8_t {
  other,
  authorization,
  content_type,
  cookie,
  date,
  max_forwards,
  referer,
  user_agent,
  x_accel_buffering,
  x_accel_redirect,
  // These belong to one connection, or frame its messages.
  connection,
  content_length,
  expect,
  host,
  keep_alive,
  proxy_connection,
  te,
  transfer_encoding,
  upgrade,
  // These say who the client is, or what it asked for.
  forwarded,
  client_ip,
  remote_user,
  via,
  x_forwarded_for,
  x_forwarded_host,
  x_forwarded_proto,
  x_forwarded_other,
  x_real_ip,
  x_request_id,
  // Such as Script-Name or Proxy, which an application takes for a variable that its own server has set.
  server_variable,
  // One of the last two groups with other punctuation, such as X_Real_IP, which CGI-style servers read as the
  // real one.
  disguised,
};

constexpr bool is_connection_field(FieldId id) { return id >= FieldId::connection && id <= FieldId::upgrade; }
constexpr bool is_forwarding_field(FieldId id) { return id >= FieldId::forwarded; }

inline constexpr CharSet kTokenChars = CharSet::alphanumerics_and("!#$%&'*+-.^_`|~");

FieldId identify(std::string_view name);

struct Field {
  std::string_view name;
  std::string_view value;
  FieldId id = FieldId::other;
};

// Fields in their order, as views of text that the owner of the arena keeps alive.
class Fields : Pinned {
 public:
  explicit Fields(Arena& arena) : arena_(arena) {}

  [[gnu::noinline]] void reserve(size_t count);
  void add(std::string_view name, std::string_view value) { add({name, value, identify(name)}); }
  // In line, or each field would be built on the stack and read back before those stores have settled.
  [[gnu::always_inline]] void add(const Field& field) {
    if (size_ == capacity_) reserve(size_t{size_} * 2 + 4);
    new (fields_ + size_++) Field(field);
    maybe_present_ |= bit(field.id);
  }
  // Copies the text too.
  void add_copies(const Fields& other);
  // A list of its own over the same text. It lasts as long as the arena.
  Fields& copy_in_arena() const;

  // The first with this id, or null.
  Field* find(FieldId id) const;
  std::string_view value_of(FieldId id) const {
    const Field* field = find(id);
    return field != nullptr ? field->value : std::string_view();
  }

  // For fields with no id. Several are joined as one list, in the arena.
  std::string_view joined(std::string_view name) const;
  bool has(std::string_view name) const;
  void remove(std::string_view name);

  template <class Predicate>
  void remove_if(Predicate unwanted) {
    uint32_t kept = 0;
    for (const Field& field : *this) {
      if (!unwanted(field)) fields_[kept++] = field;
    }
    size_ = kept;
  }
  void remove(FieldId id) {
    if (find(id) != nullptr) remove_if([id](const Field& field) { return field.id == id; });
  }

  const Field* begin() const { return fields_; }
  const Field* end() const { return fields_ + size_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Arena& arena() const { return arena_; }

 private:
  static constexpr uint64_t bit(FieldId id) { return uint64_t{1} << static_cast<unsigned>(id); }

  Arena& arena_;
  Field* fields_ = nullptr;
  uint32_t size_ = 0;
  uint32_t capacity_ = 0;
  uint64_t maybe_present_ = 0;
};

// Whether CGI-style servers would take them for one field: equal, but for case and punctuation.
bool names_look_alike(std::string_view a, std::string_view b);

// Shared and empty, for a message without trailers.
const Fields& no_fields();

// The next non-empty member of a comma-separated list, trimmed; empty at its end.
std::string_view take_member(std::string_view& list);

}  // namespace proxyd::http
