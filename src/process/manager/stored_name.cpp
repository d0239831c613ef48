#include "process/manager/stored_name.h"

#include "services/telemetry/log.h"

namespace proxyd::manager {
namespace {

constexpr std::chrono::seconds kStorageRetry{2};

}  // namespace

const Certificate* StoredName::own_certificate() const {
  return certificate_ && certificate_->file == place_.certificate_file() ? certificate_.get() : nullptr;
}

void StoredName::take_certificate(CertificatePtr certificate) {
  telemetry::log(telemetry::Level::info,
                 concat(own_certificate() != nullptr ? "renewed the" : "got a", " certificate for ",
                        place_.name, " from ", certificate->summary.issuer, ", valid until ",
                        certificates::format_time(certificate->summary.not_after)));
  record_ = record_.for_another_certificate(record_.renewal.successor(own_certificate(), context_.now()));
  certificate_ = std::move(certificate);
}

Storage::Handle StoredName::load(Then then) {
  return context_.storage.run([place = place_, known = certificate_,
                               now = context_.now()](Store& store) { return store.load(place, known, now); },
                              [this, then = std::move(then)](Result<Store::Name> loaded) {
                                note_outcome(loaded ? Result<>() : loaded.error());
                                if (loaded) {
                                  is_loaded_ = true;
                                  needs_saving_ = !loaded->is_stored;
                                  certificate_ = loaded->certificate;
                                  on_disk_ = loaded->is_stored ? certificate_ : nullptr;
                                  record_ = std::move(loaded->record);
                                }
                                then();
                              });
}

Storage::Handle StoredName::save_instead(NameRecord record, Then then) {
  needs_saving_ = false;
  const CertificatePtr own = own_certificate() != nullptr ? certificate_ : nullptr;
  if (own) record.serial = own->summary.serial;
  return context_.storage.run(
      [place = place_, record = std::move(record), own, is_new = own != on_disk_](Store& store) {
        const Result<> saved = own && (is_new || store.lacks(*own)) ? store.save(*own) : Result<>();
        return saved ? store.save(place, record) : saved;
      },
      [this, own, then = std::move(then)](const Result<>& saved) {
        if (saved) on_disk_ = own;
        if (!saved) needs_saving_ = true;
        note_outcome(saved);
        then();
      });
}

Storage::Handle StoredName::sign_locally(Then then) {
  return context_.storage.run(
      [place = place_, now = context_.now()](Store& store) { return store.sign_locally(place, now); },
      [this, then = std::move(then)](const Result<CertificatePtr>& made) {
        note_outcome(made ? Result<>() : made.error());
        if (made) take_certificate(*made);
        then();
      });
}

void StoredName::note_outcome(const Result<>& outcome) {
  if (outcome) return failure_.reset();
  const Problem problem = Failure::of_storage(outcome.error()).problem;
  if (!failure_ || failure_->problem != problem) {
    telemetry::log(telemetry::Level::error,
                   concat("cannot keep a certificate for ", place_.name, ": ", problem.text()));
  }
  failure_ = {problem, failure_ ? failure_->failures + 1 : 1, context_.now() + kStorageRetry};
}

}  // namespace proxyd::manager
