#pragma once

#include <functional>

#include "core/base/intrusive_list.h"
#include "core/io/loop.h"
#include "handlers/backend/transport.h"
#include "services/telemetry/log.h"

namespace proxyd::backend {

class DetachedStream;

// What all the calls of one worker share.
struct CallContext : Pinned {
  CallContext(io::Loop& worker_loop, io::ThreadPool& threads, std::function<bool(ClientKey)> on_shortage)
      : loop(worker_loop),
        transports{threads, {}, BlockLender(worker_loop)},
        free_descriptors(std::move(on_shortage)) {}

  // Call this before the loop frees its disposed objects for the last time.
  void drop_detached_calls();

  io::Loop& loop;
  TransportContext transports;
  // Tries to close something so that this client can have a descriptor. True if it did.
  std::function<bool(ClientKey)> free_descriptors;
  List<DetachedStream, DetachedStream> detached_calls;
  // How many of those are still sending a body. Their clients were told of success, so even a quit waits.
  size_t detached_uploads = 0;
  std::function<void()> on_detached_call_ended = [] {};
  telemetry::Throttle unfinished_uploads;
};

}  // namespace proxyd::backend
