#include "protocol/http/fields.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

namespace proxyd::http {
namespace {

struct KnownField {
  std::string_view name;
  FieldId id = FieldId::other;
};

constexpr auto kKnown = std::to_array<KnownField>({
    {"authorization", FieldId::authorization},
    {"client-ip", FieldId::client_ip},
    {"connection", FieldId::connection},
    {"content-length", FieldId::content_length},
    {"content-type", FieldId::content_type},
    {"cookie", FieldId::cookie},
    {"date", FieldId::date},
    {"expect", FieldId::expect},
    {"forwarded", FieldId::forwarded},
    {"host", FieldId::host},
    {"keep-alive", FieldId::keep_alive},
    {"location", FieldId::location},
    {"max-forwards", FieldId::max_forwards},
    {"path-info", FieldId::server_variable},
    {"proxy", FieldId::server_variable},
    {"proxy-connection", FieldId::proxy_connection},
    {"referer", FieldId::referer},
    {"refresh", FieldId::refresh},
    {"remote-user", FieldId::remote_user},
    {"script-name", FieldId::server_variable},
    {"te", FieldId::te},
    {"transfer-encoding", FieldId::transfer_encoding},
    {"upgrade", FieldId::upgrade},
    {"user-agent", FieldId::user_agent},
    {"via", FieldId::via},
    {"x-accel-buffering", FieldId::x_accel_buffering},
    {"x-accel-mapping", FieldId::server_variable},
    {"x-accel-redirect", FieldId::x_accel_redirect},
    {"x-forwarded-for", FieldId::x_forwarded_for},
    {"x-forwarded-host", FieldId::x_forwarded_host},
    {"x-forwarded-proto", FieldId::x_forwarded_proto},
    {"x-original-url", FieldId::server_variable},
    {"x-real-ip", FieldId::x_real_ip},
    {"x-request-id", FieldId::x_request_id},
    {"x-rewrite-url", FieldId::server_variable},
    {"x-script-name", FieldId::server_variable},
    {"x-sendfile-type", FieldId::server_variable},
});
constexpr KnownField kForwardedPrefix{"x-forwarded-", FieldId::x_forwarded_other};

// Maps letters to lower case, and any punctuation to a hyphen.
constexpr std::array<char, 256> kFolded = [] {
  std::array<char, 256> folded{};
  constexpr CharSet kAlphanumerics = CharSet::alphanumerics_and("");
  for (size_t i = 0; i < folded.size(); ++i) {
    const auto c = static_cast<char>(i);
    folded[i] = kAlphanumerics.contains(c) ? to_lower(c) : '-';
  }
  return folded;
}();

constexpr char fold(char c) { return kFolded[static_cast<unsigned char>(c)]; }

constexpr size_t kBuckets = 256;

constexpr size_t bucket_of(std::string_view name) {
  return (name.size() * 29 + static_cast<size_t>(fold(name.front())) * 7 +
          static_cast<size_t>(fold(name.back()))) %
         kBuckets;
}

// An open-addressing hash table. Each element is an index into kKnown plus one, or 0 if empty.
constexpr std::array<uint8_t, kBuckets> kTable = [] {
  std::array<uint8_t, kBuckets> table{};
  for (size_t i = 0; i < kKnown.size(); ++i) {
    size_t bucket = bucket_of(kKnown[i].name);
    while (table[bucket] != 0) bucket = (bucket + 1) % kBuckets;
    table[bucket] = static_cast<uint8_t>(i + 1);
  }
  return table;
}();

template <class Word>
bool same_word(std::string_view name, std::string_view known, size_t offset) {
  Word ours = 0;
  Word theirs = 0;
  std::memcpy(&ours, known.data() + offset, sizeof(Word));
  std::memcpy(&theirs, name.data() + offset, sizeof(Word));
  // A letter has the bit 0x40, which a hyphen lacks, and the bit below that is its case.
  const Word case_bits = (ours & static_cast<Word>(0x4040404040404040)) >> 1;
  return (theirs | case_bits) == ours;
}

// A fast check that two names of equal size differ only in case. It returns false for sizes outside 4 to 16.
bool equals_fast(std::string_view name, std::string_view known) {
  const size_t size = name.size();
  if (size < 4 || size > 16) return false;
  if (size < 8) return same_word<uint32_t>(name, known, 0) && same_word<uint32_t>(name, known, size - 4);
  return same_word<uint64_t>(name, known, 0) && same_word<uint64_t>(name, known, size - 8);
}

// `name` must be as long as `known.name`.
FieldId match_folded(std::string_view name, const KnownField& known) {
  bool other_punctuation = false;
  for (size_t i = 0; i < name.size(); ++i) {
    if (fold(name[i]) != known.name[i]) return FieldId::other;
    other_punctuation |= known.name[i] == '-' && name[i] != '-';
  }
  if (!other_punctuation) return known.id;
  return is_connection_field(known.id) || is_forwarding_field(known.id) ? FieldId::disguised : FieldId::other;
}

}  // namespace

FieldId identify(std::string_view name) {
  if (name.empty()) return FieldId::other;
  for (size_t bucket = bucket_of(name); kTable[bucket] != 0; bucket = (bucket + 1) % kBuckets) {
    const KnownField& known = kKnown[kTable[bucket] - 1];
    if (name.size() != known.name.size()) continue;
    if (equals_fast(name, known.name)) return known.id;
    if (const FieldId id = match_folded(name, known); id != FieldId::other) return id;
  }
  const std::string_view prefix = kForwardedPrefix.name;
  if (name.size() < prefix.size() || fold(name.front()) != prefix.front()) return FieldId::other;
  return match_folded(name.substr(0, prefix.size()), kForwardedPrefix);
}

void Fields::reserve(size_t count) {
  if (count <= capacity_) return;
  auto* larger = reinterpret_cast<Field*>(arena_.allocate(count * sizeof(Field)));
  std::uninitialized_copy(begin(), end(), larger);
  fields_ = larger;
  capacity_ = static_cast<uint32_t>(count);
}

void Fields::add_copies(const Fields& other) {
  reserve(size() + other.size());
  for (const Field& field : other) add({arena_.copy(field.name), arena_.copy(field.value), field.id});
}

Fields& Fields::copy_in_arena() const {
  static_assert(std::is_trivially_destructible_v<Fields>);
  Fields& copy = *new (arena_.allocate(sizeof(Fields))) Fields(arena_);
  copy.reserve(size());
  for (const Field& field : *this) copy.add(field);
  return copy;
}

Field* Fields::find(FieldId id) const {
  if ((maybe_present_ & bit(id)) == 0) return nullptr;
  for (Field& field : std::span(fields_, size_)) {
    if (field.id == id) return &field;
  }
  return nullptr;
}

std::string_view Fields::joined(std::string_view name, Arena& arena) const {
  const auto is_named = [name](const Field& field) { return equals_ignoring_case(field.name, name); };
  const Field* first = std::find_if(begin(), end(), is_named);
  if (first == end()) return {};
  size_t size = first->value.size();
  for (const Field& field : std::span(first + 1, end())) size += is_named(field) ? field.value.size() + 2 : 0;
  if (size == first->value.size()) return first->value;
  char* const text = arena.allocate(size);
  char* next = std::ranges::copy(first->value, text).out;
  for (const Field& field : std::span(first + 1, end())) {
    if (is_named(field))
      next =
          std::ranges::copy(field.value, std::copy_n(field.id == FieldId::cookie ? "; " : ", ", 2, next)).out;
  }
  return {text, size};
}

bool Fields::has(std::string_view name) const {
  return std::any_of(begin(), end(),
                     [name](const Field& field) { return equals_ignoring_case(field.name, name); });
}

void Fields::remove(std::string_view name) {
  remove_if([name](const Field& field) { return equals_ignoring_case(field.name, name); });
}

bool names_look_alike(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, fold, fold);
}

bool is_precondition_or_range(std::string_view name) {
  return starts_with_ignoring_case(name, "If-") || equals_ignoring_case(name, "Range");
}

const Fields& no_fields() {
  static Arena arena;
  static const Fields none(arena);
  return none;
}

std::string_view take_member(std::string_view& list) {
  while (!list.empty()) {
    if (const std::string_view member = trim(take_until(list, ',')); !member.empty()) return member;
  }
  return {};
}

bool list_has(std::string_view list, std::string_view member) {
  while (!list.empty()) {
    if (equals_ignoring_case(take_member(list), member)) return true;
  }
  return false;
}

}  // namespace proxyd::http
