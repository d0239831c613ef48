#include "simulation/serial_server.h"

namespace proxyd::sim {
namespace {

constexpr std::string_view kStrayText = "Warning: stray\r\n";

// Checks when proxyd reuses a connection, and leaves bytes on it that could be taken for the next response.
class Http1Server final : public SerialServer {
 public:
  Http1Server(World& world, Ledger& ledger, TcpEnd tcp)
      : SerialServer(world, ledger, std::move(tcp), Protocol::http1) {}

 private:
  void take(std::string_view bytes) override { reader_.add(bytes); }
  bool read_head() override { return reader_.read_head(message_); }
  bool may_be_reused() const override { return !saw_upgrade_; }

  void on_request() override {
    world_.require(!sent_excess_bytes_, "a connection was used again after excess bytes");
    if (std::exchange(was_used_, true)) world_.count_event("backend connection is reused");
    saw_upgrade_ = request_->offers_upgrade;
    world_.require(owner_ == nullptr || owner_ == request_->client, "request ", request_->id,
                   " came on a connection that another client had logged in on");
    if (owner_ != nullptr) world_.count_event("login is used again");
    if (request_->logs_in) owner_ = request_->client;
    if (leftover_.empty()) return;
    request_->got_stray_text |= leftover_ == kStrayText;
    sent_excess_bytes_ = true;
    tcp_.force_write(std::exchange(leftover_, {}));
  }

  Reply compose_reply() override {
    Reply reply = compose_http1_reply(world_, *request_, message_.field("connection") == "close");
    if (request_->opens_tunnel()) return reply;
    sent_excess_bytes_ |= !reply.excess.empty();
    if (!request_->response_has_body() && !reply.declares_empty_body &&
        world_.injects(kServerSendsLateBody)) {
      leftover_ = kForgedResponse;
    } else if (world_.injects(kServerSendsStrayLine)) {
      leftover_ = world_.rng.pick<std::string_view>({"\r\n", kStrayText});
    }
    return reply;
  }

  bool was_used_ = false;
  bool saw_upgrade_ = false;
  bool sent_excess_bytes_ = false;  // the server has sent bytes that answer no request
  std::string_view leftover_;       // excess bytes, sent when the next request arrives
  const Peer* owner_ = nullptr;     // the client that has logged in
};

}  // namespace

std::unique_ptr<Server> make_http1_server(World& world, Ledger& ledger, TcpEnd tcp) {
  return std::make_unique<Http1Server>(world, ledger, std::move(tcp));
}

}  // namespace proxyd::sim
