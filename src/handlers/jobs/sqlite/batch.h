#pragma once

#include "handlers/jobs/sqlite/clock.h"
#include "handlers/jobs/sqlite/tables.h"
#include "handlers/jobs/store.h"

namespace proxyd::jobs::sqlite {

// Applies operations to the tables, all with the same timestamp. The caller holds the transaction.
class Batch {
 public:
  Batch(Tables& tables, StoreClock& clock, const StoreSettings& settings);

  Reply operator()(const op::Submit& submit);
  Reply operator()(const op::Get& get);
  Reply operator()(const op::Cancel& cancel);
  Reply operator()(const op::Renew& renew);
  Reply operator()(const op::EndLease& end_lease);
  Reply operator()(const op::Lease& lease);
  Reply operator()(const op::List& list);
  Reply operator()(const op::Retry& retry);
  Reply operator()(const op::Purge& purge);
  Reply operator()(const op::Maintain& maintain);

 private:
  std::optional<Row> leased(const Id& id, LeaseId lease);
  Outcome admit(const op::Submit& submit) const;
  bool has_room_for_answer(const Row& row, uint64_t size) const;
  void set_deadline(Row& row, WallTime deadline);
  void assign_turns(config::Priority priority);
  void requeue(Row& row, WallTime due);
  void requeue_untried(Row& row);
  void finish(Row& row, State state, const op::EndLease& end_lease);
  void retry_dead(Row& row);
  uint64_t remove_all(std::vector<Row> rows);
  Duration next_due();
  QueueStats stats();

  Tables& tables_;
  StoreClock& clock_;
  const StoreSettings& settings_;
  WallTime now_;
};

}  // namespace proxyd::jobs::sqlite
