#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "protocol/http/fields.h"
#include "protocol/http/response_traits.h"

// HTTP messages, independent of the protocol version. Hop-by-hop fields have been removed, and the framing is
// stated once, here, for each protocol to write afresh. Only Upgrade stays, in a request that offers an
// upgrade and in a 101 or a 426.
namespace proxyd::http {

enum class Version : uint8_t { http10, http11, http2 };

struct Framing {
  bool has_body = false;
  // With a body, empty means that the length is not known yet. Without a body, this is the length that a GET
  // would have had.
  std::optional<uint64_t> content_length;
  bool ends_at_close = false;  // so a body that is cut short looks whole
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
  // For a server that speaks FastCGI or uwsgi: the variables that the rest of this head does not give, and
  // any that replace those that it does.
  const Fields* cgi_variables = nullptr;

  bool is_head() const { return method == "HEAD"; }
  bool is_idempotent() const;
  // The list of protocols that the client offers to switch to. Empty if there are none.
  std::string_view upgrade_offer() const { return fields.value_of(FieldId::upgrade); }
};

// Whether a browser is asking, by CORS, if it may send another request.
bool is_preflight(const RequestHead& head);

struct ResponseHead {
  explicit ResponseHead(Arena& arena) : fields(arena) {}

  uint16_t status = 0;
  std::string_view reason;
  Fields fields;
  Framing framing;
  bool ends_connection = false;  // close the connection, if the protocol has no better way to drop the client
  ResponseTraits traits;

  // Whether the backend has accepted the request's upgrade_offer().
  bool opens_tunnel() const { return status == 101; }
  bool is_interim() const { return status < 200 && !opens_tunnel(); }
  bool is_event_stream() const;
  // Whether this is an event stream or a video stream such as MJPEG. Such a response has no natural end, and
  // is useless if it lags.
  bool is_live() const;
  // Copies the status, the framing and the fields, with their text.
  ResponseHead& copy_to(Arena& arena) const;
};

// Every other byte is allowed in a field's value or a reason phrase.
constexpr bool is_nul_or_newline(char c) { return c == '\0' || c == '\r' || c == '\n'; }
bool is_field_text(std::string_view text);

// What an Expect field asks for. With several fields, the greatest value applies.
enum class Expectation : uint8_t { none, continue_100, unknown };
Expectation parse_expectation(std::string_view list);

bool status_allows_body(uint16_t status);
// Empty for a status that proxyd has no phrase for.
std::string_view reason_phrase(uint16_t status);

}  // namespace proxyd::http
