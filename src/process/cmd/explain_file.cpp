#include "process/cmd/explain_file.h"

#include <nlohmann/json.hpp>

#include "config/load.h"
#include "frontend/explain/explainer.h"
#include "frontend/worker_config.h"

namespace proxyd::cmd {
namespace {

constexpr auto kOnlyWorker = static_cast<ipc::WorkerId>(ipc::kMaxWorkers);

// Handlers need a worker around them. This one has shared memory of its own, and no sockets.
Result<Json> explain_in_worker(io::Loop& loop, const ipc::Segment& segment,
                               const std::shared_ptr<const frontend::ConfigSnapshot>& snapshot,
                               const control::ExplainCommand& command) {
  limits::AddressTable::format(segment);
  ipc::register_worker(ipc::WorkerTable::in(segment), kOnlyWorker, 0);
  ipc::LocalWorker local_worker(segment, kOnlyWorker);
  limits::AddressTable addresses(local_worker);
  io::ThreadPools pools(loop);
  telemetry::AccessLog access_log;
  request::WorkerContext worker({loop, pools, access_log, local_worker, addresses});
  worker.spools.configure({}, snapshot->config.buffers.memory, snapshot->config.buffers.disk);

  Result<Json> result = Error{};
  const frontend::Explainer explainer(worker, {snapshot, &snapshot->routes}, command,
                                      [&](const Result<Json>& outcome) {
                                        result = outcome;
                                        loop.stop();
                                      });
  loop.run();
  return result;
}

}  // namespace

Result<Json> explain_by_file(const std::string& path, const control::ExplainCommand& command) {
  Result<config::Loaded> loaded = config::load_file(handlers::schema(), path);
  if (!loaded) return loaded.error();
  const Result<std::unique_ptr<io::Loop>> loop = io::make_epoll_loop();
  if (!loop) return loop.error();
  const Result<ipc::Segment> segment = ipc::Segment::create();
  if (!segment) return segment.error();
  Result<Json> result = explain_in_worker(
      **loop, *segment, std::make_shared<frontend::ConfigSnapshot>(std::move(loaded->config)), command);
  if (result && !loaded->warnings.empty()) (*result)["warnings"] = loaded->warnings;
  return result;
}

}  // namespace proxyd::cmd
