#pragma once

#include "protocol/http/fault.h"

// The faults of the spool that uploads and downloads have in common.
namespace proxyd::request {

inline constexpr http::Fault kOverSpoolShare{
    http::FaultKind::per_ip_spool, "this address has too much in the spool", "clients.per_ip.spool"};
inline constexpr http::Fault kSpoolEvicted{
    http::FaultKind::spool_full, "the spool was full, and this address held most of it", "buffers.disk"};

}  // namespace proxyd::request
