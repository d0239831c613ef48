#include "services/dns/dns_client.h"

#include <ares.h>
#include <arpa/nameser.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "config/config.h"
#include "core/base/text.h"

namespace proxyd::dns {
namespace {

using namespace std::chrono_literals;
using Status = DnsReply::Status;

// c-ares doubles its wait on each round through the servers, so three rounds take seven times the first wait.
// Each server thus gets resolv.conf's `timeout` in total, and by default a lost packet is resent within a
// second.
constexpr int kRounds = 3;
constexpr int kTotalInFirstWaits = 7;
constexpr Duration kMinFirstWait = 400ms;

using Reply = std::span<const unsigned char>;

os::IpAddress address_of(const ares_addrttl& record) {
  std::array<uint8_t, 4> bytes{};
  std::memcpy(bytes.data(), &record.ipaddr, bytes.size());
  return os::IpAddress::from_v4(bytes);
}

os::IpAddress address_of(const ares_addr6ttl& record) {
  os::IpAddress::Bytes bytes{};
  std::memcpy(bytes.data(), &record.ip6addr, bytes.size());
  return os::IpAddress(bytes);
}

// Returns a c-ares status. Each record's TTL already accounts for the CNAMEs that led to it.
template <class Record>
int add_records(int (*parse)(const unsigned char*, int, hostent**, Record*, int*), Reply reply,
                DnsReply& answer) {
  std::vector<Record> records(config::kMostServers);
  int count = static_cast<int>(records.size());
  const int status = parse(reply.data(), static_cast<int>(reply.size()), nullptr, records.data(), &count);
  if (status != ARES_SUCCESS) return status;
  records.resize(count);
  for (const Record& record : records) {
    answer.addresses.push_back(address_of(record));
    answer.ttl = std::min<Duration>(answer.ttl, std::chrono::seconds(record.ttl));
  }
  return records.empty() ? ARES_ENODATA : ARES_SUCCESS;
}

// A query's state, which c-ares owns until the reply.
struct Query {
  DnsClient::Family family;
  int tries;
  DnsClient::Done done;
};

// c-ares reports a timeout even if another name server answered with a failure, so the timeouts are counted.
Status status_of(int status, bool every_try_timed_out) {
  switch (status) {
    case ARES_SUCCESS: return Status::found;
    case ARES_EBADNAME:  // such as a name that is too long with its search domain
    case ARES_ENOTFOUND: return Status::no_name;
    case ARES_ENODATA: return Status::no_address;
    default: return every_try_timed_out ? Status::timed_out : Status::failed;
  }
}

void on_reply(void* context, int status, int timeouts, unsigned char* bytes, int size) {
  const std::unique_ptr<Query> query(static_cast<Query*>(context));
  if (status == ARES_EDESTRUCTION) return;
  DnsReply reply;
  if (status == ARES_SUCCESS) {
    status = query->family == DnsClient::Family::ipv4
                 ? add_records(ares_parse_a_reply, Reply(bytes, size), reply)
                 : add_records(ares_parse_aaaa_reply, Reply(bytes, size), reply);
  }
  reply.status = status_of(status, timeouts >= query->tries);
  query->done(std::move(reply));
}

int set_servers(ares_channel channel, const std::vector<os::SocketAddress>& servers) {
  std::string list;
  for (const os::SocketAddress& server : servers) list += concat(list.empty() ? "" : ",", server.to_string());
  return ares_set_servers_ports_csv(channel, list.c_str());
}

}  // namespace

Result<std::shared_ptr<DnsClient>> DnsClient::open(io::Loop& loop, const ResolvConf& conf) {
  auto client = std::make_shared<DnsClient>(loop, conf);
  std::string no_file = "/dev/null";
  ares_options options{};
  options.flags = conf.use_tcp ? ARES_FLAG_USEVC : 0;
  // Over TCP, c-ares does not retry on the same connection, so the first wait is the whole timeout.
  const Duration first_wait = conf.use_tcp ? conf.timeout : conf.timeout / kTotalInFirstWaits;
  options.timeout = static_cast<int>(std::max(first_wait, kMinFirstWait) / 1ms);
  options.tries = kRounds;
  options.resolvconf_path = no_file.data();
  options.sock_state_cb = on_socket_state;
  options.sock_state_cb_data = client.get();
  int status = ares_init_options(
      &client->channel_, &options,
      ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_RESOLVCONF | ARES_OPT_SOCK_STATE_CB);
  if (status == ARES_SUCCESS) status = set_servers(client->channel_, conf.servers);
  if (status != ARES_SUCCESS) return Error{concat("cannot set up the resolver: ", ares_strerror(status))};
  return client;
}

DnsClient::~DnsClient() {
  if (channel_ != nullptr) ares_destroy(channel_);
}

void DnsClient::query(const std::string& full_name, Family family, Done done) {
  const int tries = (conf_.use_tcp ? 1 : kRounds) * static_cast<int>(conf_.servers.size());
  ares_query(channel_, full_name.c_str(), ns_c_in, family == Family::ipv4 ? ns_t_a : ns_t_aaaa, on_reply,
             new Query{family, tries, std::move(done)});
  arm_timer();
}

void DnsClient::on_socket_state(void* self, int socket, int readable, int writable) {
  auto* client = static_cast<DnsClient*>(self);
  const io::Readiness interest{readable != 0, writable != 0};
  if (interest == io::Readiness()) {
    client->watchers_.erase(socket);
    return;
  }
  std::unique_ptr<io::Watcher>& watcher = client->watchers_[socket];
  if (watcher) return watcher->want(interest);
  watcher = client->loop_.watch(socket, interest, [client, socket](io::Readiness ready) {
    client->process(ready.readable ? socket : ARES_SOCKET_BAD, ready.writable ? socket : ARES_SOCKET_BAD);
  });
}

void DnsClient::process(int readable_socket, int writable_socket) {
  ares_process_fd(channel_, readable_socket, writable_socket);
  arm_timer();
}

void DnsClient::on_timer() { process(ARES_SOCKET_BAD, ARES_SOCKET_BAD); }

void DnsClient::arm_timer() {
  timeval wait{};
  if (ares_timeout(channel_, nullptr, &wait) == nullptr) return timer_.cancel();
  loop_.arm(timer_, std::chrono::seconds(wait.tv_sec) + std::chrono::microseconds(wait.tv_usec));
}

}  // namespace proxyd::dns
