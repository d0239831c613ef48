#include "telemetry/line_writer.h"

#include <poll.h>
#include <pthread.h>
#include <sys/stat.h>

#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace proxyd::telemetry {
namespace {

using namespace std::chrono_literals;

constexpr size_t kQueueLimit = 2 * kMiB;
constexpr size_t kFullBatch = 64 * kKiB;
constexpr size_t kMaxOutputChanges = 16;
constexpr Duration kFlushPatience = 2s;

bool wait_until_writable(int fd, int timeout_ms) {
  pollfd entry{.fd = fd, .events = POLLOUT};
  return poll(&entry, 1, timeout_ms) > 0;
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count > 0) {
      bytes.remove_prefix(count);
    } else if (errno != EINTR && !(errno == EAGAIN && wait_until_writable(fd, -1))) {
      return false;
    }
  }
  return true;
}

// An append to a file is atomic at any size. Anything else gets runs of whole lines that a pipe keeps
// together.
void write_lines(int fd, std::string_view lines) {
  struct stat status {};
  const bool is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
  while (!lines.empty()) {
    const size_t last = is_file ? lines.size() - 1 : lines.rfind('\n', LineWriter::kLongestAtomicLine - 1);
    const std::string_view run =
        lines.substr(0, (last != std::string_view::npos ? last : lines.find('\n')) + 1);
    if (!write_all(fd, run)) return;
    lines.remove_prefix(run.size());
  }
}

class DirectWriter final : public LineWriter {
 public:
  void set_output(os::Fd output) override { output_ = std::move(output); }
  void write(std::string_view line) override {
    if (output_ && wait_until_writable(output_.get(), 0)) write_all(output_.get(), line);
  }

 private:
  os::Fd output_;
};

// Shared with the thread, which outlives its writer if the output is stuck.
struct Queue {
  struct OutputChange {
    size_t offset;  // into lines
    os::Fd output;
  };

  std::mutex mutex;
  std::condition_variable changed;
  std::string lines;
  std::vector<OutputChange> output_changes;
  bool closing = false;
  bool finished = false;

  bool is_urgent() const { return closing || !output_changes.empty() || lines.size() >= kFullBatch; }
};

void write_batch(os::Fd& output, std::string_view lines, std::vector<Queue::OutputChange>& changes) {
  size_t written = 0;
  for (Queue::OutputChange& change : changes) {
    write_lines(output.get(), lines.substr(written, change.offset - written));
    written = change.offset;
    output = std::move(change.output);
  }
  write_lines(output.get(), lines.substr(written));
}

void drain(Queue& queue, Duration batch_time) {
  os::Fd output;
  std::string lines;
  std::vector<Queue::OutputChange> changes;
  std::unique_lock lock(queue.mutex);
  for (bool last = false; !last;) {
    queue.changed.wait(lock, [&] { return !queue.lines.empty() || queue.is_urgent(); });
    queue.changed.wait_for(lock, batch_time, [&] { return queue.is_urgent(); });
    last = queue.closing;
    lines.swap(queue.lines);
    changes.swap(queue.output_changes);
    lock.unlock();
    write_batch(output, lines, changes);
    lines.clear();
    changes.clear();
    lock.lock();
  }
  queue.finished = true;
  queue.changed.notify_all();
}

class BackgroundWriter final : public LineWriter {
 public:
  explicit BackgroundWriter(Duration batch_time) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    thread_ = std::thread([queue = queue_, batch_time] {
      pthread_setname_np(pthread_self(), "log");
      drain(*queue, batch_time);
    });
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  ~BackgroundWriter() override {
    std::unique_lock lock(queue_->mutex);
    queue_->closing = true;
    queue_->changed.notify_all();
    const bool finished = queue_->changed.wait_for(lock, kFlushPatience, [&] { return queue_->finished; });
    lock.unlock();
    finished ? thread_.join() : thread_.detach();
  }

  void set_output(os::Fd output) override {
    const std::lock_guard lock(queue_->mutex);
    if (queue_->output_changes.size() == kMaxOutputChanges) queue_->output_changes.pop_back();
    queue_->output_changes.push_back({queue_->lines.size(), std::move(output)});
    queue_->changed.notify_all();
  }

  void write(std::string_view line) override {
    std::unique_lock lock(queue_->mutex);
    const size_t before = queue_->lines.size();
    if (before + line.size() > kQueueLimit) return;
    queue_->lines += line;
    lock.unlock();
    if (before == 0 || (before < kFullBatch && before + line.size() >= kFullBatch))
      queue_->changed.notify_all();
  }

 private:
  std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
  std::thread thread_;
};

}  // namespace

std::unique_ptr<LineWriter> make_direct_writer() { return std::make_unique<DirectWriter>(); }

std::unique_ptr<LineWriter> make_background_writer(Duration batch_time) {
  return std::make_unique<BackgroundWriter>(batch_time);
}

}  // namespace proxyd::telemetry
