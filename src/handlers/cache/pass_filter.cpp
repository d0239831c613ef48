#include "handlers/cache/pass_filter.h"

#include "handlers/cache/cache_status.h"

namespace proxyd::cache {
namespace {

using telemetry::CacheReason;
using telemetry::CacheStatus;

// Returns nothing unless the reference is to the request's own host.
std::optional<Purge> resolve(std::string_view reference, const request::Request& request) {
  if (reference.empty()) return {};
  std::string url(reference);
  const std::string_view path = request.sent_target.substr(0, request.sent_target.find('?'));
  if (reference.starts_with("//")) {
    url = concat("http:", reference);
  } else if (reference.starts_with('?')) {
    url = concat(path, reference);
  } else if (!reference.starts_with('/') && reference.find(':') >= reference.find_first_of("/?#")) {
    url = concat(path.substr(0, path.rfind('/') + 1), reference);
  }
  Result<Purge> purge = Purge::parse(Purge::Kind::url, url);
  if (!purge || (!purge->host.empty() && purge->host != request.host)) return {};
  return std::move(*purge);
}

}  // namespace

PassFilter::PassFilter(request::Request& request, http::Stream& stream, CacheReason reason)
    : Filter(request, stream), reason_(reason) {
  if (reason != CacheReason::none) request.cache = {CacheStatus::bypass, reason};
}

void PassFilter::send_head(http::ResponseHead& head) {
  if (head.is_interim()) return outer().send_head(head);
  if (head.status < 400 && !is_safe_method(request().upstream_head->method)) invalidate(head);
  if (reason_ != CacheReason::none) StatusReport{{CacheStatus::bypass, reason_}, reason_}.add_to(head.fields);
  outer().send_head(head);
}

void PassFilter::invalidate(const http::ResponseHead& head) const {
  const request::Request& asked = request();
  asked.worker.cache.invalidate(Url::of(asked.host, asked.sent_target, asked.arena()));
  for (const std::string_view name : {"Location", "Content-Location"}) {
    if (const std::optional<Purge> named = resolve(head.fields.joined(name), asked))
      asked.worker.cache.invalidate({asked.host, named->text});
  }
}

}  // namespace proxyd::cache
