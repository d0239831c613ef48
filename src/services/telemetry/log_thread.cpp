#include "services/telemetry/log_thread.h"

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <string>
#include <vector>

#include "services/telemetry/output.h"

namespace proxyd::telemetry {
namespace {

constexpr size_t kQueueLimit = 2 * kMiB;
constexpr size_t kFullBatch = 64 * kKiB;
// While the thread is stuck, each reopening of the logs leaves more descriptors waiting for it.
constexpr size_t kMostWaitingStreams = 1024;
// Each of many logs could otherwise keep a buffer as large as the whole queue.
constexpr size_t kLargestIdleBuffer = 4 * kFullBatch;
constexpr Duration kFlushTimeout = std::chrono::seconds(2);
constexpr int kStuckAfterMs = 1000;

}  // namespace

struct LogThread::Stream {
  // Only the thread uses these two.
  Output output;
  std::string batch;

  // The queue's mutex guards these two.
  std::string lines;
  bool is_waiting = false;

  std::atomic<bool> is_closed = false;
};

// The state shared with the thread, which outlives its LogThread if an output is stuck.
struct LogThread::Queue {
  bool is_urgent() const { return is_ending || has_closed_stream || bytes >= kFullBatch; }
  // Returns false if too many streams are waiting.
  bool add(const StreamPtr& stream);
  void run(Duration batch_time);
  void write_batch(Stream& stream);

  std::mutex mutex;
  std::condition_variable changed;
  std::vector<StreamPtr> waiting;
  size_t bytes = 0;
  bool has_closed_stream = false;
  bool is_ending = false;
  bool has_ended = false;
  std::atomic<uint64_t> dropped = 0;
};

bool LogThread::Queue::add(const StreamPtr& stream) {
  if (stream->is_waiting) return true;
  if (waiting.size() == kMostWaitingStreams) return false;
  waiting.push_back(stream);
  stream->is_waiting = true;
  return true;
}

void LogThread::Queue::run(Duration batch_time) {
  std::vector<StreamPtr> streams;
  std::unique_lock lock(mutex);
  for (bool is_last = false; !is_last;) {
    changed.wait(lock, [this] { return !waiting.empty() || is_urgent(); });
    changed.wait_for(lock, batch_time, [this] { return is_urgent(); });
    is_last = is_ending;
    streams.swap(waiting);
    bytes = 0;
    has_closed_stream = false;
    for (const StreamPtr& stream : streams) {
      stream->batch.swap(stream->lines);
      stream->is_waiting = false;
    }
    lock.unlock();
    for (const StreamPtr& stream : streams) write_batch(*stream);
    streams.clear();
    lock.lock();
  }
  has_ended = true;
  changed.notify_all();
}

void LogThread::Queue::write_batch(Stream& stream) {
  dropped += stream.output.write(stream.batch, [&stream](int fd) {
    return wait_until_writable(fd, kStuckAfterMs) || !stream.is_closed;
  });
  stream.batch.clear();
  if (stream.batch.capacity() > kLargestIdleBuffer) stream.batch.shrink_to_fit();
}

LogThread::LogThread(Duration batch_time) : queue_(std::make_shared<Queue>()) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  thread_ = std::thread([queue = queue_, batch_time] {
    pthread_setname_np(pthread_self(), "log");
    queue->run(batch_time);
  });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

LogThread::~LogThread() {
  std::unique_lock lock(queue_->mutex);
  queue_->is_ending = true;
  queue_->changed.notify_all();
  const bool has_ended = queue_->changed.wait_for(lock, kFlushTimeout, [this] { return queue_->has_ended; });
  lock.unlock();
  has_ended ? thread_.join() : thread_.detach();
}

LogThread::StreamPtr LogThread::open(os::Fd output) {
  auto stream = std::make_shared<Stream>();
  stream->output = Output(std::move(output));
  return stream;
}

void LogThread::write(const StreamPtr& stream, std::string_view line) {
  std::unique_lock lock(queue_->mutex);
  const size_t before = queue_->bytes;
  if (before + line.size() > kQueueLimit || !queue_->add(stream)) {
    ++queue_->dropped;
    return;
  }
  stream->lines += line;
  queue_->bytes += line.size();
  lock.unlock();
  if (before == 0 || (before < kFullBatch && before + line.size() >= kFullBatch))
    queue_->changed.notify_all();
}

// Closing a file that has been deleted can be slow, so the thread gets the last reference.
void LogThread::close(StreamPtr stream) {
  stream->is_closed = true;
  const std::lock_guard lock(queue_->mutex);
  queue_->add(std::exchange(stream, nullptr));
  queue_->has_closed_stream = true;
  queue_->changed.notify_all();
}

uint64_t LogThread::take_dropped() { return queue_->dropped.exchange(0); }

}  // namespace proxyd::telemetry
