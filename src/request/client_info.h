#pragma once

#include <memory>

#include "config/config.h"
#include "core/os/ip_address.h"
#include "services/tls/server.h"

namespace proxyd::request {

// A listener's settings as its connections see them. A reload changes them in place.
struct ListenerState : config::Listener {
  enum class Status : uint8_t {
    open,
    replaced,  // The new listener might have refused these connections, so each gets one last request.
    removed,   // Its connections only finish the requests that they have begun.
  };

  Status status = Status::open;

  bool is_open() const { return status == Status::open; }
  bool is_removed() const { return status == Status::removed; }
};

// State that a handler keeps between the requests of one connection.
struct ConnectionState {
  virtual ~ConnectionState() = default;
};

// What a connection knows about its client. Every idle connection holds one, so keep it small.
struct ClientInfo {
  os::IpAddress peer;
  std::shared_ptr<const ListenerState> listener;
  std::shared_ptr<const tls::ClientCertificate> certificate;  // null unless the client presented one
  uint64_t client_ca_hash = 0;                                // the client_ca in force at the handshake
  mutable std::unique_ptr<ConnectionState> backend_state;     // made by the backend handler, when needed
  uint16_t server_port = 0;                                   // the port that the client connected to
  uint16_t peer_port = 0;                                     // 0 on a Unix socket
  bool is_tls = false;
  config::TlsVersion tls_version{};
};

}  // namespace proxyd::request
