#include "handlers/jobs/store_thread.h"

#include "core/base/text.h"
#include "handlers/jobs/content.h"

namespace proxyd::jobs {
namespace {

using namespace std::chrono_literals;
using telemetry::Level;

constexpr size_t kMaxBatchOperations = 1024;
constexpr uint64_t kMaxBatchBytes = 32 * kMiB;
constexpr Duration kMaxWait = 10s;
// How long to wait for another process, such as the previous runner, to release the store.
constexpr Duration kLockTimeout = 5s;
constexpr Duration kLockPoll = 25ms;
constexpr Duration kMinReopenDelay = 100ms;
constexpr Duration kMaxReopenDelay = 1s;

constexpr std::string_view kNoResources = "the job runner lacks memory or threads";
constexpr std::string_view kVanished =
    "its keys have vanished from Redis, after a flush, an eviction or a restart; any jobs in them are lost";

void add_fingerprints(std::vector<Operation>& operations) {
  for (Operation& operation : operations) {
    auto* submit = std::get_if<op::Submit>(&operation);
    if (submit != nullptr && !submit->key.empty())
      submit->fingerprint = fingerprint_of(submit->request, submit->sent_target);
  }
}

}  // namespace

// Operations that run together on the store's thread, and their results.
struct StoreThread::Batch {
  // Destroys the store in `owner` if the batch fails or throws.
  void run(StorePtr& owner) {
    StorePtr store = std::move(owner);
    add_fingerprints(operations);
    replies = store->run(operations, settings);
    operations.clear();
    warnings = store->warnings();
    sync_defect = store->sync_defect();
    if (replies) owner = std::move(store);
  }

  StoreSettings settings;
  std::vector<Operation> operations;
  std::vector<JobApi::Done> callbacks;
  std::vector<std::string> warnings;
  ipc::SyncDefect sync_defect = ipc::SyncDefect::none;
  Result<std::vector<Reply>> replies = Error{std::string(kNoResources)};
};

StoreThread::StoreThread(io::Loop& loop, std::string queue, Open open, Callback on_change)
    : loop_(loop), queue_(std::move(queue)), open_(std::move(open)), on_change_(on_change) {
  loop_.defer(step_);
}

void StoreThread::perform(Operation operation, JobApi::Done done) {
  if (is_closing_) return refuse(std::move(done), error_for("its store is closed", JobApi::kQueueElsewhere));
  if (failure_) return refuse(std::move(done), *failure_);
  for (OperationQueue::Waiting& excess :
       waiting_.push({std::move(operation), std::move(done), loop_.unpaused_now()}))
    refuse(std::move(excess.done), error_for("too much is waiting for its store"));
  if (!overdue_.armed()) loop_.arm(overdue_, kMaxWait);
  loop_.defer(step_);
}

void StoreThread::close() {
  is_closing_ = true;
  loop_.defer(step_);
}

void StoreThread::step() {
  if (task_) return;
  if (is_open_ && !waiting_.empty()) return run_batch();
  if (is_closing_) return close_store();
  if (!is_open_ && !reopen_.armed()) open();
}

void StoreThread::run_on_thread(std::function<void()> work, std::function<void()> done) {
  const auto on_done = [this, done = std::move(done)](const std::exception_ptr& /*thrown*/) {
    done();
    loop_.defer(step_);
  };
  task_ = thread_.submit(std::move(work), on_done);
  if (!task_) on_done(nullptr);
}

void StoreThread::open() {
  const auto outcome = std::make_shared<Result<>>(Error{std::string(kNoResources)});
  run_on_thread(
      [this, outcome] {
        store_.reset();
        Result<StorePtr> opened = open_();
        if (opened) store_ = std::move(*opened);
        *outcome = opened ? Result<>() : opened.error();
      },
      [this, outcome] { on_opened(*outcome); });
}

void StoreThread::on_opened(const Result<>& opened) {
  if (opened || opened.error().code != EWOULDBLOCK) {
    locked_since_.reset();
  } else {
    locked_since_ = locked_since_.value_or(loop_.unpaused_now());
    if (loop_.unpaused_now() < *locked_since_ + kLockTimeout) {
      loop_.arm(reopen_, kLockPoll);
      return on_change_();
    }
  }
  if (!opened) return fail(opened.error());
  is_open_ = true;
  failure_.reset();
  on_change_();
}

void StoreThread::log_new_warnings(std::vector<std::string> warnings) {
  for (const std::string& warning : warnings) {
    if (std::ranges::find(logged_warnings_, warning) == logged_warnings_.end())
      telemetry::log(Level::warn, error_for(warning).message);
  }
  logged_warnings_ = std::move(warnings);
}

void StoreThread::run_batch() {
  const auto batch = std::make_shared<Batch>();
  batch->settings = settings_;
  for (uint64_t bytes = 0;
       !waiting_.empty() && batch->callbacks.size() < kMaxBatchOperations && bytes < kMaxBatchBytes;) {
    OperationQueue::Waiting next = waiting_.take_next();
    bytes += size_of(next.operation);
    batch->operations.push_back(std::move(next.operation));
    batch->callbacks.push_back(std::move(next.done));
  }
  run_on_thread([this, batch] { batch->run(store_); }, [this, batch] { on_batch_done(*batch); });
}

void StoreThread::on_batch_done(Batch& batch) {
  if (!batch.replies) {
    const Error error = error_for(batch.replies.error().message);
    for (JobApi::Done& done : batch.callbacks) refuse(std::move(done), error);
    return fail(batch.replies.error());
  }
  PROXYD_CHECK(batch.replies->size() == batch.callbacks.size());
  reopen_delay_ = {};
  sync_defect_ = batch.sync_defect;
  log_new_warnings(std::move(batch.warnings));
  if (!std::exchange(logged_cause_, {}).empty())
    telemetry::log(Level::info, error_for("its store is back").message);
  if (std::exchange(has_seen_queue_, true) && std::ranges::any_of(*batch.replies, &Reply::found_no_queue))
    telemetry::log(Level::error, error_for(kVanished).message);
  for (size_t index = 0; index < batch.callbacks.size(); ++index)
    batch.callbacks[index](std::move((*batch.replies)[index]));
}

void StoreThread::close_store() {
  reopen_.cancel();
  refuse_waiting(error_for("its store is closed", JobApi::kQueueElsewhere));
  if (!is_open_) return on_change_();
  run_on_thread([this] { store_.reset(); }, [this] { is_open_ = false; });
}

void StoreThread::fail(const Error& cause) {
  is_open_ = false;
  failure_ = error_for(cause.message);
  refuse_waiting(*failure_);
  reopen_delay_ = std::clamp(2 * reopen_delay_, kMinReopenDelay, kMaxReopenDelay);
  loop_.arm(reopen_, reopen_delay_);
  if (cause.message != logged_cause_ && failures_.admits(Level::error, loop_.now())) {
    logged_cause_ = cause.message;
    failures_.log(Level::error, error_for(concat("its store is unavailable: ", cause.message)).message);
  }
  on_change_();
}

void StoreThread::refuse(JobApi::Done done, Error error) {
  refused_.push_back({std::move(done), std::move(error)});
  loop_.defer(refusals_);
}

void StoreThread::refuse_waiting(const Error& error) {
  while (!waiting_.empty()) refuse(waiting_.take_oldest().done, error);
}

void StoreThread::refuse_overdue() {
  const Instant now = loop_.unpaused_now();
  while (!waiting_.empty() && now >= waiting_.oldest_since() + kMaxWait) {
    const Error error = error_for(concat("its store has been busy for ", kMaxWait / 1s, "s"));
    if (failures_.admits(Level::error, loop_.now())) failures_.log(Level::error, error.message);
    refuse(waiting_.take_oldest().done, error);
  }
  if (!waiting_.empty()) loop_.arm(overdue_, waiting_.oldest_since() + kMaxWait - now);
}

void StoreThread::send_refusals() {
  for (const Refusal& refusal : std::exchange(refused_, {})) refusal.done(refusal.error);
  if (is_closing_) loop_.defer(step_);
}

Error StoreThread::error_for(std::string_view cause, int code) const {
  return {concat("job queue ", queue_, ": ", cause), code};
}

}  // namespace proxyd::jobs
