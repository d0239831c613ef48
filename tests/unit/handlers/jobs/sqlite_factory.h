#pragma once

#include <cstdlib>
#include <filesystem>

#include "handlers/jobs/store_contract.h"

namespace proxyd::jobs {

// A temporary folder, for the queue "mail".
class SqliteFactory final : public StoreFactory {
 public:
  SqliteFactory() {
    std::string name = testing::TempDir() + "proxyd-jobs-XXXXXX";
    PROXYD_CHECK(mkdtemp(name.data()));
    path_ = name;
    folder_ = os::share(os::Fd(::open(name.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)));
  }
  ~SqliteFactory() override { std::filesystem::remove_all(path_); }

  Result<StorePtr> open() override { return open_sqlite_store(folder_, "mail"); }
  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path file() const { return path_ / "mail.sqlite"; }
  std::filesystem::path log() const { return path_ / "mail.sqlite-wal"; }

 private:
  std::filesystem::path path_;
  os::SharedFd folder_;
};

}  // namespace proxyd::jobs
