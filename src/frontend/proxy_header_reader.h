#pragma once

#include "frontend/pre_http_connection.h"

namespace proxyd::frontend {

// A connection from a balancer, until its PROXY header has said whose it really is.
class ProxyHeaderReader final : public PreHttpConnection {
 public:
  ProxyHeaderReader(Context& context, AcceptedClient accepted, int descriptor);

 private:
  void on_received(Slice bytes) override;

  void hand_over();

  int descriptor_;  // of the visitor's socket
};

}  // namespace proxyd::frontend
