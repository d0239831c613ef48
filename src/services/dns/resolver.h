#pragma once

#include <deque>
#include <list>

#include "config/config.h"
#include "core/io/thread_pool.h"
#include "services/dns/hosts_file.h"
#include "services/dns/name_search.h"

namespace proxyd::dns {

struct ResolverPaths {
  std::string hosts = "/etc/hosts";
  std::string resolv_conf = "/etc/resolv.conf";
};

// Finds a name's addresses in the hosts file, or else in DNS, by the files as they were at most a second
// before. They are read on the `disk` pool, and only once there is something to look up.
class Resolver final : public NameService {
 public:
  Resolver(io::Loop& loop, io::ThreadPool& disk, ResolverPaths paths = {})
      : loop_(loop), disk_(disk), paths_(std::move(paths)) {}

  // Later lookups use `servers`, if any, and the files as they then are. Those in progress go on. True if the
  // servers are not the same as before.
  bool configure(const std::vector<config::Address>& servers);
  [[nodiscard]] Handle resolve(std::string name, Done done) override;
  uint64_t poll_changes() override;

 private:
  struct Lookup {
    std::weak_ptr<Request> request;
    std::optional<NameSearch> search;
    std::optional<NameAnswer> outcome;
  };
  struct Reading;

  void advance();
  void read_files();
  void adopt(Reading& reading);
  void try_hosts_file();
  void start_lookups();
  void deliver_outcomes();

  io::Loop& loop_;
  io::ThreadPool& disk_;
  ResolverPaths paths_;
  std::vector<os::SocketAddress> servers_;
  HostsFile hosts_;
  std::optional<size_t> hosts_digest_;
  Result<std::shared_ptr<DnsClient>> client_ = Error{};
  Instant files_expiry_;
  uint64_t changes_ = 0;
  io::Task reading_;
  std::deque<std::weak_ptr<Request>> for_hosts_;
  std::deque<std::weak_ptr<Request>> for_dns_;
  std::list<Lookup> lookups_;
  io::Deferred advance_soon_{Callback::to<&Resolver::advance>(this)};
  Timer advance_later_{Callback::to<&Resolver::advance>(this)};
};

}  // namespace proxyd::dns
