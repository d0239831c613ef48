#pragma once

#include "request/filter.h"

namespace proxyd::cache {

// RFC 9110, section 9.2.1.
inline bool is_safe_method(std::string_view method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "TRACE";
}

// For a request that goes past the cache. It says so in the response, and after an unsafe method it removes
// what that may have changed: RFC 9111, section 4.4.
class PassFilter final : public request::Filter {
 public:
  // With no `reason`, the route has no cache of its own, and the response is left as it is.
  PassFilter(request::Request& request, http::Stream& stream, telemetry::CacheReason reason);

 private:
  bool allows_splice() const override { return true; }
  void send_head(http::ResponseHead& head) override;
  void invalidate(const http::ResponseHead& head) const;

  telemetry::CacheReason reason_;
};

}  // namespace proxyd::cache
