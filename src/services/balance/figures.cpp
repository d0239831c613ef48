// What a board reports.

#include <algorithm>

#include "services/balance/dispatcher.h"
#include "services/balance/shared_backend.h"

namespace proxyd::balance {
namespace {

ServerInfo info_of(Layout& board, uint32_t index, Instant now) {
  const Server& server = board.servers[index];
  return {.id = board.servers.id_of(index),
          .address = server.address,
          .twin = board.plan.twin_of(server.address),
          .source = std::string(server.source.view()),
          .weight = server.weight,
          .backup = server.backup,
          .tls = server.tls,
          .healthy = server.healthy,
          .ejected = server.is_ejected(now),
          .drained = server.drained,
          .failing = server.recent_failures.is_failing(now) || (server.healthy && server.contrary_checks > 0),
          .in_use = server.in_use(),
          .last_error = server.recent_failures.last_error(now)};
}

void add_traffic(Figures& figures, Layout& board, Instant now) {
  Meter::Totals totals;
  for (const Lane& lane : board.used_lanes()) {
    lane.meter.add_to(totals, now);
    figures.requests += lane.requests;
    figures.retries += lane.retries;
  }
  const std::chrono::duration<double> span = now - std::max(Meter::window_start(now), board.first_configured);
  figures.arrivals_per_second = static_cast<double>(totals.arrivals) / std::max(span.count(), 1.0);
  figures.mean_wait = totals.wait.value();
  figures.service_time = totals.service.value();
}

}  // namespace

ServerInfo SharedBackend::describe(ServerId server, Instant now) {
  Dispatcher dispatcher = lock(now);
  if (shared_.servers.find(server) == nullptr) return {};
  dispatcher.count_sole_server();
  return info_of(shared_, server.index, dispatcher.now());
}

std::vector<std::string> SharedBackend::drained_entries(Instant now) {
  const Dispatcher dispatcher = lock(now);
  std::vector<std::string> entries;
  for (uint32_t index = 0; index < shared_.plan.size(); ++index) {
    const Plan::Line& line = shared_.plan[index];
    if (line.drained && std::ranges::count(entries, line.source.view()) == 0)
      entries.emplace_back(line.source.view());
  }
  return entries;
}

std::optional<os::SocketAddress> SharedBackend::twin_of(ServerId server, Instant now) {
  const Dispatcher dispatcher = lock(now);
  const Server* found = shared_.servers.find(server);
  return found != nullptr ? shared_.plan.twin_of(found->address) : std::nullopt;
}

std::vector<ServerInfo> SharedBackend::servers(Instant now) {
  Dispatcher dispatcher = lock(now);
  dispatcher.count_sole_server();
  std::vector<ServerInfo> all;
  for (const uint8_t index : shared_.servers.listed())
    all.push_back(info_of(shared_, index, dispatcher.now()));
  return all;
}

Figures SharedBackend::figures(Instant now) {
  Dispatcher dispatcher = lock(now);
  dispatcher.count_sole_server();
  Figures figures{.waiting = shared_.queue.size(),
                  .oldest_wait = shared_.queue.oldest_wait(shared_.records, dispatcher.now()),
                  .newest_first = dispatcher.is_newest_first()};
  if (const Settings& settings = shared_.plan.settings(); settings.has_slots()) {
    figures.slots = uint64_t{settings.slots} * candidates_for(shared_.servers, {}, dispatcher.now()).count();
  }
  for (const Server& server : shared_.servers.all()) figures.in_use += server.in_use();
  add_traffic(figures, shared_, dispatcher.now());
  return figures;
}

}  // namespace proxyd::balance
