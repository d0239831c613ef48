#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/arena.h"
#include "core/base/result.h"
#include "services/limits/siphash.h"

namespace proxyd::cache {

// Where a response came from, as purges name it. The scheme and the port are no part of it.
struct Url {
  // These stand for the host and for the query of a response whose key leaves them out.
  static constexpr std::string_view kAnyHost = "*";
  static constexpr std::string_view kAnyQuery = "?*";

  // `target` is a path with any query, as it is sent. It is decoded, so that all its spellings are one URL.
  static Url of(std::string_view host, std::string_view target, Arena& arena);

  std::string_view path() const { return target.substr(0, target.find('?')); }
  uint64_t hash(const limits::SipKey& seed) const;
  // The hashes of the URLs that a response to this one may be stored under.
  std::array<uint64_t, 4> stored_hashes(const limits::SipKey& seed) const;

  std::string_view host;  // from http::host_name()
  std::string_view target;
};

// An order to forget responses.
struct Purge {
  enum class Kind : uint8_t { url, prefix, tag, all };

  // Reads what an operator typed. A URL may lack its scheme, and a lone path stands for that path on every
  // host. The error says what is wrong with `text`, which Kind::all does not use.
  static Result<Purge> parse(Kind kind, std::string_view text);
  static Purge of(const Url& url) { return {Kind::url, std::string(url.host), std::string(url.target)}; }

  Url url() const { return {host, text}; }

  Kind kind = Kind::all;
  std::string host;  // empty for every host
  std::string text;  // a decoded target, the start of one, or a tag
};

// Takes the next tag of a Surrogate-Key or Cache-Tag field. Returns empty at the end of the list.
std::string_view take_tag(std::string_view& list);

// A Purge as the store remembers it, in memory and on disk. It has a fixed size, since it has only hashes.
struct PurgeRecord {
  static PurgeRecord of(const Purge& purge, const limits::SipKey& seed);

  uint64_t number = 0;  // 1 for the store's first purge
  uint64_t host = 0;    // 0 for every host
  uint64_t text = 0;
  uint64_t path = 0;
  uint32_t length = 0;  // of the text
  uint32_t kind = 0;
};

// How many of the latest purges the store remembers.
inline constexpr size_t kPurgesKept = 4096;
// A purge is at the index of its number modulo the size.
using PurgeRing = std::array<PurgeRecord, kPurgesKept>;

// Says which purges name one response.
class PurgeMatcher {
 public:
  PurgeMatcher(const Url& url, std::string_view tags, const limits::SipKey& seed);

  bool matches(const PurgeRecord& purge) const;

 private:
  bool matches_target(const PurgeRecord& purge) const;

  Url url_;
  limits::SipKey seed_;
  uint64_t host_;
  uint64_t target_;
  uint64_t path_;
  std::vector<uint64_t> tags_;  // sorted
};

}  // namespace proxyd::cache
