#include "simulation/server.h"

namespace proxyd::sim {
namespace {

std::unique_ptr<Server> make_server_for(Protocol protocol, World& world, Ledger& ledger, TcpEnd tcp) {
  constexpr std::array kMakers{make_http1_server, make_fastcgi_server, make_uwsgi_server, make_http2_server};
  return kMakers[static_cast<size_t>(protocol)](world, ledger, std::move(tcp));
}

// Hands the connection to a server for the protocol that its first bytes show.
class AnyProtocolServer final : public Server {
 public:
  AnyProtocolServer(World& world, Ledger& ledger, TcpEnd tcp) : Server(world, ledger, std::move(tcp)) {}

  size_t count_working() const override { return server_ ? server_->count_working() : 0; }

 private:
  bool has_input() const override { return false; }

  bool step() override {
    const std::string_view bytes = tcp_.peek();
    if (bytes.size() < 2) return (tcp_.input_ends() || tcp_.is_reset()) && leave(/*by_reset=*/true);
    Protocol protocol = bytes.starts_with("PR") ? Protocol::http2 : Protocol::http1;
    if (bytes[0] == 0) protocol = Protocol::uwsgi;
    if (bytes[0] == 1) protocol = Protocol::fastcgi;
    server_ = make_server_for(protocol, world_, ledger_, tcp_);
    done_ = true;
    return false;
  }

  std::unique_ptr<Server> server_;
};

}  // namespace

std::unique_ptr<Server> make_server(World& world, Ledger& ledger, TcpEnd tcp) {
  if (world.protocol) return make_server_for(*world.protocol, world, ledger, std::move(tcp));
  return std::make_unique<AnyProtocolServer>(world, ledger, std::move(tcp));
}

}  // namespace proxyd::sim
