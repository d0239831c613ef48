#include "simulation/call.h"

#include "simulation/random_config.h"

namespace proxyd::sim {
namespace {

using End = Call::End;

// Moves the start of `text`, or all of it, to `stream` as one message.
void append_message(Rng& rng, std::string_view& text, bool takes_all, std::string& stream) {
  const size_t size = takes_all ? text.size() : rng.between(0, text.size());
  stream += '\0';
  for (const unsigned shift : {24U, 16U, 8U, 0U}) stream += static_cast<char>(size >> shift);
  stream += text.substr(0, size);
  text.remove_prefix(size);
}

void draw_end(World& world, Call& call) {
  Rng& rng = world.rng;
  call.end =
      rng.one_in(3) ? rng.pick({End::server_cancels, End::client_cancels, End::deadline}) : End::status;
  call.status = rng.pick<size_t>({0, 0, 0, 5, 14});
  call.cancel_after = rng.up_to(rng.pick({5ms, 100ms}));
  if (call.end == End::deadline) {
    call.timeout = 1ms * rng.between(1, 100);
  } else if (rng.one_in(3)) {
    call.timeout = 1h;
  }
  if (world.has_quiet_calls && call.end == End::status && rng.one_in(2)) call.silence = kLongSilence;
}

}  // namespace

size_t Call::upload_allowed(size_t received) const {
  for (const Turn& turn : turns) {
    if (received < turn.response) return turn.upload;
  }
  return upload.size();
}

size_t Call::response_allowed(size_t received) const {
  size_t allowed = 0;
  for (const Turn& turn : turns) {
    if (received >= turn.upload) allowed = turn.response;
  }
  return allowed;
}

Call draw_call(World& world, std::string_view upload_text, std::string_view response_text) {
  Rng& rng = world.rng;
  Call call;
  call.has_head = !rng.one_in(4);
  call.waits_for_head = call.has_head && rng.one_in(4);
  call.client_keeps_open = rng.one_in(4);
  for (size_t left = rng.pick<size_t>({1, 1, 2, 4}); left > 0; --left) {
    if (!rng.one_in(4)) append_message(rng, upload_text, left == 1, call.upload);
    if (call.has_head && !rng.one_in(4)) append_message(rng, response_text, left == 1, call.response);
    call.turns.push_back({call.upload.size(), call.response.size()});
  }
  draw_end(world, call);
  return call;
}

}  // namespace proxyd::sim
