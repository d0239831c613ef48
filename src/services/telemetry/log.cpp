#include "services/telemetry/log.h"

#include <spdlog/logger.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/base_sink.h>

#include <atomic>
#include <memory>
#include <mutex>

#include "core/base/text.h"
#include "services/telemetry/escape.h"
#include "services/telemetry/line_writer.h"
#include "services/telemetry/output.h"

namespace proxyd::telemetry {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxMessageSize = kLongestAtomicLine - 96;
constexpr Duration kThrottleInterval = 1s;
constexpr int kThrottleBurst = 10;

// An spdlog sink that passes formatted lines to a LineWriter.
class Sink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  void use(std::unique_ptr<LineWriter> writer) {
    const std::lock_guard lock(mutex_);
    writer_ = std::move(writer);
  }

  void set_output(os::Fd output) {
    const std::lock_guard lock(mutex_);
    writer_->set_output(std::move(output));
  }

  uint64_t take_dropped() {
    const std::lock_guard lock(mutex_);
    return writer_->take_dropped();
  }

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    writer_->write({line.data(), line.size()});
  }

  void flush_() override {}

  std::unique_ptr<LineWriter> writer_;
};

std::unique_ptr<LineWriter> standard_error_writer(Mode mode) {
  auto writer = mode == Mode::direct ? make_direct_writer() : make_background_writer(0ms);
  writer->set_output(os::duplicate(STDERR_FILENO));
  return writer;
}

struct ErrorLog {
  ErrorLog() {
    sink->use(standard_error_writer(Mode::direct));
    logger.set_pattern("%Y-%m-%dT%H:%M:%S.%e%z [%l] %P: %v");
    logger.set_level(spdlog::level::trace);
  }

  std::shared_ptr<Sink> sink = std::make_shared<Sink>();
  spdlog::logger logger{"error", sink};
  std::atomic<Level> level = Level::info;
};

ErrorLog& error_log() {
  static ErrorLog instance;
  return instance;
}

spdlog::level::level_enum to_spdlog(Level level) {
  switch (level) {
    case Level::debug: return spdlog::level::debug;
    case Level::info: return spdlog::level::info;
    case Level::warn: return spdlog::level::warn;
    default: return spdlog::level::err;
  }
}

}  // namespace

void start_error_log(Mode mode) { error_log().sink->use(standard_error_writer(mode)); }

void set_error_log(os::Fd output, Level level) {
  error_log().sink->set_output(std::move(output));
  error_log().level = level;
}

void stop_error_log() { start_error_log(Mode::direct); }

uint64_t take_dropped_error_lines() { return error_log().sink->take_dropped(); }

bool is_logged(Level level) { return level >= error_log().level; }

void log(Level level, std::string_view message) {
  if (!is_logged(level)) return;
  std::string text;
  append_escaped(text, message, Escape::controls, kMaxMessageSize);
  error_log().logger.log(to_spdlog(level), spdlog::string_view_t(text));
}

bool Throttle::admits(Level level, Instant now) {
  if (!is_logged(level)) return false;
  if (bucket_full_at_ > now + (kThrottleBurst - 1) * kThrottleInterval) {
    ++suppressed_;
    return false;
  }
  bucket_full_at_ = std::max(bucket_full_at_, now) + kThrottleInterval;
  return true;
}

void Throttle::log(Level level, std::string_view message) {
  if (suppressed_ == 0) return telemetry::log(level, message);
  telemetry::log(level, concat(message, " (and ", std::exchange(suppressed_, 0), " more like it)"));
}

}  // namespace proxyd::telemetry
