#include "handlers/cache/cache_status.h"

#include <string>

namespace proxyd::cache {
namespace {

using telemetry::CacheReason;

std::string_view word_for(CacheReason forwarded_for) {
  switch (forwarded_for) {
    case CacheReason::stale: return "stale";
    case CacheReason::uri_miss: return "uri-miss";
    case CacheReason::vary_miss: return "vary-miss";
    case CacheReason::method: return "method";
    case CacheReason::request: return "request";
    default: return "bypass";
  }
}

}  // namespace

void StatusReport::add_to(http::Fields& fields) const {
  constexpr std::string_view kName = "Cache-Status";
  static thread_local std::string text;
  text = fields.joined(kName);
  if (!text.empty()) {
    fields.remove(kName);
    text += ", ";
  }
  text += forwarded_for == CacheReason::none ? "proxyd; hit" : "proxyd; fwd=";
  if (forwarded_for != CacheReason::none) text += word_for(forwarded_for);
  if (backend_status != 0) text.append("; fwd-status=").append(Digits(backend_status).view());
  if (time_left)
    text.append("; ttl=").append(Digits(std::chrono::floor<std::chrono::seconds>(*time_left).count()).view());
  if (is_stored) text += "; stored";
  const CacheReason reason = result.reason;
  if (reason == CacheReason::collapsed) {
    text += "; collapsed";
  } else if (reason == CacheReason::unavailable || (reason != forwarded_for && reason != CacheReason::fresh &&
                                                    reason != CacheReason::not_modified)) {
    text.append("; detail=").append(result.reason_name());
  }
  fields.add({kName, fields.arena().copy(text), http::FieldId::other});
}

}  // namespace proxyd::cache
