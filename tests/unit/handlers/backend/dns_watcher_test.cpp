#include "handlers/backend/dns_watcher.h"

#include <gtest/gtest.h>

#include "support/fake_clock_loop.h"
#include "support/fake_master.h"

namespace proxyd::backend {
namespace {

using namespace std::chrono_literals;

const config::Address kName{"app", 80};
const dns::NameAnswer kFound{
    .addresses = {*os::IpAddress::parse("127.0.0.2")}, .source = "app.one", .ttl = 1s};
const dns::NameAnswer kNonexistent{.not_found_in = {"app.one", "app"}, .not_found_in_all = true};
const dns::NameAnswer kFailed{.not_found_in = {"app"}};

// Replies to each lookup with `answer`, in the same turn of the loop.
class ScriptedNames final : public dns::NameService {
 public:
  explicit ScriptedNames(io::Loop& loop) : loop_(loop) {}

  Handle resolve(std::string name, Done done) override {
    auto request = std::make_shared<Request>(Request{std::move(name), std::move(done)});
    asked_ = request;
    loop_.defer(reply_);
    return request;
  }
  uint64_t poll_changes() override { return changes; }

  dns::NameAnswer answer;
  uint64_t changes = 0;

 private:
  void reply() {
    if (const Handle request = asked_.lock()) request->done(answer);
  }

  io::Loop& loop_;
  std::weak_ptr<Request> asked_;
  io::Deferred reply_{Callback::to<&ScriptedNames::reply>(this)};
};

struct DnsWatcherTest : testing::Test {
  DnsWatcherTest() {
    pool->configure(1, {.name = "app", .servers = {{kName, 1}}}, {});
    replace_watcher();
    EXPECT_EQ(servers_after(kFound, 100ms), 1);
  }

  void replace_watcher() {
    watch.emplace(loop, names, *pool, kName, Callback::to<&DnsWatcherTest::ignore>(this));
  }
  void ignore() {}
  size_t servers_after(const dns::NameAnswer& answer, Duration time) {
    names.answer = answer;
    loop.advance(time);
    return pool->shared().servers(loop.now()).size();
  }

  test::MinimalFakeMaster master;
  ipc::LocalWorker local_worker{master.segment, master.add_worker(0)};
  test::FakeClockLoop loop;
  ScriptedNames names{loop};
  std::shared_ptr<Pool> pool = *Pool::open(loop, local_worker, "app");
  std::optional<DnsWatcher> watch;
};

TEST_F(DnsWatcherTest, ADeletedNameIsDroppedAfter30SecondsAndMayComeBack) {
  for (int time = 0; time < 2; ++time) {
    EXPECT_EQ(servers_after(kNonexistent, 29s), 1);
    EXPECT_EQ(servers_after(kNonexistent, 3s), 0);
    EXPECT_EQ(servers_after(kFailed, 1min), 0);
    EXPECT_EQ(servers_after(kFound, 6s), 1);
  }
}

TEST_F(DnsWatcherTest, FailuresKeepTheAddressesAndStartTheCountAgain) {
  EXPECT_EQ(servers_after(kFailed, 10min), 1);
  EXPECT_EQ(servers_after(kNonexistent, 20s), 1);
  EXPECT_EQ(servers_after(kFailed, 1min), 1);
  EXPECT_EQ(servers_after(kNonexistent, 29s), 1);
}

TEST_F(DnsWatcherTest, TheCountOutlastsWatchersAndReloads) {
  // Another search domain fails throughout.
  const dns::NameAnswer denied_by_its_source{.not_found_in = {"app.one"}};
  for (uint64_t turn = 1; turn <= 8; ++turn) {
    EXPECT_EQ(servers_after(denied_by_its_source, 4s), turn < 8 ? 1 : 0) << turn;
    pool->configure(1 + turn, {.name = "app", .servers = {{kName, 1}}}, {});
    watch->republish();
    replace_watcher();
  }
}

TEST_F(DnsWatcherTest, AChangeInTheFilesDoesNotWaitForTheTtl) {
  dns::NameAnswer answer = kFound;
  answer.ttl = 1h;
  EXPECT_EQ(servers_after(answer, 2s), 1);
  answer.addresses.push_back(*os::IpAddress::parse("127.0.0.3"));
  EXPECT_EQ(servers_after(answer, 1min), 1);
  ++names.changes;
  EXPECT_EQ(servers_after(answer, 2s), 2);
}

}  // namespace
}  // namespace proxyd::backend
