#include "services/telemetry/line_writer.h"

#include "services/telemetry/log_thread.h"
#include "services/telemetry/output.h"

namespace proxyd::telemetry {
namespace {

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

// Queues lines for a thread of its own.
class BackgroundWriter final : public LineWriter {
 public:
  explicit BackgroundWriter(Duration batch_time) : thread_(batch_time) {}

  void set_output(os::Fd output) override {
    thread_.close(std::exchange(stream_, LogThread::open(std::move(output))));
  }
  void write(std::string_view line) override { thread_.write(stream_, line); }
  uint64_t take_dropped() override { return thread_.take_dropped(); }

 private:
  LogThread thread_;
  LogThread::StreamPtr stream_ = LogThread::open({});
};

}  // namespace

std::unique_ptr<LineWriter> make_direct_writer() { return std::make_unique<DirectWriter>(); }

std::unique_ptr<LineWriter> make_background_writer(Duration batch_time) {
  return std::make_unique<BackgroundWriter>(batch_time);
}

}  // namespace proxyd::telemetry
