#pragma once

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "core/base/text.h"
#include "core/os/process.h"
#include "handlers/jobs/redis/client.h"
#include "handlers/jobs/store_contract.h"
#include "support/sockets.h"

namespace proxyd::jobs {

// A redis-server of one test's own, on a free loopback port.
class RedisFactory final : public StoreFactory {
 public:
  // `snapshot` is an RDB file to start from.
  explicit RedisFactory(const std::filesystem::path& snapshot = {}) {
    os::ignore_signals({SIGPIPE});
    PROXYD_CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    PROXYD_CHECK(mkdtemp(folder_.data()) != nullptr);
    if (!snapshot.empty()) std::filesystem::copy_file(snapshot, folder_ + "/dump.rdb");
    // Another process may take the port first.
    for (int tries = 0; !start(); ++tries) PROXYD_CHECK(tries < 5);
  }
  RedisFactory(const RedisFactory&) = delete;
  RedisFactory& operator=(const RedisFactory&) = delete;
  ~RedisFactory() override {
    // Its whole group: a child that it forked to write a file would go on using the folder.
    kill(-pid_, SIGKILL);
    while (waitpid(-pid_, nullptr, 0) > 0) {
    }
    std::filesystem::remove_all(folder_);
  }

  Result<StorePtr> open() override { return open_redis_store(address_, "work"); }
  const config::RedisServer& address() const { return address_; }

  // An error fails the test.
  redis::Value ask(const redis::Command& command) {
    Result<redis::Value> value = connection_->execute(command);
    EXPECT_TRUE(value && !value->is_error()) << (value ? value->text : value.error().message);
    return value ? std::move(*value) : redis::Value();
  }

 private:
  bool start() {
    address_.host = "127.0.0.1";
    address_.port = test::Listener().address.port();
    const std::string port = concat(address_.port);
    const pid_t parent = getpid();
    pid_ = fork();
    PROXYD_CHECK(pid_ >= 0);
    if (pid_ == 0) {
      if (setpgid(0, 0) == 0 && os::die_with_parent(parent)) {
        execlp("redis-server", "redis-server", "--bind", "127.0.0.1", "--port", port.c_str(), "--dir",
               folder_.c_str(), "--save", "", "--logfile", "log", nullptr);
      }
      _exit(1);
    }
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    while (waitpid(pid_, nullptr, WNOHANG) == 0) {
      if (Result<redis::Connection> connection = redis::Connection::open(address_)) {
        connection_ = std::move(*connection);
        return true;
      }
      PROXYD_CHECK(std::chrono::steady_clock::now() < deadline);
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    return false;
  }

  std::string folder_ = "/tmp/proxyd-redis-XXXXXX";
  config::RedisServer address_;
  pid_t pid_ = -1;
  std::optional<redis::Connection> connection_;
};

}  // namespace proxyd::jobs
