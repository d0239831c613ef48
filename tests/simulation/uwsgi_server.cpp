#include "simulation/cgi_server.h"

namespace proxyd::sim {
namespace {

constexpr size_t kPacketHeaderSize = 4;

size_t little_endian(std::string_view bytes) {
  return static_cast<uint8_t>(bytes[0]) + 256U * static_cast<uint8_t>(bytes[1]);
}

// Reads a packet of variables and then a plain body, and answers in HTTP/1.1.
class UwsgiServer final : public CgiServer {
 public:
  UwsgiServer(World& world, Ledger& ledger, TcpEnd tcp)
      : CgiServer(world, ledger, std::move(tcp), Protocol::uwsgi) {}

 private:
  void take(std::string_view bytes) override {
    if (has_variables()) return reader_.add(bytes);
    packet_ += bytes;
    const std::string_view packet = packet_;
    if (packet.size() < kPacketHeaderSize) return;
    world_.require(packet[0] == 0 && packet[3] == 0, "a uwsgi packet has a modifier");
    const size_t size = little_endian(packet.substr(1));
    if (packet.size() < kPacketHeaderSize + size) return;
    for (std::string_view rest = packet.substr(kPacketHeaderSize, size); !rest.empty();) {
      const std::string_view name = take_string(rest);
      add_variable(name, take_string(rest));
    }
    end_variables();
    reader_.add(packet.substr(kPacketHeaderSize + size));
  }

  std::string_view take_string(std::string_view& rest) const {
    world_.require(rest.size() >= 2 && rest.size() - 2 >= little_endian(rest),
                   "a uwsgi variable runs past its packet");
    const std::string_view text = rest.substr(2, little_endian(rest));
    rest.remove_prefix(2 + text.size());
    return text;
  }

  Reply compose_reply() override {
    if (world_.injects(kUwsgiMalformsHead)) return compose_malformed_reply();
    Reply reply = compose_http1_reply(world_, *request_, /*must_close=*/false);
    if (reply.then != Reply::Then::next_request) return reply;
    // uWSGI closes without having said that it would.
    if (world_.rng.one_in(2)) reply.then = Reply::Then::close;
    if (reply.then != Reply::Then::close) world_.count_event("uwsgi server leaves the close to proxyd");
    return reply;
  }

  Reply compose_malformed_reply() {
    request_->got_malformed_response = true;
    const auto head =
        world_.rng.pick<std::string_view>({"Traceback (most recent call last)", "HTTP/1.1 2x0 OK",
                                           "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2"});
    return {.bytes = concat(head, "\r\n\r\nxy"),
            .then = world_.rng.pick({Reply::Then::close, Reply::Then::silence})};
  }

  std::string packet_;
};

}  // namespace

std::unique_ptr<Server> make_uwsgi_server(World& world, Ledger& ledger, TcpEnd tcp) {
  return std::make_unique<UwsgiServer>(world, ledger, std::move(tcp));
}

}  // namespace proxyd::sim
