#include "balance/records.h"

#include "balance/publish.h"

namespace proxyd::balance {

RecordIndex Records::take() {
  const RecordIndex index =
      first_free_ != 0 ? std::exchange(first_free_, records_[first_free_].next) : ++last_used_;
  records_[index].sequence = ++last_sequence_;
  return index;
}

void Records::free(RecordIndex index) {
  publish(records_[index].owner, ipc::Owner::none);
  records_[index].next = std::exchange(first_free_, index);
}

void Records::free_those_of_the_dead(const ipc::Roster& roster) {
  first_free_ = 0;
  for (RecordIndex index = last_used_; index > 0; --index) {
    if (!roster.is_alive(records_[index].owner)) free(index);
  }
}

void Records::append(RecordList& list, RecordIndex index) {
  records_[index].previous = list.last;
  records_[index].next = 0;
  (list.empty() ? list.first : records_[list.last].next) = index;
  list.last = index;
}

void Records::unlink(RecordList& list, RecordIndex index) {
  const Record& record = records_[index];
  (record.previous == 0 ? list.first : records_[record.previous].next) = record.next;
  (record.next == 0 ? list.last : records_[record.next].previous) = record.previous;
}

}  // namespace proxyd::balance
