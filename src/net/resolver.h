#pragma once

#include <deque>
#include <list>

#include "io/thread_pool.h"
#include "net/dns_client.h"
#include "net/hosts_file.h"

namespace proxyd::net {

// Finds a name's addresses in the hosts file, or else in DNS. Files are read on the `disk` pool, and only
// once there is something to look up.
class Resolver : Pinned {
 public:
  struct Question {
    std::string name;
    DnsClient::Done done;
  };
  // Dropping it cancels.
  using Claim = std::shared_ptr<Question>;

  Resolver(io::Loop& loop, io::ThreadPool& disk, std::string hosts_path = "/etc/hosts")
      : loop_(loop), disk_(disk), hosts_path_(std::move(hosts_path)) {}

  // Later lookups use `servers`, and resolv.conf as it then is. Those in progress go on. True if the servers
  // are not the same as before.
  bool configure(const std::vector<config::Address>& servers);
  [[nodiscard]] Claim resolve(std::string name, DnsClient::Done done);

 private:
  struct Lookup {
    std::weak_ptr<Question> question;
    std::shared_ptr<DnsClient> client;
    std::optional<Result<NameAnswer>> outcome;
  };

  void advance();
  void read_files();
  void try_hosts_file();
  void start_lookups();
  void deliver_outcomes();

  io::Loop& loop_;
  io::ThreadPool& disk_;
  std::string hosts_path_;
  std::vector<config::Address> servers_;
  HostsFile hosts_;
  Instant hosts_expiry_;
  Result<std::shared_ptr<DnsClient>> client_ = Error{};
  bool client_is_current_ = false;
  io::Task reading_;
  std::deque<std::weak_ptr<Question>> for_hosts_;
  std::deque<std::weak_ptr<Question>> for_dns_;
  std::list<Lookup> lookups_;
  io::Deferred advance_soon_{Callback::to<&Resolver::advance>(this)};
  Timer advance_later_{Callback::to<&Resolver::advance>(this)};
};

}  // namespace proxyd::net
