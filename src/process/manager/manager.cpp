#include "process/manager/manager.h"

#include <nlohmann/json.hpp>

#include "services/telemetry/log.h"

namespace proxyd::manager {
namespace {

namespace notice = control::notice;
namespace order = control::order;

// A start or a reload waits this long for stored and local certificates to reach the workers.
constexpr Duration kCommitPatience = std::chrono::seconds(3);
// An exit waits this long for writes, and for the hook to remove its records.
constexpr Duration kExitPatience = std::chrono::seconds(2);
constexpr Duration kExitPoll = std::chrono::milliseconds(5);
constexpr Duration kFolderRequestInterval = std::chrono::seconds(1);

void switch_error_log(const os::SharedFd& error_log, config::LogLevel level) {
  telemetry::set_error_log(error_log ? std::move(*error_log) : os::Fd(), level);
}

}  // namespace

Manager::Manager(io::Loop& loop, ipc::LocalWorker& local_worker, os::Fd master,
                 std::optional<Error> startup_error)
    : loop_(loop),
      startup_error_(std::move(startup_error)),
      master_(loop, std::move(master), control::kOrderLimits, *this),
      health_(loop),
      supervision_(loop, local_worker),
      publisher_(loop, [this](std::string update) {
        send_notice(notice::Certificates{std::make_shared<const std::string>(std::move(update))});
      }) {}

void Manager::send_notice(const control::Notice& notice) { master_.send(control::encode_notice(notice)); }

void Manager::on_message(control::Message message) {
  auto order = control::decode_order(message);
  if (order) std::visit([this](auto& known) { this->handle(known); }, *order);
}

void Manager::on_closed(const Error& /*reason*/) {
  supervision_.start();
  stop();
}

void Manager::handle(order::Prepare& order) {
  const uint64_t attempt = order.attempt;
  handle(order::RollBack{});
  if (startup_error_) return send_notice(notice::Refused{attempt, startup_error_->message});
  if (order.descriptors_lost) return send_notice(notice::Refused{attempt, child::kNoDescriptors});
  preparation_.emplace(config_thread_, std::move(order));
  preparation_->start([this, attempt](const Result<>& built) {
    if (!built || !Storage::start_thread(store_thread_))
      return send_notice(
          notice::Refused{attempt, built ? "it cannot start a thread" : built.error().message});
    read_stored_certificates(attempt);
  });
}

// Another manager may still be in charge, so this only reads.
void Manager::read_stored_certificates(uint64_t attempt) {
  Prepared& prepared = prepared_.emplace(Prepared{preparation_->take_product(), storage_});
  const Settings& next = prepared.settings;
  const os::SharedFd& folder = preparation_->order().certificates_dir;
  if (!storage_ || !storage_->has_folder(folder))
    prepared.storage = std::make_shared<Storage>(store_thread_, folder, next.folder);
  const KnownCertificates managed = keeper_ ? keeper_->certificates() : KnownCertificates();
  std::vector<std::string> added;
  std::ranges::copy_if(next.names, back_inserter(added),
                       [&](const std::string& name) { return !managed.contains(name); });
  if (added.empty()) return send_notice(notice::Prepared{attempt});
  prepared.reading = prepared.storage->run(
      [added = std::move(added), directory = next.acme.directory,
       now = certificates::time_of(loop_.wall_time())](Store& store) -> Result<KnownCertificates> {
        KnownCertificates stored;
        for (const std::string& name : added) stored.emplace(name, store.peek({name, directory}, now));
        return stored;
      },
      std::bind_front(&Manager::on_stored_certificates, this, attempt));
}

void Manager::on_stored_certificates(uint64_t attempt, Result<KnownCertificates> stored) {
  if (!stored) return send_notice(notice::Refused{attempt, stored.error().message});
  std::vector<certificates::Entry> entries;
  for (const auto& [name, certificate] : *stored) {
    if (certificate) entries.push_back({.name = name, .issued = *certificate});
  }
  publisher_.publish_provisionally(std::move(entries));
  prepared_->stored = std::move(*stored);
  send_notice(notice::Prepared{attempt});
}

// Orders in progress go on, unless the folder, the account or the fleet has changed. Then they resume from
// the store.
void Manager::handle(const order::Commit& /*order*/) {
  PROXYD_CHECK(prepared_);
  KnownCertificates known = std::move(prepared_->stored);
  // The master may have given a new folder since this config was prepared.
  const bool keeps_storage = storage_ && (prepared_->storage == storage_ ||
                                          storage_->has_folder(preparation_->order().certificates_dir));
  if (!keeps_storage || prepared_->settings.account_digest != settings_.account_digest ||
      prepared_->settings.fleet != settings_.fleet)
    known.merge(retire_keeper());
  if (!keeps_storage) storage_ = prepared_->storage;
  settings_ = std::move(prepared_->settings);
  switch_error_log(preparation_->order().error_log, settings_.log_level);
  health_.set_threshold(settings_.slow_callback);
  resolver_.configure(settings_.name_servers);
  if (settings_.trust) network_.trust(settings_.trust);
  commit_delivery_.reset();
  loop_.arm(commit_deadline_, kCommitPatience);
  start_keeper(known);
  handle(order::RollBack{});
}

void Manager::handle(const order::RollBack& /*order*/) {
  prepared_.reset();
  preparation_.reset();
  reclaimer_.release_soon();
}

void Manager::handle(const order::Query& order) {
  const std::string& name = json::text(*order.details, "name");
  ManagedName* managed = order.topic == control::topic::kRenew && keeper_ ? keeper_->find(name) : nullptr;
  if (managed == nullptr)
    return send_notice(notice::Answer{order.id, Error{"the name is no longer managed"}});
  keeper_->renew(*managed, [this, id = order.id, name](const Result<Time>& expiry) {
    if (!expiry) return send_notice(notice::Answer{id, expiry.error()});
    send_notice(control::make_answer(
        id, Json::object({{"renewed", name}, {"not_after", certificates::format_time(*expiry)}})));
  });
}

void Manager::handle(const order::Reopen& order) {
  if (order.descriptors_lost) return send_notice(notice::Reopened{order.round, child::kNoDescriptors});
  if (preparation_) {
    preparation_->replace_logs({.error_log = order.error_log});  // for the commit that is about to come
  } else if (keeper_) {
    switch_error_log(order.error_log, settings_.log_level);
  }
  send_notice(notice::Reopened{order.round});
}

// The certificates that are in memory are written to the new folder.
void Manager::handle(const order::Folder& order) {
  if (!order.fd || !keeper_ || !storage_->needs_folder()) return;
  const KnownCertificates known = retire_keeper();
  storage_ = std::make_shared<Storage>(store_thread_, order.fd, settings_.folder);
  start_keeper(known);
}

KnownCertificates Manager::retire_keeper() {
  KnownCertificates known = keeper_ ? keeper_->certificates() : KnownCertificates();
  keeper_.reset();
  fleet_.reset();
  return known;
}

void Manager::start_keeper(const KnownCertificates& known) {
  if (!keeper_) {
    if (settings_.fleet) fleet_.emplace(loop_, fleet_thread_, *settings_.fleet, settings_.acme.directory);
    keeper_.emplace(
        Context{loop_, settings_, *storage_, network_, dns_hook_, publisher_, fleet_ ? &*fleet_ : nullptr},
        Callback::to<&Manager::on_keeper_change>(this));
  }
  keeper_->take_names(known);
}

void Manager::on_keeper_change() {
  if (commit_deadline_.armed() && !commit_delivery_ && keeper_->is_settled())
    commit_delivery_ = publisher_.when_delivered([this] { report_commit(); });
  if (loop_.now() < next_folder_request_) return;
  next_folder_request_ = loop_.now() + kFolderRequestInterval;
  if (storage_->needs_folder()) send_notice(notice::FolderFailed{});
}

void Manager::report_commit() {
  commit_deadline_.cancel();
  commit_delivery_.reset();
  send_notice(notice::Committed{});
}

void Manager::stop() {
  if (exit_deadline_) return;
  exit_deadline_ = loop_.now() + kExitPatience;
  handle(order::RollBack{});
  keeper_.reset();
  fleet_.reset();
  storage_.reset();
  exit_if_idle();
}

void Manager::exit_if_idle() {
  const bool is_idle = dns_hook_.is_idle() && store_thread_.queued() + store_thread_.busy() == 0;
  if (is_idle || loop_.now() >= *exit_deadline_) return loop_.stop();
  loop_.arm(exit_timer_, kExitPoll);
}

}  // namespace proxyd::manager
