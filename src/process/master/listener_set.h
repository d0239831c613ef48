#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "config/config.h"
#include "core/os/unix_socket.h"
#include "process/master/socket_activation.h"
#include "process/master/tcp_socket.h"
#include "services/control/handover.h"
#include "services/control/worker_protocol.h"

namespace proxyd::master {

// The listening sockets of one deployment. Successive sets share the sockets that they have in common. A
// socket is closed only with the last set that has it, since closing resets the connections in its queue.
class ListenerSet {
 public:
  ListenerSet() = default;
  // Makes a set with systemd's sockets and no listeners. Every later set keeps these sockets open, whether or
  // not a listener claims them.
  explicit ListenerSet(std::vector<ActivatedSocket> activated);

  // Binds the sockets that `current` lacks. New TCP sockets do not listen until activate(), so discarding the
  // result affects no client.
  static Result<ListenerSet> open(const std::vector<config::Listener>& listeners, uint32_t workers,
                                  const ListenerSet& current);
  Result<> activate();

  // The sockets that the worker at `position` accepts from. Every socket is assigned to some position.
  std::vector<control::order::Socket> sockets_for(uint32_t position) const;
  // The sockets that belong to one worker each, as opposed to being shared by all.
  std::vector<uint64_t> unshared_socket_ids() const;
  void warn_of_unclaimed(std::vector<std::string>& warnings) const;

  Json save(control::HandoverWriter& handover) const;
  static ListenerSet resume(const Json& saved, const control::HandoverReader& handover,
                            const std::vector<config::Listener>& listeners);

 private:
  struct Socket {
    uint64_t id;
    os::SharedFd fd;
  };

  // The sockets of one endpoint. A TCP endpoint has one or more for each worker. A Unix path or a socket from
  // systemd has one, which all workers share.
  struct Group {
    config::Listener listener;
    size_t listener_index = 0;
    std::optional<TcpEndpoint> tcp;  // set only if the master binds the sockets
    std::vector<Socket> sockets;
    std::shared_ptr<os::OwnedFile> file;
    bool newly_claimed = false;
    bool activated = false;
  };

  // A socket that systemd passed in.
  struct Activated {
    os::SharedFd fd;
    std::string name;
    os::SocketAddress address;
  };

  bool claim(const Group& blank, const ListenerSet& current,
             const std::function<bool(const Activated&)>& matches);
  const Group* holder_of(const Activated& socket) const;
  Result<> add_listener(const Group& blank, const ListenerSet& current);
  Result<> add_group(Group group, const ListenerSet& current);
  Result<> bind_path(Group& group);
  Result<> bind_port(Group& group, const ListenerSet& current);
  const Group* find(const Group& like) const;
  bool overlaps(const TcpEndpoint& endpoint) const;

  std::vector<Group> groups_;
  std::vector<Activated> activated_;
  uint32_t workers_ = 0;
  uint64_t last_id_ = 0;
};

}  // namespace proxyd::master
