#include "services/cache/purge.h"

#include <algorithm>

#include "core/base/text.h"
#include "protocol/http/target.h"

namespace proxyd::cache {
namespace {

using limits::siphash;

constexpr std::string_view kTagSeparators = ", \t";

uint64_t hash_of_parts(uint64_t host, uint64_t target) { return host * 0x9e3779b97f4a7c15U ^ target; }

std::string_view without_scheme(std::string_view url) {
  for (const std::string_view scheme : {"http://", "https://"}) {
    if (starts_with_ignoring_case(url, scheme)) return url.substr(scheme.size());
  }
  return url;
}

Result<Purge> parse_url(Purge::Kind kind, std::string_view text) {
  text = text.substr(0, text.find('#'));
  const std::string_view rest = without_scheme(text);
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?"));
  const bool is_lone_path = text.starts_with('/') && !text.starts_with("//");
  const bool has_other_scheme = rest.substr(authority.size()).starts_with("//") && authority.ends_with(':');
  if (!is_lone_path && (authority.empty() || has_other_scheme || !http::is_valid_authority(authority)))
    return Error{"is not a URL such as https://example.com/page"};
  if (authority.find('*') != kNowhere) return Error{"has a * in its host: leave the host out to mean any"};
  Arena arena;
  std::string_view target = rest.substr(authority.size());
  if (!target.starts_with('/')) target = arena.join({"/", target});
  const std::optional<http::Target> normal = http::normalize_target(target, arena);
  if (!normal) return Error{"has a path that no request can have"};
  const Url url = Url::of(is_lone_path ? "" : http::host_name(authority, arena), normal->forwarded, arena);
  return Purge{kind, std::string(url.host), std::string(url.target)};
}

}  // namespace

Url Url::of(std::string_view host, std::string_view target, Arena& arena) {
  if (target.find('%') == kNowhere) return {host, target};
  char* const decoded = arena.allocate(target.size());
  size_t size = 0;
  while (!target.empty()) decoded[size++] = http::take_decoded(target);
  return {host, {decoded, size}};
}

uint64_t Url::hash(const limits::SipKey& seed) const {
  return hash_of_parts(siphash(seed, host), siphash(seed, target));
}

std::array<uint64_t, 4> Url::stored_hashes(const limits::SipKey& seed) const {
  const std::string any_query = concat(path(), kAnyQuery);
  return {hash(seed), Url{kAnyHost, target}.hash(seed), Url{host, any_query}.hash(seed),
          Url{kAnyHost, any_query}.hash(seed)};
}

Result<Purge> Purge::parse(Kind kind, std::string_view text) {
  text = trim(text);
  if (kind == Kind::all) return Purge{};
  if (text.empty()) return Error{"is empty"};
  if (kind != Kind::tag) return parse_url(kind, text);
  if (text.find_first_of(kTagSeparators) != kNowhere)
    return Error{"is not one tag: a tag has no space and no comma"};
  return Purge{kind, {}, std::string(text)};
}

std::string_view take_tag(std::string_view& list) {
  list.remove_prefix(std::min(list.find_first_not_of(kTagSeparators), list.size()));
  const std::string_view tag = list.substr(0, list.find_first_of(kTagSeparators));
  list.remove_prefix(tag.size());
  return tag;
}

PurgeRecord PurgeRecord::of(const Purge& purge, const limits::SipKey& seed) {
  return {.host = purge.host.empty() ? 0 : siphash(seed, purge.host),
          .text = siphash(seed, purge.text),
          .path = siphash(seed, purge.url().path()),
          .length = static_cast<uint32_t>(purge.text.size()),
          .kind = static_cast<uint32_t>(purge.kind)};
}

PurgeMatcher::PurgeMatcher(const Url& url, std::string_view tags, const limits::SipKey& seed)
    : url_(url),
      seed_(seed),
      host_(siphash(seed, url.host)),
      target_(siphash(seed, url.target)),
      path_(siphash(seed, url.path())) {
  for (std::string_view tag = take_tag(tags); !tag.empty(); tag = take_tag(tags))
    tags_.push_back(siphash(seed, tag));
  std::ranges::sort(tags_);
}

bool PurgeMatcher::matches(const PurgeRecord& purge) const {
  const auto kind = static_cast<Purge::Kind>(purge.kind);
  if (kind == Purge::Kind::tag) return std::ranges::binary_search(tags_, purge.text);
  if (kind == Purge::Kind::all) return true;
  return (purge.host == 0 || purge.host == host_ || url_.host == Url::kAnyHost) && matches_target(purge);
}

bool PurgeMatcher::matches_target(const PurgeRecord& purge) const {
  if (purge.text == target_ || (purge.path == path_ && url_.target.ends_with(Url::kAnyQuery))) return true;
  return static_cast<Purge::Kind>(purge.kind) == Purge::Kind::prefix && purge.length < url_.target.size() &&
         siphash(seed_, url_.target.substr(0, purge.length)) == purge.text;
}

}  // namespace proxyd::cache
