#include "handlers/compress/compressor.h"

#include <algorithm>
#include <vector>

#include "core/base/arithmetic.h"

namespace proxyd::compress {
namespace {

constexpr size_t kLargestOnLoop = 16 * kKiB;
constexpr uint64_t kLargestShortBody = 64 * kKiB;
constexpr Duration kLongestGathering = std::chrono::milliseconds(50);
// zstd without history does not compress at all, so it waits longer for the whole body.
constexpr Duration kLongestGatheringForZstd = std::chrono::seconds(1);
// When memory is not plentiful, a body holds this much input, which still compresses well by itself.
constexpr size_t kFrugalBatch = 32 * kKiB;

}  // namespace

// The encoder and its current batch. A pool thread may run it, but the loop creates and destroys it.
struct Compressor::EncoderState {
  explicit EncoderState(const EncoderParams& chosen) : params(chosen), encoder(make_encoder(chosen)) {}

  void run() {
    if (input.size() == 1) {
      succeeded = encoder->write(input.front().view(), mode, output);
      return;
    }
    std::string joined;
    joined.reserve(input_size);
    for (const Slice& piece : input) joined += piece.view();
    succeeded = encoder->write(joined, mode, output);
  }

  EncoderParams params;
  std::optional<ExternalBytes> history;
  std::unique_ptr<Encoder> encoder;
  std::vector<Slice> input;
  size_t input_size = 0;
  FlushMode mode = FlushMode::finish;
  std::string output;
  bool succeeded = false;
};

Compressor::Compressor(io::Loop& loop, io::ThreadPool& cpu, const spool::MemoryBudget& memory,
                       UsageTracker& histories, const EncoderParams& params, Callback on_change,
                       ClientKey client)
    : loop_(loop),
      cpu_(cpu),
      memory_(memory),
      histories_(histories),
      on_change_(on_change),
      client_(client),
      state_(std::make_shared<EncoderState>(params)),
      is_short_(params.size && *params.size <= kLargestShortBody) {}

bool Compressor::reserve(bool has_alternative) {
  if (!is_short_) return reserve_history();
  if (has_alternative ? memory_.is_plentiful() : !memory_.is_tight())
    rest_of_body_.emplace(*state_->params.size);
  return rest_of_body_.has_value();
}

bool Compressor::reserve_history() {
  if (state_->history) return true;
  state_->history.emplace(state_->params.state_size());
  histories_.set(share_, client_, 1);
  // Some room is kept for clients with far fewer histories than the heaviest.
  const bool is_light_client =
      may_preempt(histories_.largest()->amount(), UsageTracker::client_total(share_));
  if (is_light_client ? !memory_.is_tight() : memory_.is_plentiful()) return true;
  state_->history.reset();
  share_.release();
  return false;
}

size_t Compressor::room() const {
  if (rest_of_body_) return kLargestShortBody;
  const size_t frugal = is_short_ ? kLargestShortBody : kFrugalBatch;
  const size_t most = memory_.is_plentiful() ? 2 * kBulkSize : std::min(frugal, memory_.piece_size());
  return subtract_or_zero(most, input_.size() + on_pool_);
}

void Compressor::add(Slice bytes) {
  if (bytes.empty()) return;
  input_.append(std::move(bytes));
  if (rest_of_body_) rest_of_body_.emplace(subtract_or_zero(*state_->params.size, input_.size()));
  if (phase_ != Phase::gathering) return schedule();
  if (!gathering_.armed()) loop_.arm(gathering_, kLongestGathering);
  if (room() == 0) stop_gathering();
}

void Compressor::on_gathering_timeout() {
  const bool needs_whole_body = state_->params.coding == http::Coding::zstd && !reserve_history();
  if (!needs_whole_body || std::exchange(has_waited_longer_, true)) return stop_gathering();
  loop_.arm(gathering_, kLongestGatheringForZstd);
}

void Compressor::stop_gathering() {
  gathering_.cancel();
  if (phase_ == Phase::gathering) {
    rest_of_body_.reset();
    phase_ = Phase::open;
  }
  schedule();
}

void Compressor::end() {
  if (phase_ <= Phase::open) phase_ = Phase::ending;
  stop_gathering();
}

void Compressor::schedule() {
  const bool has_work = phase_ == Phase::ending || (phase_ == Phase::open && !input_.empty());
  if (has_work && !task_) loop_.defer(next_batch_);
}

// If the pool is full, a large body is compressed on the loop instead, one small batch in each turn.
void Compressor::run_batch() {
  if (input_.size() > kLargestOnLoop && start_on_pool()) return;
  input_.drop_front(load_batch(rest_of_body_ ? kLargestShortBody : kLargestOnLoop));
  state_->run();
  finish_batch(state_->succeeded);
}

bool Compressor::start_on_pool() {
  const size_t size = load_batch(kBulkSize);
  task_ = cpu_.submit(
      [state = state_] { state->run(); },
      [this](const std::exception_ptr& thrown) { finish_batch(!thrown && state_->succeeded); }, client_);
  if (!task_) return false;
  input_.drop_front(size);
  on_pool_ = size;
  return true;
}

// Puts up to `most` bytes of the backlog in the batch. They stay in input_, in case the pool refuses the
// task.
size_t Compressor::load_batch(size_t most) {
  const size_t size = std::min(most, input_.size());
  state_->input.clear();
  for (size_t loaded = 0; loaded < size;)
    loaded += state_->input.emplace_back(input_.slice_at(loaded, size - loaded)).size();
  state_->input_size = size;
  if (phase_ == Phase::ending && size == input_.size()) {
    state_->mode = FlushMode::finish;
  } else {
    state_->mode = reserve_history() ? FlushMode::keep_history : FlushMode::drop_history;
  }
  return size;
}

void Compressor::finish_batch(bool succeeded) {
  state_->input.clear();
  on_pool_ = 0;
  if (succeeded) {
    output_.append(std::exchange(state_->output, {}));
    if (state_->mode == FlushMode::finish) phase_ = Phase::finished;
  } else {
    phase_ = Phase::failed;
    has_unreported_failure_ = true;
  }
  schedule();
  const Callback on_change = on_change_;
  on_change();
}

}  // namespace proxyd::compress
