#include "handlers/jobs/store_contract.h"

#include <thread>

namespace proxyd::jobs {

op::Submit new_job(config::Priority priority) {
  return {.id = Id::random(), .priority = priority, .summary = "POST /work", .request = {"head", "body"}};
}

op::Submit job_from(ClientKey client, config::Priority priority) {
  op::Submit job = new_job(priority);
  job.client = client;
  job.has_share = true;
  return job;
}

void StoreContract::SetUp() {
  factory_ = GetParam()();
  reopen();
}

void StoreContract::reopen() {
  store_.reset();
  auto opened = factory_->open();
  if (!opened) throw std::runtime_error(opened.error().message);
  store_ = std::move(*opened);
}

std::vector<Reply> StoreContract::run(const std::vector<Operation>& batch) {
  auto replies = store_->run(batch, settings_);
  if (!replies) throw std::runtime_error(replies.error().message);
  EXPECT_EQ(replies->size(), batch.size());
  return std::move(*replies);
}

Reply StoreContract::one(Operation operation) { return run({std::move(operation)}).at(0); }

Status StoreContract::status(const Id& id) { return one(op::Get{id}).jobs.at(0).status; }

QueueStats StoreContract::stats() { return one(op::Maintain{}).stats; }

Id StoreContract::submit(config::Priority priority) { return one(new_job(priority)).jobs.at(0).status.id; }

void StoreContract::lease(const Id& id, LeaseId lease) {
  EXPECT_EQ(one(op::Lease{lease, 1}).jobs.at(0).status.id.text(), id.text());
}

Id StoreContract::job_in(State state) {
  const Id id = submit();
  if (state == State::cancelled) {
    one(op::Cancel{id});
  } else if (state != State::queued) {
    lease(id, kLease);
    if (state != State::running)
      one(op::EndLease{id, kLease,
                       state == State::done ? op::EndLease::Verdict::done : op::EndLease::Verdict::dead});
  }
  EXPECT_EQ(status(id).state, state);
  return id;
}

Reply StoreContract::lease_when_due(LeaseId lease) {
  Reply reply;
  wait_until([&] { return !(reply = one(op::Lease{lease, 1})).jobs.empty(); });
  return reply;
}

void wait_until(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("waited in vain");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void wait_for_clock(Duration time) {
  const WallTime then = std::chrono::system_clock::now() + time;
  wait_until([&] { return std::chrono::system_clock::now() > then; });
}

std::vector<Id> ids_in(const Reply& reply) {
  std::vector<Id> ids;
  for (const Job& job : reply.jobs) ids.push_back(job.status.id);
  return ids;
}

}  // namespace proxyd::jobs
