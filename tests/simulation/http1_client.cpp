#include "core/base/slice.h"
#include "simulation/tunnel_peer.h"

namespace proxyd::sim {
namespace {

using Framing = MessageReader::Framing;

// Sends a few HTTP/1.0 or HTTP/1.1 requests on one connection, sometimes pipelined.
class Http1Client final : public Client {
 public:
  Http1Client(World& world, Ledger& ledger, TcpEnd tcp) : Client(world, ledger, std::move(tcp)) {
    world_.count_event(is_http10_ ? "client speaks HTTP/1.0" : "client speaks HTTP/1.1");
    begin_request();
  }

 private:
  bool has_finished_requests() const override {
    return open_.empty() && (requests_left_ == 0 || got_connection_close_);
  }

  bool send() override {
    bool wrote = false;
    do {
      const bool may_begin = sending_ == nullptr && requests_left_ > 0 && !got_connection_close_;
      if (may_begin && (open_.empty() || (pipelines_ && !open_.back()->opens_tunnel()))) begin_request();
      if (write_some() == 0) break;
      wrote = true;
      if (sending_ != nullptr && output_buffer_.size() <= early_size_ && held_body_.empty())
        std::exchange(sending_, nullptr)->sent_whole = !is_broken_;
    } while (world_.rng.one_in(2));
    return wrote;
  }

  void begin_request() {
    if (!open_.empty()) world_.count_event("request is pipelined");
    sending_ = open_.emplace_back(&ledger_.open(this, is_http10_ ? Ability::none : Ability::upgrade));
    if (sending_->opens_tunnel()) requests_left_ = 1;
    sent_connection_close_ = --requests_left_ == 0 && !sending_->offers_upgrade && world_.rng.one_in(2);
    output_buffer_ = concat(sending_->method, ' ', sending_->target, is_http10_ ? " HTTP/1.0" : " HTTP/1.1",
                            "\r\nHost: example.test\r\n");
    for (const auto& [name, value] : sending_->fields()) output_buffer_ += concat(name, ": ", value, "\r\n");
    if (sending_->offers_upgrade) output_buffer_ += "Connection: Upgrade\r\nUpgrade: websocket\r\n";
    if (sent_connection_close_ != is_http10_)
      output_buffer_ += is_http10_ ? "Connection: keep-alive\r\n" : "Connection: close\r\n";
    if (world_.scale() > kSmallSize && world_.rng.one_in(8))
      output_buffer_ += concat("Cookie: ", std::string(world_.rng.between(1, 2 * kSmallSize), 'c'), "\r\n");
    is_broken_ = false;
    const std::string body = sending_->has_upload() ? frame_upload() : "";
    const bool expects = !body.empty() && !is_http10_ && world_.rng.one_in(3);
    output_buffer_ += expects ? "Expect: 100-continue\r\n\r\n" : "\r\n";
    const TunnelDirection& tunnel = sending_->tunnel.to_server;
    early_size_ = tunnel.early_size;
    (expects && !world_.rng.one_in(4) ? held_body_ : output_buffer_) +=
        concat(body, tunnel.bytes.substr(0, early_size_));
  }

  std::string frame_upload() {
    if (is_http10_ || world_.rng.one_in(2)) {
      world_.count_event("upload is sized");
      sending_->states_length = true;
      output_buffer_ += concat("Content-Length: ", sending_->upload.size(), "\r\n");
      return std::string(sending_->upload);
    }
    world_.count_event("upload is chunked");
    output_buffer_ += "Transfer-Encoding: chunked\r\n";
    is_broken_ = world_.injects(kClientBreaksChunk);
    return concat(to_chunks(world_, sending_->upload), last_chunk(is_broken_));
  }

  void take(std::string_view bytes) override {
    reader_.add(bytes);
    while (status_ != 0 || reader_.has_input()) {
      // After an upgrade that failed, proxyd reads the early bytes as a request, and may answer that.
      if (status_ == 101 || (open_.empty() && early_size_ > 0)) return;
      world_.require(!open_.empty() && !got_connection_close_, "a client got bytes that answer no request");
      if (status_ == 0 && !reader_.read_head(response_)) return;
      if (status_ == 0 && !take_head()) continue;
      const bool is_whole = status_ != 101 && reader_.read_body(response_, framing_);
      ledger_.check_response(*open_.front(), response_, status_);
      if (!is_whole) return;
      take_whole_response();
    }
  }

  // Returns false for an interim response.
  bool take_head() {
    world_.require(response_.first_line.starts_with("HTTP/1.1 "), "a client got a bad status line");
    const size_t status = to_number(std::string_view(response_.first_line).substr(9, 3));
    if (status == 100 && open_.front() == sending_ && !held_body_.empty()) {
      world_.count_event("upload waits for 100");
      output_buffer_ += std::exchange(held_body_, {});
    }
    world_.require(!is_http10_ || (status >= 200 && !response_.is_chunked()),
                   "HTTP/1.0 got what it cannot read");
    if (status < 200 && status != 101) return false;
    status_ = status;
    framing_ = response_.is_chunked() ? Framing::chunks : Framing::close;
    if (response_.content_length()) framing_ = Framing::length;
    if (open_.front()->is_head() || status == 204 || status == 101) framing_ = Framing::none;
    if (framing_ == Framing::close) world_.count_event("response runs to the close");
    // If proxyd fails before it has read the request line, it sends a body even in response to HEAD.
    if (open_.front()->is_head() && closes() && status != 404 && !response_.field("proxy-status").empty())
      framing_ = Framing::close;
    return true;
  }

  // A server may switch protocols before it has the whole request. The rest of the request still goes first.
  bool try_start_tunnel() override {
    if (status_ != 101 || sending_ != nullptr) return false;
    tunnel_ = std::make_unique<TunnelPeer>(
        world_, ledger_, tcp_, *open_.front(), TunnelPeer::Role::client,
        TunnelPeer::Progress{early_size_ - output_buffer_.size(), half_closed_, reader_.take_input()});
    return true;
  }

  void on_sending_fin() override {
    if (!open_.empty() && open_.back()->opens_tunnel() && sending_ == nullptr)
      open_.back()->tunnel.to_server.fin_sent_after = early_size_ - output_buffer_.size();
  }

  bool closes() const { return response_.field("connection") == "close"; }

  void take_whole_response() {
    got_connection_close_ = closes();
    world_.require(got_connection_close_ || open_.front() != sending_ || status_ < 300,
                   "a connection was kept in mid-request, after a refusal");
    const bool has_reason =
        (sent_connection_close_ && open_.size() == 1) || is_http10_ || world_.draining || status_ == 405;
    world_.require(!got_connection_close_ || has_reason || !world_.is_fault_free(),
                   "with no fault, a connection was not kept");
    end_oldest(Ending::answered);
  }

  void end_oldest(Ending ending) {
    ledger_.end(*open_.front(), ending, std::exchange(response_, {}), std::exchange(status_, 0));
    open_.pop_front();
  }

  void end_open_requests(Ending ending) override {
    const bool saw_fin = ending == Ending::aborted && tcp_.input_ends();
    world_.require(!saw_fin || status_ != 101, "a tunnel seemed to end cleanly in mid-request");
    if (saw_fin && status_ != 0 && framing_ == Framing::close) take_whole_response();
    // A drain may close an idle connection just as the client sends a request.
    const bool lost_race = world_.is_fault_free() && world_.draining && status_ == 0 && !reader_.has_input();
    while (!open_.empty()) end_oldest(got_connection_close_ || lost_race ? Ending::declined : ending);
  }

  bool is_http10_ = world_.rng.one_in(5);
  bool pipelines_ = world_.rng.one_in(3);
  size_t requests_left_ = world_.rng.between(1, 4);
  std::deque<Request*> open_;  // oldest first

  Request* sending_ = nullptr;
  std::string held_body_;  // not sent until 100 Continue arrives
  size_t early_size_ = 0;  // how many bytes for the tunnel follow the request
  bool is_broken_ = false;
  bool sent_connection_close_ = false;

  MessageReader reader_{world_};
  Message response_;
  size_t status_ = 0;  // 0 until the final head has arrived
  Framing framing_ = Framing::none;
  bool got_connection_close_ = false;
};

}  // namespace

std::unique_ptr<Peer> make_http1_client(World& world, Ledger& ledger, TcpEnd tcp) {
  return std::make_unique<Http1Client>(world, ledger, std::move(tcp));
}

}  // namespace proxyd::sim
