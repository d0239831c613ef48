#pragma once

#include <gtest/gtest.h>

#include <random>

#include "services/cache/fill.h"
#include "support/cache_audit.h"
#include "support/cache_rig.h"

namespace proxyd::cache {

using test::CacheHost;
using test::CacheWorker;

// These tests ask again after each turn, so they need no callback.
inline Callback no_callback() {
  static struct Nobody {
    void listen() {}
  } nobody;
  return Callback::to<&Nobody::listen>(&nobody);
}

// Up to 1 MiB of bytes, which differ for each seed.
inline std::string_view body_of(uint64_t seed, size_t size) {
  static const std::string noise = [] {
    std::vector<uint64_t> words(2 * kMiB / sizeof(uint64_t));
    std::ranges::generate(words, std::mt19937_64(1));
    return std::string(reinterpret_cast<const char*>(words.data()), 2 * kMiB);
  }();
  return std::string_view(noise).substr(seed * 7919 % kMiB, size);
}

inline std::string path_of(uint64_t page) { return concat("/page/", page); }

inline Key key_of(const Store& store, uint64_t page) {
  return {.hash = store.hash(path_of(page)), .url = store.hash(Url{"example.test", path_of(page)})};
}

// Looks at a store from outside, as a worker of its own.
class Inspector : Table::Observer {
 public:
  Inspector(CacheHost& host, uint32_t epoch)
      : host_(host),
        local_worker_(host.master.segment, host.master.add_worker(9)),
        area_(std::move(*Area::map(local_worker_, epoch, host.settings.memory))) {}
  virtual ~Inspector() = default;

  std::string find_flaw() const { return test::CacheAudit(table.layout).find_flaw(); }
  std::string find_flaw_at_rest() const {
    return test::CacheAudit(table.layout).find_flaw_at_rest(host_.folder.path());
  }

 private:
  void on_table_changed() override {}
  void on_pinned_record_changed() override {}

  CacheHost& host_;
  ipc::LocalWorker local_worker_;
  std::unique_ptr<Area> area_;

 public:
  Table table{area_->memory(), host_.settings.disk.bytes > 0, local_worker_, *this};
};

}  // namespace proxyd::cache
