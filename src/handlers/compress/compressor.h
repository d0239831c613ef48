#pragma once

#include <memory>

#include "core/base/chain.h"
#include "core/base/usage_tracker.h"
#include "core/io/loop.h"
#include "core/io/thread_pool.h"
#include "handlers/compress/encoder.h"

namespace proxyd::compress {

// Compresses one body in batches. A batch is the input that arrived in one turn of the loop, or while the
// previous batch was on the thread pool. Each batch is flushed, so output never waits for later input. The
// UsageEntry base lets the owner count each client's encoders.
class Compressor : public UsageEntry {
 public:
  // `on_change` is called after each batch. It must take the output, and may destroy the compressor.
  Compressor(io::Loop& loop, io::ThreadPool& cpu, const EncoderParams& params, Callback on_change,
             ClientKey client = 0);

  // Input is never refused, so the producer should pause while backlog() is large.
  void add(Slice bytes);
  void end();
  size_t backlog() const { return input_.size(); }

  Slice take_output() { return std::exchange(output_, {}); }
  // Whether the whole compressed stream has been produced.
  bool is_finished() const { return phase_ == Phase::finished; }
  // Returns true once after the encoder fails. No output follows a failure.
  bool take_failure() { return std::exchange(has_unreported_failure_, false); }

 private:
  enum class Phase : uint8_t { open, ending, finished, failed };
  struct EncoderState;

  void schedule();
  void run_batch();
  bool start_on_pool();
  size_t load_batch(size_t most);
  void finish_batch(bool succeeded);

  io::Loop& loop_;
  io::ThreadPool& cpu_;
  Callback on_change_;
  ClientKey client_;
  std::shared_ptr<EncoderState> state_;  // only the pool may use it while task_ is set
  Chain input_;
  Slice output_;
  Phase phase_ = Phase::open;
  bool has_unreported_failure_ = false;
  io::Task task_;
  io::Deferred next_batch_{Callback::to<&Compressor::run_batch>(this)};
};

}  // namespace proxyd::compress
