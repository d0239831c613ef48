#pragma once

#include "frontend/pre_http_connection.h"

namespace proxyd::frontend {

// The connection stage that reads the PROXY protocol header, to learn the real client's address.
class ProxyHeaderReader final : public PreHttpConnection {
 public:
  ProxyHeaderReader(Context& context, AcceptedClient accepted, int descriptor);

 private:
  void on_received(Slice bytes) override;

  void hand_over();

  int descriptor_;  // the descriptor of accepted_.socket
};

}  // namespace proxyd::frontend
