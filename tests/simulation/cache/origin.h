#pragma once

#include "simulation/actor.h"
#include "simulation/cache/judge.h"

namespace proxyd::sim::caching {

// The application's end of one connection from a worker.
class Origin final : public Actor {
 public:
  Origin(World& world, Site& site, Judge& judge, TcpEnd tcp)
      : Actor(world, std::move(tcp), kServerStalls), site_(site), judge_(judge) {}

  bool is_mid_response() const override { return !done_ && !output_buffer_.empty() && written_ > head_end_; }

 private:
  bool step() override;
  void on_tcp_change() override;
  void answer(const Message& request);
  void send_page(const Message& request, Edition& edition);
  void send_body(std::string_view body, MessageReader::Framing framing);
  bool leave(bool by_reset);

  Site& site_;
  Judge& judge_;
  MessageReader reader_{world_};
  Edition* edition_ = nullptr;  // until proxyd has read its head
  uint64_t written_ = 0;
  uint64_t head_end_ = 0;  // counted like `written_`
  bool closes_ = false;    // once the output has gone
  bool is_truncated_ = false;
};

}  // namespace proxyd::sim::caching
