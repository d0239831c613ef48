#pragma once

#include <cstring>

#include "services/cache/checksum.h"
#include "services/cache/support.h"

namespace proxyd::cache {

// Uses a store in every way, with several fills and reads in progress at once. Each head says what its body
// is, so any process can check any response. It aborts on a wrong byte.
class RandomUser : Pinned {
 public:
  static constexpr uint64_t kPages = 48;

  RandomUser(CacheWorker& worker, uint64_t seed) : worker_(worker), store_(worker.store()), random_(seed) {}

  void act() {
    const uint64_t choice = below(1000);
    if (choice < 450) return advance(writers_[below(writers_.size())]);
    if (choice < 900) return advance(readers_[below(readers_.size())]);
    if (choice < 985) return worker_.turn();
    if (choice < 999) return store_.purger().invalidate({"example.test", path_of(below(kPages))});
    if (below(4) == 0) store_.purger().purge({}, nullptr);
  }

  // Reads all that is stored, to the end.
  void read_everything() {
    for (uint64_t page = 0; page < kPages; ++page) {
      for (const uint64_t variant : {0, 1, 2}) {
        std::unique_ptr<Reading> reading;
        open(reading, page, variant);
        while (reading) {
          if (!advance_reading(reading)) worker_.turn();
        }
      }
    }
  }

  size_t bodies_stored = 0;
  size_t bodies_read = 0;
  size_t heads_renewed = 0;

 private:
  // The start of a head. A renewal changes only the padding that follows.
  struct Label {
    static Label in(std::string_view head) {
      Label label{};
      PROXYD_CHECK(head.size() >= sizeof(label));
      std::memcpy(&label, head.data(), sizeof(label));
      const std::string_view padding = head.substr(sizeof(label));
      PROXYD_CHECK(padding == body_of(padding.size(), padding.size()));
      return label;
    }
    std::string_view body() const { return body_of(seed, size); }

    uint64_t page;
    uint64_t variant;  // 0 for a response that does not vary
    uint64_t seed;
    uint64_t size;
  };
  struct Writing {
    std::optional<Fill> fill;
    Label label{};
    std::optional<std::pair<Version, Label>> stale;
    std::optional<size_t> written;  // nothing before the head
  };
  struct Reading {
    Reader reader{no_callback()};
    uint64_t page = 0;
    uint64_t variant = 0;
    uint64_t offset = 0;
  };

  uint64_t below(uint64_t limit) { return random_() % limit; }
  uint64_t draw_variant(uint64_t page) { return page % 4 == 0 ? below(3) : 0; }
  Key key_for(uint64_t page, uint64_t variant) const {
    Key key = key_of(store_, page);
    key.selector = variant == 0 ? 0 : 1;
    key.variant = variant;
    return key;
  }
  std::string draw_head(const Label& label) {
    const size_t padding = below(3 * kBlockSize);
    return concat(bytes_of(label), body_of(padding, padding));
  }

  void claim(std::unique_ptr<Writing>& writing) {
    const uint64_t page = below(kPages);
    const uint64_t variant = draw_variant(page);
    const uint64_t largest = std::array<uint64_t, 4>{2 * kBlockSize, 20'000, 80'000, 200'000}[below(4)];
    Reader reader(no_callback());
    std::optional<std::pair<Version, Label>> stale;
    Key key = key_for(page, variant);
    const Store::Lookup lookup = store_.find(key, {}, reader);
    if (lookup.kind == Store::Lookup::Kind::varies) key.selector = lookup.selector;
    if (lookup.kind == Store::Lookup::Kind::opened && reader.load_head() == Progress::ready)
      stale = {reader.version(), Label::in(reader.head())};
    Store::Turn turn = store_.claim(key, reader.version(), Store::Company::shared);
    if (turn.kind != Store::Turn::Kind::claimed) return;
    writing = std::make_unique<Writing>();
    writing->fill.emplace(store_, std::move(turn.pin), no_callback());
    writing->label = {page, variant, random_(), below(largest)};
    writing->stale = stale;
  }

  void advance(std::unique_ptr<Writing>& writing) {
    if (!writing) return claim(writing);
    Fill& fill = *writing->fill;
    const Label& label = writing->label;
    if (fill.is_over() || below(40) == 0) {
      bodies_stored += fill.is_complete() ? 1 : 0;
      return writing.reset();
    }
    if (!writing->written && writing->stale && below(3) == 0) {
      heads_renewed += fill.renew(writing->stale->first, draw_head(writing->stale->second)) ? 1 : 0;
    } else if (!writing->written) {
      const std::optional<uint64_t> length = below(2) == 0 ? std::optional(label.size) : std::nullopt;
      fill.begin(key_for(label.page, label.variant).selector, label.variant, draw_head(label), length);
      writing->written = 0;
    } else if (*writing->written < label.size) {
      const std::string_view piece = label.body().substr(*writing->written, 1 + below(60'000));
      *writing->written += piece.size();
      fill.append(Slice::copy_of(piece));
    } else if ((*writing->written)++ == label.size) {
      fill.finish();
    }
  }

  void open(std::unique_ptr<Reading>& reading, uint64_t page, uint64_t variant) {
    reading = std::make_unique<Reading>();
    reading->page = page;
    reading->variant = variant;
    const Store::Lookup lookup =
        store_.find(key_for(page, variant), {.largest_copy = below(2) * 32 * kKiB}, reading->reader);
    if (lookup.kind != Store::Lookup::Kind::opened) reading.reset();
  }

  void advance(std::unique_ptr<Reading>& reading) {
    if (!reading) {
      const uint64_t page = below(kPages);
      return open(reading, page, draw_variant(page));
    }
    if (below(100) == 0) store_.remove(reading->reader.version());
    below(40) == 0 ? reading.reset() : void(advance_reading(reading));
  }

  // Returns false if the reader must wait.
  bool advance_reading(std::unique_ptr<Reading>& reading) {
    const Progress progress = reading->reader.load_head();
    if (progress == Progress::lost) reading.reset();
    if (progress != Progress::ready) return progress == Progress::lost;
    const Label label = Label::in(reading->reader.head());
    PROXYD_CHECK(label.page == reading->page && label.variant == reading->variant);
    const Read read = reading->reader.read(reading->offset, 1 + below(60'000));
    if (read.kind == Read::Kind::wait) return false;
    PROXYD_CHECK(read.bytes.view() == label.body().substr(reading->offset, read.bytes.size()));
    reading->offset += read.bytes.size();
    if (read.kind == Read::Kind::end) {
      PROXYD_CHECK(reading->offset == label.size);
      ++bodies_read;
    }
    if (read.kind != Read::Kind::data) reading.reset();
    return true;
  }

  CacheWorker& worker_;
  Store& store_;
  std::mt19937_64 random_;
  std::array<std::unique_ptr<Writing>, 4> writers_;
  std::array<std::unique_ptr<Reading>, 6> readers_;
};

}  // namespace proxyd::cache
