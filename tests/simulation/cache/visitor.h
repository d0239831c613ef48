#pragma once

#include "simulation/actor.h"
#include "simulation/cache/judge.h"

namespace proxyd::sim::caching {

// What has been done to a worker, which may excuse a failed request.
struct Fate {
  bool is_draining = false;
  bool is_killed = false;
};

// An HTTP/1.1 client, which asks for its pages in turn on one connection.
class Visitor final : public Actor {
 public:
  struct Script {
    Plan plan;
    std::vector<size_t> pages;
    std::shared_ptr<const Fate> worker;
  };

  Visitor(World& world, Site& site, Judge& judge, TcpEnd tcp, Script script);

  bool is_done() const { return done_; }

 private:
  bool step() override;
  bool is_mid_response() const override { return status_ != 0; }
  void count_stall() const override { has_stalled_ = true; }

  void begin_visit();
  bool read_response();
  void end_visit(bool is_whole);
  bool leave();

  Site& site_;
  Judge& judge_;
  Script script_;
  MessageReader reader_{world_};
  const Visit* visit_ = nullptr;
  Message response_;
  size_t status_ = 0;  // 0 until the head has arrived
  MessageReader::Framing framing_{};
  const Edition* edition_ = nullptr;
  mutable bool has_stalled_ = false;
};

}  // namespace proxyd::sim::caching
