#pragma once

#include <nghttp2/nghttp2.h>

#include "support/http2_server.h"

// Checks a response by reading it as a client would.
namespace proxyd::fuzz {

// What a client may be sent before it opens its window.
inline constexpr size_t kDefaultWindow = 65'535;

inline std::string_view text_of(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

inline nghttp2_nv pair_of(std::string_view name, std::string_view value) {
  const auto bytes_of = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes_of(name), bytes_of(value), name.size(), value.size(), 0};
}

// Makes one request. nghttp2 holds the response to the rules of HTTP/2.
class Http2Client : Pinned {
 public:
  explicit Http2Client(std::string_view method) {
    nghttp2_session_callbacks* hooks = nullptr;
    PROXYD_CHECK(nghttp2_session_callbacks_new(&hooks) == 0);
    nghttp2_session_callbacks_set_on_header_callback(hooks, on_header);
    // nghttp2 hands over a value with a control character this way.
    nghttp2_session_callbacks_set_on_invalid_header_callback(hooks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(hooks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(hooks, on_frame);
    PROXYD_CHECK(nghttp2_session_client_new(&session_, hooks, this) == 0);
    nghttp2_session_callbacks_del(hooks);
    const std::array head{pair_of(":method", method), pair_of(":scheme", "http"), pair_of(":path", "/"),
                          pair_of(":authority", "a")};
    nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, nullptr, 0);
    nghttp2_submit_request(session_, nullptr, head.data(), head.size(), nullptr, nullptr);
  }
  ~Http2Client() { nghttp2_session_del(session_); }

  void send_to(http2::Session& server) {
    const uint8_t* bytes = nullptr;
    for (ssize_t size = 0; (size = nghttp2_session_mem_send(session_, &bytes)) > 0;)
      server.receive(text_of(bytes, size), {});
  }
  void receive(std::string_view bytes) {
    nghttp2_session_mem_recv(session_, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  }

  const FieldList& head() const { return head_; }
  const Body& body() const { return body_; }

 private:
  static Http2Client& client_of(void* self) { return *static_cast<Http2Client*>(self); }

  // NOLINTNEXTLINE(readability-function-size): nghttp2 sets the parameters
  static int on_header(nghttp2_session* /*raw*/, const nghttp2_frame* frame, const uint8_t* name,
                       size_t name_size, const uint8_t* value, size_t value_size, uint8_t /*flags*/,
                       void* self) {
    Http2Client& client = client_of(self);
    FieldList& list = frame->headers.cat == NGHTTP2_HCAT_RESPONSE ? client.head_ : client.body_.trailers;
    PROXYD_CHECK(http::is_field_text(text_of(value, value_size)));
    list.emplace_back(text_of(name, name_size), text_of(value, value_size));
    return 0;
  }
  static int on_data(nghttp2_session* /*raw*/, uint8_t /*flags*/, int32_t /*id*/, const uint8_t* bytes,
                     size_t size, void* self) {
    client_of(self).body_.bytes += text_of(bytes, size);
    return 0;
  }
  static int on_frame(nghttp2_session* /*raw*/, const nghttp2_frame* frame, void* self) {
    if (frame->hd.stream_id != 0)
      client_of(self).body_.whole = (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    return 0;
  }

  nghttp2_session* session_ = nullptr;
  FieldList head_;
  Body body_;
};

inline FieldList in_lower_case(FieldList fields) {
  for (auto& field : fields) field.first = lowercase(field.first);
  return fields;
}

inline void check_sent_over_http2(const Response& response, RequestInfo request_info) {
  Http2Server server;
  Http2Client client(request_info.head ? "HEAD" : "GET");
  client.send_to(server.session());
  server.respond(server.exchanges().at(0).stream, response);
  client.receive(server.produce());

  FieldList head = in_lower_case(without_upgrade(response.fields));
  head.emplace(head.begin(), ":status", concat(response.status));
  if (response.length) head.emplace_back("content-length", concat(*response.length));
  const Body body{response.body.bytes, in_lower_case(response.body.trailers), response.status >= 200};
  PROXYD_CHECK(client.head() == head);
  PROXYD_CHECK(client.body() == body);
}

// Written for a client in any version of HTTP, a whole response must read back as exactly one, and equal.
inline void check_sent_to_any_client(const Response& response, RequestInfo request_info) {
  PROXYD_CHECK(!response.has_body || (!request_info.head && http::status_allows_body(response.status)));
  check_sent_to_client(response, request_info, http1::Delimiter::chunks);
  check_sent_to_client(response, request_info, http1::Delimiter::close);
  if (response.status != 101 && response.body.bytes.size() < kDefaultWindow)
    check_sent_over_http2(response, request_info);
}

}  // namespace proxyd::fuzz
