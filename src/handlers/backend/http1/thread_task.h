#pragma once

#include <memory>
#include <string>
#include <vector>

#include "handlers/backend/http1/thread_bridge.h"

namespace proxyd::backend {

// A copy of a RoundTripPlan, which a pool thread may read after the request has gone. It is created and
// destroyed on the worker's loop.
struct ThreadPlan : Pinned {
  explicit ThreadPlan(const RoundTripPlan& plan);

  InlineArena<kKiB> arena;
  http::RequestHead request{arena};
  os::SocketAddress address;
  std::string default_authority;
  RoundTripLimits limits;
  std::vector<config::StatusRange> other_successes;
  std::shared_ptr<tls::Client> tls;
  Detached connection;  // reused if it is still open and silent
};

// Runs a RoundTrip to its end on the calling thread's private loop, with the bridge as its stream.
void run_thread_task(ThreadPlan& plan, ThreadBridge& bridge);

}  // namespace proxyd::backend
