#include "jobs/sqlite/batch.h"

namespace proxyd::jobs::sqlite {
namespace {

using config::Priority;
using Verdict = op::Settle::Verdict;

constexpr std::array kPriorities{Priority::high, Priority::normal, Priority::low, Priority::background};
constexpr std::array kStates{State::queued, State::running, State::done, State::dead, State::cancelled};

Reply status_of(Row row, Outcome outcome = Outcome::ok) {
  Reply reply{.outcome = outcome};
  reply.jobs.push_back({std::move(row.status)});
  return reply;
}

uint32_t room_in(const Reply& reply, uint32_t most) {
  return most - static_cast<uint32_t>(reply.jobs.size());
}

}  // namespace

Batch::Batch(Tables& tables, const Rules& rules)
    : tables_(tables),
      rules_(rules),
      now_(std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now())) {}

Reply Batch::operator()(const op::Submit& submit) {
  if (auto same = tables_.with_id(submit.id)) return status_of(std::move(*same));
  if (auto first = submit.key.empty() ? std::nullopt : tables_.with_key(submit.key)) {
    if (first->fingerprint != submit.fingerprint) return {Outcome::conflict};
    return status_of(std::move(*first));
  }
  if (tables_.count(State::queued) >= rules_.most_queued(submit.priority)) return {Outcome::too_many};
  if (tables_.bytes() + kJobOverhead + submit.request.size() > rules_.most_bytes(submit.priority)) {
    return {Outcome::no_room};
  }
  return status_of(tables_.insert(submit, now_));
}

Reply Batch::operator()(const op::Look& look) {
  auto row = tables_.with_id(look.id);
  if (!row) return {Outcome::unknown};
  Reply reply = status_of(*row);
  if (look.with_answer && row->status.kept == Kept::answer) reply.jobs[0].content = tables_.answer(*row);
  return reply;
}

Reply Batch::operator()(const op::Cancel& cancel) {
  auto row = tables_.with_id(cancel.id);
  if (!row) return {Outcome::unknown};
  if (row->status.state == State::queued) {
    tables_.drop_request(*row);
    tables_.move(*row, State::cancelled, now_);
  }
  return status_of(*row, row->status.state == State::cancelled ? Outcome::ok : Outcome::conflict);
}

Reply Batch::operator()(const op::Renew& renew) {
  auto row = leased(renew.id, renew.lease);
  if (!row) return {Outcome::unknown};
  row->available = now_ + rules_.visibility_timeout;
  tables_.save(*row);
  return {};
}

Reply Batch::operator()(const op::Settle& settle) {
  auto row = leased(settle.id, settle.lease);
  if (!row) return {Outcome::unknown};
  row->status.answer_status = settle.answer_status;
  row->status.error = settle.error;
  switch (settle.verdict) {
    case Verdict::done:
      tables_.drop_request(*row);
      finish(*row, State::done, settle);
      break;
    case Verdict::dead: finish(*row, State::dead, settle); break;
    case Verdict::retry: requeue(*row, now_ + std::clamp(settle.delay, Duration{}, kForever)); break;
    case Verdict::untried:
      --row->status.attempts;
      requeue(*row, row->status.due);
      break;
  }
  return {};
}

Reply Batch::operator()(const op::Lease& lease) {
  Reply reply;
  for (const Priority priority : kPriorities) {
    for (Row& row : tables_.available(priority, now_, room_in(reply, lease.most))) {
      ++row.status.attempts;
      row.lease = lease.lease;
      row.available = now_ + rules_.visibility_timeout;
      tables_.move(row, State::running, now_);
      reply.jobs.push_back({row.status, tables_.request(row)});
    }
  }
  if (reply.jobs.size() < lease.most) reply.next_due = next_due();
  return reply;
}

Reply Batch::operator()(const op::List& list) {
  Reply reply;
  for (const State state : kStates) {
    if (list.state && state != *list.state) continue;
    for (Row& row : tables_.oldest(state, room_in(reply, list.most), list.received_from))
      reply.jobs.push_back({std::move(row.status)});
  }
  return reply;
}

Reply Batch::operator()(const op::Revive& revive) {
  auto row = tables_.with_id(revive.id);
  if (!row) return {Outcome::unknown};
  if (row->status.state == State::dead) {
    revive_dead(*row);
  } else if (row->status.state == State::queued) {
    row->available = row->status.due = std::min(row->status.due, now_);
    tables_.save(*row);
  } else {
    return status_of(*row, Outcome::conflict);
  }
  Reply reply = status_of(*row);
  reply.count = 1;
  return reply;
}

Reply Batch::operator()(const op::Purge& purge) {
  if (!purge.id) {
    if (purge.state == State::running) return {Outcome::conflict};
    return {.count = remove_all(tables_.oldest(purge.state, op::kChunk))};
  }
  auto row = tables_.with_id(*purge.id);
  if (!row) return {Outcome::unknown};
  if (row->status.state == State::running) return status_of(*row, Outcome::conflict);
  tables_.remove(*row);
  return {.count = 1};
}

Reply Batch::operator()(const op::Tend& /*tend*/) {
  const uint64_t removed = remove_all(tables_.ended(now_ - rules_.keep, op::kChunk));
  tables_.shrink();
  return {.count = removed, .census = census()};
}

std::optional<Row> Batch::leased(const Id& id, LeaseId lease) {
  auto row = tables_.with_id(id);
  if (!row || row->status.state != State::running || row->lease != lease) return std::nullopt;
  return row;
}

void Batch::requeue(Row& row, WallTime due) {
  row.available = row.status.due = due;
  tables_.move(row, State::queued, now_);
}

void Batch::finish(Row& row, State state, const op::Settle& settle) {
  const bool fits = tables_.bytes() + settle.answer.size() <= rules_.most_bytes_with_answers();
  row.status.kept = settle.kept == Kept::answer && !fits ? Kept::no_room : settle.kept;
  if (row.status.kept == Kept::answer) tables_.keep_answer(row, settle.answer);
  tables_.move(row, state, now_);
}

void Batch::revive_dead(Row& row) {
  tables_.drop_answer(row);
  row.status.attempts = 0;
  row.status.answer_status = 0;
  row.status.error.clear();
  requeue(row, now_);
}

uint64_t Batch::remove_all(std::vector<Row> rows) {
  for (Row& row : rows) tables_.remove(row);
  return rows.size();
}

Duration Batch::next_due() {
  Duration soonest = kForever;
  for (const Priority priority : kPriorities) {
    if (const auto next = tables_.next_available(priority)) soonest = std::min(soonest, *next - now_);
  }
  return std::max(soonest, Duration{});
}

Census Batch::census() {
  const std::vector<Row> oldest = tables_.oldest(State::queued, 1);
  return {.queued = tables_.count(State::queued),
          .running = tables_.count(State::running),
          .done = tables_.count(State::done),
          .dead = tables_.count(State::dead),
          .cancelled = tables_.count(State::cancelled),
          .bytes = tables_.bytes(),
          .oldest = oldest.empty() ? Duration{} : std::max(now_ - oldest[0].status.received, Duration{})};
}

}  // namespace proxyd::jobs::sqlite
