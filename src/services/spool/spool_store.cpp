#include "services/spool/spool_store.h"

namespace proxyd::spool {

SpoolStore::SpoolStore(io::Loop& loop, io::ThreadPool& pool, ipc::LocalWorker& local_worker,
                       limits::AddressTable& addresses)
    : loop_(loop), pool_(pool), disk_(loop, local_worker, addresses), folder_(loop) {}

void SpoolStore::configure(os::Fd folder, ByteSize memory, ByteSize disk) {
  folder_.set(std::move(folder));
  memory_.set_limit(memory);
  disk_.set_limit(disk);
}

// Closing a large unlinked file blocks while its space is freed, so the pool does it.
std::shared_ptr<SpoolFile> SpoolStore::make_file() {
  return {new SpoolFile, [weak_store = std::weak_ptr(self_)](SpoolFile* raw) {
            const std::unique_ptr<SpoolFile> file(raw);
            if (const auto store = weak_store.lock(); store && file->exists())
              (*store)->close_later(file->take_fd());
          }};
}

void SpoolStore::close_later(os::Fd file) {
  files_to_close_.push_back(std::move(file));
  if (!closer_.armed()) loop_.arm(closer_, {});
}

void SpoolStore::close_files() {
  auto files = std::make_shared<std::vector<os::Fd>>(std::exchange(files_to_close_, {}));
  io::Task task = pool_.submit([files] { files->clear(); }, [](const std::exception_ptr&) {});
  if (task) return task.detach();
  files_to_close_ = std::move(*files);
  loop_.arm(closer_, kFullPoolPause);
}

}  // namespace proxyd::spool
