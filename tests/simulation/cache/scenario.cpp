#include "simulation/cache/scenario.h"

#include "services/cache/cache.h"
#include "simulation/cache/cluster.h"
#include "simulation/cache/origin.h"

namespace proxyd::sim::caching {
namespace {

// This is far longer than all the timeouts together.
constexpr Duration kLongestRun = 30min;
constexpr size_t kMostTurns = 1'000'000;
// This is longer than any pause between the cache's chores.
constexpr Duration kRest = 300ms;

// Runs one seed, as waves of clients. Commands reach the workers during a wave, and pages age between two.
class Scenario : Pinned {
 public:
  explicit Scenario(World& world) : world_(world) {}

  void run() {
    for (size_t waves = world_.rng.between(2, 5); waves > 0; --waves) {
      send_wave();
      pass(world_.rng.up_to(world_.rng.pick({30ms, 300ms, 4000ms, 4000ms})));
      cluster_.audit_store();
      // An outage begins once the short lifetimes have ended.
      site_.is_down = false;
      if (plan_ != Plan::faulty || !world_.rng.one_in(4)) continue;
      pass(2500ms);
      site_.is_down = true;
    }
    while (pending_events_ > 0 || !std::ranges::all_of(visitors_, &Visitor::is_done))
      turn(kLongestRun, "a client is still waiting");
    world_.allow_only({});
    come_to_rest();
    // Only the next use of the store mends what a dead worker left.
    purge(cache::Purge::Kind::url, "example.test/unused", [](const Page& /*page*/) { return false; });
    come_to_rest();
    cluster_.audit_at_rest(address_);
    world_.require(block_bytes_in_use() == 0, block_bytes_in_use(), " bytes of buffers are still in use");
  }

 private:
  void turn(Duration timeout, std::string_view message) {
    world_.require(world_.age() < kLongestRun, message);
    world_.require(++turns_ < kMostTurns, "the loops spin, and ", message);
    cluster_.turn(timeout);
    for (const std::function<void()>& event : std::exchange(due_events_, {})) {
      --pending_events_;
      event();
    }
    if (kills_wanted_ > 0 && std::ranges::any_of(origins_, &Origin::is_mid_response) &&
        world_.rng.one_in(8)) {
      --kills_wanted_;
      world_.count_event("worker is killed while a body arrives");
      if (has_changes(plan_) && world_.rng.one_in(2)) site_.change(crowds_page_);
      cluster_.kill(cluster_.pick());
    }
  }

  void pass(Duration time) {
    for (const Instant end = world_.now() + time; world_.now() < end;)
      turn(end - world_.now(), "time stands still");
  }

  void come_to_rest() {
    for (Instant since = world_.now(); world_.now() < std::max(since, world_.pools_full_until) + kRest;) {
      turn(kRest, "the workers do not become idle");
      if (!cluster_.is_idle()) since = world_.now();
    }
  }

  // The event runs between turns, so it may destroy a worker.
  void within(Duration time, std::function<void()> event) {
    ++pending_events_;
    world_.after(world_.rng.up_to(time), [this, event = std::move(event)] { due_events_.push_back(event); });
  }

  void send_wave() {
    Rng& rng = world_.rng;
    const Duration spread = rng.pick({1ms, 30ms, 200ms});
    if (!site_.is_down) crowds_page_ = site_.pick_popular_page();
    for (size_t count = rng.between(2, 6); count > 0; --count) {
      std::vector<size_t> pages{crowds_page_};
      if (rng.one_in(4)) pages.insert(pages.begin(), site_.pick_popular_page());
      within(spread, [this, pages] { start_visitor(pages); });
    }
    if (is_crowded(plan_, world_))
      within(spread, [this] { start_visitor({site_.add_filler(), site_.add_filler()}); });
    if (plan_ == Plan::calm) return;
    for (size_t count = rng.between(0, 2); count > 0; --count) within(spread + 100ms, [this] { disturb(); });
    if (world_.allows(kWorkerStops) && kills_left_ > 0 && rng.one_in(2)) {
      --kills_left_;
      ++kills_wanted_;
    }
  }

  void start_visitor(std::vector<size_t> pages) {
    Cluster::Node& node = cluster_.pick();
    const std::string name = concat("client ", visitors_.size() + 1, " of worker ",
                                    ipc::worker_index_of(node.worker.local_worker().id()));
    visitors_.emplace_back(world_, site_, judge_, node.loop.connect_client(address_, name),
                           Visitor::Script{plan_, std::move(pages), node.fate});
  }

  TcpEnd start_origin() {
    auto [own, theirs] = TcpEnd::make_pair(world_, concat("server ", origins_.size() + 1));
    origins_.emplace_back(world_, site_, judge_, std::move(theirs));
    return own;
  }

  void disturb() {
    Rng& rng = world_.rng;
    if (rng.one_in(8)) {
      world_.count_event("worker drains");
      return cluster_.drain(cluster_.pick());
    }
    if (!has_changes(plan_)) return;
    if (rng.one_in(3)) {
      world_.count_event("workers reload");
      return cluster_.reload();
    }
    const size_t page = site_.pick_popular_page();
    if (rng.one_in(2)) site_.change(page);
    if (!rng.one_in(3)) purge_somehow(site_.pages[page]);
  }

  void purge_somehow(const Page& named) {
    using enum cache::Purge::Kind;
    switch (world_.rng.pick({url, prefix, tag, all})) {
      case url:
        return purge(url, concat(world_.rng.pick({"http://example.test", ""}), named.path),
                     [&named](const Page& page) { return page.path == named.path; });
      case prefix: return purge(prefix, concat("example.test", kLenientPath), &Page::is_lenient);
      case tag: return purge(tag, named.tag, [&named](const Page& page) { return page.tag == named.tag; });
      case all: return purge(all, "", [](const Page& /*page*/) { return true; });
    }
  }

  void purge(cache::Purge::Kind kind, const std::string& text, std::function<bool(const Page&)> names) {
    world_.trace("purge ", text, " begins");
    Judge::Purge& noted = judge_.begin_purge(std::move(names));
    const auto on_done = [this, &noted, text](const Result<>& result) {
      world_.trace("purge ", text, " ends ", result ? "" : result.error().message);
      if (result) noted.ended = site_.stamp();
    };
    Cluster::Node& node = cluster_.pick();
    node.loop.post([&node, on_done, order = *cache::Purge::parse(kind, text)] {
      node.worker.cache().purge(order, on_done);
    });
  }

  World& world_;
  const os::IpAddress address_ = *os::IpAddress::parse("192.0.2.1");
  Plan plan_ = draw_plan(world_);
  size_t turns_ = 0;
  size_t crowds_page_ = 0;
  size_t kills_left_ = 3;  // fewer than the times that a response is resumed
  size_t kills_wanted_ = 0;
  size_t pending_events_ = 0;
  std::vector<std::function<void()>> due_events_;
  Site site_{world_, plan_};
  Judge judge_{world_, plan_, site_};
  std::deque<Visitor> visitors_;
  std::deque<Origin> origins_;
  Cluster cluster_{world_, plan_, [this] { return start_origin(); }};
};

}  // namespace

void run_scenario(World& world) {
  world.has_running_date = true;
  // Only large bodies fill the smallest store.
  if (world.rng.one_in(3)) world.set_scale(world.rng.pick<size_t>({100'000, 300'000}));
  Scenario(world).run();
}

std::vector<std::string> required_events() {
  return {"cache says hit",
          "cache says collapsed",
          "cache says fwd-status=304",
          "cache says fwd=uri-miss",
          "cache says fwd=vary-miss",
          "cache says fwd=stale",
          "cache says detail=stale_while_revalidate",
          "cache says detail=stale_if_error",
          "cache says detail=private",
          "cache says detail=set_cookie",
          "cache says detail=credentials",
          "stored response gives 200",
          "stored response gives 206",
          "stored response gives 304",
          "stored response gives 416",
          "stored response gives HEAD",
          "response is shared without its cookie",
          "hit is compressed",
          "visit follows a purge",
          "visit follows an unsafe method",
          "visit is cut off",
          "client stalls",
          "client resets",
          "server truncates",
          "store evicts",
          "response is only on disk",
          "response outlasts its store",
          "workers reload",
          "worker drains",
          "worker is killed while a body arrives"};
}

}  // namespace proxyd::sim::caching
