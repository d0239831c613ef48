#pragma once

#include <functional>
#include <optional>

#include "process/manager/context.h"

namespace proxyd::manager {

// Something that keeps a name from being ordered, though the name is not at fault.
struct Obstacle {
  Problem problem;
  uint32_t failures = 0;
  std::optional<Time> next_attempt;
  bool operator==(const Obstacle&) const = default;
};

// One name's certificate and record, in memory, and the work of keeping them in the store. Each operation
// calls `then` when it ends, whether or not it worked, unless its handle has been dropped.
class StoredName : Pinned {
 public:
  using Then = std::function<void()>;

  // `known` is a certificate for the name that is already in memory, or null.
  StoredName(const Context& context, const std::string& name, CertificatePtr known)
      : context_(context), place_(name, context.settings.acme.directory), certificate_(std::move(known)) {}

  const Place& place() const { return place_; }
  // It may be null, expired, or from the authority that an earlier config named.
  const CertificatePtr& certificate() const { return certificate_; }
  // Null unless the certificate is from the name's present authority.
  const Certificate* own_certificate() const;
  bool has_valid_certificate() const { return certificate_ && !certificate_->has_expired(context_.now()); }
  NameRecord& record() { return record_; }
  const NameRecord& record() const { return record_; }
  // Also forgets the order and the failures that led to it.
  void take_certificate(CertificatePtr certificate);
  // The same, for one that another daemon ordered.
  void adopt_certificate(CertificatePtr certificate, Time rank, uint32_t hasty_renewals);
  // Of own_certificate(), which must exist. See NameRecord.
  Time rank() const;

  bool is_loaded() const { return is_loaded_; }
  void note_change() { needs_saving_ = true; }
  bool needs_saving() const { return needs_saving_; }
  // Set if the last operation failed.
  const std::optional<Obstacle>& failure() const { return failure_; }

  [[nodiscard]] Storage::Handle load(Then then);
  [[nodiscard]] Storage::Handle save(Then then) { return save_instead(record_, std::move(then)); }
  [[nodiscard]] Storage::Handle save_instead(NameRecord record, Then then);
  // Calls take_certificate() with a new one from the local authority.
  [[nodiscard]] Storage::Handle sign_locally(Then then);

 private:
  void log_arrival(const Certificate& certificate, std::string_view source) const;
  void note_outcome(const Result<>& outcome);

  const Context& context_;
  Place place_;
  CertificatePtr certificate_;
  CertificatePtr on_disk_;  // the last that is known to have been written
  NameRecord record_;
  bool is_loaded_ = false;
  bool needs_saving_ = false;
  std::optional<Obstacle> failure_;
};

}  // namespace proxyd::manager
