#pragma once

#include "core/io/socket.h"

namespace proxyd::io {

// A handler that ignores everything, for a socket that has no operation pending and is about to get its real
// handler.
inline SocketHandler& no_handler() {
  static class NullHandler final : public SocketHandler {
    void on_received(Slice /*bytes*/) override {}
    void on_input_ended() override {}
    void on_receive_failed(int /*error*/) override {}
    void on_drained() override {}
    void on_send_failed(int /*error*/) override {}
  } handler;
  return handler;
}

}  // namespace proxyd::io
