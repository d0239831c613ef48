#include "core/base/slice.h"
#include "simulation/tunnel_peer.h"

namespace proxyd::sim {
namespace {

using Framing = MessageReader::Framing;

class Http1Client final : public Client {
 public:
  Http1Client(World& world, Ledger& ledger, WireEnd wire) : Client(world, ledger, std::move(wire)) {
    world_.note(is_old_ ? "client speaks HTTP/1.0" : "client speaks HTTP/1.1");
    begin_request();
  }

 private:
  bool is_satisfied() const override { return open_.empty() && (requests_left_ == 0 || told_of_close_); }

  bool send() override {
    bool wrote = false;
    do {
      const bool may_begin = sending_ == nullptr && requests_left_ > 0 && !told_of_close_;
      if (may_begin && (open_.empty() || (pipelines_ && !open_.back()->opens_tunnel()))) begin_request();
      if (!write_some()) break;
      wrote = true;
      if (sending_ != nullptr && outbox_.size() <= early_size_ && held_body_.empty())
        std::exchange(sending_, nullptr)->sent_whole = !is_broken_;
    } while (world_.dice.one_in(2));
    return wrote;
  }

  void begin_request() {
    if (!open_.empty()) world_.note("request is pipelined");
    sending_ = open_.emplace_back(&ledger_.open(this, /*can_upgrade=*/!is_old_));
    if (sending_->opens_tunnel()) requests_left_ = 1;
    asked_to_close_ = --requests_left_ == 0 && !sending_->offers_upgrade && world_.dice.one_in(2);
    outbox_ = concat(sending_->method, ' ', sending_->target, is_old_ ? " HTTP/1.0" : " HTTP/1.1",
                     "\r\nHost: example.test\r\n");
    for (const auto& [name, value] : sending_->fields()) outbox_ += concat(name, ": ", value, "\r\n");
    if (sending_->offers_upgrade) outbox_ += "Connection: Upgrade\r\nUpgrade: websocket\r\n";
    if (asked_to_close_ != is_old_)
      outbox_ += is_old_ ? "Connection: keep-alive\r\n" : "Connection: close\r\n";
    if (world_.scale() > kSmallSize && world_.dice.one_in(8))
      outbox_ += concat("Cookie: ", std::string(world_.dice.between(1, 2 * kSmallSize), 'c'), "\r\n");
    is_broken_ = false;
    const std::string body = sending_->has_upload() ? frame_upload() : "";
    const bool expects = !body.empty() && !is_old_ && world_.dice.one_in(3);
    outbox_ += expects ? "Expect: 100-continue\r\n\r\n" : "\r\n";
    const TunnelDirection& tunnel = sending_->tunnel.to_server;
    early_size_ = tunnel.early_size;
    (expects && !world_.dice.one_in(4) ? held_body_ : outbox_) +=
        concat(body, tunnel.bytes.substr(0, early_size_));
  }

  std::string frame_upload() {
    if (is_old_ || world_.dice.one_in(2)) {
      world_.note("upload is sized");
      outbox_ += concat("Content-Length: ", sending_->upload.size(), "\r\n");
      return std::string(sending_->upload);
    }
    world_.note("upload is chunked");
    outbox_ += "Transfer-Encoding: chunked\r\n";
    is_broken_ = world_.strikes(kClientBreaksChunk);
    return concat(to_chunks(world_, sending_->upload), last_chunk(is_broken_));
  }

  void take(std::string_view bytes) override {
    reader_.add(bytes);
    while (status_ != 0 || reader_.has_input()) {
      // After an upgrade that failed, proxyd reads the early bytes as a request, and may answer that.
      if (status_ == 101 || (open_.empty() && early_size_ > 0)) return;
      world_.require(!open_.empty() && !told_of_close_, "a client got bytes that answer no request");
      if (status_ == 0 && !reader_.read_head(response_)) return;
      if (status_ == 0 && !take_head()) continue;
      const bool is_whole = status_ != 101 && reader_.read_body(response_, framing_);
      ledger_.see_response(*open_.front(), response_, status_);
      if (!is_whole) return;
      take_whole_response();
    }
  }

  // False for an interim one.
  bool take_head() {
    world_.require(response_.first_line.starts_with("HTTP/1.1 "), "a client got a bad status line");
    const size_t status = to_number(std::string_view(response_.first_line).substr(9, 3));
    if (status == 100 && open_.front() == sending_ && !held_body_.empty()) {
      world_.note("upload waits for 100");
      outbox_ += std::exchange(held_body_, {});
    }
    world_.require(!is_old_ || (status >= 200 && !response_.is_chunked()),
                   "HTTP/1.0 got what it cannot read");
    if (status < 200 && status != 101) return false;
    status_ = status;
    framing_ = response_.is_chunked() ? Framing::chunks : Framing::close;
    if (response_.content_length()) framing_ = Framing::length;
    if (open_.front()->is_head() || status == 204 || status == 101) framing_ = Framing::none;
    if (framing_ == Framing::close) world_.note("response runs to the close");
    // An error from before the request line was read cannot know that it answers a HEAD.
    if (open_.front()->is_head() && closes() && status != 404 && !response_.field("proxy-status").empty())
      framing_ = Framing::close;
    return true;
  }

  // A server may switch protocols before it has the whole request. The rest of the request still goes first.
  bool try_start_tunnel() override {
    if (status_ != 101 || sending_ != nullptr) return false;
    tunnel_ = std::make_unique<TunnelPeer>(
        world_, ledger_, wire_, *open_.front(), TunnelPeer::Role::client,
        TunnelPeer::Progress{early_size_ - outbox_.size(), half_closed_, reader_.take_input()});
    return true;
  }

  void on_sending_fin() override {
    if (!open_.empty() && open_.back()->opens_tunnel() && sending_ == nullptr)
      open_.back()->tunnel.to_server.fin_sent_after = early_size_ - outbox_.size();
  }

  bool closes() const { return response_.field("connection") == "close"; }

  void take_whole_response() {
    told_of_close_ = closes();
    world_.require(told_of_close_ || open_.front() != sending_ || status_ < 300,
                   "a connection was kept in mid-request, after a refusal");
    const bool has_reason =
        (asked_to_close_ && open_.size() == 1) || is_old_ || world_.draining || status_ == 405;
    world_.require(!told_of_close_ || has_reason || !world_.is_calm(),
                   "with no fault, a connection was not kept");
    end_oldest(Ending::answered);
  }

  void end_oldest(Ending ending) {
    ledger_.end(*open_.front(), ending, std::exchange(response_, {}), std::exchange(status_, 0));
    open_.pop_front();
  }

  void give_up(Ending ending) override {
    const bool saw_fin = ending == Ending::aborted && wire_.input_ends();
    world_.require(!saw_fin || status_ != 101, "a tunnel seemed to end cleanly in mid-request");
    if (saw_fin && status_ != 0 && framing_ == Framing::close) take_whole_response();
    // A drain may close an idle connection just as a request sets out.
    const bool lost_race = world_.is_calm() && world_.draining && status_ == 0 && !reader_.has_input();
    while (!open_.empty()) end_oldest(told_of_close_ || lost_race ? Ending::declined : ending);
  }

  bool is_old_ = world_.dice.one_in(5);
  bool pipelines_ = world_.dice.one_in(3);
  size_t requests_left_ = world_.dice.between(1, 4);
  std::deque<Request*> open_;  // oldest first

  Request* sending_ = nullptr;
  std::string held_body_;  // until 100 Continue
  size_t early_size_ = 0;  // how many bytes for the tunnel follow the request
  bool is_broken_ = false;
  bool asked_to_close_ = false;

  MessageReader reader_{world_};
  Message response_;
  size_t status_ = 0;  // until the final head has come
  Framing framing_ = Framing::none;
  bool told_of_close_ = false;
};

}  // namespace

std::unique_ptr<Peer> make_http1_client(World& world, Ledger& ledger, WireEnd wire) {
  return std::make_unique<Http1Client>(world, ledger, std::move(wire));
}

}  // namespace proxyd::sim
