#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "simulation/world.h"

namespace proxyd::sim {

// The values of grpc-status that the peers name.
inline constexpr size_t kCallCancelled = 1;
inline constexpr size_t kCallDeadlineExceeded = 4;
inline constexpr size_t kCallUnimplemented = 12;
// The script of a gRPC call. The peers take turns, and each waits for all of the other's turn. So the call
// hangs if proxyd holds back anything in either direction.
struct Call {
  enum class End : uint8_t { status, server_cancels, client_cancels, deadline };
  // The sizes of the upload and of the response's body, once both peers have had this turn.
  struct Turn {
    size_t upload = 0;
    size_t response = 0;
  };

  // How many bytes each peer may have sent, once it has received this many.
  size_t upload_allowed(size_t received) const;
  size_t response_allowed(size_t received) const;

  std::string upload;
  std::string response;
  std::vector<Turn> turns;
  bool has_head = true;         // otherwise a status comes as trailers only
  bool waits_for_head = false;  // the server sends its head at once, and the client sends nothing until then
  bool client_keeps_open = false;  // the client never ends its upload, and the server does not wait for that
  End end = End::status;
  size_t status = 0;
  std::optional<Duration> timeout;
  Duration cancel_after{};
  Duration silence{};  // between the two peers' first turns

  bool was_cancelled_by_server = false;
  std::optional<Instant> cancelled_at;  // by the client, as scripted
};

// The messages are cut from the two texts.
Call draw_call(World& world, std::string_view upload_text, std::string_view response_text);

}  // namespace proxyd::sim
