#pragma once

#include <cstdint>

#include "protocol/http/accept_encoding.h"

namespace proxyd::http {

// What a responder does with the request's body once its final head is out.
enum class BodyUse : uint8_t {
  ignored,
  read,      // until the response ends
  accepted,  // to its end, even after the response's: the client has been told of success
};

// A responder's offer of its body in a content coding. A filter that would apply that coding takes the offer
// instead, and the responder then sends the encoded bytes.
struct EncodedCopy {
  Coding coding = Coding::identity;
  uint64_t size = 0;
  bool is_taken = false;
};

// What a responder declares with its final head, so that nobody has to guess from the status or the fields.
// None of it goes on the wire.
struct ResponseTraits {
  BodyUse request_body = BodyUse::ignored;
  // What the client cannot take yet is spooled, so that the responder ends early. Otherwise the responder
  // goes at the client's pace.
  bool spools = false;
  // The body comes from a server at that server's pace, so the client may have to wait for it.
  bool is_relayed = false;
  // The response has no natural end, and may outlast many reloads. Its request therefore lets go of the
  // config: a responder or filter must not use its handler or its settings once it has sent such a head on.
  bool is_long_lived = false;
  // After the head, the connection carries bytes both ways, as for a WebSocket.
  bool is_duplex = false;
  // The responder chose this body by Accept-Encoding, so Vary must say so whatever else changes it.
  bool varies_by_coding = false;
  EncodedCopy* encoded_copy = nullptr;  // valid only during send_head()
};

}  // namespace proxyd::http
