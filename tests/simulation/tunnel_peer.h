#pragma once

#include "simulation/peer.h"

namespace proxyd::sim {

// A client or a server after a 101. It sends one direction of the tunnel and checks the other.
class TunnelPeer final : public Peer {
 public:
  enum class Role : uint8_t { client, server };
  // What the HTTP peer had done on the connection before it handed over.
  struct Progress {
    size_t sent_size = 0;
    bool sent_fin = false;
    std::string received;
  };

  TunnelPeer(World& world, Ledger& ledger, TcpEnd tcp, Request& request, Role role, const Progress& progress);

 private:
  bool step() override;
  bool has_input() const override { return tcp_.unread() > 0; }
  bool is_mid_response() const override { return true; }
  void count_stall() const override;
  void receive(std::string_view bytes);
  void receive_fin();
  bool send();
  void send_fin();
  void maybe_pause();
  void check_idle_timeout() const;
  bool leave(Ending ending, bool by_reset);

  Request& request_;
  bool is_client_;
  TunnelDirection& output_;
  TunnelDirection& input_;
  size_t sent_size_;
  size_t received_size_ = 0;
  bool sent_fin_ = false;
  bool received_fin_ = false;
  size_t pauses_left_ = world_.is_fault_free() && world_.rng.one_in(4) ? 2 : 0;
  bool is_paused_ = false;
};

}  // namespace proxyd::sim
