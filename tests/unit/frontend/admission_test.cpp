#include "frontend/admission.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include "config/load.h"
#include "support/fake_master.h"
#include "support/loops.h"
#include "support/sockets.h"

namespace proxyd::frontend {
namespace {

// A worker with a connection limit of 1, which a busy connection at another worker has used up. Its clock
// moves only when its loop turns.
class FullWorker : public testing::Test {
 protected:
  FullWorker() {
    const std::string text = "listeners: [':8080']\nroutes: [{respond: 200}]\n";
    context_.worker_config = std::make_shared<WorkerConfig>(
        *prepare_snapshot(config::load_text(handlers::schema(), text, "/proxyd.yaml")->config), 1, registry_,
        context_.pools.disk);
    context_.limiter.configure(1, context_.clients());
    other_.entry().connections = 1;
  }

  void ignore() {}
  uint64_t refusals() const {
    uint64_t count = 0;
    for (const telemetry::Metric& errors : context_.metrics.counters.errors) count += errors.value();
    return count;
  }

  std::unique_ptr<io::Loop> loop_ = std::move(*io::make_epoll_loop());
  test::FakeMaster master_;
  ipc::LocalWorker local_worker_{master_.segment, master_.add_worker(0)};
  ipc::LocalWorker other_{master_.segment, master_.add_worker(1)};
  limits::AddressTable addresses_{local_worker_};
  io::ThreadPools pools_{*loop_};
  telemetry::AccessLog access_log_;
  backend::PoolRegistry registry_{*loop_, local_worker_};
  Context context_{{*loop_, pools_, access_log_, local_worker_, addresses_},
                   Callback::to<&FullWorker::ignore>(this)};
  Admission admission_{context_, Callback::to<&FullWorker::ignore>(this)};
};

TEST_F(FullWorker, AsksOneWorkerAtATimeToEvict) {
  ipc::LocalWorker third{master_.segment, master_.add_worker(2)};
  third.entry().connections = 1;
  const auto asked_after = [&](Duration time) {
    context_.limiter.make_room(1, false, loop_->now() + time);
    return other_.entry().evictions_asked + third.entry().evictions_asked;
  };
  EXPECT_EQ(asked_after({}), 1);
  EXPECT_EQ(asked_after(ConnectionLimiter::kTimeForOtherWorker / 2), 1);
  EXPECT_EQ(asked_after(ConnectionLimiter::kTimeForOtherWorker), 2);
}

TEST_F(FullWorker, Lets4096ConnectionsWaitAndThenRefusesTheAddressWithMost) {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  if (descriptors.rlim_max < 4200) GTEST_SKIP() << "this process may open too few files";
  descriptors.rlim_cur = std::max<rlim_t>(descriptors.rlim_cur, 4200);
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &descriptors), 0);

  const auto listener = std::make_shared<const ListenerState>();
  const test::SocketPair heavy_client = test::tcp_pair();
  for (int count = 0; count < 4096; ++count)
    admission_.on_accepted(os::Fd(dup(heavy_client.near.get())), listener);
  EXPECT_TRUE(admission_.has_waiting_clients());
  EXPECT_EQ(refusals(), 0);

  test::SocketPair last = test::tcp_pair();
  admission_.on_accepted(std::move(last.near), listener);
  EXPECT_EQ(refusals(), 1);
  test::SocketPair other = test::unix_pair();
  admission_.on_accepted(std::move(other.near), listener);
  EXPECT_EQ(refusals(), 2);
  std::string status(12, ' ');
  const auto has_answer = [&](const os::Fd& fd) { return read(fd.get(), status.data(), status.size()) > 0; };
  ASSERT_TRUE(test::run_until(*loop_, [&] { return has_answer(last.far); }));
  EXPECT_EQ(status, "HTTP/1.1 503");
  // The other refusal was sent in the same loop turn.
  EXPECT_TRUE(has_answer(heavy_client.far));
}

}  // namespace
}  // namespace proxyd::frontend
