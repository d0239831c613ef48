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
  log_arrival(*certificate, certificate->summary.issuer);
  const Time lowest_rank = own_certificate() != nullptr ? rank() + Period(1) : Time();
  record_ = record_.for_another_certificate(record_.renewal.successor(own_certificate(), context_.now()));
  if (lowest_rank > context_.now()) record_.rank = lowest_rank;
  certificate_ = std::move(certificate);
}

void StoredName::adopt_certificate(CertificatePtr certificate, Time rank, uint32_t hasty_renewals) {
  log_arrival(*certificate, "the fleet");
  record_ = record_.for_another_certificate(
      {.obtained_at = std::min(rank, context_.now()), .hasty_renewals = hasty_renewals});
  record_.rank = rank;
  record_.is_adopted = true;
  certificate_ = std::move(certificate);
  note_change();
}

// A certificate that an operator has put in the folder has no record.
Time StoredName::rank() const {
  if (record_.rank != Time()) return record_.rank;
  return record_.renewal.obtained_at != Time() ? record_.renewal.obtained_at
                                               : certificate_->summary.not_before;
}

void StoredName::log_arrival(const Certificate& certificate, std::string_view source) const {
  telemetry::log(
      telemetry::Level::info,
      concat(own_certificate() != nullptr ? "renewed the" : "got a", " certificate for ", place_.name,
             " from ", source, ", valid until ", certificates::format_time(certificate.summary.not_after)));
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
