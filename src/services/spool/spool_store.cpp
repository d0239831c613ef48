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

std::shared_ptr<SpoolFile> SpoolStore::make_file() {
  return {new SpoolFile, [weak_closer = closer()](SpoolFile* raw) {
            const std::unique_ptr<SpoolFile> file(raw);
            if (const auto closer = weak_closer.lock(); closer && file->exists())
              closer->close_later(file->take_fd());
          }};
}

}  // namespace proxyd::spool
