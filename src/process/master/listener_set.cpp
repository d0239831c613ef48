#include "process/master/listener_set.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "core/os/program.h"

namespace proxyd::master {
namespace {

// The folder's permissions control access, since the usual clients are programs of other local users.
constexpr mode_t kUnixSocketMode = 0666;

int backlog_of(const config::Listener& listener) {
  return static_cast<int>(std::min<uint32_t>(listener.backlog, INT_MAX));
}

Error cannot_listen(const config::Listener& listener, const Error& cause) {
  const bool needs_root = cause.code == EACCES && !listener.address.is_unix();
  const std::string advice = !needs_root ? ""
                                         : concat(
                                               " (a port below 1024 needs root or CAP_NET_BIND_SERVICE: "
                                               "start proxyd with sudo, or first run "
                                               "`sudo setcap cap_net_bind_service=+ep ",
                                               os::started_path(), "`)");
  return {concat("cannot listen on ", listener.address.to_string(), ": ", cause.message, advice), cause.code};
}

// `:80` stands for both [::]:80 and 0.0.0.0:80.
bool is_served_by(const TcpEndpoint& endpoint, const os::SocketAddress& address) {
  const os::SocketAddress any_v4(os::IpAddress::from_v4(std::array<uint8_t, 4>{}), endpoint.address.port());
  return address == endpoint.address || (endpoint.dual_stack && address == any_v4);
}

// No client can reach a Unix socket whose file has been removed or replaced.
bool is_lost(const os::OwnedFile& file) {
  struct stat found {};
  if (::lstat(file.path().c_str(), &found) != 0) return errno == ENOENT;
  return found.st_dev != file.device() || found.st_ino != file.inode();
}

os::SocketAddress address_of(const os::SharedFd& socket) {
  return os::SocketAddress::local_of(socket ? socket->get() : -1).value_or(os::SocketAddress());
}

}  // namespace

ListenerSet::ListenerSet(std::vector<ActivatedSocket> activated) {
  for (ActivatedSocket& socket : activated)
    activated_.push_back({os::share(std::move(socket.fd)), std::move(socket.name), socket.address});
}

Result<ListenerSet> ListenerSet::open(const std::vector<config::Listener>& listeners, uint32_t workers,
                                      const ListenerSet& current) {
  ListenerSet set;
  set.workers_ = workers;
  set.last_id_ = current.last_id_;
  set.activated_ = current.activated_;
  // Match by name first, so that no listener takes by address a socket that another listener names.
  std::vector<Group> unnamed;
  for (size_t i = 0; i < listeners.size(); ++i) {
    const Group blank{listeners[i], i};
    const auto has_its_name = [&blank](const Activated& socket) {
      return !socket.name.empty() && socket.name == blank.listener.name;
    };
    if (!set.claim(blank, current, has_its_name)) unnamed.push_back(blank);
  }
  for (const Group& blank : unnamed) {
    if (auto added = set.add_listener(blank, current); !added)
      return cannot_listen(blank.listener, added.error());
  }
  return set;
}

// Gives the listener each unclaimed socket from systemd that matches. Returns false if there is none.
bool ListenerSet::claim(const Group& blank, const ListenerSet& current,
                        const std::function<bool(const Activated&)>& matches) {
  const size_t before = groups_.size();
  for (const Activated& socket : activated_) {
    if (!matches(socket) || holder_of(socket) != nullptr) continue;
    const Group* kept = current.holder_of(socket);
    const bool same = kept != nullptr && kept->listener.address == blank.listener.address;
    Group& group = groups_.emplace_back(blank);
    group.activated = true;
    group.sockets.push_back({same ? kept->sockets.front().id : ++last_id_, socket.fd});
  }
  return groups_.size() > before;
}

const ListenerSet::Group* ListenerSet::holder_of(const Activated& socket) const {
  const auto found = std::find_if(groups_.begin(), groups_.end(), [&socket](const Group& group) {
    return group.activated && group.sockets.front().fd == socket.fd;
  });
  return found == groups_.end() ? nullptr : &*found;
}

void ListenerSet::warn_of_unclaimed(std::vector<std::string>& warnings) const {
  for (const Activated& socket : activated_) {
    if (holder_of(socket) != nullptr) continue;
    warnings.push_back(concat("no listener has the name or the address of the socket '", socket.name,
                              "' from systemd, ", socket.address.to_string(), ", so it is not served"));
  }
}

Result<> ListenerSet::add_listener(const Group& blank, const ListenerSet& current) {
  const config::Address& address = blank.listener.address;
  if (address.is_unix()) {
    const auto has_its_path = [&](const Activated& socket) {
      return socket.address.to_string() == address.to_string();
    };
    return claim(blank, current, has_its_path) ? Result<>() : add_group(blank, current);
  }
  const auto endpoints = endpoints_of(address);
  if (!endpoints) return endpoints.error();
  for (const TcpEndpoint& endpoint : *endpoints) {
    const auto serves_it = [&](const Activated& socket) { return is_served_by(endpoint, socket.address); };
    if (claim(blank, current, serves_it)) continue;
    Group group = blank;
    group.tcp = endpoint;
    if (auto added = add_group(std::move(group), current); !added) return added;
  }
  return {};
}

Result<> ListenerSet::add_group(Group group, const ListenerSet& current) {
  if (const Group* duplicate = find(group)) {
    return Error{concat("the listener ", duplicate->listener.address.to_string(), " has the same address")};
  }
  if (const Group* kept = current.find(group); kept != nullptr && !(kept->file && is_lost(*kept->file))) {
    group.sockets = kept->sockets;
    group.file = kept->file;
    // Workers associate an id with the listener's address, so a differently written address needs a new id.
    if (kept->listener.address != group.listener.address) {
      for (Socket& socket : group.sockets) socket.id = ++last_id_;
    }
  }
  if (auto bound = group.tcp ? bind_port(group, current) : bind_path(group); !bound) return bound;
  groups_.push_back(std::move(group));
  return {};
}

Result<> ListenerSet::bind_path(Group& group) {
  if (!group.sockets.empty()) return {};
  auto bound = os::listen_on_path(group.listener.address.path, kUnixSocketMode, backlog_of(group.listener));
  if (!bound) return bound.error();
  group.sockets.push_back({++last_id_, os::share(std::move(bound->socket))});
  group.file = std::make_shared<os::OwnedFile>(std::move(bound->file));
  return {};
}

Result<> ListenerSet::bind_port(Group& group, const ListenerSet& current) {
  PROXYD_CHECK(group.tcp);
  // A trial bind cannot tell this daemon's sockets from another process's, so only new endpoints are checked.
  group.newly_claimed = !current.overlaps(*group.tcp);
  if (group.newly_claimed) {
    if (auto is_free = check_port_free(*group.tcp); !is_free) return is_free;
  }
  while (group.sockets.size() < workers_) {
    auto socket = bind_shared(*group.tcp);
    if (!socket) return socket.error();
    group.sockets.push_back({++last_id_, os::share(std::move(*socket))});
  }
  return {};
}

Result<> ListenerSet::activate() {
  // Another daemon may have taken a port while the workers prepared.
  for (const Group& group : groups_) {
    if (!group.tcp || !group.newly_claimed) continue;
    if (auto is_free = check_port_free(*group.tcp); !is_free)
      return cannot_listen(group.listener, is_free.error());
  }
  // On a socket that already listens, this changes the backlog.
  for (Group& group : groups_) {
    group.newly_claimed = false;
    if (group.activated) continue;  // the socket unit sets its backlog
    for (const Socket& socket : group.sockets) {
      if (::listen(socket.fd->get(), backlog_of(group.listener)) != 0) {
        return cannot_listen(group.listener, {describe_errno(errno), errno});
      }
    }
  }
  return {};
}

std::vector<control::order::Socket> ListenerSet::sockets_for(uint32_t position) const {
  std::vector<control::order::Socket> sockets;
  for (const Group& group : groups_) {
    for (size_t i = group.tcp ? position : 0; i < group.sockets.size(); i += workers_) {
      sockets.push_back({group.sockets[i].id, group.listener_index, group.sockets[i].fd});
    }
  }
  return sockets;
}

std::vector<uint64_t> ListenerSet::unshared_socket_ids() const {
  std::vector<uint64_t> ids;
  for (const Group& group : groups_) {
    if (!group.tcp) continue;
    for (const Socket& socket : group.sockets) ids.push_back(socket.id);
  }
  return ids;
}

const ListenerSet::Group* ListenerSet::find(const Group& like) const {
  const auto found = std::find_if(groups_.begin(), groups_.end(), [&like](const Group& group) {
    return !group.activated && group.tcp == like.tcp &&
           group.listener.address.path == like.listener.address.path;
  });
  return found == groups_.end() ? nullptr : &*found;
}

bool ListenerSet::overlaps(const TcpEndpoint& endpoint) const {
  return std::any_of(groups_.begin(), groups_.end(),
                     [&endpoint](const Group& group) { return group.tcp && group.tcp->overlaps(endpoint); });
}

// Other releases read and write the saved fields. See services/control/handover.h for what may change.
Json ListenerSet::save(control::HandoverWriter& handover) const {
  Json groups = Json::array();
  for (const Group& group : groups_) {
    Json sockets = Json::array();
    for (const Socket& socket : group.sockets)
      sockets.push_back(Json::object({{"id", socket.id}, {"fd", handover.keep(socket.fd)}}));
    groups.push_back(Json::object({{"listener", group.listener_index},
                                   {"sockets", std::move(sockets)},
                                   {"tcp", group.tcp.has_value()},
                                   {"dual_stack", group.tcp && group.tcp->dual_stack},
                                   {"activated", group.activated},
                                   {"file", group.file ? handover.keep(*group.file) : Json()}}));
  }
  Json activated = Json::array();
  for (const Activated& socket : activated_)
    activated.push_back(Json::object({{"name", socket.name}, {"fd", handover.keep(socket.fd)}}));
  return Json::object(
      {{"groups", groups}, {"activated", activated}, {"workers", workers_}, {"last_id", last_id_}});
}

ListenerSet ListenerSet::resume(const Json& saved, const control::HandoverReader& handover,
                                const std::vector<config::Listener>& listeners) {
  ListenerSet set;
  set.workers_ = static_cast<uint32_t>(json::count(saved, "workers"));
  set.last_id_ = json::count(saved, "last_id");
  for (const Json& entry : json::items(saved, "groups")) {
    const size_t index = json::count(entry, "listener");
    Group& group = set.groups_.emplace_back(Group{listeners.at(index), index});
    for (const Json& socket : json::items(entry, "sockets"))
      group.sockets.push_back({json::count(socket, "id"), handover.share(json::field(socket, "fd"))});
    if (json::flag(entry, "tcp"))
      group.tcp = {address_of(group.sockets.at(0).fd), json::flag(entry, "dual_stack")};
    if (!json::field(entry, "file").is_null())
      group.file = std::make_shared<os::OwnedFile>(handover.file(json::field(entry, "file")));
    group.activated = json::flag(entry, "activated");
  }
  for (const Json& socket : json::items(saved, "activated")) {
    const os::SharedFd fd = handover.share(json::field(socket, "fd"));
    set.activated_.push_back({fd, json::text(socket, "name"), address_of(fd)});
  }
  return set;
}

}  // namespace proxyd::master
