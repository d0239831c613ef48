#include "simulation/stand_ins.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <new>

#include "core/io/thread_pool.h"
#include "core/os/open_path.h"
#include "core/os/random.h"
#include "simulation/content.h"
#include "simulation/world.h"

namespace proxyd::sim {
namespace {

std::optional<os::IpAddress> peer_address;

bool is_static_file(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 && status.st_mtim.tv_sec == kFileTime;
}

ssize_t fail_with(int error) {
  errno = error;
  return -1;
}

ssize_t read_file(int fd, void* into, size_t size, off_t offset) {
  const iovec vector{into, size};
  return preadv(fd, &vector, 1, offset);
}

}  // namespace

void set_peer_address(std::optional<os::IpAddress> address) { peer_address = address; }

}  // namespace proxyd::sim

extern "C" int getpeername(int /*fd*/, sockaddr* addr, socklen_t* len) noexcept {
  if (!proxyd::sim::peer_address) {
    errno = ENOTCONN;
    return -1;
  }
  const proxyd::os::SocketAddress peer(*proxyd::sim::peer_address, 50'000);
  std::memcpy(addr, peer.get(), peer.size());
  *len = peer.size();
  return 0;
}

// A file's ETag is made from its inode and its change time, which would differ between runs.
extern "C" int fstat(int fd, struct stat* buf) noexcept {
  const int result = fstatat(fd, "", buf, AT_EMPTY_PATH);
  if (result == 0 && buf->st_mtim.tv_sec == proxyd::sim::kFileTime) {
    buf->st_ino = 1;
    buf->st_ctim = buf->st_mtim;
  }
  return result;
}

extern "C" int fstatfs(int /*fildes*/, struct statfs* buf) noexcept {
  buf->f_type = proxyd::sim::World::current().rng.one_in(8) ? NFS_SUPER_MAGIC : EXT4_SUPER_MAGIC;
  return 0;
}

// A read of a static file may fail, or find that the file has shrunk.
extern "C" ssize_t pread(int fd, void* buf, size_t nbytes, off_t offset) {
  using namespace proxyd::sim;
  if (is_static_file(fd) && World::current().injects(kFileReadFails))
    return World::current().rng.one_in(2) ? 0 : fail_with(EIO);
  return read_file(fd, buf, nbytes, offset);
}

// proxyd calls this to read only what the page cache holds, so the seed decides how much that is.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the names differ between C libraries
extern "C" ssize_t preadv2(int fd, const iovec* vectors, int /*count*/, off_t offset, int /*flags*/) {
  using namespace proxyd::sim;
  World& world = World::current();
  if (world.rng.one_in(2)) {
    world.count_event("file is not in the page cache");
    return fail_with(world.rng.one_in(8) ? EOPNOTSUPP : EAGAIN);
  }
  world.count_event("file is in the page cache");
  return read_file(fd, vectors->iov_base, std::min(vectors->iov_len, world.piece_size()), offset);
}

// No seed cuts the power, so waiting for the disk would only take time.
extern "C" int fdatasync(int /*fildes*/) { return 0; }

std::chrono::system_clock::time_point std::chrono::system_clock::now() noexcept {
  return proxyd::sim::World::date();
}

namespace proxyd::os {

// The seed decides which names the kernel has cached. The static files have no links to refuse.
int open_path(int folder, const char* path, int flags, uint64_t resolve) {
  sim::World& world = sim::World::current();
  if ((resolve & RESOLVE_CACHED) != 0) {
    if (world.rng.one_in(16)) return static_cast<int>(sim::fail_with(EAGAIN));
    world.count_event("name is looked up on the loop");
  }
  return openat(folder, path, flags);
}

uint64_t random_number() { return sim::World::current().rng.next(); }

void fill_random(std::span<uint8_t> bytes) {
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random_number());
}

}  // namespace proxyd::os

namespace proxyd::io {

// A task of the simulated pool. Its work runs on the loop after one delay, and `done` runs after another.
struct WorkItem : ListNode<> {
  WorkItem(Loop& item_loop, ThreadPool::Work item_work, ThreadPool::Done item_done)
      : loop(item_loop), work(std::move(item_work)), done(std::move(item_done)) {
    loop.arm(timer, draw_delay());
  }

  // The longest delay outlasts proxyd's deadline for the disk.
  static Duration draw_delay() {
    sim::World& world = sim::World::current();
    if (!world.injects(sim::kPoolSlow)) return world.short_delay();
    return world.rng.one_in(8) ? std::chrono::seconds(65) : world.long_delay();
  }

  void step() {
    if (std::exchange(started, true)) return finish();
    if (sim::World::current().injects(sim::kTaskThrows)) {
      thrown = std::make_exception_ptr(std::bad_alloc());
    } else {
      work();
    }
    loop.arm(timer, draw_delay());
  }

  void finish() {
    const std::unique_ptr<WorkItem> self(this);
    if (handle != nullptr) handle->detach();
    if (!cancelled && done) done(thrown);
  }

  Loop& loop;
  ThreadPool::Work work;
  ThreadPool::Done done;
  Timer timer{Callback::to<&WorkItem::step>(this)};
  std::exception_ptr thrown;
  bool started = false;
  bool cancelled = false;
  Task* handle = nullptr;
};

// A thread pool with no threads.
class PoolCore {
 public:
  PoolCore(Loop& loop, std::string name) : loop_(loop), name_(std::move(name)) {}

  Task submit(ThreadPool::Work work, ThreadPool::Done done) {
    Task task;
    sim::World& world = sim::World::current();
    if (world.now() >= world.pools_full_until && world.injects(sim::kPoolStaysFull))
      world.pools_full_until = world.now() + world.long_delay();
    if (world.now() < world.pools_full_until || world.injects(sim::kPoolFull)) return task;
    world.count_event(concat(name_, " pool gets a task"));
    task.take(new WorkItem(loop_, std::move(work), std::move(done)));
    items_.push_back(*task.item_);
    return task;
  }

  uint32_t count(bool started) {
    uint32_t total = 0;
    for (const WorkItem& item : items_) total += item.started == started ? 1 : 0;
    return total;
  }

  void shut_down() {
    for (WorkItem& item : items_) {
      if (item.handle != nullptr) item.handle->detach();
    }
    while (const WorkItem* item = items_.pop_front()) delete item;
  }

 private:
  Loop& loop_;
  std::string name_;
  List<WorkItem> items_;
};

Task::Task(Task&& other) noexcept { take(std::exchange(other.item_, nullptr)); }

Task& Task::operator=(Task&& other) noexcept {
  WorkItem* incoming = std::exchange(other.item_, nullptr);
  const Task outgoing(std::move(*this));
  take(incoming);
  return *this;
}

Task::~Task() { cancel(); }

void Task::detach() {
  if (item_ != nullptr) std::exchange(item_, nullptr)->handle = nullptr;
}

void Task::take(WorkItem* item) {
  item_ = item;
  if (item != nullptr) item->handle = this;
}

void Task::cancel() {
  WorkItem* item = item_;
  if (item == nullptr) return;
  detach();
  item->cancelled = true;
  if (!item->started) delete item;
}

ThreadPool::ThreadPool(Loop& loop, std::string name, PoolLimits /*limits*/)
    : core_(std::make_shared<PoolCore>(loop, std::move(name))) {}

ThreadPool::~ThreadPool() { core_->shut_down(); }

// The limits are ignored. A pool is full only when a fault makes it so.
void ThreadPool::set_limits(PoolLimits /*limits*/) {}
Task ThreadPool::submit(Work work, Done done, ClientKey /*client*/) {
  return core_->submit(std::move(work), std::move(done));
}
uint32_t ThreadPool::threads() const { return busy(); }
uint32_t ThreadPool::busy() const { return core_->count(/*started=*/true); }
uint32_t ThreadPool::queued() const { return core_->count(/*started=*/false); }
bool ThreadPool::is_saturated() const { return false; }

}  // namespace proxyd::io
