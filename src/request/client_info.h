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
    replaced,  // by a listener that might have refused these connections, so each gets one last request
    removed,   // its connections only finish what they have begun
  };

  Status status = Status::open;

  bool is_open() const { return status == Status::open; }
  bool is_removed() const { return status == Status::removed; }
};

// Something that a handler keeps from one request of a connection to the next.
struct ConnectionState {
  virtual ~ConnectionState() = default;
};

// What a connection knows of its client. Every idle client pays for this struct.
struct ClientInfo {
  os::IpAddress peer;
  std::shared_ptr<const ListenerState> listener;
  std::shared_ptr<const tls::ClientCertificate> certificate;  // null unless the client presented one
  uint64_t client_ca_hash = 0;                                // of the TLS server that accepted the client
  mutable std::unique_ptr<ConnectionState> backend_state;     // made by the backend handler, when needed
  uint16_t server_port = 0;                                   // that it connected to, by any PROXY header
  bool is_tls = false;
};

}  // namespace proxyd::request
