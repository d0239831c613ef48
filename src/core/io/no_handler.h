#pragma once

#include "core/io/socket.h"

namespace proxyd::io {

// For a socket that nothing has been asked of yet, on its way to its real handler.
inline SocketHandler& no_handler() {
  static class Deaf final : public SocketHandler {
    void on_received(Slice /*bytes*/) override {}
    void on_input_ended() override {}
    void on_receive_failed(int /*error*/) override {}
    void on_drained() override {}
    void on_send_failed(int /*error*/) override {}
  } handler;
  return handler;
}

}  // namespace proxyd::io
