#include "services/telemetry/access_log.h"

#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include "services/telemetry/line_writer.h"
#include "services/telemetry/output.h"

namespace proxyd::telemetry {
namespace {

constexpr Duration kBatchTime = std::chrono::milliseconds(20);

// An spdlog sink for finished lines. It needs no lock, since only the loop's thread uses it.
class LineSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  explicit LineSink(LineWriter& writer) : writer_(writer) {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    writer_.write({message.payload.data(), message.payload.size()});
  }
  void flush_() override {}

  LineWriter& writer_;
};

}  // namespace

struct AccessLog::Logger {
  std::unique_ptr<LineWriter> writer = make_background_writer(kBatchTime);
  spdlog::logger lines{"access", std::make_shared<LineSink>(*writer)};
};

AccessLog::AccessLog(io::Loop& loop) : loop_(loop) {}
AccessLog::~AccessLog() = default;

void AccessLog::set_output(os::Fd output) {
  enabled_ = static_cast<bool>(output);
  is_file_ = enabled_ && is_regular_file(output.get());
  if (enabled_ && !logger_) logger_ = std::make_unique<Logger>();
  if (logger_) logger_->writer->set_output(std::move(output));
}

void AccessLog::write(std::string_view line) {
  if (!enabled_) return;
  logger_->lines.log(loop_.wall_time(), {}, spdlog::level::info, spdlog::string_view_t(line));
}

uint64_t AccessLog::take_dropped() { return logger_ ? logger_->writer->take_dropped() : 0; }

}  // namespace proxyd::telemetry
