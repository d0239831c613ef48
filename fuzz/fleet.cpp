// The input is a message from the fleet's channel, and also the lines of an entry in its log of purges. A
// message must encode to the same bytes, and its charges must leave a bucket that recovers.
#include "core/base/text.h"
#include "services/fleet/message.h"
#include "services/fleet/purge_log.h"
#include "support/input.h"

namespace proxyd::fuzz {
namespace {

void check_message(std::string_view bytes) {
  const std::optional<fleet::Message> message = fleet::Message::decode(bytes);
  if (!message) return;
  PROXYD_CHECK(message->encode() == bytes);
  const Instant now(std::chrono::hours(1));
  const auto rate = limits::SharedRate::of({1, std::chrono::seconds(1)}, 1);
  Instant full_at;
  for (const limits::Charge& charge : message->charges) pay(full_at, charge, now - message->age);
  const Duration wait = take_shared_token(full_at, rate, now);
  PROXYD_CHECK(wait <= rate.burst_time * limits::SharedRate::kMostBurstsOwed);
  PROXYD_CHECK(wait == Duration::zero() || take_shared_token(full_at, rate, now + wait) == Duration::zero());
}

void check_purge(std::string_view lines) {
  std::vector<redis::Value> fields;
  while (!lines.empty()) fields.push_back({.text = std::string(take_until(lines, '\n'))});
  const cache::Purge purge = fleet::PurgeLog::decode(fields).purge;
  PROXYD_CHECK(purge.kind == cache::Purge::Kind::all || !purge.text.empty());
  PROXYD_CHECK(cache::PurgeMatcher(purge.url(), purge.text, {}).matches(cache::PurgeRecord::of(purge, {})) ||
               purge.kind == cache::Purge::Kind::tag);
}

}  // namespace

void check_input(std::string_view bytes) {
  check_message(bytes);
  check_purge(bytes);
}

}  // namespace proxyd::fuzz
