#include "net/spool_store.h"

#include <fcntl.h>
#include <sys/uio.h>

#include <cerrno>

#include "base/text.h"
#include "os/random.h"

namespace proxyd::net {

struct SpoolStore::Disk {
  SpoolStore* store;
  ipc::Member& member;
  limits::AddressTable& addresses;
  ByteSize limit;
  // Closing a large unlinked file blocks while its space is freed, so the pool does it.
  std::vector<os::Fd> retired;
};

namespace {

uint64_t share_of_downloads(ByteSize limit) { return limit.bytes - limit.bytes / 4; }

os::Fd open_unlinked(int folder) {
  constexpr mode_t kPrivate = 0600;
  os::Fd file(openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, kPrivate));
  if (file || errno != EOPNOTSUPP) return file;
  const std::string name = concat("body-", os::random_number());
  file.reset(openat(folder, name.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, kPrivate));
  if (file) unlinkat(folder, name.c_str(), 0);
  return file;
}

void skip_written(std::span<iovec>& vectors, size_t count) {
  for (; !vectors.empty() && count >= vectors.front().iov_len; vectors = vectors.subspan(1)) {
    count -= vectors.front().iov_len;
  }
  if (vectors.empty()) return;
  vectors.front() = {static_cast<char*>(vectors.front().iov_base) + count, vectors.front().iov_len - count};
}

}  // namespace

SpoolStore::File::File(std::shared_ptr<Disk> disk, std::shared_ptr<const os::Fd> folder)
    : disk_(std::move(disk)), folder_(std::move(folder)) {}

SpoolStore::File::~File() {
  disk_->member.seat().spool_bytes -= claimed_;
  SpoolStore* store = disk_->store;
  if (!fd_ || store == nullptr) return;
  disk_->retired.push_back(std::move(fd_));
  if (!store->closer_.armed()) store->loop_.arm(store->closer_, {});
}

int SpoolStore::File::claim(uint64_t bytes, bool can_wait, const std::optional<SpoolCharge>& charge) {
  const uint64_t limit = can_wait ? share_of_downloads(disk_->limit) : disk_->limit.bytes;
  int refusal = 0;
  disk_->member.seat().spool_bytes += bytes;
  if (disk_->member.roster().sum(&ipc::Seat::spool_bytes) > limit) {
    refusal = kOverBudget;
  } else if (charge && !disk_->addresses.claim(permit_, charge->client, limits::Count::spool_bytes, bytes,
                                               charge->limit.bytes)) {
    refusal = kOverClientsShare;
  }
  if (refusal != 0) disk_->member.seat().spool_bytes -= bytes;
  if (refusal == 0) claimed_ += bytes;
  return refusal;
}

int SpoolStore::File::write(uint64_t offset, const std::vector<Slice>& pieces) {
  if (!folder_ || !*folder_) return EACCES;
  if (!fd_) fd_ = open_unlinked(folder_->get());
  if (!fd_) return errno;
  std::vector<iovec> vectors;
  vectors.reserve(pieces.size());
  for (const Slice& piece : pieces) vectors.push_back({const_cast<char*>(piece.view().data()), piece.size()});
  for (std::span<iovec> rest = vectors; !rest.empty();) {
    const ssize_t count =
        pwritev(fd_.get(), rest.data(), static_cast<int>(rest.size()), static_cast<off_t>(offset));
    if (count <= 0) return count < 0 ? errno : ENOSPC;
    offset += count;
    skip_written(rest, count);
  }
  return 0;
}

int SpoolStore::File::read(uint64_t offset, std::span<char> into) const {
  while (!into.empty()) {
    const ssize_t count = pread(fd_.get(), into.data(), into.size(), static_cast<off_t>(offset));
    if (count <= 0) return count < 0 ? errno : EIO;
    offset += count;
    into = into.subspan(count);
  }
  return 0;
}

SpoolStore::SpoolStore(io::Loop& loop, io::ThreadPool& pool, ipc::Member& member,
                       limits::AddressTable& addresses)
    : loop_(loop), pool_(pool), disk_(std::make_shared<Disk>(Disk{this, member, addresses})) {}

SpoolStore::~SpoolStore() { disk_->store = nullptr; }

void SpoolStore::configure(os::Fd folder, ByteSize memory, ByteSize disk) {
  folder_ = std::make_shared<const os::Fd>(std::move(folder));
  memory_.set_limit(memory);
  disk_->limit = disk;
}

uint64_t SpoolStore::bytes_on_disk() const { return disk_->member.roster().sum(&ipc::Seat::spool_bytes); }

bool SpoolStore::is_full_for_downloads(uint64_t bytes_on_disk) const {
  return bytes_on_disk + kBulkSize > share_of_downloads(disk_->limit);
}

void SpoolStore::close_retired_files() {
  auto files = std::make_shared<std::vector<os::Fd>>(std::exchange(disk_->retired, {}));
  io::Task task = pool_.submit([files] { files->clear(); }, [](const std::exception_ptr&) {});
  if (task) return task.detach();
  disk_->retired = std::move(*files);
  loop_.arm(closer_, kFullPoolPause);
}

}  // namespace proxyd::net
