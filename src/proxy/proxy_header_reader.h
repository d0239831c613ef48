#pragma once

#include "base/recycler.h"
#include "proxy/context.h"

namespace proxyd::proxy {

// A connection from a balancer, until its PROXY header has said whose it really is.
class ProxyHeaderReader final : public Connection, io::SocketHandler, public Pooled {
 public:
  ProxyHeaderReader(Context& context, Visitor visitor);

  void on_drain() override;
  void close() override;
  bool may_give_way() const override { return true; }

 private:
  void on_received(Slice bytes) override;
  void on_input_ended() override { close(); }
  void on_receive_failed(int /*error*/) override { close(); }
  void on_drained() override {}
  void on_send_failed(int /*error*/) override { close(); }

  void hand_over();

  Context& context_;
  Visitor visitor_;
  Timer deadline_{Callback::to<&ProxyHeaderReader::close>(this)};
};

}  // namespace proxyd::proxy
