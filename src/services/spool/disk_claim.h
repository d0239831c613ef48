#pragma once

#include "services/spool/disk_budget.h"

namespace proxyd::spool {

// Why a spool cannot use the disk, where an errno would stand.
inline constexpr int kOverBudget = -1;
inline constexpr int kOverClientsShare = -2;
inline constexpr int kFarEnoughAhead = -3;  // of a download's reader
inline constexpr int kGaveWay = -4;         // to an address that held less
inline constexpr int kNoFolder = -5;

// Whose files a spool's file counts among, and that address's limits.
struct SpoolCharge {
  os::IpAddress client;
  ByteSize limit = ByteSize::unlimited();
  ByteSize download_limit = ByteSize::unlimited();  // part of `limit`
};

// The owner of a DiskClaim.
class DiskUser {
 public:
  // What its file is still needed for, from the least to the most.
  enum class Need : uint8_t {
    retry,  // all of it has been read once
    request,
  };

  virtual Need need() const = 0;
  virtual const SpoolCharge& charge() const = 0;
  // Releases the claim, and calls nobody before it returns.
  virtual void give_way() = 0;

 protected:
  ~DiskUser() = default;
};

// The bytes of one spool file, as counted against `buffers.disk` and against its client's address.
class DiskClaim : public ListNode<DiskClaim> {
 public:
  DiskClaim(DiskBudget& budget, DiskUser& user, bool is_download)
      : budget_(budget), user_(user), is_download_(is_download) {}
  ~DiskClaim() { release(); }

  // 0, or why it may not grow by `bytes`. After a wait, it may grow by more.
  int grow(uint64_t bytes);
  void shrink(uint64_t bytes);
  void release();
  // The client has been told that the body is accepted, so it never gives way.
  void promise();
  bool is_promised() const { return is_promised_; }

  // Each has the address that holds most give way, and is false if no address holds more than this one.
  // The first keeps that room from those who are not waiting, until the next grow() or stop_waiting().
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
  bool is_promised_ = false;
  uint64_t size_ = 0;
  uint64_t awaited_ = 0;
  limits::Permit permit_;
  limits::Permit download_permit_;
  limits::Permit evictable_permit_;
};

}  // namespace proxyd::spool
