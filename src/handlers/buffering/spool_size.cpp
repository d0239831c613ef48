#include "handlers/buffering/spool_size.h"

#include "core/base/text.h"
#include "handlers/buffering/module.h"

namespace proxyd::buffering {
namespace {

using namespace config;

constexpr uint64_t kDefaultSpool = kGiB;

const Node* find_path(const Node& root, std::initializer_list<std::string_view> keys) {
  const Node* node = &root;
  for (const std::string_view key : keys) node = node != nullptr ? node->find(key) : nullptr;
  return node;
}

// Returns the size of the largest body that the route may have to buffer in full.
uint64_t largest_buffered_body(const Config& config, const Route& route) {
  const auto& settings = route.get<Settings>();
  const auto& traits = route.get<routing::RouteTraits>();
  const uint64_t limit = settings.max_body.value_or(config.clients.max_body).bytes;
  return traits.calls_backend && settings.buffer_request ? limit
                                                         : std::min(limit, traits.largest_stored_body);
}

// Returns the node of the `max_body` that applies to the route, or null if the file sets none.
const Node* max_body_of(const Node& root, size_t route) {
  for (const Node* given : {items_of(*root.find("routes"))[route]->find("max_body"),
                            find_path(root, {"route_defaults", "max_body"})}) {
    if (given != nullptr) return given;
  }
  return find_path(root, {"clients", "max_body"});
}

}  // namespace

void fit_spool_to_bodies(Binder& binder, const Node& root) {
  Config& config = binder.config();
  uint64_t largest = 0;
  size_t route = 0;
  for (size_t index = 0; index < config.routes.size(); ++index) {
    const uint64_t size = largest_buffered_body(config, config.routes[index]);
    if (size > largest) route = index;
    largest = std::max(largest, size);
  }
  PerIp& per_ip = config.clients.per_ip;
  const Node* spool = find_path(root, {"clients", "per_ip", "spool"});
  if (spool == nullptr) {
    per_ip.download_spool = {kDefaultSpool / 2};
    per_ip.spool = {std::clamp(largest + kDefaultSpool / 2, kDefaultSpool, ByteSize::unlimited().bytes)};
  } else {
    per_ip.download_spool = {per_ip.spool.bytes / 2};
  }

  const auto warn_if_too_small = [&](ByteSize room, const Node* given, std::string_view name,
                                     std::string_view advice) {
    if (largest <= std::max(room.bytes, Buffers::largest_body_in(config.buffers.memory))) return;
    // If the spool's size is not set, `max_body: off` means whatever fits in its default, so do not warn.
    if (given == nullptr && largest == ByteSize::unlimited().bytes) return;
    const Node* location = given != nullptr ? given : max_body_of(root, route);
    binder.warn((location != nullptr ? *location : root).at,
                concat("`max_body` allows a larger body than `", name,
                       "` can hold, so such an upload gets 413: ", advice,
                       ", lower `max_body`, or give the route `buffer_request: false`"));
  };
  warn_if_too_small(per_ip.spool, spool, "clients.per_ip.spool", "raise that or leave it out");
  warn_if_too_small(config.buffers.disk, find_path(root, {"buffers", "disk"}), "buffers.disk", "raise that");
}

}  // namespace proxyd::buffering
