#include "simulation/cache/site.h"

#include "simulation/content.h"

namespace proxyd::sim::caching {

Site::Site(World& world, Plan plan) : world_(world), plan_(plan) {
  while (pages.size() < popular_pages_) add_page();
}

Policy Site::draw_policy() {
  using enum Policy;
  if (world_.rng.one_in(2)) return max_age;
  return world_.rng.pick({must_revalidate, no_cache, public_with_cookie, public_with_cookie, unstated,
                          unstated, is_private, no_store, own_cookie});
}

void Site::add_page() {
  using Framing = MessageReader::Framing;
  Rng& rng = world_.rng;
  Page& page = pages.emplace_back();
  page.path = concat(rng.one_in(2) ? kLenientPath : "/plain/", pages.size() - 1);
  page.tag = concat("tag-", rng.between(0, 1));
  page.policy = draw_policy();
  page.lifetime = rng.pick({2s, 2s, 3s, 3600s});
  if (rng.one_in(4)) page.stale_while_revalidate = rng.pick({0s, 2s});
  if (rng.one_in(2)) page.stale_if_error = rng.pick({0s, 2s, 5s});
  page.has_etag = rng.one_in(2);
  page.varies = rng.one_in(3);
  page.framing = rng.one_in(16) ? Framing::close : rng.pick({Framing::length, Framing::chunks});
}

size_t Site::add_filler() {
  add_page();
  pages.back().policy = Policy::max_age;
  return pages.size() - 1;
}

void Site::change(size_t page) {
  Page& changed = pages[page];
  world_.trace(changed.path, " changes");
  ++changed.version;
  if (world_.rng.one_in(4)) changed.policy = draw_policy();
  if (world_.rng.one_in(8)) changed.varies = !changed.varies;
}

const Visit& Site::open_visit(size_t page) {
  Rng& rng = world_.rng;
  Visit& visit = visits.emplace_back(Visit{.id = visits.size(), .page = page, .opened_at = world_.now()});
  visit.stamp = stamp();
  visit.method = rng.one_in(12) ? "HEAD" : "GET";
  if (has_changes(plan_) && rng.one_in(16)) visit.method = rng.pick({"POST", "DELETE"});
  visit.language = rng.between(0, 1);
  if (rng.one_in(4)) visit.user = rng.between(1, 2);
  visit.accepts_gzip = rng.one_in(4);
  if (visit.method != "GET") return visit;
  if (rng.one_in(6)) {
    const size_t first = rng.between(1, world_.scale() / 2);
    visit.range = rng.one_in(3) ? concat('-', first) : concat(first, '-', first + world_.body_size());
  }
  if (rng.one_in(8)) visit.etag = make_edition(visit).etag;
  return visit;
}

// The size often stays the same from one version to the next, so that it does not give a splice away.
Edition Site::make_edition(const Visit& visit) const {
  Edition edition{editions.size(), pages[visit.page], visit};
  const Page& page = edition.page;
  const size_t variant =
      (page.varies ? 1 + visit.language : 0) + (edition.is_personal() ? 4 + 4 * visit.user : 0);
  Rng of_size(salt_ + (visit.page << 32U) + page.version / 2);
  Rng of_bytes(~salt_ + (visit.page << 32U) + (page.version << 8U) + variant);
  const size_t least = visit.page < popular_pages_ ? 1 : world_.scale() / 2;
  const size_t size = of_size.one_in(16) ? 0 : of_size.between(least, world_.scale());
  edition.body = noise().substr(of_bytes.between(0, noise().size() - size), size);
  if (page.has_etag) edition.etag = concat('"', page.version, '-', variant, '"');
  return edition;
}

Edition& Site::publish(const Visit& visit) {
  Edition& edition = editions.emplace_back(make_edition(visit));
  edition.made_at = world_.now();
  edition.stamp = stamp();
  return edition;
}

std::pair<size_t, size_t> resolve_range(std::string_view range, size_t body_size) {
  const size_t dash = range.find('-');
  const size_t second = to_number(range.substr(dash + 1));
  const size_t first = dash == 0 ? body_size - std::min(second, body_size) : to_number(range.substr(0, dash));
  const size_t end = dash == 0 ? body_size : std::min(second + 1, body_size);
  return {first, end - std::min(first, end)};
}

}  // namespace proxyd::sim::caching
