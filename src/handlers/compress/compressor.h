#pragma once

#include <memory>
#include <optional>

#include "core/base/chain.h"
#include "core/base/usage_tracker.h"
#include "core/io/loop.h"
#include "core/io/thread_pool.h"
#include "handlers/compress/encoder.h"
#include "services/spool/memory_budget.h"

namespace proxyd::compress {

// Compresses one body in batches. A batch is the input that arrived in one turn of the loop, or while the
// previous batch was on the thread pool. Each batch is flushed, so output never waits for later input. The
// encoder keeps its history between batches only if the memory budget has room for it.
class Compressor : Pinned {
 public:
  // `on_change` is called after each batch. It must take the output, and may destroy the compressor.
  Compressor(io::Loop& loop, io::ThreadPool& cpu, const spool::MemoryBudget& memory, UsageTracker& histories,
             const EncoderParams& params, Callback on_change, ClientKey client = 0);

  // Charges the budget for what it takes to compress the body at its best: the whole of a short body, or else
  // the encoder's history. Returns false if there is no room, in which case zstd may not shrink the body.
  // Less room is offered if the caller `has_alternative`, which means a coding that needs none.
  bool reserve(bool has_alternative);

  // How much more input the producer should add for now. Input is never refused.
  size_t room() const;
  void add(Slice bytes);
  void end();

  Slice take_output() { return std::exchange(output_, {}); }
  // Whether the whole compressed stream has been produced.
  bool is_finished() const { return phase_ == Phase::finished; }
  // Returns true once after the encoder fails. No output follows a failure.
  bool take_failure() { return std::exchange(has_unreported_failure_, false); }

 private:
  enum class Phase : uint8_t { gathering, open, ending, finished, failed };
  struct EncoderState;

  bool reserve_history();
  void on_gathering_timeout();
  void stop_gathering();
  void schedule();
  void run_batch();
  bool start_on_pool();
  size_t load_batch(size_t most);
  void finish_batch(bool succeeded);

  io::Loop& loop_;
  io::ThreadPool& cpu_;
  const spool::MemoryBudget& memory_;
  UsageTracker& histories_;
  UsageEntry share_;  // of `histories_`
  Callback on_change_;
  ClientKey client_;
  std::shared_ptr<EncoderState> state_;  // only the pool may use it while task_ is set
  Chain input_;
  size_t on_pool_ = 0;  // the size of task_'s batch
  Slice output_;
  // A short body is given a moment to arrive whole. It is then one batch, and needs no history.
  bool is_short_;
  std::optional<ExternalBytes> rest_of_body_;  // the room that reserve() took for a short body
  Phase phase_ = is_short_ ? Phase::gathering : Phase::open;
  bool has_waited_longer_ = false;
  bool has_unreported_failure_ = false;
  io::Task task_;
  io::Deferred next_batch_{Callback::to<&Compressor::run_batch>(this)};
  Timer gathering_{Callback::to<&Compressor::on_gathering_timeout>(this)};
};

}  // namespace proxyd::compress
