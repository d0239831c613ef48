#include "handlers/jobs/store_thread.h"

#include <gtest/gtest.h>

#include <future>
#include <thread>

#include "support/fake_clock_loop.h"

namespace proxyd::jobs {
namespace {

using namespace std::chrono_literals;

class AlwaysOkStore final : public Store {
 public:
  Result<std::vector<Reply>> run(std::span<const Operation> batch,
                                 const StoreSettings& /*settings*/) override {
    return std::vector<Reply>(batch.size());
  }
};

// The store does not open until the test allows it, so every operation waits.
class StalledStoreThread : public testing::Test {
 protected:
  void TearDown() override {
    if (opening_.wait_for(0s) != std::future_status::ready) may_open_.set_value();
  }

  void perform(Operation operation) {
    ++asked_;
    store_thread_.perform(std::move(operation), [this](const Result<Reply>& reply) {
      if (reply) ++done_;
      if (!reply) refusals_.push_back(reply.error().message);
    });
  }

  void open_and_drain() {
    may_open_.set_value();
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    while (done_ + refusals_.size() < asked_ && std::chrono::steady_clock::now() < deadline) {
      loop_.advance({});
      std::this_thread::yield();
    }
  }

  Result<StorePtr> open() {
    opening_.wait();
    return StorePtr(std::make_unique<AlwaysOkStore>());
  }
  void on_change() {}

  size_t asked_ = 0;
  size_t done_ = 0;
  std::vector<std::string> refusals_;
  std::promise<void> may_open_;
  std::shared_future<void> opening_ = may_open_.get_future();
  test::FakeClockLoop loop_;
  StoreThread store_thread_{loop_, "work", [this] { return open(); },
                            Callback::to<&StalledStoreThread::on_change>(this)};
};

const std::vector<std::string> kOneTooMany{"job queue work: too much is waiting for its store"};

TEST_F(StalledStoreThread, CapsClientOperationsButNotConsumerOperations) {
  constexpr size_t kMax = 32768;
  for (size_t count = 0; count <= kMax; ++count) perform(op::Get{});
  perform(op::Renew{});
  open_and_drain();
  EXPECT_EQ(refusals_, kOneTooMany);
  EXPECT_EQ(done_, kMax + 1);
}

TEST_F(StalledStoreThread, CapsWaitingBytes) {
  perform(op::Submit{.request = {.body = std::string(512 * kMiB, 'x')}});
  loop_.advance(1ms);
  EXPECT_TRUE(refusals_.empty());
  perform(op::Submit{.request = {.body = "x"}});
  open_and_drain();
  EXPECT_EQ(refusals_, kOneTooMany);
  EXPECT_EQ(done_, 1);
}

TEST_F(StalledStoreThread, RefusesTheClientThatHasMostWaitingAndLetsTheOthersTakeTurns) {
  for (size_t count = 0; count < 32768; ++count) perform(op::Get{.client = 1});
  std::vector<size_t> done_before;
  for (const Operation& other : std::vector<Operation>{op::Renew{}, op::Submit{.client = 2}}) {
    store_thread_.perform(other, [&](const Result<Reply>& reply) {
      if (reply) done_before.push_back(done_);
    });
  }
  open_and_drain();
  EXPECT_EQ(refusals_, kOneTooMany);
  EXPECT_EQ(done_before, (std::vector<size_t>{0, 1}));
}

TEST_F(StalledStoreThread, RefusesEachOperationThatHasWaitedTenSeconds) {
  perform(op::Get{});
  loop_.advance(9900ms);
  EXPECT_TRUE(refusals_.empty());
  perform(op::Get{});
  loop_.advance(200ms);
  open_and_drain();
  EXPECT_EQ(refusals_, std::vector<std::string>{"job queue work: its store has been busy for 10s"});
  EXPECT_EQ(done_, 1);
}

TEST_F(StalledStoreThread, DoesNotCountAProcessPauseAsWaiting) {
  loop_.allow_for_pauses();
  perform(op::Get{});
  loop_.advance(1s);
  loop_.pause(12s);
  loop_.advance(8900ms);
  EXPECT_TRUE(refusals_.empty());
  loop_.advance(200ms);
  EXPECT_EQ(refusals_.size(), 1);
}

}  // namespace
}  // namespace proxyd::jobs
