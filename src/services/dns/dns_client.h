#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/io/loop.h"
#include "services/dns/resolv_conf.h"

struct ares_channeldata;

namespace proxyd::dns {

// The outcome of one query.
struct DnsReply {
  enum class Status : uint8_t {
    found,
    no_name,
    no_address,
    failed,  // such as SERVFAIL from every name server
    silence,
  };

  Status status = Status::silence;
  std::vector<os::IpAddress> addresses;
  Duration ttl = kForever;
};

// c-ares on a loop. It asks the name servers of one ResolvConf for full names.
class DnsClient : Pinned {
 public:
  enum class Family : bool { ipv4, ipv6 };
  using Done = std::function<void(DnsReply)>;

  // c-ares reads files as it starts, so this is for a pool's thread. All else is for the loop's.
  static Result<std::shared_ptr<DnsClient>> open(io::Loop& loop, const ResolvConf& conf);
  DnsClient(io::Loop& loop, ResolvConf conf) : loop_(loop), conf_(std::move(conf)) {}
  // Queries in progress end unheard.
  ~DnsClient();

  const ResolvConf& conf() const { return conf_; }
  // `done` may be called at once, and must not use or destroy the client.
  void ask(const std::string& full_name, Family family, Done done);

 private:
  static void on_socket_state(void* self, int socket, int readable, int writable);
  void process(int readable_socket, int writable_socket);
  void on_timer();
  void arm_timer();

  io::Loop& loop_;
  ResolvConf conf_;
  ares_channeldata* channel_ = nullptr;
  std::map<int, std::unique_ptr<io::Watcher>> watchers_;
  Timer timer_{Callback::to<&DnsClient::on_timer>(this)};
};

}  // namespace proxyd::dns
