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
    timed_out,
  };

  Status status = Status::timed_out;
  std::vector<os::IpAddress> addresses;
  Duration ttl = kForever;
};

// Runs c-ares on an event loop. It queries the name servers of one ResolvConf for fully qualified names.
class DnsClient : Pinned {
 public:
  enum class Family : bool { ipv4, ipv6 };
  using Done = std::function<void(DnsReply)>;

  // Call this on a thread pool, since c-ares reads files as it starts. Call everything else on the loop's
  // thread.
  static Result<std::shared_ptr<DnsClient>> open(io::Loop& loop, const ResolvConf& conf);
  DnsClient(io::Loop& loop, ResolvConf conf) : loop_(loop), conf_(std::move(conf)) {}
  // Cancels queries in progress without calling their callbacks.
  ~DnsClient();

  const ResolvConf& conf() const { return conf_; }
  // `done` may be called from inside this call, and must not use or destroy the client.
  void query(const std::string& full_name, Family family, Done done);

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
