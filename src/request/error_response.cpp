#include "request/error_response.h"

namespace proxyd::request {

std::string_view make_error_response(const http::Fault& fault, http::ResponseHead& head) {
  Arena& arena = head.fields.arena();
  head.status = fault.status();
  head.reason = http::reason_phrase(fault.status());
  head.ends_connection = fault.status() == 400 || fault.status() == 421;
  head.fields.add("Content-Type", "text/plain; charset=utf-8");
  head.fields.add("Proxy-Status", arena.join({"proxyd; error=", fault.proxy_status()}));
  if (fault.status() == 429 || fault.status() == 503) {
    head.fields.add("Retry-After", arena.copy(Digits(fault.retry_after.count()).view()));
  }
  if (fault.status() == 405) head.fields.add("Allow", fault.allow);
  // The client is told the cause of its own faults only: the others are the operator's business.
  const std::string_view cause = fault.is_clients() ? fault.cause : "";
  return arena.join(
      {Digits(fault.status()).view(), " ", head.reason, cause.empty() ? "" : ": ", cause, "\n"});
}

}  // namespace proxyd::request
