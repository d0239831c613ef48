#include "services/fleet/purge_log.h"

#include <utility>

#include "core/base/arithmetic.h"
#include "core/base/text.h"
#include "services/fleet/session.h"

namespace proxyd::fleet {
namespace {

using redis::Command;
using redis::Value;

constexpr std::string_view kLogKey = "proxyd:fleet:purges";
// In the order of Purge::Kind.
constexpr std::array<std::string_view, 4> kKindNames{"url", "prefix", "tag", "all"};
// A cache that is gone leaves its cursor behind.
constexpr std::chrono::seconds kCursorLifetime = std::chrono::days(30);

std::string cursor_key(uint64_t cache_id) { return concat("proxyd:fleet:cursor:", cache_id); }

// Reads the digits at the start of `text`, which in an entry's ID are its time in milliseconds.
uint64_t leading_number(std::string_view text) {
  uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

// Replies are read with this, so that one of the wrong shape has only empty parts.
const Value& element(const Value& array, size_t index) {
  static const Value kNil;
  return index < array.elements.size() ? array.elements[index] : kNil;
}

const std::string& first_id(const Value& entries) { return element(element(entries, 0), 0).text; }

PurgeLog::Page everything_through(const std::string& newest) { return {{cache::Purge{}}, newest}; }

}  // namespace

SharedPurge PurgeLog::decode(std::span<const Value> fields) {
  const auto field = [fields](std::string_view name) -> std::string_view {
    for (size_t index = 0; index + 1 < fields.size(); index += 2) {
      if (fields[index].text == name) return fields[index + 1].text;
    }
    return {};
  };
  const auto* const kind = std::ranges::find(kKindNames, field("kind"));
  const std::string_view host = field("host");
  const std::string_view text = field("text");
  SharedPurge shared{.origin = leading_number(field("origin"))};
  if (kind != kKindNames.end() && !text.empty() && host.size() + text.size() <= Outbox::kLongestPurge) {
    shared.purge = {static_cast<cache::Purge::Kind>(kind - kKindNames.begin()), std::string(host),
                    std::string(text)};
  }
  return shared;
}

Result<> PurgeLog::append(std::span<const SharedPurge> purges) {
  const std::string kept = concat(kKept);
  std::vector<Command> commands;
  for (const auto& [purge, origin] : purges) {
    commands.push_back({"XADD", kLogKey, "MAXLEN", kept, "*", "kind",
                        kKindNames.at(static_cast<size_t>(purge.kind)), "host", purge.host, "text",
                        purge.text, "origin"});
    commands.back().add_number(origin);
  }
  const auto replies = execute_all(connection_, commands);
  return replies ? Result<>() : replies.error();
}

Result<PurgeLog::Page> PurgeLog::read(const Reader& reader) {
  const std::string key = cursor_key(reader.cache_id);
  const auto replies = execute_all(
      connection_, std::array{Command{"GET", key}, Command{"XREVRANGE", kLogKey, "+", "-", "COUNT", "1"}});
  if (!replies) return replies.error();
  const std::string& cursor = reader.cursor.empty() ? (*replies)[0].text : reader.cursor;
  const std::string& newest = first_id((*replies)[1]);
  if (newest.empty() || newest == cursor) return Page{.cursor = newest};
  if (!cursor.empty()) {
    // An error reply means that the saved cursor is no ID, and it is then treated as missing.
    const auto found = connection_.execute({"XRANGE", kLogKey, cursor, cursor});
    if (!found) return found.error();
    if (first_id(*found) == cursor) return read_from(cursor, reader, cursor);
  }
  return read_without_cursor(reader, newest);
}

// The cache is new, or the log has lost its cursor's entry. Any purge since the cache was empty may be due.
// Entries' IDs come from Redis's clock, so that one is used to find them.
Result<PurgeLog::Page> PurgeLog::read_without_cursor(const Reader& reader, const std::string& newest) {
  const auto time = execute_all(connection_, std::array{Command{"TIME"}});
  if (!time) return time.error();
  const uint64_t now_ms =
      leading_number(element((*time)[0], 0).text) * 1000 + leading_number(element((*time)[0], 1).text) / 1000;
  uint64_t since_ms = 0;
  if (reader.empty_at) {
    const auto age =
        std::chrono::ceil<std::chrono::milliseconds>(std::chrono::steady_clock::now() - *reader.empty_at);
    since_ms = subtract_or_zero(now_ms, static_cast<uint64_t>(age.count()));
  }
  Result<Page> page = read_from(concat(since_ms), reader, {});
  if (page && page->cursor.empty()) page->cursor = newest;
  return page;
}

// `known` is the ID of an entry that the cache has carried out, and is skipped. The log's start is looked at
// after the entries, so that none can be trimmed unnoticed in between.
Result<PurgeLog::Page> PurgeLog::read_from(const std::string& first, const Reader& reader,
                                           std::string_view known) {
  const std::string most = concat(kMostAtOnce);
  const auto replies = execute_all(
      connection_, std::array{Command{"XRANGE", kLogKey, first, "+", "COUNT", most},
                              Command{"XRANGE", kLogKey, "-", "+", "COUNT", "1"}, Command{"XLEN", kLogKey},
                              Command{"XREVRANGE", kLogKey, "+", "-", "COUNT", "1"}});
  if (!replies) return replies.error();
  const Value& entries = (*replies)[0];
  const bool is_full = std::cmp_greater_equal((*replies)[2].integer, kKept);
  const bool reaches_back = known.empty() ? leading_number(first_id((*replies)[1])) < leading_number(first)
                                          : first_id(entries) == known;
  if (is_full && !reaches_back) return everything_through(first_id((*replies)[3]));
  Page page{.has_more = entries.elements.size() >= kMostAtOnce};
  for (const Value& entry : entries.elements) {
    page.cursor = element(entry, 0).text;
    SharedPurge shared = decode(element(entry, 1).elements);
    if (page.cursor != known && shared.origin != reader.cache_id)
      page.purges.push_back(std::move(shared.purge));
  }
  return page;
}

Result<> PurgeLog::save_cursor(uint64_t cache_id, const std::string& cursor) {
  const std::string key = cursor_key(cache_id);
  const std::string lifetime = concat(kCursorLifetime.count());
  const Result<Value> reply = connection_.execute({"SET", key, cursor, "EX", lifetime});
  return reply ? Result<>() : reply.error();
}

}  // namespace proxyd::fleet
