#pragma once

#include "services/spool/disk_budget.h"

namespace proxyd::spool {

// Reasons why a spool cannot use the disk. They are negative, so they can share a field with an errno.
inline constexpr int kOverBudget = -1;
inline constexpr int kOverClientsShare = -2;
inline constexpr int kFarEnoughAhead = -3;  // a download is too far ahead of its reader
inline constexpr int kEvicted = -4;         // the file was evicted for an address that held less
inline constexpr int kNoFolder = -5;

// The client address that a spool's file is counted against, and that address's limits.
struct SpoolCharge {
  os::IpAddress client;
  ByteSize limit = ByteSize::unlimited();
  ByteSize download_limit = ByteSize::unlimited();  // part of `limit`
};

// The owner of a DiskClaim.
class DiskUser {
 public:
  // What the file is still needed for, from least to most important.
  enum class Need : uint8_t {
    retry,  // the whole body has been read once
    request,
  };

  virtual Need need() const = 0;
  virtual const SpoolCharge& charge() const = 0;
  // Closes the file and releases the claim. It runs no callback before it returns.
  virtual void evict() = 0;

 protected:
  ~DiskUser() = default;
};

// The bytes of one spool file, as counted against `buffers.disk` and against its client's address.
class DiskClaim : public ListNode<DiskClaim> {
 public:
  DiskClaim(DiskBudget& budget, DiskUser& user, bool is_download)
      : budget_(budget), user_(user), is_download_(is_download) {}
  ~DiskClaim() { release(); }

  // Returns 0, or the reason why the claim cannot grow by `bytes`. After wait_for_budget(), it may grow by
  // more than `bytes`.
  int grow(uint64_t bytes);
  void shrink(uint64_t bytes);
  void release();
  // Exempts the file from eviction, because the client has been told that its body is accepted.
  void forbid_eviction();
  bool is_protected() const { return is_protected_; }

  // These two ask for files to be evicted from the address that uses the most disk. They return false if no
  // address uses more than this one. wait_for_budget() also reserves the freed space until the next grow() or
  // stop_waiting(), so that claims that are not waiting cannot take it.
  bool wait_for_budget(uint64_t bytes);
  bool wait_for_device();
  void stop_waiting();

  uint64_t size() const { return size_; }
  DiskUser& user() const { return user_; }

 private:
  int take(uint64_t bytes, bool was_waiting);
  int charge_address(uint64_t bytes);

  DiskBudget& budget_;
  DiskUser& user_;
  bool is_download_;
  bool is_protected_ = false;
  uint64_t size_ = 0;
  uint64_t awaited_ = 0;
  limits::Permit permit_;
  limits::Permit download_permit_;
  limits::Permit evictable_permit_;
};

}  // namespace proxyd::spool
