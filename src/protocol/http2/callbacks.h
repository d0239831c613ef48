#pragma once

#include "protocol/http2/session.h"

namespace proxyd::http2 {

// The glue between a Session and nghttp2's callbacks. Private to this folder.
struct Callbacks {
  static nghttp2_session* open(Session& session);
  static void submit_head(Session& session, Stream& stream, const http::ResponseHead& head);

 private:
  struct Hooks;
};

}  // namespace proxyd::http2
