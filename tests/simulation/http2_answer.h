#pragma once

#include <string>

#include "simulation/http2_library.h"
#include "simulation/message.h"
#include "simulation/request.h"

namespace proxyd::sim {

// The response on one stream of an HTTP/2 server. It gives nghttp2 as much as the script allows so far.
class Http2Answer : Pinned {
 public:
  // `received` is the request as it arrives, and must outlive this.
  Http2Answer(World& world, Request& request, const Message& received, nghttp2_session* session, int32_t id);

  void advance(bool is_request_read);
  void on_frame_sent(const nghttp2_frame& frame);

  // Whether the frames sent so far could give a client a whole response.
  bool is_whole() const { return is_whole_; }
  // Whether the frames sent so far break the rules of HTTP.
  bool is_malformed() const { return is_malformed_; }
  // Whether the last frame has been sent.
  bool is_over() const { return is_over_; }
  // Whether proxyd owes the server the rest of the request's body.
  bool has_accepted_upload() const;

 private:
  enum class Flaw : uint8_t { none, bad_head, short_body, long_body, bad_trailers, stops };

  static ssize_t read_body(nghttp2_session* session, int32_t id, uint8_t* into, size_t most, uint32_t* flags,
                           nghttp2_data_source* source, void* server);
  bool draw_early_answer();
  void draw_flaw();
  bool may_begin() const;
  void begin();
  Http2Fields head() const;
  void spoil(Http2Fields& head);
  void append_trailers(Http2Fields& fields) const;
  size_t allowed_size();
  bool may_end() const;
  void end_body(uint32_t& flags);
  void reset_if_due();

  World& world_;
  Request& request_;
  const Message& received_;
  nghttp2_session* session_;
  int32_t id_;
  Call* call_ = request_.call.get();
  std::string body_;
  size_t whole_size_ = body_.size();
  size_t pause_for_;
  bool is_early_ = draw_early_answer();
  bool states_length_ = call_ == nullptr && request_.status != 204 && world_.rng.one_in(2);
  bool has_trailers_ = call_ != nullptr || (request_.response_has_body() && world_.rng.one_in(6));
  bool declines_upload_ = world_.rng.one_in(2);  // by a reset, if the response ends first
  Flaw flaw_ = Flaw::none;

  bool is_request_read_ = false;
  bool has_begun_ = false;
  size_t heads_to_send_ = 1;  // with any interim one
  size_t sent_size_ = 0;
  bool is_whole_ = false;
  bool is_malformed_ = false;
  bool is_over_ = false;
  bool has_reset_ = false;
};

}  // namespace proxyd::sim
