#pragma once

#include "protocol/http/fault.h"

// The faults of the spool that uploads and downloads have in common.
namespace proxyd::frontend {

inline constexpr http::Fault kOverSpoolShare =
    http::client_fault(429, "this address has too much in the spool", "clients.per_ip.spool");
inline constexpr http::Fault kSpoolGaveWay{
    503, "proxy_internal_error", "the spool was full, and this address held most of it", "buffers.disk"};

}  // namespace proxyd::frontend
