#pragma once

#include <memory>
#include <optional>

#include "core/base/usage_tracker.h"
#include "core/io/thread_pool.h"
#include "handlers/backend/attempt.h"
#include "handlers/backend/block_lender.h"
#include "handlers/backend/call_params.h"
#include "services/balance/shared_backend.h"
#include "services/telemetry/log.h"

namespace proxyd::tls {
class Client;
}

namespace proxyd::backend {

// These limit the lines that FastCGI servers put in the error log.
struct ScriptLogThrottles {
  telemetry::Throttle error_text;
  telemetry::Throttle unknown_scripts;
};

// What all the transports of one worker share.
struct TransportContext {
  io::ThreadPool& threads;    // for `dispatch: threads`
  UsageTracker thread_users;  // the attempts that have or await one of those threads, by client
  BlockLender blocks;         // for those threads
  ScriptLogThrottles script_logs;
};

struct AttemptOptions {
  bool needs_new_connection = false;  // the request cannot risk an idle connection that has gone stale
  bool has_affinity = false;          // server_with_affinity() named a server when the call began
  bool was_dropped = false;           // a server has had this request and closed, perhaps because of it
};

// Speaks one protocol to one server, in one worker: it owns the connections and opens attempts on them.
// Slots, retries and ejection are Call's, and so are the same for every protocol.
class Transport : Pinned {
 public:
  virtual ~Transport() = default;

  // Returns an attempt that has not been started. The attempt copies what it needs of `params.settings`. The
  // caller keeps the Server, and so this transport, alive until it cancels the attempt.
  virtual AttemptPtr open(TransportContext& context, const CallParams& params, AttemptOptions options,
                          http::Stream& stream, AttemptObserver& observer) = 0;
};

// `tls` is null for a plain server.
std::unique_ptr<Transport> make_transport(config::Protocol protocol, io::Loop& loop, Server& server,
                                          std::shared_ptr<tls::Client> tls);

// The server that the request should go to, because it holds state for this client.
std::optional<balance::ServerId> server_with_affinity(const Pool& pool, const CallParams& params);

}  // namespace proxyd::backend
