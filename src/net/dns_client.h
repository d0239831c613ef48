#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/result.h"
#include "config/config.h"
#include "io/loop.h"

struct ares_channeldata;

namespace proxyd::net {

struct NameAnswer {
  std::vector<os::IpAddress> addresses;  // at least one
  Duration ttl = kForever;
  bool ipv6_unknown = false;  // that query failed, so the name may have more addresses
};

// c-ares on a loop, with the name servers and search domains that held when it was opened.
class DnsClient : Pinned {
 public:
  using Done = std::function<void(Result<NameAnswer>)>;

  // Reads resolv.conf, so it is for a pool's thread. All else is for the loop's. With no `servers`, it uses
  // the system's.
  static Result<std::shared_ptr<DnsClient>> open(io::Loop& loop, const std::vector<config::Address>& servers);
  explicit DnsClient(io::Loop& loop) : loop_(loop) {}
  // Lookups in progress end unheard.
  ~DnsClient();

  // `done` may be called at once, and must not use or destroy the client.
  void look_up(const std::string& name, Done done);

 private:
  static void on_socket_state(void* self, int socket, int readable, int writable);
  void process(int readable_socket, int writable_socket);
  void on_timer();
  void arm_timer();

  io::Loop& loop_;
  ares_channeldata* channel_ = nullptr;
  std::map<int, std::unique_ptr<io::Watcher>> watchers_;
  Timer timer_{Callback::to<&DnsClient::on_timer>(this)};
};

}  // namespace proxyd::net
