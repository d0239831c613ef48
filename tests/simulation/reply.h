#pragma once

#include <string>
#include <string_view>

#include "simulation/request.h"

namespace proxyd::sim {

// A careless proxy would take this for the response to the next request.
inline constexpr std::string_view kForgedResponse =
    "HTTP/1.1 200 OK\r\nX-Id: forged\r\nContent-Length: 0\r\n\r\n";

// One response as it goes onto a connection that carries one request at a time.
struct Reply {
  // What the server does after the last byte.
  enum class Then : uint8_t { next_request, close, reset, silence, tunnel };

  // Sometimes drops all of the bytes, or their end. Returns true if it did.
  bool maybe_cut_short(World& world, bool runs_to_close);

  std::string bytes;
  size_t whole_after = kNowhere;  // a client may see a whole response once this many bytes have been sent
  // A live response stops after `pause_after` bytes, until the client has `pause_for` bytes of its body. That
  // proves that proxyd, and above all its compressor, holds back no part of it.
  size_t pause_after = kNowhere;
  size_t pause_for = 0;
  std::string_view early_bytes;  // for the tunnel, right behind a 101
  std::string_view excess;       // arrives together with the last byte
  bool declares_empty_body = false;
  bool is_cut_short = false;
  Then then = Then::close;
};

// How many bytes of the body the client must get before a server sends the rest. It is 0 unless the response
// is live.
size_t draw_pause(World& world, const Request& request);

// The response in HTTP/1.1, which uwsgi servers use too.
Reply compose_http1_reply(World& world, const Request& request, bool must_close);

}  // namespace proxyd::sim
