#include "handlers/compress/compressor.h"

#include <algorithm>
#include <vector>

namespace proxyd::compress {
namespace {

constexpr size_t kLargestOnLoop = 16 * kKiB;

}  // namespace

// Made and destroyed on the loop.
struct Compressor::Work {
  explicit Work(const Recipe& chosen) : recipe(chosen), state(chosen.state_size()) {}

  void run() {
    if (!encoder) encoder = make_encoder(recipe);
    const Then last = is_last ? Then::finish : Then::flush;
    succeeded = !input.empty() || encoder->write({}, last, output);
    for (const Slice& piece : input)
      succeeded =
          succeeded && encoder->write(piece.view(), &piece == &input.back() ? last : Then::more, output);
  }

  Recipe recipe;
  ExternalBytes state;
  std::unique_ptr<Encoder> encoder;
  std::vector<Slice> input;
  bool is_last = false;
  std::string output;
  bool succeeded = false;
};

Compressor::Compressor(io::Loop& loop, io::ThreadPool& cpu, const Recipe& recipe, Callback on_change,
                       ClientKey client)
    : loop_(loop), cpu_(cpu), on_change_(on_change), client_(client), work_(std::make_shared<Work>(recipe)) {}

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

// With the pool full, a large body goes on here, a small batch each turn.
void Compressor::run_batch() {
  if (input_.size() > kLargestOnLoop && start_on_pool()) return;
  input_.drop_front(load(kLargestOnLoop));
  work_->run();
  finish_batch(work_->succeeded);
}

bool Compressor::start_on_pool() {
  const size_t size = load(kBulkSize);
  task_ = cpu_.submit([work = work_] { work->run(); },
                      [this](const std::exception_ptr& thrown) { finish_batch(!thrown && work_->succeeded); },
                      client_);
  if (task_) input_.drop_front(size);
  return static_cast<bool>(task_);
}

// Shares the front of the backlog with the work, and leaves it there in case the pool refuses.
size_t Compressor::load(size_t most) {
  const size_t size = std::min(most, input_.size());
  work_->input.clear();
  for (size_t loaded = 0; loaded < size;)
    loaded += work_->input.emplace_back(input_.slice_at(loaded, size - loaded)).size();
  work_->is_last = phase_ == Phase::ending && size == input_.size();
  return size;
}

void Compressor::finish_batch(bool succeeded) {
  work_->input.clear();
  if (succeeded) {
    output_.append(std::exchange(work_->output, {}));
    if (work_->is_last) phase_ = Phase::finished;
  } else {
    phase_ = Phase::failed;
    failure_is_news_ = true;
  }
  schedule();
  const Callback on_change = on_change_;
  on_change();
}

}  // namespace proxyd::compress
