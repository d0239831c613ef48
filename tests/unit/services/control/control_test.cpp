#include <gtest/gtest.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "core/os/cores.h"
#include "services/control/backend_report.h"
#include "services/control/commands.h"
#include "services/control/message_socket.h"
#include "services/control/worker_protocol.h"

namespace proxyd::control {
namespace {

TEST(Json, SurvivesARoundTrip) {
  const std::string text = R"({"b":[1,2.5,true,null,"x\n"],"a":{"big":18446744073709551615},"none":[]})";
  EXPECT_EQ(json::dump(json::parse(text).value_or(Json())), text);
}

TEST(Json, ReadsWhatIsMissingOrMistypedAsEmpty) {
  const Json value = json::parse(R"({"text":"7","count":7,"negative":-1})").value_or(Json());
  EXPECT_EQ(json::count(value, "count"), 7);
  EXPECT_EQ(json::count(Json(int64_t{7})), 7);
  EXPECT_TRUE(json::items(value, "text").empty());
  EXPECT_FALSE(json::flag(value, "count"));
  EXPECT_EQ(json::count(value, "text"), 0);
  EXPECT_EQ(json::count(value, "negative"), 0);
  EXPECT_EQ(json::text(value, "count"), "");
  EXPECT_TRUE(json::field(json::field(value, "no"), "such").is_null());
}

TEST(Json, RefusesMalformedAndDeepText) {
  EXPECT_FALSE(json::parse("{"));
  EXPECT_FALSE(json::parse(""));
  const std::string deep = std::string(500'000, '[') + std::string(500'000, ']');
  EXPECT_FALSE(json::parse(deep));
  EXPECT_FALSE(json::parse(R"({"a":)" + deep + R"(,"b":1,"c":2})"));
}

TEST(Json, DoesNotCountBracketsInStringsAsDepth) {
  EXPECT_TRUE(json::parse(R"(["\\", "\")" + std::string(100, '[') + R"("])"));
}

TEST(Json, ReplacesBytesThatAreNotUtf8) { EXPECT_EQ(json::dump("a\xff"), "\"a\uFFFD\""); }

class MessageSocketTest : public testing::Test, public MessageSocketHandler {
 protected:
  MessageSocketTest() {
    std::array<int, 2> ends{};
    PROXYD_CHECK(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
    near_.reset(ends[0]);
    far_.reset(ends[1]);
  }

  void on_message(Message message) override { received_.push_back(std::move(message)); }
  void on_closed(const Error& reason) override { closed_ = reason.message; }

  MessageSocket open(os::Fd& end, MessageLimits limits = kOrderLimits) {
    return {*loop_, std::move(end), limits, *this};
  }

  void run_until_messages_or_closed(size_t count) {
    const Instant deadline = loop_->now() + std::chrono::seconds(60);
    while (received_.size() < count && closed_.empty() && loop_->now() < deadline)
      loop_->turn(std::chrono::seconds(1));
  }

  static std::vector<os::SharedFd> numbered_descriptors(unsigned count) {
    std::vector<os::SharedFd> descriptors;
    for (unsigned i = 1; i <= count; ++i)
      descriptors.push_back(os::share(os::Fd(::eventfd(i, EFD_NONBLOCK))));
    return descriptors;
  }

  std::unique_ptr<io::Loop> loop_ = std::move(*io::make_epoll_loop());
  os::Fd near_;
  os::Fd far_;
  std::vector<Message> received_;
  std::string closed_;
};

TEST_F(MessageSocketTest, CarriesALargePayloadAndManyDescriptorsInOrder) {
  MessageSocket sender = open(near_);
  const MessageSocket receiver = open(far_);
  const auto payload = std::make_shared<const std::string>(std::string(20 * kMiB, 'x') + "end");
  sender.send({json::share("first"), payload, numbered_descriptors(300)});
  sender.send({json::share("second"), nullptr, numbered_descriptors(1)});
  run_until_messages_or_closed(2);

  ASSERT_EQ(received_.size(), 2);
  EXPECT_TRUE(*received_[0].payload == *payload);
  ASSERT_EQ(received_[0].descriptors.size(), 300);
  for (size_t i = 0; i < 300; ++i) {
    eventfd_t number = 0;
    ::eventfd_read(received_[0].descriptors[i]->get(), &number);
    ASSERT_EQ(number, i + 1);
  }
  EXPECT_EQ(json::text(*received_[1].fields), "second");
  EXPECT_EQ(received_[1].descriptors.size(), 1);
}

TEST_F(MessageSocketTest, AReceiverWithNoRoomForDescriptorsStillGetsTheOrder) {
  MessageSocket sender = open(near_);
  MessageSocket receiver = open(far_);
  sender.send(encode_order(order::Prepare{.attempt = 7, .spool_dir = numbered_descriptors(1)[0]}));
  rlimit usual{};
  ::getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{0, usual.rlim_max};
  const int lowered = ::setrlimit(RLIMIT_NOFILE, &none);
  receiver.receive_now();
  ::setrlimit(RLIMIT_NOFILE, &usual);

  ASSERT_EQ(lowered, 0);
  ASSERT_EQ(received_.size(), 1);
  const auto prepare = std::get<order::Prepare>(decode_order(received_[0]).value_or(order::Stop{}));
  EXPECT_EQ(prepare.attempt, 7);
  EXPECT_TRUE(prepare.descriptors_lost);
}

TEST_F(MessageSocketTest, RefusesAMessageOverItsLimit) {
  MessageSocket sender = open(near_);
  MessageSocket receiver = open(far_, {.bytes = 16});
  sender.send({json::share(std::string(17, 'x'))});
  receiver.receive_now();
  EXPECT_EQ(closed_, "a message is too large");
}

TEST_F(MessageSocketTest, RefusesDescriptorsFromAWorker) {
  MessageSocket sender = open(near_);
  MessageSocket receiver = open(far_, kNoticeLimits);
  sender.send({json::share(""), nullptr, numbered_descriptors(1)});
  receiver.receive_now();
  EXPECT_EQ(closed_, "a message is too large");
}

TEST_F(MessageSocketTest, RefusesAnotherProtocol) {
  MessageSocket receiver = open(far_);
  const std::string_view request = "GET / HTTP/1.1\r\n\r\n";
  ASSERT_EQ(::write(near_.get(), request.data(), request.size()), request.size());
  receiver.receive_now();
  EXPECT_EQ(closed_, "a message is not in proxyd's format");
}

TEST_F(MessageSocketTest, GivesUpOnAPeerThatNeverReads) {
  MessageSocket sender = open(near_);
  const auto payload = std::make_shared<const std::string>(kMiB, 'x');
  for (int i = 0; i < 1000; ++i) sender.send({json::share(""), payload});
  run_until_messages_or_closed(1);
  EXPECT_EQ(closed_, "the peer has stopped reading");
}

TEST_F(MessageSocketTest, DeliversPendingMessagesBeforeClosing) {
  open(near_).send({json::share("goodbye")});
  MessageSocket receiver = open(far_);
  receiver.send({json::share("too late")});
  run_until_messages_or_closed(2);
  ASSERT_EQ(received_.size(), 1);
  EXPECT_EQ(json::text(*received_[0].fields), "goodbye");
  EXPECT_NE(closed_, "");
}

TEST(WorkerProtocol, TruncatesAndSanitisesAWorkersText) {
  Message message = encode_notice(notice::Refused{});
  message.fields = json::share(
      {{"type", json::field(*message.fields, "type")}, {"reason", "\x1b[2J" + std::string(kMiB, 'x')}});
  const auto refused = std::get<notice::Refused>(decode_notice(message).value_or(notice::Draining{}));
  EXPECT_TRUE(refused.reason.starts_with("?[2Jx"));
  EXPECT_LE(refused.reason.size(), 4 * kKiB);
}

TEST(WorkerProtocol, KnowsNoOtherTypes) {
  EXPECT_FALSE(decode_notice({json::share(Json::object())}));
  EXPECT_FALSE(decode_notice({json::share({{"type", 1000}})}));
}

TEST(Request, NeedsItsOperands) {
  EXPECT_FALSE(decode_request({json::share({{"command", "drain"}})}));
  const auto request =
      decode_request({json::share({{"command", "drain"}, {"operands", Json::array({"app", ":80"})}})});
  ASSERT_TRUE(request);
  EXPECT_EQ(request->operands, (std::vector<std::string>{"app", ":80"}));
}

TEST(BackendReport, RoundsTheSlotsNeededUp) {
  const auto needed = [](double rate, int milliseconds) {
    return BackendReport{.arrivals_per_second = rate, .service_time = std::chrono::milliseconds(milliseconds)}
        .slots_needed();
  };
  EXPECT_EQ(needed(0, 200), 0);
  EXPECT_EQ(needed(0.1, 1), 1);
  EXPECT_EQ(needed(50, 140), 7);
  EXPECT_EQ(needed(50, 141), 8);
}

class CoreQuota : public testing::Test {
 protected:
  CoreQuota() { PROXYD_CHECK(::mkdtemp(root_.data()) != nullptr); }
  ~CoreQuota() override { std::filesystem::remove_all(root_); }

  void write(const std::string& path, std::string_view line) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << line << '\n';
  }

  std::string root_ = testing::TempDir() + "proxyd-XXXXXX";
};

TEST_F(CoreQuota, IsTheTightestAncestorsRoundedUp) {
  write("/proc/self/cgroup", "0::/slice/service");
  write("/sys/fs/cgroup/slice/service/cpu.max", "max 100000");
  EXPECT_EQ(os::cgroup_core_quota(root_), std::nullopt);
  write("/sys/fs/cgroup/slice/cpu.max", "250000 100000");
  EXPECT_EQ(os::cgroup_core_quota(root_), 3);
}

TEST_F(CoreQuota, IsFoundInAVersion1Container) {
  write("/proc/self/cgroup", "5:cpuset:/docker/id\n4:cpu,cpuacct:/docker/id");
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000");
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(os::cgroup_core_quota(root_), std::nullopt);
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(os::cgroup_core_quota(root_), 1);
}

}  // namespace
}  // namespace proxyd::control
