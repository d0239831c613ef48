#pragma once

#include "handlers/cache/cache_context.h"
#include "handlers/compress/compressor.h"
#include "request/worker_context.h"
#include "services/cache/fill.h"

namespace proxyd::cache {

// Compresses a stored response into another entry of the store. No client sets its pace, or can end it.
class EncodingJob final : public BackgroundWork {
 public:
  struct Order {
    std::shared_ptr<Store> store;
    std::shared_ptr<Pin> source;
    std::shared_ptr<Pin> claim;
    uint64_t marker;  // is set if the result cannot be stored
    std::string head;
    compress::EncoderParams params;
    ClientKey client;
  };

  static bool may_start(const CacheContext& context) { return context.encodings < kMostAtOnce; }
  // Returns false if there is no memory for it now.
  static bool start(request::WorkerContext& worker, CacheContext& context, Order order);

  void drop() override;
  bool is_needed() const override { return false; }

 private:
  static constexpr size_t kMostAtOnce = 16;

  EncodingJob(request::WorkerContext& worker, CacheContext& context, Order& order);

  void advance_soon() { loop_.defer(advance_); }
  void advance();
  void feed();

  io::Loop& loop_;
  CacheContext& context_;
  std::shared_ptr<Store> store_;
  uint64_t marker_;
  Reader source_{Callback::to<&EncodingJob::advance_soon>(this)};
  Fill fill_;
  std::optional<compress::Compressor> compressor_;
  uint64_t offset_ = 0;
  bool has_read_all_ = false;
  io::Deferred advance_{Callback::to<&EncodingJob::advance>(this)};
};

}  // namespace proxyd::cache
