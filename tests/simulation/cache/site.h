#pragma once

#include <deque>

#include "simulation/cache/plan.h"
#include "simulation/message.h"

namespace proxyd::sim::caching {

// What a page says of caching.
enum class Policy : uint8_t {
  max_age,
  must_revalidate,
  no_cache,
  public_with_cookie,
  unstated,  // it is personal for a user who has logged in
  // The others are always personal.
  is_private,
  no_store,
  own_cookie,
};

struct Page {
  bool is_lenient() const { return path.starts_with(kLenientPath); }

  std::string path;
  std::string tag;
  Policy policy{};
  std::chrono::seconds lifetime{};
  std::optional<std::chrono::seconds> stale_while_revalidate;
  std::optional<std::chrono::seconds> stale_if_error;
  bool has_etag = false;
  bool varies = false;
  MessageReader::Framing framing{};
  size_t version = 0;
};

// One request of a client.
struct Visit {
  size_t id = 0;
  size_t page = 0;
  std::string_view method;
  size_t language = 0;
  size_t user = 0;  // 0 for one who has no cookie
  bool accepts_gzip = false;
  std::string range;  // such as "5-9" or "-20"
  std::string etag;   // for If-None-Match
  Instant opened_at;
  uint64_t stamp = 0;
};

// One response of the application, with the body that a 200 would have. Its head names it in X-Edition.
struct Edition {
  bool is_personal() const {
    return page.policy > Policy::unstated || (page.policy == Policy::unstated && visit.user != 0);
  }
  bool sets_cookie() const {
    return page.policy == Policy::public_with_cookie || page.policy == Policy::own_cookie;
  }

  size_t number = 0;
  Page page;  // as it was then
  const Visit& visit;
  std::string_view body;
  std::string etag;
  Instant made_at;
  std::optional<Instant> head_read_at;  // by proxyd
  bool is_fetch = false;                // it answers a GET that has no range
  uint64_t stamp = 0;
};

// The application's pages, and the record of all that was asked and answered.
class Site : Pinned {
 public:
  Site(World& world, Plan plan);

  // A number that orders events, since several may have the same time.
  uint64_t stamp() { return ++stamps_; }
  // One of the few pages that crowds ask for.
  size_t pick_popular_page() { return world_.rng.between(0, popular_pages_ - 1); }
  // A large page that is asked for once, and pushes others out.
  size_t add_filler();
  void change(size_t page);

  const Visit& open_visit(size_t page);
  Edition& publish(const Visit& visit);

  bool is_down = false;
  std::deque<Page> pages;
  std::deque<Visit> visits;
  std::deque<Edition> editions;

 private:
  void add_page();
  Policy draw_policy();
  Edition make_edition(const Visit& visit) const;

  World& world_;
  Plan plan_;
  size_t popular_pages_ = world_.rng.between(1, 3);
  uint64_t salt_ = world_.rng.next();
  uint64_t stamps_ = 0;
};

// The offset and size that a Visit's range stands for. The size is 0 if the body has no such bytes.
std::pair<size_t, size_t> resolve_range(std::string_view range, size_t body_size);

}  // namespace proxyd::sim::caching
