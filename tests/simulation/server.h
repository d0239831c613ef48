#pragma once

#include <memory>

#include "simulation/peer.h"
#include "simulation/protocol.h"

namespace proxyd::sim {

// A scripted backend server on one connection.
class Server : public Peer {
 public:
  // The number of requests whose response proxyd is waiting for, and so must hold a slot for.
  virtual size_t count_working() const = 0;

 protected:
  Server(World& world, Ledger& ledger, TcpEnd tcp) : Peer(world, ledger, std::move(tcp), kServerStalls) {}

  // Returns false, for step() to return.
  bool leave(bool by_reset) {
    by_reset ? tcp_.reset() : tcp_.close();
    done_ = true;
    return false;
  }
};

// Makes a server for the seed's protocol.
std::unique_ptr<Server> make_server(World& world, Ledger& ledger, TcpEnd tcp);

std::unique_ptr<Server> make_http1_server(World& world, Ledger& ledger, TcpEnd tcp);
std::unique_ptr<Server> make_fastcgi_server(World& world, Ledger& ledger, TcpEnd tcp);
std::unique_ptr<Server> make_uwsgi_server(World& world, Ledger& ledger, TcpEnd tcp);
std::unique_ptr<Server> make_http2_server(World& world, Ledger& ledger, TcpEnd tcp);

}  // namespace proxyd::sim
