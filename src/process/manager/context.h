#pragma once

#include "process/manager/acme/fetch.h"
#include "process/manager/dns_hook.h"
#include "process/manager/publisher.h"
#include "process/manager/settings.h"
#include "process/manager/store/storage.h"

namespace proxyd::manager {

class FleetLink;

// The parts of the certificate manager that a Keeper and its names use. They outlive it.
struct Context {
  Time now() const { return certificates::time_of(loop.wall_time()); }

  io::Loop& loop;
  const Settings& settings;  // a reload changes them in place
  Storage& storage;
  Network& network;
  DnsHook& dns_hook;
  Publisher& publisher;
  FleetLink* fleet = nullptr;  // null unless certificates are shared
};

}  // namespace proxyd::manager
