#pragma once

#include <fcntl.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "core/base/check.h"
#include "core/base/pinned.h"
#include "core/os/fd.h"

namespace proxyd::test {

// An empty folder that is deleted with this object.
class ScratchFolder : Pinned {
 public:
  ScratchFolder() { PROXYD_CHECK(mkdtemp(path_.data()) != nullptr); }
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  std::filesystem::path path() const { return path_; }
  os::Fd open() const { return os::Fd(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)); }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "proxyd-test-XXXXXX";
};

}  // namespace proxyd::test
