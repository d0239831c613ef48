#include "services/balance/record_table.h"

#include "services/balance/publish.h"

namespace proxyd::balance {

RecordIndex RecordTable::take() {
  const RecordIndex index =
      first_free_ != 0 ? std::exchange(first_free_, records_[first_free_].in_list.next) : ++last_used_;
  records_[index].sequence = ++last_sequence_;
  return index;
}

void RecordTable::free(RecordIndex index) {
  publish(records_[index].owner, ipc::WorkerId::none);
  records_[index].in_list.next = std::exchange(first_free_, index);
}

void RecordTable::free_orphans(const ipc::WorkerTable& worker_table) {
  first_free_ = 0;
  for (RecordIndex index = last_used_; index > 0; --index) {
    if (!worker_table.is_alive(records_[index].owner)) free(index);
  }
}

RecordIndex RecordTable::find_first(const IndexList& list, IndexLinks SlotRecord::*links,
                                    const RecordFilter& accepts) const {
  RecordIndex index = list.first;
  while (index != 0 && !accepts(records_[index])) index = (records_[index].*links).next;
  return index;
}

RecordIndex RecordTable::find_last(const IndexList& list, IndexLinks SlotRecord::*links,
                                   const RecordFilter& accepts) const {
  RecordIndex index = list.last;
  while (index != 0 && !accepts(records_[index])) index = (records_[index].*links).previous;
  return index;
}

}  // namespace proxyd::balance
