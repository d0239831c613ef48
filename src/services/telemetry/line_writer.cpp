#include "services/telemetry/line_writer.h"

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "services/telemetry/output.h"

namespace proxyd::telemetry {
namespace {

using namespace std::chrono_literals;

constexpr size_t kQueueLimit = 2 * kMiB;
constexpr size_t kFullBatch = 64 * kKiB;
constexpr size_t kMaxOutputChanges = 16;
constexpr Duration kFlushTimeout = 2s;
constexpr int kStuckAfterMs = 1000;

// Writes each line in the caller's thread, without blocking.
class DirectWriter final : public LineWriter {
 public:
  void set_output(os::Fd output) override {
    output_ = Output(std::move(output));
    output_.never_block();
  }
  void write(std::string_view line) override {
    dropped_ += output_.write(line, [](int /*fd*/) { return false; });
  }
  uint64_t take_dropped() override { return std::exchange(dropped_, 0); }

 private:
  Output output_;
  uint64_t dropped_ = 0;
};

// The state shared with the background thread, which outlives its writer if the output is stuck.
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
  std::atomic<uint64_t> dropped = 0;

  bool is_urgent() const { return closing || !output_changes.empty() || lines.size() >= kFullBatch; }
};

bool has_output_change(Queue& queue) {
  const std::lock_guard lock(queue.mutex);
  return !queue.output_changes.empty();
}

// Waits for a stuck reader only until a new output has been set.
void write_batch(Queue& queue, Output& output, std::string_view lines,
                 std::vector<Queue::OutputChange>& changes) {
  size_t written = 0;
  for (Queue::OutputChange& change : changes) {
    queue.dropped += output.write(lines.substr(written, change.offset - written),
                                  [](int fd) { return wait_until_writable(fd, kStuckAfterMs); });
    written = change.offset;
    output = Output(std::move(change.output));
  }
  queue.dropped += output.write(lines.substr(written), [&queue](int fd) {
    return wait_until_writable(fd, kStuckAfterMs) || !has_output_change(queue);
  });
}

void drain(Queue& queue, Duration batch_time) {
  Output output;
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
    write_batch(queue, output, lines, changes);
    lines.clear();
    changes.clear();
    lock.lock();
  }
  queue.finished = true;
  queue.changed.notify_all();
}

// Queues lines for a thread of its own, which has all signals blocked.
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
    const bool finished = queue_->changed.wait_for(lock, kFlushTimeout, [&] { return queue_->finished; });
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
    if (before + line.size() > kQueueLimit) {
      ++queue_->dropped;
      return;
    }
    queue_->lines += line;
    lock.unlock();
    if (before == 0 || (before < kFullBatch && before + line.size() >= kFullBatch))
      queue_->changed.notify_all();
  }

  uint64_t take_dropped() override { return queue_->dropped.exchange(0); }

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
