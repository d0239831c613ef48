#include "handlers/compress/negotiation.h"

#include <algorithm>
#include <array>

#include "protocol/http/conditions.h"
#include "protocol/http/grpc.h"

namespace proxyd::compress {
namespace {

using http::Coding;
using http::Fields;

// For a smaller body, the format's overhead outweighs the saving.
constexpr uint64_t kSmallestBody = 256;

constexpr auto kDefaultTypes = std::to_array<std::string_view>({
    "application/ecmascript",
    "application/javascript",
    "application/json",
    "application/rtf",
    "application/toml",
    "application/vnd.apple.mpegurl",
    "application/vnd.ms-fontobject",
    "application/wasm",
    "application/x-javascript",
    "application/x-ndjson",
    "application/xml",
    "application/yaml",
    "font/otf",
    "font/ttf",
    "image/bmp",
    "image/vnd.microsoft.icon",
    "image/x-icon",
});

// These fields describe the uncompressed bytes, so compression makes them wrong.
constexpr auto kStaleFields = std::to_array<std::string_view>(
    {"accept-ranges", "content-digest", "content-md5", "digest", "repr-digest"});

bool ends_with_ignoring_case(std::string_view text, std::string_view suffix) {
  return text.size() >= suffix.size() &&
         equals_ignoring_case(text.substr(text.size() - suffix.size()), suffix);
}

bool type_matches(std::string_view type, std::string_view pattern) {
  if (pattern == "*/*") return true;
  if (pattern.ends_with("/*")) return starts_with_ignoring_case(type, pattern.substr(0, pattern.size() - 1));
  return equals_ignoring_case(type, pattern);
}

bool has_compressible_type(const Compress& settings, const http::ResponseHead& head) {
  std::string_view field = head.fields.value_of(http::FieldId::content_type);
  const std::string_view type = trim(take_until(field, ';'));
  const auto matches = [type](std::string_view pattern) { return type_matches(type, pattern); };
  // gRPC compresses its messages itself, and its clients know no Content-Encoding.
  if (!settings.types.empty())
    return std::ranges::any_of(settings.types, matches) && !grpc::has_grpc_type(head.fields);
  // An event stream would hold an encoder's memory for hours.
  if (matches("text/*")) return !head.is_event_stream();
  return ends_with_ignoring_case(type, "+json") || ends_with_ignoring_case(type, "+xml") ||
         std::ranges::any_of(kDefaultTypes, matches);
}

bool forbids_transform(const Fields& fields) {
  return http::list_has(fields.joined("cache-control"), "no-transform");
}

bool is_encoded(const Fields& fields) {
  const std::string_view coding = fields.joined("content-encoding");
  return !coding.empty() && !equals_ignoring_case(coding, "identity");
}

void replace(Fields& fields, std::string_view name, std::string_view value) {
  fields.remove(name);
  fields.add(name, value);
}

void weaken_etag(Fields& fields) {
  const std::string_view etag = fields.joined("etag");
  if (!etag.empty() && !etag.starts_with("W/")) replace(fields, "ETag", fields.arena().join({"W/", etag}));
}

// A 304 does not show whether the full response would be compressed. A weak form of the ETag in If-None-Match
// shows that the client's cached copy was.
bool client_has_weak_etag(const Fields& request, std::string_view etag) {
  for (std::string_view list = request.joined("if-none-match"); !list.empty();) {
    const std::string_view tag = http::take_etag(list);
    if (tag.starts_with("W/") && tag.substr(2) == etag) return true;
  }
  return false;
}

// A 304 or a multipart 206 need not carry the Content-Type of the full response.
bool omits_content_type(const http::ResponseHead& head) {
  const std::string_view type = head.fields.value_of(http::FieldId::content_type);
  return (head.status == 304 && type.empty()) ||
         (head.status == 206 && starts_with_ignoring_case(type, "multipart/byteranges"));
}

bool is_worth_encoding(const http::RequestHead& request, const http::ResponseHead& head) {
  if (head.status == 206 || head.fields.has("content-range") || request.fields.has("range")) return false;
  if (!http::status_allows_body(head.status) || !(head.framing.has_body || request.is_head())) return false;
  return head.framing.content_length.value_or(kSmallestBody) >= kSmallestBody;
}

Coding preferred_coding(const http::AcceptEncoding& accepted) {
  Coding best = Coding::identity;
  int best_weight = 0;
  for (const Coding coding : {Coding::zstd, Coding::br, Coding::gzip}) {
    if (accepted.weight(coding) <= best_weight) continue;
    best = coding;
    best_weight = accepted.weight(coding);
  }
  return best;
}

bool depends_on_coding(const Compress& settings, const http::ResponseHead& head) {
  return head.status >= 200 && (omits_content_type(head) || has_compressible_type(settings, head)) &&
         !is_encoded(head.fields) && !forbids_transform(head.fields);
}

Coding choose_coding(const http::RequestHead& request, const http::ResponseHead& head) {
  if (!is_worth_encoding(request, head) || forbids_transform(request.fields)) return Coding::identity;
  return preferred_coding(http::AcceptEncoding(request.fields));
}

}  // namespace

Coding coding_for(const Compress& settings, const http::RequestHead& request,
                  const http::ResponseHead& head) {
  return depends_on_coding(settings, head) ? choose_coding(request, head) : Coding::identity;
}

Coding negotiate(const Compress& settings, const http::RequestHead& request, http::ResponseHead& head) {
  if (!depends_on_coding(settings, head)) return Coding::identity;
  http::vary_by_coding(head.fields);
  if (head.status == 304 && client_has_weak_etag(request.fields, head.fields.joined("etag")))
    weaken_etag(head.fields);
  return choose_coding(request, head);
}

void mark_as_encoded(http::ResponseHead& head, Coding coding) {
  for (const std::string_view name : kStaleFields) head.fields.remove(name);
  weaken_etag(head.fields);
  replace(head.fields, "Content-Encoding", http::name_of(coding));
  head.framing.content_length.reset();
}

}  // namespace proxyd::compress
