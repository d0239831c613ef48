#include "master/reloader.h"

#include "master/announce.h"

namespace proxyd::master {

void Reloader::start(config::Loaded loaded, Done done) {
  running_.push_back(std::move(done));
  begin(std::move(loaded));
  advance();
}

void Reloader::request(Done done) {
  if (done) waiting_.push_back(std::move(done));
  requested_ = true;
  loop_.defer(changed_);
}

void Reloader::advance() {
  if (!rollout_ && std::exchange(requested_, false)) {
    running_ = std::exchange(waiting_, {});
    begin(source_());
  }
  if (!rollout_) return;
  if (const auto outcome = rollout_->advance()) finish(*outcome);
}

void Reloader::abandon(const Error& reason) {
  rollout_.reset();
  requested_ = false;
  for (const Done& done : std::exchange(running_, {})) done(reason);
  for (const Done& done : std::exchange(waiting_, {})) done(reason);
}

void Reloader::begin(Result<config::Loaded> loaded) {
  if (!loaded) return finish(loaded.error());
  auto next = Generation::open(std::move(*loaded), supervisor_.generation());
  if (!next) return finish(next.error());
  rollout_.emplace(loop_, changed_, children_, supervisor_, std::move(*next));
}

void Reloader::finish(const Result<>& outcome) {
  const bool adopted = rollout_ && rollout_->adopted();
  rollout_.reset();
  if (adopted) follow_log_settings(supervisor_.generation());
  if (outcome) {
    announce_live(supervisor_);
  } else if (supervisor_.generation().number != 0) {
    announce_failure(outcome.error(), supervisor_.generation());
  }
  for (const Done& done : std::exchange(running_, {})) done(outcome);
  if (requested_) loop_.defer(changed_);
}

}  // namespace proxyd::master
