#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "protocol/http/fields.h"

// Messages as no version of HTTP in particular. What belongs to one connection has been taken out of the
// fields, and framing is stated once, here, for each engine to write afresh. Only Upgrade stays, in a
// request that makes an offer and in a 101 or a 426.
namespace proxyd::http {

enum class Version : uint8_t { http10, http11, http2 };

struct Framing {
  bool has_body = false;
  // With a body, none means that the length is not known yet. Without, it is what a GET would have got.
  std::optional<uint64_t> content_length;
};

struct RequestHead {
  explicit RequestHead(Arena& arena) : fields(arena) {}

  std::string_view line;  // as the client sent it, for the log
  std::string_view method;
  std::string_view target;     // a path and query, or "*"
  std::string_view authority;  // empty if the client named none
  Fields fields;
  Framing framing;
  Version version = Version::http11;
  bool expects_continue = false;
  bool accepts_trailers = false;

  bool is_head() const { return method == "HEAD"; }
  bool is_idempotent() const;
  // The protocols that the client would switch to, as a list. Empty if there are none.
  std::string_view upgrade_offer() const { return fields.value_of(FieldId::upgrade); }
};

struct ResponseHead {
  explicit ResponseHead(Arena& arena) : fields(arena) {}

  uint16_t status = 0;
  std::string_view reason;
  Fields fields;
  Framing framing;
  bool ends_connection = false;  // where the protocol has no better way to be rid of the client

  // The backend has taken up the request's upgrade_offer().
  bool opens_tunnel() const { return status == 101; }
  bool is_interim() const { return status < 200 && !opens_tunnel(); }
  bool is_event_stream() const;
  // An event stream, or a moving picture such as MJPEG. It has no natural end, and loses its worth if it
  // lags.
  bool is_live() const;
};

// Any other byte may stand in a field's value or a reason phrase.
constexpr bool is_nul_or_newline(char c) { return c == '\0' || c == '\r' || c == '\n'; }
bool is_field_text(std::string_view text);

// What an Expect field asks for. Of several, the greatest decides.
enum class Expectation : uint8_t { none, continue_100, unknown };
Expectation parse_expectation(std::string_view list);

bool status_allows_body(uint16_t status);
// Empty for a status that has none.
std::string_view reason_phrase(uint16_t status);

}  // namespace proxyd::http
