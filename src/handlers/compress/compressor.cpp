#include "handlers/compress/compressor.h"

#include <algorithm>
#include <vector>

namespace proxyd::compress {
namespace {

constexpr size_t kLargestOnLoop = 16 * kKiB;

}  // namespace

// The encoder and its current batch. A pool thread may run it, but the loop creates and destroys it.
struct Compressor::EncoderState {
  explicit EncoderState(const EncoderParams& chosen) : params(chosen), memory(chosen.state_size()) {}

  void run() {
    if (!encoder) encoder = make_encoder(params);
    const FlushMode last = is_last ? FlushMode::finish : FlushMode::flush;
    succeeded = !input.empty() || encoder->write({}, last, output);
    for (const Slice& piece : input)
      succeeded =
          succeeded && encoder->write(piece.view(), &piece == &input.back() ? last : FlushMode::none, output);
  }

  EncoderParams params;
  ExternalBytes memory;
  std::unique_ptr<Encoder> encoder;
  std::vector<Slice> input;
  bool is_last = false;
  std::string output;
  bool succeeded = false;
};

Compressor::Compressor(io::Loop& loop, io::ThreadPool& cpu, const EncoderParams& params, Callback on_change,
                       ClientKey client)
    : loop_(loop),
      cpu_(cpu),
      on_change_(on_change),
      client_(client),
      state_(std::make_shared<EncoderState>(params)) {}

void Compressor::add(Slice bytes) {
  if (bytes.empty()) return;
  input_.append(std::move(bytes));
  schedule();
}

void Compressor::end() {
  if (phase_ == Phase::open) phase_ = Phase::ending;
  schedule();
}

void Compressor::schedule() {
  const bool has_work = phase_ == Phase::ending || (phase_ == Phase::open && !input_.empty());
  if (has_work && !task_) loop_.defer(next_batch_);
}

// If the pool is full, a large body is compressed on the loop instead, one small batch in each turn.
void Compressor::run_batch() {
  if (input_.size() > kLargestOnLoop && start_on_pool()) return;
  input_.drop_front(load_batch(kLargestOnLoop));
  state_->run();
  finish_batch(state_->succeeded);
}

bool Compressor::start_on_pool() {
  const size_t size = load_batch(kBulkSize);
  task_ = cpu_.submit(
      [state = state_] { state->run(); },
      [this](const std::exception_ptr& thrown) { finish_batch(!thrown && state_->succeeded); }, client_);
  if (task_) input_.drop_front(size);
  return static_cast<bool>(task_);
}

// Puts up to `most` bytes of the backlog in the batch. They stay in input_, in case the pool refuses the
// task.
size_t Compressor::load_batch(size_t most) {
  const size_t size = std::min(most, input_.size());
  state_->input.clear();
  for (size_t loaded = 0; loaded < size;)
    loaded += state_->input.emplace_back(input_.slice_at(loaded, size - loaded)).size();
  state_->is_last = phase_ == Phase::ending && size == input_.size();
  return size;
}

void Compressor::finish_batch(bool succeeded) {
  state_->input.clear();
  if (succeeded) {
    output_.append(std::exchange(state_->output, {}));
    if (state_->is_last) phase_ = Phase::finished;
  } else {
    phase_ = Phase::failed;
    has_unreported_failure_ = true;
  }
  schedule();
  const Callback on_change = on_change_;
  on_change();
}

}  // namespace proxyd::compress
