#pragma once

#include "frontend/prelude.h"

namespace proxyd::frontend {

// A connection from a balancer, until its PROXY header has said whose it really is.
class ProxyHeaderReader final : public Prelude {
 public:
  ProxyHeaderReader(Context& context, AcceptedClient accepted, int descriptor);

 private:
  void on_received(Slice bytes) override;

  void hand_over();

  int descriptor_;  // of the visitor's socket
};

}  // namespace proxyd::frontend
