#include "services/spool/file_closer.h"

#include <memory>

namespace proxyd::spool {

void FileCloser::close_later(os::Fd file) {
  files_.push_back(std::move(file));
  if (!timer_.armed()) loop_.arm(timer_, {});
}

void FileCloser::close_files() {
  auto files = std::make_shared<std::vector<os::Fd>>(std::exchange(files_, {}));
  io::Task task = pool_.submit([files] { files->clear(); }, [](const std::exception_ptr&) {});
  if (task) return task.detach();
  files_ = std::move(*files);
  loop_.arm(timer_, kFullPoolPause);
}

}  // namespace proxyd::spool
