#pragma once

#include <deque>
#include <string>

#include "protocol/http2/session.h"
#include "support/messages.h"

namespace proxyd::fuzz {

// proxyd's end of an HTTP/2 connection, which keeps every stream.
class Http2Server final : public http2::StreamOwner {
 public:
  struct Exchange {
    explicit Exchange(size_t max_header)
        : stream(head, max_header, Callback::to<&Exchange::ignore_change>(this)) {}
    void ignore_change() {}

    Arena arena;
    http::RequestHead head{arena};
    http2::Stream stream;
  };

  explicit Http2Server(size_t max_header = kMaxHeader) : max_header_(max_header) {}

  http2::Session& session() { return session_; }
  std::deque<Exchange>& exchanges() { return exchanges_; }

  void respond(http2::Stream& stream, const Response& response) {
    Arena arena;
    http::ResponseHead head(arena);
    response.fill(head);
    session_.send_head(stream, head);
    if (!response.has_body) return;
    if (!response.body.bytes.empty()) session_.send_data(stream, Slice::copy_of(response.body.bytes));
    http::Fields trailers(arena);
    add_all(response.body.trailers, trailers);
    session_.send_end(stream, trailers);
  }

  std::string produce() {
    Chain out;
    session_.produce(out);
    return out.to_string();
  }

 private:
  http2::Stream& open_stream() override { return exchanges_.emplace_back(max_header_).stream; }

  size_t max_header_;
  std::deque<Exchange> exchanges_;
  http2::Session session_{*this, max_header_};
};

}  // namespace proxyd::fuzz
