#pragma once

#include <list>

#include "simulation/cache/site.h"

namespace proxyd::sim::caching {

// Holds what clients and the application see to the promises of docs/cache.md.
class Judge : Pinned {
 public:
  // An order to forget pages, between two of the site's stamps.
  struct Purge {
    std::function<bool(const Page&)> names;
    uint64_t began = 0;
    std::optional<uint64_t> ended;
    const Visit* cause = nullptr;  // null for an operator's purge
  };

  Judge(World& world, Plan plan, Site& site) : world_(world), plan_(plan), site_(site) {}

  Purge& begin_purge(std::function<bool(const Page&)> names, const Visit* cause = nullptr);
  // The application has been asked for the whole of a page, or whether it has changed.
  void check_fetch(const Edition& edition) const;
  // Returns the edition that the head is of, or null if it has none.
  const Edition* check_head(const Visit& visit, const Message& response, size_t status);
  // `body` is all that arrived, after decoding.
  void check_body(const Visit& visit, const Edition& edition, const Message& response, std::string_view body,
                  bool is_whole) const;

 private:
  void check_sharing(const Visit& visit, const Edition& edition) const;
  void check_age(const Visit& visit, const Edition& edition, std::string_view cache_status) const;
  void check_purges(const Visit& visit, const Edition& edition) const;

  World& world_;
  Plan plan_;
  Site& site_;
  std::list<Purge> purges_;
};

}  // namespace proxyd::sim::caching
