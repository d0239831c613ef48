#include "process/master/server_query.h"

#include <algorithm>
#include <cerrno>
#include <nlohmann/json.hpp>

namespace proxyd::master {
namespace {

// Long enough for a hung worker to be killed and replaced.
constexpr Duration kServerQueryTimeout = std::chrono::seconds(15);

}  // namespace

void ServerQuery::ask(std::string_view topic, const Json& target, QueryRouter::Done done) {
  const auto round = std::make_shared<Round>(Round{std::string(topic), json::share(target), std::move(done)});
  queries_.ask(topic, target, kServerQueryTimeout, [this, round](const Result<Json>& state) {
    if (!state) return round->done(state);
    round->drained = json::flag(*state, "drained");
    round->in_use = json::count(*state, "in_use");
    round->unasked = other_segments();
    ask_next(round);
  });
}

void ServerQuery::ask_next(const std::shared_ptr<Round>& round) {
  if (round->unasked.empty()) {
    if (may_have_unseen_deliveries(json::text(*round->target, "backend"))) ++round->in_use;
    return round->done(Json::object({{"drained", round->drained}, {"in_use", round->in_use}}));
  }
  const SegmentId segment = round->unasked.back();
  round->unasked.pop_back();
  queries_.ask_in(segment, round->topic, *round->target, kServerQueryTimeout,
                  [this, round](const Result<Json>& state) {
                    // Any other error means that the segment's workers have exited, or never had that server.
                    if (!state && state.error().code == ETIMEDOUT) return round->done(state);
                    if (state) round->in_use += json::count(*state, "in_use");
                    ask_next(round);
                  });
}

std::vector<SegmentId> ServerQuery::other_segments() const {
  std::vector<SegmentId> segments;
  for (const WorkerPtr& worker : children_.workers()) {
    if (!children_.shares_segment(*worker) && std::ranges::count(segments, worker->segment()) == 0)
      segments.push_back(worker->segment());
  }
  return segments;
}

// A runner cannot answer queries about servers, and may outlive the workers of its segment.
bool ServerQuery::may_have_unseen_deliveries(const std::string& backend) const {
  const config::Config& config = supervisor_.deployment().config;
  const auto delivers_there = [&](const config::JobQueue& queue) {
    return config.backends[queue.backend].name == backend;
  };
  const auto is_unseen = [this](const WorkerPtr& runner) {
    return !children_.shares_segment(*runner) && runner->is_retired();
  };
  return std::ranges::any_of(config.jobs, delivers_there) &&
         std::ranges::any_of(children_.runners(), is_unseen);
}

}  // namespace proxyd::master
