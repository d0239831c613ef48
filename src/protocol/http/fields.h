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
  location,
  max_forwards,
  referer,
  refresh,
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
  // Fields such as Script-Name or Proxy, which an application mistakes for a variable set by its own server.
  server_variable,
  // A connection or forwarding field with other punctuation, such as X_Real_IP. CGI-style servers read it as
  // the real field.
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

// An ordered list of header or trailer fields. They are views of text that the arena's owner keeps alive.
class Fields : Pinned {
 public:
  explicit Fields(Arena& arena) : arena_(arena) {}

  [[gnu::noinline]] void reserve(size_t count);
  void add(std::string_view name, std::string_view value) { add({name, value, identify(name)}); }
  // Forced inline, or each field would be built on the stack and reloaded at once, which stalls store
  // forwarding.
  [[gnu::always_inline]] void add(const Field& field) {
    if (size_ == capacity_) reserve(size_t{size_} * 2 + 4);
    new (fields_ + size_++) Field(field);
    maybe_present_ |= bit(field.id);
  }
  // Copies the text too.
  void add_copies(const Fields& other);
  // Makes a separate list of views of the same text. It lives as long as the arena.
  Fields& copy_in_arena() const;

  // The first field with this ID, or null.
  Field* find(FieldId id) const;
  std::string_view value_of(FieldId id) const {
    const Field* field = find(id);
    return field != nullptr ? field->value : std::string_view();
  }

  // Looks a field up by name, for fields that have no FieldId. Repeated fields are joined into one list, in
  // the arena.
  std::string_view joined(std::string_view name) const { return joined(name, arena_); }
  std::string_view joined(std::string_view name, Arena& arena) const;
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
  // For changing values in place.
  std::span<Field> editable() { return {fields_, size_}; }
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

// Whether CGI-style servers would treat the names as one field, because they differ only in case and
// punctuation.
bool names_look_alike(std::string_view a, std::string_view b);

// Whether the field makes the response depend on what the client already has.
bool is_precondition_or_range(std::string_view name);

// A shared empty list, for a message without trailers.
const Fields& no_fields();

// Takes the next non-empty member of a comma-separated list, trimmed. Returns empty at the end of the list.
std::string_view take_member(std::string_view& list);
// Whether a comma-separated list has this member, in any letter case.
bool list_has(std::string_view list, std::string_view member);

}  // namespace proxyd::http
