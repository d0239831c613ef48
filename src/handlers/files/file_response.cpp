#include "handlers/files/file_response.h"

#include <algorithm>

#include "handlers/files/media_types.h"
#include "protocol/http/conditions.h"
#include "protocol/http/date.h"

namespace proxyd::files {
namespace {

using std::chrono::sys_seconds;

uint64_t hash_combine(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15U;
  return hash ^ (hash >> 32);
}

// The ETag includes the inode number, because a build may give the files of two releases the same times. It
// includes the change time too, because an inode may be reused and a file may be overwritten in place.
std::string_view etag_of(const LookupResult& file, Arena& arena) {
  const struct stat& status = file.opened.status;
  uint64_t version = hash_combine(0, status.st_ino);
  for (const timespec& time : {status.st_mtim, status.st_ctim})
    version = hash_combine(hash_combine(version, time.tv_sec), time.tv_nsec);
  const bool encoded = file.coding != http::Coding::identity;
  return arena.join({"\"", Digits(version, 16).view(), "-", Digits(status.st_size, 16).view(),
                     encoded ? "-" : "", encoded ? http::name_of(file.coding) : "", "\""});
}

sys_seconds last_modified(const LookupResult& file, WallTime now) {
  const sys_seconds modified{std::chrono::seconds(file.opened.status.st_mtim.tv_sec)};
  return std::min(std::max(modified, sys_seconds()), std::chrono::floor<std::chrono::seconds>(now));
}

std::vector<http::BodyPart> build_content(const FileRequest& request, const LookupResult& file,
                                          const http::Validators& validators, WallTime now,
                                          http::ResponseHead& head) {
  Arena& arena = head.fields.arena();
  const auto size = static_cast<uint64_t>(file.opened.status.st_size);
  std::optional<std::vector<http::ByteRange>> ranges;
  if (!request.head.is_head() && http::range_applies(request.head.fields, validators))
    ranges = http::parse_ranges(request.head.fields.joined("range"), size);
  if (file.coding == http::Coding::identity) head.fields.add("Accept-Ranges", "bytes");
  head.status = 200;
  if (file.coding != http::Coding::identity) head.fields.add("Content-Encoding", http::name_of(file.coding));
  head.fields.add("Content-Type", media_type_of(file.name, request.site->settings, arena));
  if (ranges) return http::select_ranges(*ranges, size, now, head);
  return {{{}, {0, size}}};
}

}  // namespace

std::vector<http::BodyPart> build_file_response(const FileRequest& request, const LookupResult& file,
                                                WallTime now, http::ResponseHead& head) {
  Arena& arena = head.fields.arena();
  const http::Validators validators{etag_of(file, arena), last_modified(file, now)};
  head.fields.add("ETag", validators.etag);
  head.fields.add("Last-Modified", http::format_date(*validators.last_modified, arena));
  if (file.has_variants) head.fields.add("Vary", "Accept-Encoding");
  head.traits.varies_by_coding = file.has_variants;
  const http::Precondition precondition = http::check_preconditions(request.head.fields, validators);
  if (precondition != http::Precondition::passed) {
    head.status = precondition == http::Precondition::failed ? 412 : 304;
    return {};
  }
  std::vector<http::BodyPart> parts = build_content(request, file, validators, now, head);
  const uint64_t length = http::length_of(parts);
  head.framing = {length > 0 && !request.head.is_head(), length};
  if (!head.framing.has_body) parts.clear();
  return parts;
}

void build_listing_head(const FileRequest& request, size_t size, WallTime now, http::ResponseHead& head) {
  head.status = 200;
  head.reason = http::reason_phrase(head.status);
  head.fields.add("Content-Type", "text/html; charset=utf-8");
  http::add_date(head.fields, now);
  head.framing = {!request.head.is_head(), size};
  head.traits.spools = true;
}

void build_folder_redirect(std::string_view client_target, http::ResponseHead& head) {
  // Leave only one leading slash. A browser reads the text after two slashes or backslashes as a host name.
  client_target.remove_prefix(std::min(client_target.find_first_not_of("/\\"), client_target.size()));
  const std::string_view path = client_target.substr(0, client_target.find('?'));
  head.status = 301;
  head.fields.add("Location", head.fields.arena().join(
                                  {path.empty() ? "" : "/", path, "/", client_target.substr(path.size())}));
  head.framing = {false, 0};
}

}  // namespace proxyd::files
