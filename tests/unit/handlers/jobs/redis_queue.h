#pragma once

#include "handlers/jobs/redis_factory.h"

namespace proxyd::jobs {

inline constexpr LeaseId kOwnLease{7};
inline constexpr std::string_view kStream = "proxyd:{work}:stream:normal";

inline op::Submit random_job() { return {.id = Id::random(), .request = {"head", "body"}}; }

// The queue "work", open on a server of its own.
class RedisStore : public testing::Test {
 protected:
  explicit RedisStore(const std::filesystem::path& snapshot = {}) : server_(snapshot) {}
  void SetUp() override {
    Result<StorePtr> opened = server_.open();
    ASSERT_TRUE(opened) << opened.error().message;
    store_ = std::move(*opened);
  }

  Result<std::vector<Reply>> run(const std::vector<Operation>& batch) {
    return store_->run(batch, settings_);
  }
  Reply one(const Operation& operation) {
    const Result<std::vector<Reply>> replies = run({operation});
    EXPECT_TRUE(replies) << replies.error().message;
    return replies ? replies->at(0) : Reply();
  }
  Id submit() { return one(random_job()).jobs.at(0).status.id; }
  std::vector<Id> lease_all() {
    std::vector<Id> ids;
    for (const Job& job : one(op::Lease{kOwnLease, 100}).jobs) ids.push_back(job.status.id);
    return ids;
  }
  Outcome finish(const Id& id) {
    return one(op::EndLease{.id = id, .lease = kOwnLease, .verdict = op::EndLease::Verdict::done}).outcome;
  }
  int64_t pending() { return server_.ask({"XPENDING", kStream, "proxyd"}).elements.at(0).integer; }
  bool warns(std::string_view words) {
    const std::vector<std::string> warnings = store_->warnings();
    return std::ranges::any_of(warnings, [&](auto& text) { return text.find(words) != std::string::npos; });
  }

  RedisFactory server_;
  StorePtr store_;
  StoreSettings settings_{.size = 10'000,
                          .max_store = {kGiB},
                          .visibility_timeout = kForever,
                          .keep = kForever,
                          .is_durable = false};
};

}  // namespace proxyd::jobs
