#include "handlers/jobs/sqlite/batch.h"

#include "handlers/jobs/sqlite/schema.h"

namespace proxyd::jobs::sqlite {
namespace {

using config::Priority;
using Verdict = op::EndLease::Verdict;

constexpr std::array kPriorities{Priority::high, Priority::normal, Priority::low, Priority::background};
constexpr std::array kStates{State::queued, State::running, State::done, State::dead, State::cancelled};

Reply status_of(Row row, Outcome outcome = Outcome::ok) {
  Reply reply{.outcome = outcome};
  reply.jobs.push_back({std::move(row.status)});
  return reply;
}

uint32_t room_in(const Reply& reply, uint32_t limit) {
  return limit - static_cast<uint32_t>(reply.jobs.size());
}

}  // namespace

Batch::Batch(Tables& tables, StoreClock& clock, const StoreSettings& settings)
    : tables_(tables), clock_(clock), settings_(settings), now_(clock.read()) {}

Reply Batch::operator()(const op::Submit& submit) {
  if (auto same = tables_.find_by_id(submit.id)) return status_of(std::move(*same));
  if (auto first = submit.key.empty() ? std::nullopt : tables_.find_by_key(submit.key)) {
    if (first->fingerprint != submit.fingerprint) return {Outcome::conflict};
    return status_of(std::move(*first));
  }
  if (const Outcome outcome = admit(submit); outcome != Outcome::ok) return {outcome};
  return status_of(tables_.insert(submit, now_));
}

Reply Batch::operator()(const op::Get& get) {
  auto row = tables_.find_by_id(get.id);
  if (!row) return {Outcome::unknown};
  Reply reply = status_of(*row);
  if (get.with_answer && row->status.answer_state == AnswerState::kept)
    reply.jobs[0].content = tables_.answer(*row);
  return reply;
}

Reply Batch::operator()(const op::Cancel& cancel) {
  auto row = tables_.find_by_id(cancel.id);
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
  set_deadline(*row, now_ + settings_.visibility_timeout);
  tables_.save(*row);
  return {};
}

Reply Batch::operator()(const op::EndLease& end_lease) {
  auto row = leased(end_lease.id, end_lease.lease);
  if (!row) return {Outcome::unknown};
  row->status.answer_status = end_lease.answer_status;
  row->status.error = end_lease.error;
  switch (end_lease.verdict) {
    case Verdict::done:
      tables_.drop_request(*row);
      finish(*row, State::done, end_lease);
      break;
    case Verdict::dead: finish(*row, State::dead, end_lease); break;
    case Verdict::retry: requeue(*row, now_ + std::clamp(end_lease.delay, Duration{}, kForever)); break;
    case Verdict::untried: requeue_untried(*row); break;
  }
  return {};
}

Reply Batch::operator()(const op::Lease& lease) {
  Reply reply;
  for (const Priority priority : kPriorities) {
    if (room_in(reply, lease.limit) == 0) break;
    assign_turns(priority);
    for (Row& row : tables_.available(priority, now_, room_in(reply, lease.limit))) {
      ++row.status.attempts;
      row.lease = lease.lease;
      row.turn = std::min<int64_t>(row.available, 0);
      if (row.turn < 0) tables_.turns(priority).serve(row.turn);
      set_deadline(row, now_ + settings_.visibility_timeout);
      tables_.move(row, State::running, now_);
      reply.jobs.push_back({row.status, tables_.request(row)});
    }
  }
  if (reply.jobs.size() < lease.limit) reply.next_due = next_due();
  return reply;
}

Reply Batch::operator()(const op::List& list) {
  Reply reply;
  for (const State state : kStates) {
    if (list.state && state != *list.state) continue;
    for (Row& row : tables_.oldest(state, room_in(reply, list.limit), list.received_from))
      reply.jobs.push_back({std::move(row.status)});
  }
  return reply;
}

Reply Batch::operator()(const op::Retry& retry) {
  auto row = tables_.find_by_id(retry.id);
  if (!row) return {Outcome::unknown};
  if (row->status.state == State::dead) {
    retry_dead(*row);
  } else if (row->status.state == State::queued) {
    row->status.due = std::min(row->status.due, now_);
    row->available = std::min(row->available, to_millis(now_));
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
  auto row = tables_.find_by_id(*purge.id);
  if (!row) return {Outcome::unknown};
  if (row->status.state == State::running) return status_of(*row, Outcome::conflict);
  tables_.remove(*row);
  return {.count = 1};
}

Reply Batch::operator()(const op::Maintain& /*maintain*/) {
  const uint64_t removed = remove_all(tables_.ended(now_ - settings_.keep, op::kChunk));
  tables_.shrink();
  for (const Priority priority : kPriorities) tables_.turns(priority).prune();
  return {.count = removed, .stats = stats()};
}

std::optional<Row> Batch::leased(const Id& id, LeaseId lease) {
  auto row = tables_.find_by_id(id);
  if (!row || row->status.state != State::running || row->lease != lease) return std::nullopt;
  return row;
}

Outcome Batch::admit(const op::Submit& submit) const {
  const uint64_t size = kJobOverhead + submit.request.size();
  if (submit.has_share) {
    const ClientShares::Usage held = tables_.shares().of(submit.client);
    if (size > settings_.share_of_bytes(submit.priority)) return Outcome::larger_than_share;
    if (held.jobs >= settings_.share_of_jobs(submit.priority)) return Outcome::over_share_of_size;
    if (held.bytes + size > settings_.share_of_bytes(submit.priority)) return Outcome::over_share_of_store;
  }
  if (tables_.count(State::queued) >= settings_.max_queued(submit.priority)) return Outcome::too_many;
  const uint64_t total = tables_.bytes() + size;
  if (total > settings_.max_bytes_with_answers()) return Outcome::no_room;
  const uint64_t excess = tables_.shares().excess_over(settings_.share_of_bytes());
  return total - excess > settings_.max_bytes(submit.priority) ? Outcome::no_room : Outcome::ok;
}

bool Batch::has_room_for_answer(const Row& row, uint64_t size) const {
  if (tables_.bytes() + size > settings_.max_bytes_with_answers()) return false;
  if (!row.has_share) return true;
  const uint64_t held = tables_.shares().of(row.client).bytes;
  const uint64_t share = settings_.share_of_bytes();
  if (held <= share && held + size <= settings_.share_with_one_answer()) return true;
  const uint64_t added_excess = held + size - std::max(held, share);
  return tables_.shares().excess_over(share) + added_excess <= settings_.max_excess();
}

void Batch::set_deadline(Row& row, WallTime deadline) {
  row.available = to_millis(deadline);
  clock_.note_deadline_set();
}

void Batch::assign_turns(Priority priority) {
  for (Row& row : tables_.newly_due(priority, now_, op::kChunk)) {
    row.available = tables_.turns(priority).next_for(row.client);
    tables_.save(row);
  }
}

void Batch::requeue(Row& row, WallTime due) {
  row.status.due = due;
  set_deadline(row, due);
  tables_.move(row, State::queued, now_);
}

// Turn numbers restart when a store opens with no job waiting, so the job's old turn may lie far ahead.
void Batch::requeue_untried(Row& row) {
  --row.status.attempts;
  row.available = std::min(row.turn, tables_.turns(row.status.priority).current());
  tables_.move(row, State::queued, now_);
}

void Batch::finish(Row& row, State state, const op::EndLease& end_lease) {
  const bool fits = has_room_for_answer(row, end_lease.answer.size());
  row.status.answer_state =
      end_lease.answer_state == AnswerState::kept && !fits ? AnswerState::no_room : end_lease.answer_state;
  if (row.status.answer_state == AnswerState::kept) tables_.keep_answer(row, end_lease.answer);
  tables_.move(row, state, now_);
}

void Batch::retry_dead(Row& row) {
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
    if (const auto next = tables_.next_available(priority))
      soonest = std::min(soonest, from_millis(std::max<int64_t>(*next, 0)) - now_);
  }
  return std::max(soonest, Duration{});
}

QueueStats Batch::stats() {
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
