#pragma once

#include "services/cache/file_writer.h"
#include "services/cache/reader.h"
#include "services/telemetry/cache_result.h"

namespace proxyd::cache {

class Store;

// A claim on a key, and then the storing of its response. Destroying an unfinished one hands the key on.
class Fill : Pinned {
 public:
  using Refusal = telemetry::CacheReason;

  // `claim` is from Store::claim(). `on_progress` is called when stored_size(), backlog() or is_over() has
  // changed by itself, and after reader() has said `wait`.
  Fill(Store& store, std::shared_ptr<Pin> claim, Callback on_progress, ClientKey client = 0);
  ~Fill() { end(State::ended); }

  // Publishes the head, with the variant that it turned out to have. `length` is the body's, if it is known.
  // A refusal ends the claim.
  Refusal begin(uint32_t selector, uint64_t variant, std::string head, std::optional<uint64_t> length);
  void append(Slice bytes);
  void finish();
  // Gives a stored response a new head, and ends the claim. Returns false if that response has gone.
  bool renew(const Version& stored, std::string_view head);
  // Ends the claim with no response. `ending` is one of the last three states.
  void end(State ending);
  // Lets the waiters go to another request. This one may still store its response.
  void step_aside();
  // Keeps later requests from finding the response. It is still stored for reader().
  void withdraw();

  bool is_over() const { return is_over_; }
  bool is_complete() const { return is_complete_; }
  // Why the response is not being stored after all.
  Refusal refusal() const { return refusal_; }
  // How much of the body reader() can give.
  uint64_t stored_size() const { return stored_size_; }
  size_t backlog() const { return writer_ ? writer_->backlog() : 0; }
  bool has_followers() const;
  Reader& reader() { return reader_; }

 private:
  const Record& shared() const { return table_[index_]; }
  Refusal publish(uint32_t selector, uint64_t variant, std::optional<uint64_t> length);
  void limit_variants();
  bool keep_for_followers(Refusal why);
  bool fall_back_on_memory();
  bool append_to_memory(std::string_view bytes);
  bool reserve_file(uint64_t body_size);
  void start_file();
  void on_written();
  void complete();
  void refuse(Refusal why);

  Store& store_;  // the pin keeps it alive
  Table& table_;
  std::shared_ptr<Pin> pin_;
  RecordIndex index_;
  Callback on_progress_;
  Reader reader_;
  std::string head_;
  uint64_t purges_checked_;
  uint64_t size_ = 0;
  uint64_t stored_size_ = 0;
  Refusal refusal_ = Refusal::none;
  bool has_all_ = false;
  bool has_disk_failed_ = false;
  bool is_over_ = false;
  bool is_complete_ = false;
  std::unique_ptr<FileWriter> writer_;  // only for a body that does not go in memory
};

}  // namespace proxyd::cache
